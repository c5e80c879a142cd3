"""Compares the notes of two runs whose prices are the same on the early bars.

A run's notes are hashes of the values that its statements assigned, and the outcomes of its conditions. A
statement is relevant if it can affect the program's result.
"""

from typing import NamedTuple

from backcheck.audit.blame._flow import Flow, Statement
from backcheck.engine._notes import Note, Notes
from backcheck.guest.location import Location


class ChangedValue(NamedTuple):
    note: Note
    statement: Statement


def changed_notes(first: Notes, second: Notes) -> list[Note]:
    """Return the first run's notes whose values differ in the second run, earliest first."""
    second_hashes = {(note.location, note.path, note.visit): note.fingerprint for note in second.values}
    return [
        note
        for note in first.values
        if second_hashes.get((note.location, note.path, note.visit)) not in (None, note.fingerprint)
    ]


def changed_values(flow: Flow, first: Notes, second: Notes) -> list[ChangedValue]:
    """Return the values that relevant statements assigned differently in the two runs, earliest first."""
    names_read = {name.lstrip(".").lower() for statement in flow.relevant for name in statement.reads}
    # These names are written by an irrelevant statement, and read by no relevant statement.
    irrelevant_names = {
        name.lstrip(".")
        for statement in flow.statements
        if not flow.statement_at(statement.location)
        for name in statement.writes
    } - names_read
    return [
        ChangedValue(note, statement)
        for note in changed_notes(first, second)
        if note.name not in irrelevant_names and (statement := flow.statement_at(note.location))
    ]


def first_changed_branch(flow: Flow, first: Notes, second: Notes) -> Location | None:
    """Return the first relevant condition that went different ways in the two runs."""
    for (location, outcome), second_outcome in zip(first.outcomes(), second.outcomes(), strict=False):
        if second_outcome == (location, not outcome) and flow.statement_at(location):
            return location
    return None
