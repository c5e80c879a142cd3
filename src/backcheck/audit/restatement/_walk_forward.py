"""Takes hindsight out of a choice, by making the choice again on the past alone.

A choice is the outcome of a statement that looks at a whole sample, such as the best parameters, a screen of
assets or a fitted model. A pin names that statement. At each of a few splits, the script is run on the bars
up to the split and its choice is recorded. The script then runs on all bars with that choice imposed, and
earns the returns up to the next split. Before the first split it has made no choice, and stays in cash.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from backcheck.audit._first_run import FirstRun
from backcheck.audit._observation import Observation
from backcheck.audit._subject import Subject
from backcheck.audit._work import Work
from backcheck.audit.blame import Edit, Pin, pin_edits

# The choice is made at these fractions of the period in which the script trades. Each split costs two runs.
_SPLIT_FRACTIONS = (1 / 6, 1 / 3, 1 / 2, 3 / 4)


class Choice(NamedTuple):
    """What a script chooses on the bars up to the step `split`, as the edits that impose it."""

    split: int
    edits: list[Edit]


def past_choices(run: FirstRun, pins: Sequence[Pin], work: Work) -> Iterator[Choice]:
    """Yield the choice at each split that leaves the script enough bars to make one."""
    assert run.subject is not None
    assert run.sources is not None
    recorder = _with_edits(run.subject, pin_edits(run.sources, pins, {}))
    for split in _splits(run.subject.observed):
        work.spend()
        recordings = recorder.take_notes(run.subject.panel.cut(split), split).recordings
        if len({site.partition(".")[0] for site in recordings}) == len(pins):
            yield Choice(split, pin_edits(run.sources, pins, recordings))


def walk_forward(run: FirstRun, choices: Sequence[Choice], work: Work) -> Observation | None:
    """Return the returns when each choice is followed from its split to the next. None if a run fails."""
    assert run.subject is not None
    steps = np.arange(-1, len(run.subject.panel))
    returns = np.zeros(len(steps))
    earlier_edits = None
    for split, edits in choices:
        if edits == earlier_edits:
            continue
        work.spend()
        [observed] = _with_edits(run.subject, edits).observe([run.subject.panel])
        if observed is None:
            return None
        returns[steps > split], earlier_edits = observed.at(steps)[steps > split], edits
    return Observation(steps[1:], returns[1:])


def _splits(observed: Observation) -> list[int]:
    """Return steps on which the script has a return, so that none of its periods straddles a split."""
    first_row = int((observed.returns != 0).argmax())
    steps = observed.steps[first_row:]
    splits = [int(steps[int(fraction * len(steps))]) for fraction in _SPLIT_FRACTIONS]
    history = int(steps[0])
    if history > splits[0] - history:  # There is as much history before the first trade.
        splits[0] = int(observed.steps[first_row - 1]) if first_row else history - 1
    return sorted(set(splits))


def _with_edits(subject: Subject, edits: list[Edit]) -> Subject:
    return reduce(lambda edited, edit: edited.with_edit(edit), edits, subject)
