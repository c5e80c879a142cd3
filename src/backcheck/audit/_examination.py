"""Run the list of experiments on a subject, for an audit or for a grader, and sum up what they found.

The subject is the strategy under test, and the lab holds it while the experiments rerun it on altered prices.
A cut is one rerun in which the bars after some bar are removed or replaced.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from backcheck.audit._subject import Method, Subject
from backcheck.audit._subjects import ClassSubject
from backcheck.audit.blame import Hint, static_hints
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._lab import Examination, Lab, OutOfTimeError
from backcheck.audit.experiments._list import EXPERIMENTS
from backcheck.engine import Backtest, Engine
from backcheck.market import Bars

# Keeps the record short.
_MAX_HINTS = 20


class Lookahead(BaseModel):
    """The outcome of the search for information that a strategy uses before it is known."""

    verdict: Literal["leak", "none_found", "inconclusive"]
    detail: str
    bar: str | None = None
    """The date or time of the first decision that changed."""
    bar_index: int | None = None
    line: int | None = None
    with_future: str | None = None
    """The decision on the real bars, in words, such as "a position of 1"."""
    without_future: str | None = None
    """The same decision once the later bars were removed or replaced."""
    method: Method | None = None
    bars: int = 0
    """The number of bars in all."""
    cuts: int = 0
    """The number of bars at which a cut was made and the strategy ran."""
    skipped: int = 0
    """The number of bars at which a cut was made and the strategy failed to run."""
    decisions: int = 0
    """The number of bars on which the strategy acts."""
    decisions_cut: int = 0
    """How many of those bars were among the cuts."""
    hints: list[Hint] = []


def examine(lab: Lab) -> Lab:
    """Run each experiment that applies to the lab's subject, and return the lab with what they found."""
    for experiment in EXPERIMENTS:
        if lab.randomness != "unrepeatable" and experiment.applies_to(lab):
            try:
                experiment.run(lab)
            except OutOfTimeError:
                lab.unfinished.append(experiment.name)
    if lab.unfinished and not lab.doubt:
        lab.doubt = "The time ran out before the experiments were finished."
    return lab


def find_lookahead(subject: Subject, budget: Budget, *, first_scored: int = 0) -> Lookahead:
    """Test a subject for look-ahead. Cuts from the bar `first_scored` on are tried first."""
    return summarise_lookahead(examine(Lab(subject, budget, first_scored=first_scored)))


def check_causal(
    engine: Engine,
    code: str,
    feeds: Sequence[Bars],
    run: Backtest,
    *,
    cash: float,
    commission: float,
    is_suspect: bool = True,
) -> Lookahead:
    """Test a graded strategy class for look-ahead. `run` is its run on `feeds`, made with `watch=True`.

    Pass `is_suspect=False` if the fills exactly match those of a reference that has no look-ahead. Such an
    answer is rerun only a few times.
    """
    subject = ClassSubject(engine, code, feeds, run, cash=cash, commission=commission)
    return find_lookahead(subject, Budget.for_grading(subject, is_suspect=is_suspect))


def summarise_lookahead(examination: Examination) -> Lookahead:
    """Return what an examination shows about look-ahead."""
    summary = Lookahead(
        verdict="inconclusive" if examination.doubt else "none_found",
        detail=examination.doubt or " ".join(examination.passed),
    )
    if not isinstance(examination, Lab):  # No experiment could be made.
        return summary
    lab = examination
    summary.bars = lab.subject.step_count
    summary.cuts, summary.skipped = len(lab.tested_steps), len(lab.skipped_steps)
    summary.decisions = len(lab.decision_steps)
    summary.decisions_cut = len(lab.tested_steps.intersection(lab.decision_steps))
    summary.hints = static_hints(lab.subject.code)[:_MAX_HINTS]
    if not lab.faults:
        return summary
    fault = lab.faults[0]
    if fault.kind in ("fill", "prices"):
        if not lab.tested_steps:
            summary.verdict, summary.detail = "inconclusive", "Another fault ended the search."
        return summary
    summary.verdict, summary.detail, summary.method = "leak", fault.evidence, "replaced"
    summary.bar, summary.line = fault.bar, fault.line
    if lab.leak:
        difference, summary.method = lab.leak
        summary.bar_index = difference.step
        summary.with_future, summary.without_future = difference.with_future, difference.without_future
    if lab.scoring and fault.bar:  # A script may be scored on longer bars than its prices have.
        times = lab.scoring.stretch.bars.frame.index.to_numpy()
        summary.bar_index = min(int(np.searchsorted(times, np.datetime64(fault.bar))), len(times) - 1)
    return summary
