"""Defines `Observation`: the returns, positions, orders and fills of one run of a strategy.

The audit's experiments compare observations, which look the same for any backtesting framework. A panel holds
the bars of all assets on one timeline. A step is an index into that timeline.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from backcheck.engine import Execution, Order, Result
from backcheck.market import Floats, Indices, Panel

_DAY = np.timedelta64(1, "D")
_LONG_WEEKEND = np.timedelta64(4, "D")
_SHORTEST_WEEK = np.timedelta64(6, "D")
# Fewer steps than this are too few to call evenly spaced.
_MIN_REGULAR_STEPS = 6
# A spacing is the time between two steps. A weekly or monthly spacing is normal if it is within this relative
# tolerance of the median. That allows for holidays and short months.
_PERIOD_TOLERANCE = 0.35
# Steps are evenly spaced if more than this fraction of the spacings are normal.
_MIN_REGULAR_PERIOD_FRACTION = 0.9  # For weekly or longer bars.
_MIN_REGULAR_DAY_FRACTION = 0.98  # For daily bars, whose spacing is normal up to a long weekend.


@dataclass(frozen=True, eq=False)
class Observation:
    """The returns, positions, orders and fills of a run. What the run does not reveal is left empty.

    The `bar` of each order and fill is a step of the panel.
    """

    steps: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The step of each return, or of each row of positions."""
    returns: Floats = field(default_factory=lambda: np.empty(0))
    orders: list[Order] = field(default_factory=list)
    fills: list[Execution] = field(default_factory=list)
    has_broker: bool = False
    """True if a framework fills the orders from the bars, so that the strategy cannot choose a price."""
    positions: Floats | None = None
    """The position on each step, as a fraction of the account. There is a column per asset if several."""
    has_free_scale: bool = False
    """True if only the relative sizes of positions matter: weights of (1, 2) score the same as (2, 4)."""

    @classmethod
    def of(cls, result: Result, panel: Panel) -> Self | None:
        """Build an observation from a script's equity curve. Return None if the curve is undated or bad."""
        if result.times is None or len(result.curve) != len(result.times):
            return None
        # The curve is raw bytes, 8 for each float.
        if not result.curve or len(result.curve) % 8:
            return None
        curve = np.frombuffer(result.curve, "<f8")
        if not np.isfinite(curve).all():
            return None
        row_steps = panel.steps_of(np.frombuffer(result.times, "<M8[us]"))
        previous = np.append(1, curve[:-1])
        is_solvent = np.minimum.accumulate(previous) > 0  # After the account reaches 0, all returns are 0.
        # Several rows of the curve may fall on one step. Their returns are compounded.
        steps, step_indices = np.unique(row_steps, return_inverse=True)
        growth = np.ones(len(steps))
        np.multiply.at(
            growth, step_indices, np.where(is_solvent, curve / np.where(is_solvent, previous, 1), 1)
        )
        if (trading := result.trading) is None:
            return cls(steps, growth - 1)

        def step_of(row: int) -> int:
            return int(row_steps[min(row, len(row_steps) - 1)]) if row >= 0 else -1

        orders = [order._replace(bar=step_of(order.bar)) for order in trading.orders]
        fills = [fill._replace(bar=step_of(fill.bar), placed=step_of(fill.placed)) for fill in trading.fills]
        return cls(steps, growth - 1, orders, fills, trading.has_broker)

    def at(self, steps: Indices) -> Floats:
        """Resample the returns to `steps`, by compounding the returns in between.

        Item 0 is 0. Item `i` covers the steps after `steps[i - 1]`, up to and including `steps[i]`.
        """
        growth = np.ones(len(steps) + 1)
        np.multiply.at(growth, np.searchsorted(steps, self.steps), 1 + self.returns)
        return np.append(0, growth[1:-1] - 1)

    def over(self, first: int, last: int) -> float:
        """Return the compounded return of the steps from `first` to `last`, both included."""
        return float(np.prod(1 + self.returns[(self.steps >= first) & (self.steps <= last)]) - 1)


def regular_steps(steps: Indices, panel: Panel) -> Indices:
    """Return evenly spaced steps on which to score an equity curve that has values on `steps`.

    If `steps` are uneven, as when a script records its equity only on trades, the missing bars are added.
    """
    if len(steps) >= _MIN_REGULAR_STEPS and _is_regular(np.diff(panel.closings[steps])):
        return steps
    # Take the missing bars from the asset that has a bar on most of `steps`. A tie goes to the asset with the
    # fewest bars.
    asset_steps = max(
        map(panel.steps, range(len(panel.assets))),
        key=lambda candidate: (np.isin(steps, candidate).sum(), -len(candidate)),
    )
    return np.union1d(asset_steps[(asset_steps >= steps[0]) & (asset_steps <= steps[-1])], steps)


def _is_regular(spacings: np.ndarray) -> bool:
    median_spacing = np.median(spacings)
    if median_spacing >= _SHORTEST_WEEK:
        return bool(
            (np.abs(spacings / median_spacing - 1) < _PERIOD_TOLERANCE).mean() > _MIN_REGULAR_PERIOD_FRACTION
        )
    return bool(median_spacing >= _DAY and (spacings <= _LONG_WEEKEND).mean() > _MIN_REGULAR_DAY_FRACTION)
