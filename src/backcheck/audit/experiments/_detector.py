"""Detect look-ahead: when only later bars change, no earlier order, position or return may change.

A step is an index into the bars. A trial is a rerun with the bars after some step (`trial.last`) removed or
replaced. The calling experiment chooses the trials. This module runs each trial and compares it with the
first run on the real bars. It checks that a difference can be reproduced, and then records a fault in the
`Lab`, which holds the strategy and the audit's results.

A leak is proven look-ahead. A doubt is a reason why the audit is inconclusive.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._subject import RunPair, Trial
from backcheck.audit.experiments._altering import mirrored
from backcheck.audit.experiments._comparison import Difference, first_difference
from backcheck.audit.experiments._lab import Lab

UNREPEATABLE = "The strategy differs between two runs on the same prices, even with its random seeds fixed."
NEVER_RUNS = "The strategy fails on every shortened or altered copy of its prices."


def detect(lab: Lab, label: str, batches: Sequence[Sequence[Trial]]) -> bool:
    """Run the trials, each batch in one process. Return True once a leak or a doubt ends the search."""
    for batch, reruns in zip(batches, lab.map(label, partial(_run_batch, lab), batches), strict=True):
        for trial, rerun in zip(batch, reruns, strict=True):
            difference = compare(lab, trial, rerun)
            if difference and rerun and _confirm(lab, trial, difference, is_shared=len(batch) > 1):
                return True
    return False


def compare(lab: Lab, trial: Trial, rerun: Observation | None) -> Difference | None:
    """Return the first difference between a trial's run and the first run, and count its step as tested."""
    if rerun is not None:
        last_return_step = trial.last_return_step(rerun) if trial.last_return_step else trial.last
        at_the_open = trial.method == "cheat_on_open"
        difference = first_difference(
            lab.subject.decided, rerun, trial.last, last_return_step=last_return_step, at_the_open=at_the_open
        )
        if not (difference and trial.method == "removed" and _stays_flat(rerun)):
            lab.tested_steps.add(trial.last)
            lab.skipped_steps.discard(trial.last)
            return difference and replace(difference, is_far=difference.step <= last_return_step)
    if trial.last not in lab.tested_steps:
        lab.skipped_steps.add(trial.last)
    return None


def record_leak(lab: Lab, trial: Trial, difference: Difference) -> None:
    """Record the fault that a trial showed."""
    day, last_day = lab.subject.label(difference.step), lab.subject.label(trial.last)
    default_change = {
        "removed": f"With the bars after {last_day} removed",
        "replaced": f"With other prices after {last_day}",
        "cheat_on_open": f"With other prices after the open of {last_day}",
    }[trial.method]
    fault = Fault(
        kind="same_bar" if trial.method == "cheat_on_open" else "lookahead",
        evidence=f"On {day} it has {difference.with_future}. "
        f"{trial.change or default_change}, it has {difference.without_future}.",
        bar=day,
    )
    lab.leak = difference, trial.method
    # A caller that sets `secret_cuts` reports no source line, so skip the extra runs that locate the line.
    if lab.budget.secret_cuts:
        lab.record_fault(fault)
        return
    # The faulty line is easier to locate if both runs have the same number of bars.
    if trial.method == "removed" and lab.budget.is_thorough and _run_alone(lab, _at_full_length(trial)):
        trial = _at_full_length(trial)
    runs = RunPair(difference.step, (lab.panel, trial.applied_to(lab.panel)), difference.is_far)
    lab.record_fault(fault.at(difference.location), runs)


def _run_batch(lab: Lab, batch: Sequence[Trial]) -> list[Observation | None]:
    reruns = lab.decide(batch)
    # If every trial failed but the last succeeds alone, the batch ran out of time. So split the batch.
    if len(batch) > 2 and not any(reruns) and lab.decide(batch[-1:])[0]:
        middle = len(batch) // 2
        return _run_batch(lab, batch[:middle]) + _run_batch(lab, batch[middle:])
    return reruns


def _stays_flat(rerun: Observation) -> bool:
    """Return whether a signal function never took a position, as is common when it gets too few bars."""
    return rerun.positions is not None and not rerun.has_free_scale and not rerun.positions.any()


def _confirm(lab: Lab, trial: Trial, difference: Difference, *, is_shared: bool) -> bool:
    """Check what caused a difference, and return whether a leak or a doubt was recorded.

    It is a leak if later bars caused it. It is a doubt if two runs on the real bars differ too. `is_shared`
    is true if the trial shared its process with other trials.
    """
    # The difference needs no confirming if the strategy is known to be repeatable, and the trial had the full
    # number of bars and a process of its own.
    is_controlled = lab.randomness != "untested" and trial.length is None and not is_shared
    # With `secret_cuts`, any difference counts. Allowing for randomness would let a strategy hide a leak.
    if is_controlled or lab.budget.secret_cuts:
        record_leak(lab, trial, difference)
        return True
    is_reproduced = _run_alone(lab, trial) == difference
    is_short = trial.length is not None
    is_seed_independent = is_reproduced and is_short and not _differs_on_real_bars(lab, trial.last, seed=1)
    if is_seed_independent and _run_alone(lab, trial, seed=1) == difference:
        record_leak(lab, trial, difference)
        return True
    if lab.randomness == "untested" and _differs_on_real_bars(lab, trial.last, seed=0):
        lab.randomness, lab.doubt = "unrepeatable", UNREPEATABLE
        return True
    if not is_reproduced:  # The strategy kept state from another trial in its process.
        return False
    # A random strategy draws different numbers on fewer bars, so only a full-length trial is proof.
    trial = _at_full_length(trial)
    confirmed = _run_alone(lab, trial) if is_short else difference
    if confirmed:
        record_leak(lab, trial, confirmed)
    return bool(confirmed)


def _at_full_length(trial: Trial) -> Trial:
    """Return the same trial with its later bars replaced, and none of them removed."""
    if trial.length is None:
        return trial
    return Trial(trial.last, "replaced", trial.alter or partial(mirrored, last=trial.last))


def _run_alone(lab: Lab, trial: Trial, seed: int = 0) -> Difference | None:
    return compare(lab, trial, lab.subject.decide([trial], seed)[0])


def _differs_on_real_bars(lab: Lab, last: int, *, seed: int) -> bool:
    """Return whether another run on the real bars, with that seed, differs up to the step `last`."""
    [rerun] = lab.subject.decide([Trial(last)], seed)
    return (
        rerun is None or first_difference(lab.subject.decided, rerun, last, last_return_step=last) is not None
    )
