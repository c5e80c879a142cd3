"""A budget says how hard the experiments look. An audit looks hard, and a grader only as hard as it must.

The numbers of trials were tuned by trial, on labelled strategies with and without a leak.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from backcheck.audit._subject import Subject
from backcheck.audit.blame import static_hints
from backcheck.audit.experiments._raw_access import may_read_storage

# A cut at every bar takes time in the square of the length, so all reruns together are held to this many
# bars. That allows every cut of eleven years of daily bars. Unpatched Backtrader and portfolios are slower.
_MOST_BARS_RERUN, _MOST_BARS_RERUN_SLOWLY = 4_000_000, 400_000


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The time for all experiments, and the number of trials of each kind that `_later_bars.py` makes."""

    seconds: float = 120
    cuts: int = 0
    """Trials in which the later bars are removed."""
    alone: int = 0
    """How many of the cuts get a process that holds no later bar. The others share processes."""
    replacements: int = 0
    """Trials in which the later bars are mirrored."""
    reversals: int = 0
    """Trials in which the market turns against an order as soon as it is placed."""
    is_exhaustive: bool = False
    """True for a strategy that may peek on a few bars only. It gets trends on bars without orders too."""
    secret_cuts: Sequence[int] = ()
    """The steps to cut after, if the caller has drawn them where the strategy cannot foresee them."""
    is_thorough: bool = True
    """True to test for randomness first and to use every core. A grader does neither."""
    measures_chance: bool = False
    """True to run the strategy on markets with no edge."""

    @classmethod
    def for_audit(cls, subject: Subject, *, cuts: int | None, seconds: float) -> Self:
        """Return an audit's budget. `cuts` is the number that the user asked for, if any."""
        budget = cls(
            seconds=seconds,
            cuts=cuts or subject.usual_cuts,
            alone=4,
            replacements=16 if acts_at_the_open(subject) else 4,
            reversals=12,
            measures_chance=True,
        )
        return budget._exhaustive(subject) if not cuts and _may_peek_on_any_bar(subject) else budget

    @classmethod
    def for_grading(cls, subject: Subject, *, is_suspect: bool = True) -> Self:
        """Return the least that tests an answer. An answer whose fills are exactly right is not suspect."""
        has_read_ahead = bool(steps_read_ahead(subject))
        if not subject.can_be_cut:
            budget = cls(replacements=(3 if is_suspect else 1) + (2 if has_read_ahead else 0))
        elif has_read_ahead or acts_at_the_open(subject):
            budget = cls(cuts=24, alone=4, replacements=6, reversals=4)
        else:
            budget = cls(cuts=6 if static_hints(subject.code) else 0, reversals=2)
        budget = replace(budget, is_thorough=False)
        return budget._exhaustive(subject) if is_suspect and _may_peek_on_any_bar(subject) else budget

    def _exhaustive(self, subject: Subject) -> Self:
        """Return this budget with a trial at every bar, or at as many as the limit on reruns allows."""
        is_slow = not subject.can_be_cut or subject.is_unpatched
        most_bars = _MOST_BARS_RERUN_SLOWLY if is_slow else _MOST_BARS_RERUN
        # A trial runs half of the bars, on average.
        count = min(subject.step_count, 2 * most_bars // subject.step_count)
        if not subject.can_be_cut:
            return replace(self, replacements=max(self.replacements, count))
        return replace(self, cuts=max(self.cuts, count, subject.usual_cuts), alone=4, is_exhaustive=True)


def _may_peek_on_any_bar(subject: Subject) -> bool:
    """Return whether a class was seen to fetch later bars, or has the means to do so unseen."""
    return subject.backtest is not None and (
        -1 in steps_read_ahead(subject) or may_read_storage(subject.code)
    )


def acts_at_the_open(subject: Subject) -> bool:
    """Return whether some order fills on the bar on which it is placed, as cheat-on-open allows."""
    return bool(subject.backtest and any(fill.bar == fill.placed for fill in subject.backtest.fills))


def steps_read_ahead(subject: Subject) -> list[int]:
    """Return the steps on which the strategy was seen to read a later bar. -1 stands for any step."""
    return sorted(subject.backtest.reported.reads_ahead) if subject.backtest else []
