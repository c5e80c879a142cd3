"""Give a script the same past with other futures. A statistic of the whole sample, or hindsight, then shows.

This is the detector's policy for a strategy that cannot be cut short.
"""

from functools import partial

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit._subject import Trial
from backcheck.audit.experiments._altering import with_future
from backcheck.audit.experiments._detector import NEVER_RUNS, detect
from backcheck.audit.experiments._lab import Experiment, Lab

# Where each future begins, as a share of the steps on which the strategy holds a position.
_STARTS = (0.5, 0.4, 0.25, 0.7, 0.6, 0.8, 0.15, 0.35)
# A return may honestly be stamped before the bars that it covers, so the last few before a future are not
# compared. The experiment on single bars tests those.
_STEPS_SPARED = 60
_RETURNS_SPARED = 3


def _run(lab: Lab) -> None:
    real = lab.subject.observed
    active_steps = real.steps[real.returns != 0]
    trials = []
    for future, share in enumerate(_STARTS):
        step = int(active_steps[int(len(active_steps) * share)])
        alter = partial(with_future, step=step, future=future, seed=lab.seed)
        trials.append(Trial(step, "replaced", alter, last_return=partial(_last_settled_step, step, real)))
    if detect(lab, "Other futures", [[trial] for trial in trials]):
        return
    if tested := lab.tested_steps.intersection(trial.last for trial in trials):
        lab.passed.append(f"Nothing earlier changed when all later prices did, from {len(tested)} dates.")
    else:
        lab.doubt = NEVER_RUNS


def _last_settled_step(step: int, real: Observation, rerun: Observation) -> int:
    """Return the last step whose return cannot cover a bar after `step`."""
    first_active = real.steps[real.returns != 0][0]
    spared = [run.steps[(run.returns != 0) & (run.steps <= step)][-_RETURNS_SPARED:] for run in (real, rerun)]
    return int(np.concatenate([[step - min(_STEPS_SPARED, (step - first_active) // 2)], *spared]).min()) - 1


EXPERIMENT = Experiment("other futures", lambda lab: lab.subject.keeps_own_books and not lab.faults, _run)
