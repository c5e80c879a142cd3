"""A subject is the strategy under an experiment. This module says all that an experiment may ask of it.

An experiment reruns the strategy on an altered panel, which holds the bars of all assets on one timeline. A
step is an index into that timeline. A cut is a rerun with the bars after some step removed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.engine import Backtest
from backcheck.market import Asset, Panel

Method: TypeAlias = Literal["removed", "replaced", "cheat_on_open", "cheat_on_close"]
"""How a rerun showed look-ahead.

The later bars were "removed" or "replaced". With "cheat_on_open", the last bar was replaced too, apart from
its open. "cheat_on_close" needs no rerun: an order was filled at the close on which it was decided.
"""


@dataclass(frozen=True)
class Trial:
    """One rerun, in which the bars after the step `last` are removed or replaced."""

    last: int
    method: Method = "replaced"
    alter: Callable[[Panel], Panel] | None = None
    """Returns the panel with its later bars replaced. None leaves the prices as they are."""
    length: int | None = None
    """The number of bars that the strategy is given. None gives it all of them."""
    last_return_step: Callable[[Observation], int] | None = None
    """Given the rerun, the last step whose return must be unchanged. None stands for `last`."""

    def applied_to(self, panel: Panel) -> Panel:
        """Return the bars that this trial gives the strategy in place of `panel`."""
        if self.length is not None:
            [asset] = panel.assets
            first_bars = replace(asset.bars, frame=asset.bars.frame.iloc[: self.length])
            panel = Panel((Asset(first_bars),))
        return self.alter(panel) if self.alter else panel


@dataclass(frozen=True)
class RunPair:
    """Two runs that ought to agree and do not. Repeating both shows which line is at fault."""

    step: int | None
    """The step at which the runs differ, or None if the fault shows on no single step."""
    panels: tuple[Panel, Panel]
    is_far: bool = False
    """True if the altered bars come long after `step`."""
    cause: str = ""
    """What was wrong, such as "gap", if that is known. `Clue.cause` lists the values."""


class Subject:
    """A strategy of any form that has run once on `panel`, and can be run again on other bars.

    Each experiment reads the attributes below to decide whether it applies.
    """

    code: str
    panel: Panel
    seconds: float
    """The CPU time and sleep of one run."""
    jobs: int
    """How many runs may go on at once."""

    keeps_own_books = True
    """True if the strategy computes its own returns, which may then be dishonest."""
    shows_decisions = False
    """True if its orders or positions can be seen on any bars, so that each decision can be tested."""
    can_be_cut = False
    """True if removing later bars must leave its decisions unchanged.

    That is not so for a script, which may honestly split its data by length.
    """
    backtest: Backtest | None = None
    """The first run, if Backcheck's own broker recorded it."""
    is_unpatched = False
    """True if its reruns need the original Backtrader, and not our faster, patched one."""
    default_cut_count = 200
    """How many cuts an audit makes by default."""
    batch_size_hint = 1
    """How many panels `observe` is best given at once."""

    observed: Observation
    """The first run."""

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        """Run the strategy on each panel. A run that fails gives None."""
        return [None] * len(panels)

    @property
    def decided(self) -> Observation:
        """The first run, with only what `decide` returns for a trial, so that the two can be compared."""
        return self.observed

    def decide(self, trials: Sequence[Trial], seed: int = 0) -> list[Observation | None]:
        """Run each trial. A subject that shows its decisions leaves out the returns, which is quicker."""
        return self.observe([trial.applied_to(self.panel) for trial in trials], seed)

    def locate(self, fault: Fault, runs: RunPair, deadline: float) -> Fault:
        """Return the fault with its likeliest location."""
        return fault

    @property
    def step_count(self) -> int:
        return len(self.panel)

    def label(self, step: int) -> str:
        """Return the date or time of a step."""
        return self.panel.label(step)
