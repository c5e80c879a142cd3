"""Check that altering a bar changed nothing before it.

A probe is a bar that was chosen for altering, and a shape is one version of that bar. A pack is a run in
which several far-apart probes are altered.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit._subject import Trial
from backcheck.audit.experiments._altering import Shape
from backcheck.audit.experiments._bar_runs import BarRuns, Case
from backcheck.audit.experiments._comparison import differing_returns
from backcheck.audit.experiments._detector import compare, record_leak
from backcheck.audit.experiments._evidence import name_assets
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._probes import Probe

# A script may honestly date a return at the start of its period, which is at most a quarter of a year.
_MAX_LEAD_STEPS = 70
# To recognise such a return, the move is multiplied by `_SMALLER_MOVE`. The return must then change by more
# than `_MIN_RESPONSE` times what the usual position earns on the full move.
_SMALLER_MOVE, _MIN_RESPONSE = 0.9, 0.002


class PastCheck:
    """Compares what precedes an altered bar with the first run."""

    def __init__(self, lab: Lab, runs: BarRuns) -> None:
        self._lab, self._real_run, self._runs = lab, lab.subject.observed, runs

    def finds_leak(self, pack: Sequence[Case], rerun: Observation | None) -> bool:
        """Record look-ahead if anything changed before the first of the altered bars.

        A strategy may honestly date a return before the bar that it covers. In that case `lab.lead` is set
        instead.
        """
        (probe, shape), panel = pack[0], self._lab.panel
        trial = Trial(
            probe.step - 1,
            alter=lambda _: self._runs.panel(pack[0]),
            last_return_step=partial(self._runs.last_comparable_step, probe),
            change=f"With {name_assets(probe, panel)} moving {shape.close:+.0%} on {panel.label(probe.step)}",
        )
        difference = compare(self._lab, trial, rerun)
        if len(pack) > 1 and (difference or rerun is None):
            return any(self.finds_leak([case], self._runs.run_alone(*case)) for case in pack)
        if difference is None or rerun is None:
            return False
        is_far = probe.step - difference.step > _MAX_LEAD_STEPS
        if (
            difference.is_in_a_return
            and not is_far
            and self._follows_move(probe, shape, rerun, difference.step)
        ):
            return_row, bar_row = np.searchsorted(self._real_run.steps, [difference.step, probe.step])
            self._lab.lead = int(bar_row - return_row)
            return False
        record_leak(self._lab, trial, replace(difference, is_far=is_far))
        return True

    def _follows_move(self, probe: Probe, shape: Shape, rerun: Observation, step: int) -> bool:
        """Return whether the return at `step` changes with the size of the move, as a position's does."""
        smaller = self._runs.run_alone(
            probe, Shape._make([*(_SMALLER_MOVE * price for price in shape[:4]), shape.volume])
        )
        if smaller is None:
            return False
        steps, on_full_move, on_smaller_move = differing_returns(rerun, smaller, step)
        threshold = _MIN_RESPONSE * self._lab.exposure * abs(shape.close)
        return len(steps) > 0 and abs(on_full_move[-1] - on_smaller_move[-1]) > threshold
