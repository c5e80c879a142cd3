"""Remove or replace the later bars, and check that no earlier order or position changes.

A trial is one rerun that keeps the real bars up to some step, which is an index into the bars. There are
three kinds of trial. In a reversal, the price moves against an order just after it is placed. In a cut, the
later bars are removed. In a mirror, each later rise becomes a fall and each fall a rise.

`_detector.py` runs the trials. The `Lab` holds the strategy (`lab.subject`) and the results.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, product, zip_longest

import numpy as np

from backcheck.audit._subject import Subject, Trial
from backcheck.audit.experiments._altering import TREND_BARS, mirrored, with_trend
from backcheck.audit.experiments._budget import Budget, acts_at_the_open, steps_read_ahead
from backcheck.audit.experiments._detector import NEVER_RUNS, detect
from backcheck.audit.experiments._lab import Experiment, Lab

# A strategy that draws random numbers is tested with mirrors instead of cuts. Each mirror is a full run in
# its own process, so their number is limited.
_MAX_REPLACEMENTS_IF_RANDOM = 24
# Even the smallest budget tests this many steps.
_MIN_TRIALS = 2
# An audit cuts after each decision and after this many other steps. A slow strategy gets fewer cuts, as its
# budget allows, but it is not cleared on fewer than `_MIN_CUTS`.
_CUTS_WITHOUT_DECISION, _MIN_CUTS = 100, 60
# The number of steps without an order that get a crash and a rally. These trials all fit in one process.
_IDLE_STEPS_TESTED = 12
# A batch of cuts shares one process, to save start-up time. These limits keep a batch well within the
# sandbox's limits.
_MAX_BATCH_CUTS = 40
_MAX_BATCH_SECONDS = 8
_MAX_BATCH_BARS = 2_000_000
# Multiples of this number, modulo 1, cover the unit interval evenly however few are taken.
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2


def _run(lab: Lab) -> None:
    budget, step_count = lab.budget, lab.subject.step_count
    lab.decision_steps = [step for step in _decision_steps(lab.subject) if 0 <= step < step_count - 1]
    if lab.randomness == "seeded":  # On fewer bars the strategy would draw different random numbers.
        count = budget.cuts if budget.is_exhaustive else min(budget.cuts, _MAX_REPLACEMENTS_IF_RANDOM)
        budget = replace(budget, cuts=0, replacements=count)
    if detect(lab, "Reversals", _reversals(lab, budget)):
        return
    if budget.fits_decisions:
        budget = replace(budget, cuts=min(budget.cuts, _count_useful_cuts(lab)))
    if not (budget.cuts or budget.replacements or lab.tested_steps):
        budget = replace(budget, cuts=_MIN_TRIALS)
    steps = list(budget.secret_cuts) or _steps_to_test(lab, max(budget.cuts, budget.replacements))
    cut_steps = steps[: budget.cuts]
    if detect(lab, "Cuts", _cuts(lab.subject, cut_steps, budget.alone)):
        return
    # Where the strategy fails on fewer bars, the later bars are replaced instead.
    failed_steps = [step for step in cut_steps if step in lab.skipped_steps and not budget.secret_cuts]
    mirrored_steps = [*steps[: budget.replacements], *failed_steps[: max(budget.replacements, _MIN_TRIALS)]]
    # A cut also fails if the strategy peeks past the last bar, so every failed cut is retried as a mirror.
    # Cuts before the first decision are left out, since they fail for lack of warm-up bars.
    if budget.is_exhaustive:
        mirrored_steps += [step for step in failed_steps if step >= min(lab.decision_steps, default=0)]
    if detect(lab, "Mirrored futures", _mirrors(lab.subject, list(dict.fromkeys(mirrored_steps)))):
        return
    if detect(lab, "Reversals", _reversals_of_positions(lab, budget.reversals)):
        return
    if lab.tested_steps:
        lab.passed.append(_describe_coverage(lab))
    else:
        lab.doubt = NEVER_RUNS


def _count_useful_cuts(lab: Lab) -> int:
    """Return a number of cuts that covers each decision and some other steps, and that the budget affords."""
    # A cut costs about half a run, so this leaves half of what remains for the rest of the audit.
    affordable = max(lab.work.runs_left, _MIN_CUTS)
    return int(min(len(lab.decision_steps) + _CUTS_WITHOUT_DECISION, affordable))


def _decision_steps(subject: Subject) -> list[int]:
    """Return the steps on which the strategy places an order or changes its position."""
    decided = subject.decided
    if decided.positions is None:
        # A strategy could hide orders from its report, so that their steps are not tested. Fills are verified
        # outside the sandbox, so the steps on which the filled orders were placed are included too.
        fills = subject.backtest.fills if subject.backtest else []
        return sorted({fill.placed for fill in fills} | {order.bar for order in decided.orders})
    positions = np.clip(decided.positions, -1e9, 1e9).reshape(len(decided.steps), -1)
    has_turned = np.diff(np.sign(positions), axis=0, prepend=0).any(axis=1)
    has_changed = np.diff(positions, axis=0, prepend=0).any(axis=1)
    # Prefer the steps on which a position changes sign. If there are hardly any, take every change of size.
    return list(map(int, decided.steps[has_turned if has_turned.sum() > 2 else has_changed]))


def _reversals(lab: Lab, budget: Budget) -> list[list[Trial]]:
    """Return batches of trials that follow a purchase with a crash, or a sale with a rally.

    A strategy that peeks will see that move coming, and drop its order.
    """
    orders = [order for order in lab.subject.decided.orders if order.kind != "cancellation"]
    sides = {order.bar: 1 if order.size > 0 else -1 for order in reversed(orders)}
    trials = []
    for side in (1, -1):
        steps = [step for step in lab.decision_steps if sides.get(step) == side]
        if not budget.is_thorough:  # A trial ends soon after its order, so early orders are the quickest.
            steps = steps[: len(steps) // 4 + 1]
        trials += [
            _trend_trial(lab, step, -side) for step in _spread_evenly(lab, steps)[: budget.reversals // 2]
        ]
    batches = [trials]
    if budget.is_exhaustive:
        # Code that peeks may never trade on the real bars, and yet trade when a crash or a rally is coming.
        next_steps = (step + 1 for step in lab.decision_steps if step + 2 < lab.subject.step_count)
        idle_steps = _spread_evenly(lab, [step for step in next_steps if step not in sides])[
            :_IDLE_STEPS_TESTED
        ]
        batches.append([_trend_trial(lab, step, direction) for step in idle_steps for direction in (1, -1)])
    return [sorted(batch, key=lambda trial: trial.last) for batch in batches if batch]


def _reversals_of_positions(lab: Lab, count: int) -> list[list[Trial]]:
    """Return a batch of trials with a crash or a rally after a function's entries, and after other steps.

    A function that peeks only to avoid a rare loss, or to catch a rare gain, changes few real positions. Cuts
    can miss those steps, but here the rare move comes in every trial. All bars are kept, since a function may
    honestly stay flat on too few.
    """
    positions = lab.subject.decided.positions
    if positions is None or not count:
        return []
    sides = np.sign(positions[:-1])
    held, entries = np.flatnonzero(sides), [step for step in lab.decision_steps if sides[step]]
    idle = [step for step in np.flatnonzero(sides == 0).tolist() if step > min(entries, default=0)]
    moves = [
        (step, -int(sides[step]))
        for steps in (entries, held.tolist())
        for step in _spread_evenly(lab, steps)[:count]
    ]
    moves += product(_spread_evenly(lab, idle)[: count // 2], (1, -1))
    trials = [
        Trial(step, "replaced", partial(with_trend, last=step, direction=direction))
        for step, direction in sorted(set(moves))
    ]
    size = _batch_size(lab.subject)
    return [trials[start : start + size] for start in range(0, len(trials), size)]


def _trend_trial(lab: Lab, step: int, direction: int) -> Trial:
    length = min(step + 1 + TREND_BARS, lab.subject.step_count)
    return Trial(step, "replaced", partial(with_trend, last=step, direction=direction), length)


def _batch_size(subject: Subject) -> int:
    size = min(
        _MAX_BATCH_CUTS,
        _MAX_BATCH_SECONDS / max(subject.seconds, 1e-3),
        _MAX_BATCH_BARS / subject.step_count,
    )
    return max(int(size), 1)


def _cuts(subject: Subject, steps: list[int], alone: int) -> list[list[Trial]]:
    """Return batches of cuts. The first `alone` cuts each make a batch."""
    size = _batch_size(subject)
    batches = [[step] for step in steps[:alone]]
    # A batch runs its shortest cut first, so that state left by one run holds no future bars for the next.
    batches += [sorted(steps[start : start + size]) for start in range(alone, len(steps), size)]
    return [[Trial(step, "removed", length=step + 1) for step in batch] for batch in batches]


def _mirrors(subject: Subject, steps: list[int]) -> list[list[Trial]]:
    if acts_at_the_open(subject):
        return [
            [Trial(step, "cheat_on_open", partial(mirrored, last=step, from_the_open=True))] for step in steps
        ]
    return [[Trial(step, "replaced", partial(mirrored, last=step))] for step in steps]


def _steps_to_test(lab: Lab, count: int) -> list[int]:
    """Return `count` steps, the likeliest to show a leak first."""
    last = lab.subject.step_count - 1
    steps: dict[int, None] = {}
    for step in _candidate_steps(lab, count) if count else ():
        if step is not None and 0 <= step < last:
            steps[step] = None
        if len(steps) == count:
            break
    return list(steps)


def _candidate_steps(lab: Lab, count: int) -> Iterator[int | None]:
    """Yield the steps in order of priority.

    First come the steps on which the strategy acted or read a later bar. Then the steps next to a decision
    alternate with evenly spread steps.
    """
    if not lab.budget.is_thorough:  # The first decision is the quickest to test.
        yield from lab.decision_steps[:1]
    read_ahead = {max(step, 0) for step in steps_read_ahead(lab.subject)}
    decisions = _spread_evenly(lab, lab.decision_steps)
    decisions_with_read_ahead = _spread_evenly(lab, sorted(read_ahead.intersection(decisions)))
    likeliest = zip_longest(decisions_with_read_ahead, decisions, _spread_evenly(lab, sorted(read_ahead)))
    yield from islice(chain.from_iterable(likeliest), None if lab.budget.fits_decisions else 2 * count)
    neighbours = (step + offset for step in decisions for offset in (-1, 1))
    yield from chain.from_iterable(
        zip_longest(neighbours, _spread_evenly(lab, range(lab.subject.step_count - 1)))
    )


def _spread_evenly(lab: Lab, steps: Sequence[int]) -> list[int]:
    """Reorder `steps` so that every prefix of the list is evenly spread. Scored steps come first."""
    values = np.asarray(steps, int)
    is_unscored = values < lab.first_scored
    order = np.argsort((np.arange(1, len(values) + 1) * _INVERSE_GOLDEN_RATIO) % 1 + is_unscored)
    return list(map(int, values[order]))


def _describe_coverage(lab: Lab) -> str:
    decisions_tested = len(lab.tested_steps.intersection(lab.decision_steps))
    sentence = (
        f"No decision changed when the future was taken away after {len(lab.tested_steps):,} of "
        f"{lab.subject.step_count:,} bars, among them {decisions_tested:,} of the "
        f"{len(lab.decision_steps):,} on which the strategy acts."
    )
    if lab.skipped_steps:
        sentence += f" {len(lab.skipped_steps):,} more cuts left too few bars for it to run on."
    return sentence


EXPERIMENT = Experiment("cuts", lambda lab: lab.subject.shows_decisions and not lab.has_fault_in_code, _run)
