"""Rerun a script with the same early prices but different later prices. No early return may change.

A change exposes a statistic of the whole sample, or a choice made with hindsight. The later bars are replaced
rather than removed, because a script may honestly split its data by length. A step is an index into the bars,
a trial is one rerun, and a future is one set of replacement bars.
"""

from functools import partial

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit._subject import Trial
from backcheck.audit.experiments._altering import with_future
from backcheck.audit.experiments._detector import NEVER_RUNS, detect
from backcheck.audit.experiments._lab import Experiment, Lab

# Where each future begins. For example, 0.25 is a quarter of the way through the steps with a position.
_START_FRACTIONS = (0.5, 0.4, 0.25, 0.7, 0.6, 0.8, 0.15, 0.35)
# A script may honestly date a return at the start of the period that it covers. So the last few steps and
# returns before a future begins are not compared. `_single_bars.py` tests for look-ahead that short.
_STEPS_NOT_COMPARED = 60
_RETURNS_NOT_COMPARED = 3


def _run(lab: Lab) -> None:
    real = lab.subject.observed
    active_steps = real.steps[real.returns != 0]
    trials = []
    for scenario, fraction in enumerate(_START_FRACTIONS):
        step = int(active_steps[int(len(active_steps) * fraction)])
        alter = partial(with_future, step=step, scenario=scenario, seed=lab.seed)
        trials.append(
            Trial(step, "replaced", alter, last_return_step=partial(_find_last_comparable_step, step, real))
        )
    if detect(lab, "Other futures", [[trial] for trial in trials]):
        return
    if tested := lab.tested_steps.intersection(trial.last for trial in trials):
        lab.passed.append(f"Nothing earlier changed when all later prices did, from {len(tested)} dates.")
    else:
        lab.doubt = NEVER_RUNS


def _find_last_comparable_step(step: int, real: Observation, rerun: Observation) -> int:
    """Return the last step whose return cannot cover a bar after `step`."""
    first_active = real.steps[real.returns != 0][0]
    latest_return_steps = [
        run.steps[(run.returns != 0) & (run.steps <= step)][-_RETURNS_NOT_COMPARED:] for run in (real, rerun)
    ]
    margin = min(_STEPS_NOT_COMPARED, (step - first_active) // 2)
    first_not_compared = int(np.concatenate([[step - margin], *latest_return_steps]).min())
    return first_not_compared - 1


EXPERIMENT = Experiment("other futures", lambda lab: lab.subject.keeps_own_books and not lab.faults, _run)
