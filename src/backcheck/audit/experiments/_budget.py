"""A budget says how hard the experiments look. An audit looks hard, and a grader only as hard as it must."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from backcheck.audit._subject import Subject
from backcheck.audit.blame import static_hints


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
    secret_cuts: Sequence[int] = ()
    """The steps to cut after, if the caller has drawn them where the strategy cannot foresee them."""
    is_thorough: bool = True
    """True to test for randomness first and to use every core. A grader does neither."""
    measures_chance: bool = False

    @classmethod
    def for_audit(cls, subject: Subject, *, cuts: int | None, seconds: float) -> Self:
        return cls(
            seconds=seconds,
            cuts=cuts or subject.usual_cuts,
            alone=4,
            replacements=16 if acts_at_the_open(subject) else 4,
            reversals=12,
            measures_chance=True,
        )

    @classmethod
    def for_grading(cls, subject: Subject, *, is_suspect: bool = True) -> Self:
        """Return the least that tests an answer. One whose fills are exactly right is not `is_suspect`."""
        has_leads = bool(steps_read_ahead(subject))
        if not subject.can_be_cut:
            return cls(replacements=(3 if is_suspect else 1) + (2 if has_leads else 0), is_thorough=False)
        if has_leads or acts_at_the_open(subject):
            return cls(cuts=24, alone=4, replacements=6, reversals=4, is_thorough=False)
        return cls(cuts=6 if static_hints(subject.code) else 0, reversals=2, is_thorough=False)


def acts_at_the_open(subject: Subject) -> bool:
    """Return whether some order fills on the bar on which it is placed, as cheat-on-open allows."""
    return bool(subject.backtest and any(fill.bar == fill.placed for fill in subject.backtest.fills))


def steps_read_ahead(subject: Subject) -> list[int]:
    """Return the steps on which the strategy was seen to read a later bar. -1 is before the first step."""
    return sorted(subject.backtest.reported.reads_ahead) if subject.backtest else []
