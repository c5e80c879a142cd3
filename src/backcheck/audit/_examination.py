"""Run the experiments on a strategy, and summarise what they found. Audits and benchmark graders use this.

An experiment reruns the strategy on altered prices. A `Subject` wraps the strategy so that it can be rerun. A
`Lab` holds the subject and collects the results. A cut at a bar is a rerun in which all later bars are
removed or replaced. If a decision up to that bar changes, the strategy has a leak: it uses future prices.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from pydantic import BaseModel

from backcheck.audit._first_run import FirstRun
from backcheck.audit._subject import Method, Subject
from backcheck.audit._subjects import ClassSubject
from backcheck.audit._work import OverBudgetError, Work
from backcheck.audit.blame import Hint, static_hints
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._chance import CHANCE
from backcheck.audit.experiments._lab import Examination, Experiment, Lab
from backcheck.audit.experiments._list import EXPERIMENTS
from backcheck.engine import Backtest, Engine
from backcheck.market import Bars
from backcheck.options import AuditOptions
from backcheck.storage import Progress

# A hint is a source line that looks like look-ahead. This limit keeps the stored record short.
_MAX_HINTS = 20
_SEARCH_LABEL = "Looking for faults"


class Lookahead(BaseModel):
    """The outcome of testing a strategy for look-ahead."""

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
    """The kind of test that revealed the leak."""
    bars: int = 0
    """The total number of bars."""
    cuts: int = 0
    """The number of bars at which a cut was made and the strategy ran."""
    skipped: int = 0
    """The number of bars at which a cut was made and the strategy failed to run."""
    decisions: int = 0
    """The number of bars on which the strategy places an order or changes its position."""
    decisions_cut: int = 0
    """The number of those bars at which a cut was made."""
    hints: list[Hint] = []


def open_work(first_run: FirstRun, options: AuditOptions) -> Work:
    """Return the budget of a whole audit, with the first run already charged."""
    subjects = [run.subject for run in (first_run, *first_run.others) if run.subject]
    work = Work(options.budget, subjects[0].seconds if subjects else 0, len(subjects))
    work.runs = 1
    return work


def open_lab(first_run: FirstRun, options: AuditOptions, work: Work) -> Lab | None:
    """Return the lab for one result, or None if its first run allows no experiment."""
    subject, scoring = first_run.subject, first_run.scoring
    if subject is None or scoring is None or not (first_run.has_traded or subject.shows_decisions):
        return None
    return Lab(
        subject,
        Budget.for_audit(subject, cuts=options.cuts),
        scoring,
        seed=options.seed % 2**32,  # NumPy takes no larger seed.
        progress=options.report_progress,
        first_scored=scoring.stretch.start,
        traded=first_run.traded,
        work=work,
        doubt=first_run.doubt,
    )


def find_faults(lab: Lab) -> Lab:
    """Run each experiment that applies to the lab's subject, and return the lab. Its verdict is final."""
    progress, planned = lab.progress, [experiment for experiment in EXPERIMENTS if experiment.applies_to(lab)]
    for experiment in EXPERIMENTS:
        planned = [later for later in planned if later is not experiment]
        expected = lab.runs + experiment.usual_runs
        lab.progress = partial(
            _report_runs, progress, lab, expected, sum(later.usual_runs for later in planned)
        )
        _run_experiment(lab, experiment)
    lab.progress = progress
    progress(_SEARCH_LABEL, lab.runs, lab.runs)
    if lab.unfinished and not lab.doubt:
        lab.doubt = "The time ran out before the experiments were finished."
    return lab


def _report_runs(
    progress: Progress, lab: Lab, expected: int, later_runs: int, _label: str, done: int, total: int
) -> None:
    """Report one experiment's progress as that of the whole search, in runs, so that the time left is known.

    `expected` is the usual count of runs at the end of this experiment, and `later_runs` what the rest add.
    """
    at_end = lab.runs * total // done if lab.subject.shows_decisions else lab.runs + total - done
    progress(_SEARCH_LABEL, lab.runs, max(expected, at_end) + later_runs)


def measure_chance(lab: Lab) -> None:
    """Set `lab.chance` from runs on markets with no edge. The verdict stays as it is."""
    _run_experiment(lab, CHANCE)


def _run_experiment(lab: Lab, experiment: Experiment) -> None:
    if lab.randomness == "unrepeatable" or experiment.name in lab.unfinished:
        return
    if experiment.applies_to(lab):
        try:
            experiment.run(lab)
        except OverBudgetError:
            lab.unfinished.append(experiment.name)


def find_lookahead(subject: Subject, budget: Budget, *, first_scored: int = 0) -> Lookahead:
    """Test a subject for look-ahead. Cuts at or after the bar index `first_scored` are tried first."""
    lab = Lab(subject, budget, first_scored=first_scored, work=Work(budget.seconds, subject.seconds))
    return summarise_lookahead(find_faults(lab))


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
    """Test a model's strategy class for look-ahead.

    `run` is the backtest of `code` on `feeds`, made with `watch=True` so that its orders were recorded. Pass
    `is_suspect=False` if its fills exactly match those of a reference solution that has no look-ahead. The
    class is then rerun only a few times.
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
    fault = next((fault for fault in lab.faults if fault.kind != "prices"), lab.faults[0])
    if fault.kind in ("fill", "prices"):  # These faults are not look-ahead.
        if not lab.tested_steps:
            summary.verdict, summary.detail = "inconclusive", "Another fault ended the search."
        return summary
    summary.verdict, summary.detail, summary.method = "leak", fault.evidence, "replaced"
    summary.bar, summary.line = fault.bar, fault.line
    if lab.leak:
        difference, summary.method = lab.leak
        summary.bar_index = difference.step
        summary.with_future, summary.without_future = difference.with_future, difference.without_future
    # Find the bar by its date, because a script may, say, read daily prices and be scored on monthly bars.
    if lab.scoring and fault.bar:
        times = lab.scoring.stretch.bars.frame.index.to_numpy()
        summary.bar_index = min(int(np.searchsorted(times, np.datetime64(fault.bar))), len(times) - 1)
    return summary
