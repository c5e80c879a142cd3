"""Comparing an answer's fills with the rules', a day at a time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from backcheck.engine import Fill
from backcheck.families.codegen import Agreement, NetFills, agreement, first_difference, net_fills
from backcheck.grammars.portfolio._simulation import Simulation


class _Leg(NamedTuple):
    """A fill with its stock in the place of a single-asset fill's bar. The index is stock -1."""

    bar: int
    size: float
    price: float


def by_day(fills: Iterable[Fill], expected: Simulation) -> list[tuple[NetFills, NetFills]]:
    """For each day, the answer's net fills by stock, and the rules'."""
    given: list[list[_Leg]] = [[] for _ in expected.trades]
    for fill in fills:
        given[fill.bar].append(_Leg(fill.feed - 1, fill.size, fill.price))
    wanted = ([_Leg(*trade[1:]) for trade in day] for day in expected.trades)
    return [
        (net_fills(ours), net_fills(theirs)) if ours or theirs else ({}, {})
        for ours, theirs in zip(given, wanted, strict=True)
    ]


def first_wrong_day(days: Sequence[tuple[NetFills, NetFills]]) -> int | None:
    return next((day for day, pair in enumerate(days) if first_difference(*pair) is not None), None)


def agreement_of(days: Iterable[tuple[NetFills, NetFills]], stock_count: int) -> Agreement:
    """Chance is as many trades that day in stocks picked at random, so the calendar alone earns nothing."""
    return agreement([pair for pair in days if any(pair)], stock_count)
