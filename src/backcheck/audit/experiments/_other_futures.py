"""Rerun a script with the same early prices but different later prices. No early return may change.

A change exposes a statistic of the whole sample, or a choice made with hindsight. The later bars are replaced
rather than removed, because a script may honestly split its data by length. A step is an index into the bars,
a trial is one rerun, and a future is one set of replacement bars.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit._subject import Trial
from backcheck.audit.experiments._altering import with_future
from backcheck.audit.experiments._detector import NEVER_RUNS, detect
from backcheck.audit.experiments._lab import Experiment, Lab
from backcheck.market import Indices, Panel

# Where each future begins. For example, 0.25 is a quarter of the way through the steps with a position.
_START_FRACTIONS = (0.5, 0.4, 0.25, 0.7, 0.6, 0.8, 0.15, 0.35)
# A future may begin this much earlier or later, if another result of the same script has paid for that run.
_MAX_START_SHIFT = 0.12
# A script may honestly date a return at the start of the period that it covers. So the last few steps and
# returns before a future begins are not compared. `_single_bars.py` tests for look-ahead that short.
_STEPS_NOT_COMPARED = 60
_RETURNS_NOT_COMPARED = 3


class _Future(NamedTuple):
    step: int
    scenario: int


def _run(lab: Lab) -> None:
    real = lab.subject.observed
    active_steps = real.steps[real.returns != 0]
    trials = []
    for scenario, fraction in enumerate(_START_FRACTIONS):
        future = _shared_future(lab, scenario, active_steps) or _Future(
            int(active_steps[int(len(active_steps) * fraction)]), scenario
        )
        find_last_step = partial(_find_last_comparable_step, future.step, real)
        trials.append(Trial(future.step, alter=partial(_apply, lab, future), last_return_step=find_last_step))
    if detect(lab, "Other futures", [[trial] for trial in trials]):
        return
    if tested := lab.tested_steps.intersection(trial.last for trial in trials):
        lab.passed.append(f"Nothing earlier changed when all later prices did, from {len(tested)} dates.")
    else:
        lab.doubt = NEVER_RUNS


def _shared_future(lab: Lab, scenario: int, active_steps: Indices) -> _Future | None:
    """Return a future that was run for another result of the script, if its start suits this one."""
    position = _START_FRACTIONS[scenario]
    for name in list(lab.subject.shared_panels or ()):
        if isinstance(name, _Future) and name.scenario == scenario:
            fraction = np.searchsorted(active_steps, name.step) / len(active_steps)
            if abs(fraction - position) < _MAX_START_SHIFT:
                return name
    return None


def _apply(lab: Lab, future: _Future, panel: Panel) -> Panel:
    return lab.share(future, partial(with_future, panel, *future, lab.seed))


def _find_last_comparable_step(step: int, real: Observation, rerun: Observation) -> int:
    """Return the last step whose return cannot cover a bar after `step`."""
    first_active = real.steps[real.returns != 0][0]
    latest_return_steps = [
        run.steps[(run.returns != 0) & (run.steps <= step)][-_RETURNS_NOT_COMPARED:] for run in (real, rerun)
    ]
    margin = min(_STEPS_NOT_COMPARED, (step - first_active) // 2)
    first_not_compared = int(np.concatenate([[step - margin], *latest_return_steps]).min())
    return first_not_compared - 1


EXPERIMENT = Experiment(
    "other futures",
    lambda lab: lab.subject.keeps_own_books and not lab.has_fault_in_code,
    _run,
    usual_runs=len(_START_FRACTIONS),
)
