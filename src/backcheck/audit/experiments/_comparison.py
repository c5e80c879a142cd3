"""Compare two runs of a strategy, and find the first order, position or return in which they differ.

One run is on the real bars and the other on altered bars. A step is an index into the bars.
"""

import math
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.engine import Order
from backcheck.guest.location import Location
from backcheck.market import Floats, Indices

# Two numbers that agree within these tolerances differ only by rounding.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_RETURN_TOLERANCE = 1e-9
# The tolerance for portfolio weights, as a fraction of the largest weight. It is looser because models often
# compute weights in single precision.
_WEIGHT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Difference:
    """The first thing that two runs did differently, in words."""

    step: int
    with_future: str
    """The order, position or return on the real bars, such as "a position of 1"."""
    without_future: str
    """The order, position or return on the altered bars."""
    location: Location | None = None
    """Where the order was placed, if the difference is in an order."""
    is_in_a_return: bool = False
    is_far: bool = False
    """True if the altered bars come long after `step`.

    A script may honestly date a period's return at the period's start. That return then depends on bars
    shortly after its timestamp. If the altered bars come long after, such dating cannot explain the change.
    """


def first_difference(
    real: Observation, altered: Observation, last: int, *, last_return_step: int, at_the_open: bool = False
) -> Difference | None:
    """Compare the decisions up to the step `last`, and the returns up to the step `last_return_step`.

    With `at_the_open`, orders of the step `last` count only if they were placed before its open.
    """
    differences = [
        _first_in_orders(*(_orders_until(run, last, at_the_open) for run in (real, altered))),
        _first_in_positions(real, altered, last),
        _first_in_returns(real, altered, last_return_step),
    ]
    return min(filter(None, differences), key=lambda difference: difference.step, default=None)


def returns_side_by_side(
    real: Observation, altered: Observation, first: int, last: int
) -> tuple[Indices, Floats, Floats]:
    """Return the steps from `first` to `last` on which either run has a return, and both runs' returns."""
    rows = [slice(*np.searchsorted(run.steps, [first, last + 1])) for run in (real, altered)]
    real_steps, altered_steps = real.steps[rows[0]], altered.steps[rows[1]]
    if np.array_equal(real_steps, altered_steps):
        return real_steps, real.returns[rows[0]], altered.returns[rows[1]]
    steps = np.union1d(real_steps, altered_steps)
    boundaries = np.append(first - 1, steps)
    return steps, real.at(boundaries)[1:], altered.at(boundaries)[1:]


def differing_returns(real: Observation, altered: Observation, last: int) -> tuple[Indices, Floats, Floats]:
    """Return the steps up to `last` whose return differs, with the real and the altered returns there."""
    steps, first, second = returns_side_by_side(real, altered, 0, last)
    differs = ~np.isclose(first, second, _RELATIVE_TOLERANCE, _ABSOLUTE_RETURN_TOLERANCE)
    return steps[differs], first[differs], second[differs]


def _first_in_returns(real: Observation, altered: Observation, last: int) -> Difference | None:
    if not len(real.returns):
        return None
    steps, real_returns, altered_returns = differing_returns(real, altered, last)
    if not len(steps):
        return None
    step, first, second = int(steps[0]), real_returns[0], altered_returns[0]
    # Enough decimals for the two percentages to look different. Adding 0 turns -0.0 into 0.0.
    decimals = min(max(2, math.ceil(-math.log10(abs(first - second) * 100)) + 1), 8)
    with_future, without_future = (f"a return of {value + 0:+.{decimals}%}" for value in (first, second))
    return Difference(step, with_future, without_future, is_in_a_return=True)


def _first_in_positions(real: Observation, altered: Observation, last: int) -> Difference | None:
    if real.positions is None or altered.positions is None:
        return None
    rows = int(np.searchsorted(real.steps, last, "right"))
    first, second = real.positions[:rows], altered.positions[:rows]
    if real.has_free_scale:
        is_same = _weights_agree(first, second, np.abs(real.positions).max())
    else:
        is_same = np.isclose(first, second, rtol=_RELATIVE_TOLERANCE, atol=_RELATIVE_TOLERANCE)
    if is_same.all():
        return None
    cell = np.unravel_index(is_same.argmin(), is_same.shape)
    with_future, without_future = (f"a position of {table[cell] + 0:.6g}" for table in (first, second))
    return Difference(int(real.steps[cell[0]]), with_future, without_future)


def _weights_agree(first: Floats, second: Floats, largest: float) -> np.ndarray:
    """Return whether each portfolio weight matches, allowing one table to be a multiple of the other."""
    with np.errstate(all="ignore"):
        is_same = np.abs(first - second) <= _WEIGHT_TOLERANCE * largest
        if not is_same.all():
            is_same = np.abs(first / np.abs(first).max() - second / np.abs(second).max()) <= _WEIGHT_TOLERANCE
    return np.asarray(is_same)


def _orders_until(run: Observation, last: int, at_the_open: bool) -> list[Order]:
    orders = [
        order
        for order in run.orders
        if order.bar < last or (order.bar == last and (order.is_early or not at_the_open))
    ]
    return sorted(orders, key=_step_and_symbol)


def _step_and_symbol(order: Order) -> tuple[int, str]:
    return order.bar, order.symbol


def _first_in_orders(real: list[Order], altered: list[Order]) -> Difference | None:
    for pair in zip_longest(real, altered):
        if None in pair or not _is_same_order(*pair):
            earliest = min(filter(None, pair), key=_step_and_symbol)
            with_future, without_future = (
                _describe(order)
                if order and _step_and_symbol(order) == _step_and_symbol(earliest)
                else "no order"
                for order in pair
            )
            return Difference(max(earliest.bar, 0), with_future, without_future, earliest.location)
    return None


def _is_same_order(first: Order, second: Order) -> bool:
    if (_step_and_symbol(first), first.kind, first.is_early) != (
        _step_and_symbol(second),
        second.kind,
        second.is_early,
    ):
        return False
    number_pairs = (first.size, second.size), (first.price, second.price), (first.limit, second.limit)
    return all(
        math.isclose(left, right, rel_tol=_RELATIVE_TOLERANCE) or (math.isnan(left) and math.isnan(right))
        for left, right in number_pairs
    )


def _describe(order: Order) -> str:
    words = ["a cancellation of an order" if order.kind == "cancellation" else f"a {order.kind} order"]
    words.append("to buy" if order.size > 0 else "to sell")
    if not 0.999 < abs(order.size) < 1:  # backtesting.py writes "all of the account" as a size just under 1.
        words.append(f"{abs(order.size):.6g}")
    # A Backtrader feed that has no name gets the symbol "feed 1", "feed 2" and so on, which is not shown.
    if order.symbol and not order.symbol.startswith("feed "):
        words.append(order.symbol)
    if order.price:
        words.append(f"at {order.price:.6g}")
    return " ".join(words)
