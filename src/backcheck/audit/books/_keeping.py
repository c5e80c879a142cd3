"""Keeps the books of one result: recovers its positions, reconciles them, and records the faults found.

The positions come from the cheapest source that explains the result's returns. A class or a function shows
them. A framework records its fills. For any other program, see `_recovery.py`.
"""

import numpy as np

from backcheck.audit._faults import Fault, Remedy
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import equity
from backcheck.audit.books._books import Books
from backcheck.audit.books._code import CodeReader
from backcheck.audit.books._figures import find_wrong_figures
from backcheck.audit.books._fills import ledger_of_fills
from backcheck.audit.books._ledger import Ledger
from backcheck.audit.books._mistakes import Mistake, Setting, find_mistakes
from backcheck.audit.books._reconciliation import Reconciliation
from backcheck.audit.books._recovery import recover_positions
from backcheck.audit.claims import format_metric
from backcheck.audit.experiments._lab import Lab, Remark

_YEAR = np.timedelta64(8766, "h")


def keep_books(lab: Lab, first_run: FirstRun) -> Books | None:
    """Recover a result's positions and return their ledger, or None if they cannot be recovered.

    Call it once, after the search for other faults. Each accounting fault is added to `lab.faults`, and
    whatever could not be checked to `lab.not_testable`.
    """
    if not (first_run.has_traded and first_run.scoring and first_run.sources):
        return None
    if not lab.subject.keeps_own_books:
        return _books_of_track(first_run)
    observed, code = lab.subject.observed, CodeReader(first_run.sources)
    positions = ledger_of_fills(lab.panel, observed) or recover_positions(
        lab, first_run.traded, adds_interest=code.adds_interest
    )
    reconciled = positions if isinstance(positions, Reconciliation) else None
    ledger = Ledger.of(positions, observed.steps) if isinstance(positions, Reconciliation) else positions
    if ledger:
        for mistake in find_mistakes(reconciled, ledger, _setting(lab, first_run, code)):
            lab.faults.append(_fault(mistake, ledger).at(code.line_of_mistake(mistake.cause)))
            ledger = mistake.ledger
    books = ledger.books(first_run.scoring) if ledger else None
    for metric, figure, description, is_misprint in find_wrong_figures(first_run, books, code):
        if is_misprint:
            lab.remarks[f"misprinted_{metric}"] = Remark("warning", description)
            continue
        remedy = Remedy("ledger", ledger.observed if ledger else observed)
        fault = Fault(kind="accounting", evidence=description, cause=metric, remedy=remedy)
        lab.faults.append(fault.at(code.line_of_figure(metric, figure.location)))
    return books


def _books_of_track(first_run: FirstRun) -> Books | None:
    """Return the books of a class or a function, whose returns Backcheck's own ledger has computed."""
    track, scoring = first_run.track, first_run.scoring
    if track is None or track.turnover is None or scoring is None:
        return None
    return Books(
        scoring.stretch,
        returns=track.returns,
        gross_returns=track.after_costs(-(first_run.commission or 0)),
        delayed_returns=track.delayed_returns,
        traded=track.turnover,
        exposure=np.abs(track.exposure),
        net_exposure=track.exposure,
    )


def _setting(lab: Lab, first_run: FirstRun, code: CodeReader) -> Setting:
    steps, printed = lab.subject.observed.steps, first_run.printed
    is_total_printed = printed.total_return is not None or printed.final_value is not None
    return Setting(
        steps,
        years=float((lab.panel.closings[steps[-1]] - lab.panel.closings[steps[0]]) / _YEAR),
        code=code,
        has_fill_fault=any(fault.kind == "fill" for fault in lab.faults),
        compounds_itself=first_run.equity_form in ("level", "cumulative") or is_total_printed,
        has_other_inputs=bool(lab.panel.series),
    )


def _fault(mistake: Mistake, ledger: Ledger) -> Fault:
    """Return the fault for a mistake. `ledger` is the account before the mistake is taken out."""
    booked, earned = (
        format_metric("return", float(equity(account.returns)[-1] - 1))
        for account in (ledger, mistake.ledger)
    )
    return Fault(
        kind="accounting",
        evidence=f"{mistake.description} It books {booked} in all, and its positions earn {earned}.",
        cause=mistake.cause,
        remedy=Remedy("ledger", mistake.ledger.observed, is_estimate=mistake.is_estimate),
    )
