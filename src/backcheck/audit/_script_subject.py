"""Presents a whole script to the experiments, and locates the faults that they find in it.

An experiment reruns its subject on altered prices. A panel holds the bars of all assets on one timeline, and
a step is an index into it. Notes are hashes of the values that each statement assigns. Comparing the notes of
two runs shows the line at which the runs begin to differ.
"""

from collections.abc import Sequence
from time import monotonic

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._subject import RunPair, Subject
from backcheck.audit.blame import Clue, Sources, locate_fault
from backcheck.engine import Notes, WholeScript
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.script.survey import Target
from backcheck.market import Panel
from backcheck.storage import map_lazily

# A list without dates counts as having one row per bar if it is at least this fraction as long as the result.
# It may be shorter because it skips a warm-up.
_MIN_ROW_FRACTION = 0.9


class ScriptSubject(Subject):
    """A script whose result is `target`, and whose first run gave `observed`."""

    def __init__(self, script: WholeScript, target: Target, observed: Observation, sources: Sources) -> None:
        self._script = script
        self._target = target
        self._sources = sources
        self.observed = observed
        self.code = sources.files[MAIN_FILE]
        self.panel = script.serving.panel
        self.seconds = script.seconds
        self.jobs = script.jobs

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        results = (self._script.fetch(panel, self._target, seed) for panel in panels)
        return [Observation.of(result, self.panel) if result else None for result in results]

    def locate(self, fault: Fault, runs: RunPair, deadline: float) -> Fault:
        def take_notes(steps_earlier: int) -> tuple[Notes, Notes]:
            if runs.step is None or runs.step < steps_earlier:
                return Notes(), Notes()
            step = runs.step - steps_earlier
            first, second = map_lazily(
                lambda panel: self._notes(panel, step, deadline - monotonic()), runs.panels, jobs=2
            )
            return first, second

        if fault.kind == "prices":  # This fault lies in the data, so it has no line.
            return fault
        clue = Clue(fault.kind, runs.cause, runs.is_far, self.observed.has_broker, fault.location)
        blame = locate_fault(self._sources, clue, take_notes)
        return fault.at(blame.location, blame.kind)

    def _notes(self, panel: Panel, step: int, seconds: float) -> Notes:
        """Return hashes of the values assigned up to `step`, or none if that takes over `seconds`."""
        if seconds < self.seconds:
            return Notes()
        steps = self.observed.steps
        first, cut, end = (panel.first_after(0, int(edge)) for edge in (steps[0], step, steps[-1]))
        later_bar_count = max(end - cut, 0)
        min_rows = int(_MIN_ROW_FRACTION * (end - first))
        max_rows = max(len(asset.times) for asset in panel.assets)
        noted = (panel.stamps[step], later_bar_count, min_rows, max_rows)
        report = self._script.run(panel, self._target, noted=noted, seconds=seconds)
        if report is None or (report.raised and report.raised.type == "OutOfTime"):
            return Notes()
        return report.notes
