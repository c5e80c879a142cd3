"""Comparing an answer's fills with the reference's, whatever orders gave them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from backcheck.grammars.single import Simulation

_TOLERANCE = 1e-6
_MOST_FOR_A_NEAR_MISS = 0.8
_SHARE_FOR_SIZE = 0.25

NetFills: TypeAlias = dict[int, list[tuple[float, float]]]
"""For each bar that has any, the prices in ascending order, each with the net quantity traded at it."""


class _Fill(Protocol):
    @property
    def bar(self) -> int: ...
    @property
    def size(self) -> float: ...
    @property
    def price(self) -> float: ...


@dataclass(frozen=True)
class Agreement:
    is_exact: bool
    timing: float
    """From 0 to 1: the F1 score of bar and side, less what as many trades at random would get."""
    sizing: float
    """The share of the matched bars and sides whose quantity is right too."""

    @property
    def reward(self) -> float:
        if self.is_exact:
            return 1.0
        return _MOST_FOR_A_NEAR_MISS * self.timing * (1 - _SHARE_FOR_SIZE * (1 - self.sizing))


def net_fills(fills: Iterable[_Fill]) -> NetFills:
    """One reversing order and a close followed by a sale come out the same."""
    by_bar: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for fill in sorted(fills, key=lambda fill: (fill.bar, fill.price)):
        prices = by_bar[fill.bar]
        if prices and _is_close(prices[-1][0], fill.price):
            prices[-1] = (prices[-1][0], prices[-1][1] + fill.size)
        else:
            prices.append((fill.price, fill.size))
    netted = {bar: [each for each in prices if abs(each[1]) > _TOLERANCE] for bar, prices in by_bar.items()}
    return {bar: prices for bar, prices in netted.items() if prices}


def first_difference(answer: NetFills, reference: NetFills) -> int | None:
    for bar in sorted(answer.keys() | reference.keys()):
        ours, theirs = answer.get(bar, []), reference.get(bar, [])
        if len(ours) != len(theirs) or not all(map(_is_close, sum(ours, ()), sum(theirs, ()))):
            return bar
    return None


def surely_differs(run: Simulation, reference: NetFills) -> bool:
    """Whether Backtrader too would give other fills than `reference`, which an unsound run cannot show."""
    return run.is_sound and first_difference(net_fills(run.fills), reference) is not None


def agreement(markets: Sequence[tuple[NetFills, NetFills]], bar_count: int) -> Agreement:
    """`markets` pairs the answer with the reference, each over `bar_count` bars."""
    matched = right_size = total = 0
    by_chance = 0.0
    for answer, reference in markets:
        ours, theirs = _quantities(answer), _quantities(reference)
        shared = ours.keys() & theirs.keys()
        matched += len(shared)
        right_size += sum(_is_close(ours[event], theirs[event]) for event in shared)
        total += len(ours) + len(theirs)
        our_sides, their_sides = (Counter(is_buy for _, is_buy in events) for events in (ours, theirs))
        by_chance += sum(our_sides[side] * their_sides[side] for side in our_sides) / bar_count
    room = total - 2 * by_chance
    return Agreement(
        is_exact=all(first_difference(*market) is None for market in markets),
        timing=max(2 * (matched - by_chance) / room, 0) if room > 0 else 0,
        sizing=right_size / matched if matched else 0,
    )


def _quantities(fills: NetFills) -> dict[tuple[int, bool], float]:
    """By bar and by whether it is a purchase."""
    quantities: dict[tuple[int, bool], float] = defaultdict(float)
    for bar, prices in fills.items():
        for _, size in prices:
            quantities[bar, size > 0] += size
    return quantities


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
