"""Replace the later values of the inputs that are no prices, and check that no earlier return changes.

Such a series may be a macro index, a sentiment score or a model's prediction. Its value for a day may
honestly be known before that day's bar, so only values with later dates are replaced. Whether a value was
published by its own date cannot be tested. A step is an index into the bars, and a trial is one rerun.
"""

from functools import partial

import numpy as np

from backcheck.audit._subject import Trial
from backcheck.audit.experiments._bar_runs import BarRuns
from backcheck.audit.experiments._detector import detect
from backcheck.audit.experiments._lab import Experiment, Lab, holds_position
from backcheck.audit.experiments._probes import Probe
from backcheck.market import Panel

# A peek one row ahead changes a single decision in a trial, about half of the time. This many trials then
# miss it once in 250 audits.
_TRIAL_COUNT = 8


def _run(lab: Lab) -> None:
    runs, trials = BarRuns(lab), []
    for number, step in enumerate(_steps_to_try(lab)):
        alter = partial(Panel.with_later_series, step=step, seed=lab.seed + number)
        first_altered = Probe(step + 1, frozenset(), "later series")
        find_last_step = partial(runs.last_comparable_step, first_altered)
        change = f"With other values after {lab.panel.label(step)} in the inputs that are no prices"
        trials.append(Trial(step, alter=alter, last_return_step=find_last_step, change=change))
    earlier_runs, earlier_failures = lab.runs, lab.failed_runs
    if detect(lab, "Later series", [[trial] for trial in trials]):
        return
    if lab.failed_runs - earlier_failures < lab.runs - earlier_runs:
        lab.passed.append("Nothing earlier changed with the later values of the inputs that are no prices.")
    else:
        lab.not_testable.append(
            "look-ahead on the inputs that are no prices, since the strategy fails on other values"
        )


def _steps_to_try(lab: Lab) -> list[int]:
    """Return steps on which the strategy has just entered, or holds a position.

    A signal has just crossed its threshold on an entry, so other values are likeliest to undo it there.
    """
    observed, rng = lab.subject.observed, np.random.default_rng(lab.seed)
    is_held = holds_position(observed.returns)
    rows = np.flatnonzero(is_held[:-1])
    entries = rows[~is_held[rows - 1]]
    choices = [rng.permutation(candidates)[:_TRIAL_COUNT] for candidates in (entries, rows)]
    chosen = np.concatenate([choices[0][: _TRIAL_COUNT // 2], choices[1]])[:_TRIAL_COUNT]
    steps = observed.steps[np.minimum(chosen + lab.lead, len(observed.steps) - 1)]
    # A framework's order is compared itself, and is decided a bar before its first return.
    if order_steps := sorted({order.bar for order in observed.orders if order.bar >= 0}):
        steps = rng.choice(order_steps, _TRIAL_COUNT)
    return list(map(int, steps))


EXPERIMENT = Experiment(
    "later series",
    lambda lab: lab.subject.keeps_own_books and bool(lab.panel.series) and not lab.has_fault_in_code,
    _run,
    usual_runs=_TRIAL_COUNT,
)
