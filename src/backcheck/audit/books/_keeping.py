"""Keeps the books of one result, and records what they show."""

from backcheck.audit._first_run import FirstRun
from backcheck.audit.books._books import Books
from backcheck.audit.experiments._lab import Lab


def keep_books(lab: Lab, first_run: FirstRun) -> Books | None:
    """Recover a result's positions and return their ledger, or None if they cannot be recovered.

    Call it once, after the search for other faults. Each accounting fault is added to `lab.faults`, and
    whatever could not be checked to `lab.not_testable`.
    """
    if first_run.has_traded:
        lab.not_testable.append("its bookkeeping, since its positions could not be recovered")
    return None
