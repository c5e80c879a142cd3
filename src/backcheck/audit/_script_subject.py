"""Lets the audit's experiments rerun a whole script, and finds the source line behind a fault.

An experiment reruns a strategy, its subject, on altered prices. A fault is a defect that it finds, such as
look-ahead. A panel holds the bars of all assets on one timeline, and a step is an index into that timeline.
Notes are hashes of the values that each statement assigns. Comparing the notes of two runs shows the line at
which the runs begin to differ.
"""

from collections.abc import Sequence
from typing import Self

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._position_table import PositionTable
from backcheck.audit._shared_runs import SharedRuns
from backcheck.audit._subject import RunPair, Subject
from backcheck.audit._work import Work
from backcheck.audit.blame import Clue, Edit, Sources, locate_fault
from backcheck.engine import Notes
from backcheck.guest.location import MAIN_FILE
from backcheck.market import Panel
from backcheck.storage import map_lazily

# A list with no dates is assumed to have one row per bar if its length is at least this fraction of the
# number of bars that the equity curve spans. The list may be shorter because it skips a warm-up period.
_MIN_ROW_FRACTION = 0.9


class ScriptSubject(Subject):
    """A script that experiments can rerun.

    `index` says which of the script's results this subject is. `observed` is the run on the real prices.
    """

    sources: Sources

    def __init__(self, runs: SharedRuns, index: int, observed: Observation, sources: Sources) -> None:
        self._runs, self._script, self._target = runs, runs.script, runs.targets[index]
        self.shared_panels = runs.panels
        self._index = index
        self.sources = sources
        self.observed = observed
        self.code = sources.files[MAIN_FILE]
        self.panel = runs.script.panel
        self.seconds = runs.script.seconds
        self.jobs = runs.script.jobs

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        results = (self._runs.fetch(panel, seed, self._index) for panel in panels)
        return [Observation.of(result, self.panel) if result else None for result in results]

    def position_tables(self) -> list[PositionTable]:
        report = self._script.run(self.panel, [self._target], lists_positions=True)
        tables = (PositionTable.of(packed, self.panel) for packed in (report.positions if report else ()))
        return [table for table in tables if table]

    def locate(self, fault: Fault, runs: RunPair, work: Work) -> Fault:
        def take_notes(steps_earlier: int) -> tuple[Notes, Notes]:
            """Repeat both runs, with notes up to `steps_earlier` steps before the step where they differ."""
            if runs.step is None or runs.step < steps_earlier or not work.affords(2):
                return Notes(), Notes()
            work.spend(2)
            step = runs.step - steps_earlier
            first, second = map_lazily(lambda panel: self.take_notes(panel, step), runs.panels, jobs=2)
            return first, second

        if fault.kind == "prices":  # This fault lies in the data, so it has no line.
            return fault
        clue = Clue(fault.kind, runs.cause, runs.is_far, self.observed.has_broker, fault.location)
        blame = locate_fault(self.sources, clue, take_notes)
        return fault.at(blame.location, blame.kind, is_confirmed=blame.is_confirmed)

    def with_edit(self, edit: Edit) -> Self:
        runs = SharedRuns(self._script.with_edit(*edit), [self._target])
        return type(self)(runs, 0, self.observed, self.sources)

    def take_notes(self, panel: Panel, step: int) -> Notes:
        steps = self.observed.steps
        first, after_step, end = (
            panel.first_after(0, int(boundary_step)) for boundary_step in (steps[0], step, steps[-1])
        )
        later_bar_count = max(end - after_step, 0)
        min_rows = int(_MIN_ROW_FRACTION * (end - first))
        max_rows = max(len(asset.times) for asset in panel.assets)
        noted = (panel.stamps[step], later_bar_count, min_rows, max_rows)
        report = self._script.run(panel, [self._target], noted=noted)
        if report is None or (report.raised and report.raised.type == "OutOfTime"):
            return Notes()
        return report.notes
