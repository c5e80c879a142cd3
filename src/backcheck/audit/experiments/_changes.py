"""The first thing that a run did otherwise, before its bars differed."""

import math
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.engine import Order

_SAME = 1e-6


@dataclass(frozen=True)
class Change:
    step: int
    really: str
    otherwise: str
    line: int | None = None
    is_of_a_return: bool = False


def first_change(real: Observation, other: Observation, last: int, *, last_order: int) -> Change | None:
    """In the returns up to the step `last`, or the orders up to `last_order`."""
    changes = [_of_orders(real.orders, other.orders, last_order), _of_returns(real, other, last)]
    return min(filter(None, changes), key=lambda change: change.step, default=None)


def changed_steps(real: Observation, other: Observation, last: int) -> list[tuple[int, float, float]]:
    """Each step up to `last` whose return differs, with the two returns."""
    steps = np.union1d(real.steps, other.steps)
    steps = np.append(-1, steps[steps <= last])
    ours, theirs = real.at(steps), other.at(steps)
    return [
        (int(steps[at]), ours[at], theirs[at])
        for at in np.flatnonzero(~np.isclose(ours, theirs, _SAME, 1e-9))
    ]


def _of_returns(real: Observation, other: Observation, last: int) -> Change | None:
    for step, ours, theirs in changed_steps(real, other, last)[:1]:
        decimals = min(max(2, math.ceil(-math.log10(abs(ours - theirs) * 100)) + 1), 8)
        really, otherwise = (f"a return of {each + 0:+.{decimals}%}" for each in (ours, theirs))
        return Change(step, really, otherwise, is_of_a_return=True)
    return None


def _of_orders(real: list[Order], other: list[Order], last: int) -> Change | None:
    early = (
        sorted((each for each in orders if each.bar <= last), key=lambda each: each[:2])
        for orders in (real, other)
    )
    for ours, theirs in zip_longest(*early):
        if not (
            ours
            and theirs
            and ours[:3] == theirs[:3]
            and np.allclose(ours[3:5], theirs[3:5], _SAME, equal_nan=True)
        ):
            first = min((each for each in (ours, theirs) if each), key=lambda each: each[:2])
            both = (each if each and each[:2] == first[:2] else None for each in (ours, theirs))
            really, otherwise = map(_in_words, both)
            return Change(max(first.bar, 0), really, otherwise, first.line)
    return None


def _in_words(order: Order | None) -> str:
    if order is None:
        return "no order"
    size = f" {abs(order.size):.6g}" if not 0.999 < abs(order.size) < 1 else ""
    what = f" {order.symbol}" * (bool(order.symbol) and not order.symbol.startswith("feed "))
    return f"an order to {'buy' if order.size > 0 else 'sell'}{size}{what}" + f" at {order.price:.6g}" * bool(
        order.price
    )
