"""The former entry to fixes, until its callers have moved."""

from collections.abc import Iterator

from backcheck.audit.blame import Sources, propose_fixes
from backcheck.audit.experiments import Fault
from backcheck.guest.location import Location


def mends(code: str, fault: Fault) -> Iterator[str]:
    return (
        edit.text for edit in propose_fixes(Sources({"": code}), fault.kind, Location("", fault.line or 0))
    )
