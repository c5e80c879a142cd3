"""Defines `Subject`, the interface through which the audit's experiments rerun a strategy.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline. An experiment
reruns the strategy on an altered panel, and compares the rerun with the first run, which used the real
prices. A cut is a rerun with the bars after some step removed. A fault is a defect that an experiment finds,
such as look-ahead.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._position_table import PositionTable
from backcheck.audit._work import Work
from backcheck.audit.blame import Edit, Sources
from backcheck.engine import Backtest, Notes
from backcheck.market import Asset, Panel

Method: TypeAlias = Literal["removed", "replaced", "cheat_on_open", "cheat_on_close"]
"""A way to test for look-ahead at some step. The report names the method that revealed a leak.

- "removed": the bars after the step are removed.
- "replaced": the bars after the step are given other prices.
- "cheat_on_open": like "replaced", but the step's own bar is replaced too, apart from its open.
- "cheat_on_close": no rerun is needed, because an order was filled at the very close that triggered it.
"""


@dataclass(frozen=True)
class Trial:
    """The plan for one rerun, in which the bars after the step `last` are removed or replaced."""

    last: int
    method: Method = "replaced"
    alter: Callable[[Panel], Panel] | None = None
    """A function that returns a panel with its later bars replaced. None leaves the prices as they are."""
    length: int | None = None
    """The number of bars that the strategy is given. None gives it all of them."""
    last_return_step: Callable[[Observation], int] | None = None
    """A function that takes the rerun, and finds the last step whose return must match the first run.

    If it is None, returns must match up to the step `last`.
    """
    change: str = ""
    """A phrase for the report that says what was altered, if the method does not say enough."""

    def applied_to(self, panel: Panel) -> Panel:
        """Return the bars that this trial gives the strategy in place of `panel`."""
        if self.length is not None:
            [asset] = panel.assets
            first_bars = replace(asset.bars, frame=asset.bars.frame.iloc[: self.length])
            panel = Panel((Asset(first_bars),))
        return self.alter(panel) if self.alter else panel


@dataclass(frozen=True)
class RunPair:
    """Two runs that should agree but differ. `Subject.locate` repeats both to find the faulty line."""

    step: int | None
    """The step at which the runs differ, or None if the difference belongs to no single step."""
    panels: tuple[Panel, Panel]
    is_far: bool = False
    """True if the altered bars are far from `step`: they come long after it."""
    cause: str = ""
    """A code for the mistake, or "" if it is unknown. `Clue.cause` in the `blame` package lists the codes."""


class Subject:
    """A script, class or function that has run once on `panel`, and can be rerun on other bars.

    Each experiment reads the attributes below to decide whether it applies.
    """

    code: str
    panel: Panel
    seconds: float
    """The duration of one run: its CPU time plus any time that it spent sleeping."""
    jobs: int
    """How many runs may go on at once."""

    sources: Sources | None = None
    """The files of a script, which `with_edit` can change."""
    keeps_own_books = True
    """True if the strategy computes its own returns, which may then be wrong."""
    shows_decisions = False
    """True if every rerun reveals the strategy's orders or positions, and not only its returns."""
    can_be_cut = False
    """True if cuts are a valid test of this strategy, so that a changed decision proves look-ahead.

    Cuts are not valid for a script. A script may, say, train on the first 70% of its rows, and then removing
    later bars changes its decisions without any look-ahead.
    """
    backtest: Backtest | None = None
    """The first run, if Backcheck's own broker recorded it."""
    is_unpatched = False
    """True if its reruns need the original Backtrader, and not our faster, patched one."""
    default_cut_count = 200
    """The most cuts that an audit makes by default."""
    batch_size_hint = 1
    """The most efficient number of panels to pass to one call of `observe`."""
    shared_panels: dict[Hashable, Panel] | None = None
    """The altered panels whose runs serve all the results of a script, by name. None if it has one result."""

    observed: Observation
    """The first run."""

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        """Run the strategy on each panel. A run that fails gives None."""
        return [None] * len(panels)

    @property
    def decided(self) -> Observation:
        """The decisions of the first run, in the same format as `decide` returns for a rerun."""
        return self.observed

    def decide(self, trials: Sequence[Trial], seed: int = 0) -> list[Observation | None]:
        """Rerun the strategy for each trial, and return its decisions. A run that fails gives None.

        If `shows_decisions` is true, these are only orders or positions. Otherwise they include the returns.
        """
        return self.observe([trial.applied_to(self.panel) for trial in trials], seed)

    def position_tables(self) -> list[PositionTable]:
        """Rerun the strategy on the real prices, and return each variable that may hold its positions."""
        return []

    def locate(self, fault: Fault, runs: RunPair, work: Work) -> Fault:
        """Return the fault with the source line that most likely causes it."""
        return fault

    def take_notes(self, panel: Panel, step: int) -> Notes:
        """Run a script on `panel`, and return notes up to `step`. They are empty if the run fails."""
        return Notes()

    def with_edit(self, edit: Edit) -> Self:
        """Return a script with new text for one file. Its result is fetched from the same place."""
        raise NotImplementedError

    @property
    def step_count(self) -> int:
        return len(self.panel)

    def label(self, step: int) -> str:
        """Return the date or time of a step."""
        return self.panel.label(step)
