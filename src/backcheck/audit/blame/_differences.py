"""Compares the notes of two runs that should agree on their early bars."""

from typing import NamedTuple

from backcheck.audit.blame._flow import Flow, Statement
from backcheck.engine._notes import Note, Notes
from backcheck.guest.location import Location


class ChangedValue(NamedTuple):
    note: Note
    statement: Statement


def changed_values(flow: Flow, first: Notes, second: Notes) -> list[ChangedValue]:
    """Return the values behind the result that differ between the runs, in running order."""
    second_hashes = {(note.location, note.path, note.visit): note.fingerprint for note in second.values}
    read = {name.lstrip(".").lower() for statement in flow.relevant for name in statement.reads}
    side_products = {
        name.lstrip(".")
        for statement in flow.statements
        if not flow.statement_at(statement.location)
        for name in statement.writes
    } - read
    return [
        ChangedValue(note, statement)
        for note in first.values
        if second_hashes.get((note.location, note.path, note.visit)) not in (None, note.fingerprint)
        and note.name not in side_products
        and (statement := flow.statement_at(note.location))
    ]


def first_changed_branch(flow: Flow, first: Notes, second: Notes) -> Location | None:
    """Return the first condition behind the result that went different ways in the two runs."""
    for (location, outcome), second_outcome in zip(first.outcomes(), second.outcomes(), strict=False):
        if second_outcome == (location, not outcome) and flow.statement_at(location):
            return location
    return None
