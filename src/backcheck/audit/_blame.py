"""The former entry to blame, until its callers have moved."""

from time import monotonic
from typing import Any

from backcheck.audit.blame import Clue, Sources, locate_fault, locate_leak
from backcheck.audit.experiments import Fault, Subject, Symptom
from backcheck.engine import Notes
from backcheck.guest.location import Location


def located(symptom: Symptom, subject: Subject, deadline: float) -> Fault:
    def notes(earlier: int) -> tuple[Notes, Notes]:
        if symptom.step is None or symptom.step < earlier:
            return Notes(), Notes()
        first, second = (
            subject.notes(panel, symptom.step - earlier, deadline - monotonic()) for panel in symptom.panels
        )
        return first, second

    roots = frozenset(Location("", line) for line in subject.roots[0])
    sources = Sources(
        {"": subject.code}, roots, frozenset(subject.roots[1]), Location("", subject.printed_on or 0)
    )
    clue = Clue(symptom.kind, symptom.cause, symptom.is_far, subject.observed.has_broker)
    kind, location = locate_fault(sources, clue, notes)
    bar = None if symptom.step is None else subject.panel.label(symptom.step)
    return Fault(
        kind=kind, line=location.line if location else symptom.line, evidence=symptom.evidence, bar=bar
    )


def line_of_leak(flow: Any, first: Notes, second: Notes) -> int | None:
    location = locate_leak(Sources.of_function(flow.code), first, second)
    return location.line if location else None
