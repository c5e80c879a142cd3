"""Proposes mechanical edits that may fix a fault. The user sees an edit only if it passes a new audit."""

from collections.abc import Iterator
from typing import NamedTuple

from backcheck.audit._editing import apply_splices
from backcheck.audit._faults import Fault
from backcheck.audit.blame._flow import Flow
from backcheck.audit.blame._leak_fixes import fix_leak
from backcheck.audit.blame._sources import Edit, Sources
from backcheck.audit.blame._trade_fixes import fix_fill, fix_same_bar
from backcheck.guest.location import Location
from backcheck.source_code import try_parse

_FIXERS = {"lookahead": fix_leak, "same_bar": fix_same_bar, "fill": fix_fill}


class Proposal(NamedTuple):
    """An edit that may fix a fault."""

    edit: Edit
    location: Location
    """Where the fault is, if the edit removes it."""
    is_guess: bool
    """True unless the edit undoes an idiom that is known to leak, at the statement that was blamed."""


def propose_fixes(sources: Sources, fault: Fault) -> Iterator[Proposal]:
    """Yield edits for a fault, the likeliest first. No edit changes any line's number."""
    flow = Flow(sources)
    blamed = flow.statement_covering(fault.location)
    if blamed is None or fault.location is None or fault.kind not in _FIXERS:
        return
    texts = set(flow.files.values())
    for statement, splices, is_guess in _FIXERS[fault.kind](flow, blamed, fault.cause):
        code = flow.files[statement.file]
        text = apply_splices(code, splices)
        if text not in texts and text.count("\n") == code.count("\n") and try_parse(text):
            texts.add(text)
            location = fault.location if statement is blamed else statement.location
            yield Proposal(Edit(statement.file, text), location, is_guess)
