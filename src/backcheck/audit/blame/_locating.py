"""Find a fault's source line, by a method that depends on what the experiment saw.

An experiment proves a fault with two runs that should agree but do not. A step is an index into the bars. A
run's notes are hashes of the values that its statements assigned, and the outcomes of its conditions. A leak
is a place where later bars enter an earlier value.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from backcheck.audit._faults import FaultKind
from backcheck.audit.blame._differences import first_changed_branch
from backcheck.audit.blame._flow import Flow
from backcheck.audit.blame._leaks import find_leak, find_selection, hinted_leak
from backcheck.audit.blame._sources import Sources
from backcheck.audit.blame._trades import (
    find_cheat,
    find_price,
    find_return_product,
    find_same_bar,
    sets_extreme_price,
)
from backcheck.engine import Notes
from backcheck.guest.location import Location


@dataclass(frozen=True)
class Clue:
    """What an experiment saw when two runs differed."""

    kind: FaultKind
    cause: str = ""
    """What was wrong, or "" if that is not known.

    For a fault within one bar it is one of the values of `Cause`, which `experiments/_payoff.py` explains.
    It is "time_zone" for a position that depends on another exchange's later prices.
    """
    is_far: bool = False
    """True if the altered bars come long after the step at which the two runs first differ."""
    has_broker: bool = False
    """True if a backtesting library fills the orders, so that the strategy cannot choose its prices."""
    order_location: Location | None = None
    """Where the first order that differed was placed."""


class Blame(NamedTuple):
    """A fault's location and kind. The kind may differ from the clue's, once the code has been read."""

    kind: FaultKind
    location: Location | None
    is_confirmed: bool = False
    """True if the runs were seen to begin to differ at `location`."""


def locate_fault(sources: Sources, clue: Clue, take_notes: Callable[[int], tuple[Notes, Notes]]) -> Blame:
    """Find the line behind a fault.

    `take_notes(n)` repeats the two runs, with notes up to `n` steps before the step at which they differ.
    """
    flow = Flow(sources)
    # A time-zone leak is between bars of the same date. Notes are cut off by date, so they cannot show it.
    if clue.cause == "time_zone":
        return Blame("lookahead", find_return_product(flow))
    # Two faults give the same returns: a lagged signal that reads one bar ahead, and a signal that is not
    # lagged. Only the first changes the notes that end one step earlier.
    may_read_ahead = clue.cause in ("side", "size", "volume") and not clue.has_broker
    if may_read_ahead and (leak := find_leak(flow, *take_notes(1), only_series=True)):
        return Blame("lookahead", *leak)
    first, second = take_notes(0)
    branch = first_changed_branch(flow, first, second)
    if clue.kind == "lookahead":
        if clue.is_far and (selection := find_selection(_flow_with_printed_result(sources), first, second)):
            return Blame("hindsight", selection)
        if leak := find_leak(flow, first, second):
            return Blame("lookahead", *leak)
        return Blame("lookahead", hinted_leak(flow) or branch or clue.order_location)

    location = find_cheat(flow, branch) if clue.has_broker else None
    if location is None and (clue.kind == "fill" or clue.cause == "open"):
        location = find_price(flow, branch, clue.cause) or branch
    elif location is None:
        location = find_same_bar(flow, first, second, branch, clue.cause)
    statement = flow.statement_at(location)
    if clue.cause == "open" and statement and statement.writes and sets_extreme_price(flow, statement):
        return Blame("fill", location)
    return Blame(clue.kind, location or branch or clue.order_location)


def locate_leak(sources: Sources, first: Notes, second: Notes) -> Location | None:
    """Return where later bars enter the result, given the notes of two runs that share their early bars."""
    leak = find_leak(Flow(sources), first, second)
    return leak.location if leak else None


def _flow_with_printed_result(sources: Sources) -> Flow:
    """Return a flow in which the statement that prints the result counts as part of the result.

    This is for a parameter search in which later bars change no equity curve, but only which curve is
    printed.
    """
    printed = {sources.printed_at} if sources.printed_at else set()
    return Flow(replace(sources, result_locations=sources.result_locations | printed))
