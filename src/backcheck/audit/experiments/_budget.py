"""A budget sets the experiments' time limit and number of reruns. Audits get more than graders do.

The subject is the strategy under test. A trial is one rerun of the subject with the later bars removed or
replaced. A cut is a trial that removes them. A step is an index into the bars. The numbers of trials were
tuned by hand, on strategies that are known to have or to lack look-ahead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from backcheck.audit._subject import Subject
from backcheck.audit.blame import static_hints
from backcheck.audit.experiments._raw_access import may_read_storage

# A trial at every bar takes quadratic time, so the total number of bars in all trials is limited. The first
# limit is enough for eleven years of daily bars. The second is for slower runs: portfolios, and runs on
# Backtrader without Backcheck's speed patches.
_MAX_BARS_RERUN, _MAX_BARS_RERUN_IF_SLOW = 4_000_000, 400_000
# The sandbox reports this in place of a step if the strategy obtained later bars that it can then read unseen
# on any step.
_ANY_STEP = -1


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The time for all experiments, and the number of trials of each kind that `_later_bars.py` makes."""

    seconds: float = 120
    """The seconds of runs that `find_lookahead` may spend. An audit has one `Work` for all its steps."""
    cuts: int = 0
    """The number of trials in which the later bars are removed."""
    fits_decisions: bool = False
    """True if `cuts` is only a limit, and a strategy that acts on few steps gets fewer."""
    alone: int = 0
    """How many cuts each run in a new process, with no later bar in memory. The rest run in batches."""
    replacements: int = 0
    """The number of trials in which the later bars are mirrored, so that each rise becomes a fall."""
    reversals: int = 0
    """The number of trials in which the market turns against an order as soon as it is placed."""
    is_exhaustive: bool = False
    """True if the strategy may peek on only a few bars, which a sample of bars could miss.

    Such a strategy is also tested with a crash and a rally after bars on which it placed no order.
    """
    secret_cuts: Sequence[int] = ()
    """The steps to cut after, if the caller chose them at random so that no strategy can predict them."""
    is_thorough: bool = True
    """True to test for randomness first and to use every core. A grader does neither."""

    @classmethod
    def for_audit(cls, subject: Subject, *, cuts: int | None) -> Self:
        """Return an audit's budget. `cuts` is the number that the user asked for, if any."""
        budget = cls(
            cuts=cuts or subject.default_cut_count,
            fits_decisions=not cuts,
            alone=4,
            replacements=16 if acts_at_the_open(subject) else 4,
            reversals=12,
        )
        return budget._exhaustive(subject) if not cuts and _may_peek_on_any_bar(subject) else budget

    @classmethod
    def for_grading(cls, subject: Subject, *, is_suspect: bool = True) -> Self:
        """Return the smallest budget that tests a model's answer.

        Pass `is_suspect=False` if its fills exactly match those of a reference that has no look-ahead.
        """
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
        max_bars = _MAX_BARS_RERUN_IF_SLOW if is_slow else _MAX_BARS_RERUN
        # A trial runs half of the bars, on average.
        count = min(subject.step_count, 2 * max_bars // subject.step_count)
        if not subject.can_be_cut:
            return replace(self, replacements=max(self.replacements, count))
        return replace(
            self,
            cuts=max(self.cuts, count, subject.default_cut_count),
            fits_decisions=False,
            alone=4,
            is_exhaustive=True,
        )


def _may_peek_on_any_bar(subject: Subject) -> bool:
    """Return whether a Backtrader strategy was seen to fetch later bars, or could fetch them unseen."""
    return subject.backtest is not None and (
        _ANY_STEP in steps_read_ahead(subject) or may_read_storage(subject.code)
    )


def acts_at_the_open(subject: Subject) -> bool:
    """Return whether some order fills on the bar on which it is placed, as cheat-on-open allows."""
    return bool(subject.backtest and any(fill.bar == fill.placed for fill in subject.backtest.fills))


def steps_read_ahead(subject: Subject) -> list[int]:
    """Return the steps on which the strategy was seen to read a later bar. They may include `_ANY_STEP`."""
    return sorted(subject.backtest.reported.reads_ahead) if subject.backtest else []
