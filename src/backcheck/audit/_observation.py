"""An observation is what an experiment sees of one run, whatever the kind of strategy or its framework.

A panel holds the bars of all assets on one timeline. A step is an index into that timeline.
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
# Holidays and short months change a weekly or monthly spacing by less than this fraction.
_PERIOD_TOLERANCE = 0.35
# The fraction of spacings that must be normal, for weekly or longer data and for daily data.
_MIN_REGULAR_PERIOD_FRACTION, _MIN_REGULAR_DAY_FRACTION = 0.9, 0.98


@dataclass(frozen=True, eq=False)
class Observation:
    """The returns, positions, orders and fills of a run, as far as it shows them.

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
    """A fraction of the account for each step, or a row of fractions if there are several assets."""
    has_free_scale: bool = False
    """True if multiplying all positions by one positive number would change nothing that is scored."""

    @classmethod
    def of(cls, result: Result, panel: Panel) -> Self | None:
        """Return the observation of a script's result, or None if that is undated or malformed."""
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
        is_solvent = np.minimum.accumulate(previous) > 0  # An account that is lost stays lost.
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
        """Return the compounded return from each of `steps` to the next, after a leading 0.

        Item `i` covers the steps after `steps[i - 1]`, up to and including `steps[i]`.
        """
        growth = np.ones(len(steps) + 1)
        np.multiply.at(growth, np.searchsorted(steps, self.steps), 1 + self.returns)
        return np.append(0, growth[1:-1] - 1)

    def over(self, first: int, last: int) -> float:
        """Return the compounded return of the steps from `first` to `last`, both included."""
        return float(np.prod(1 + self.returns[(self.steps >= first) & (self.steps <= last)]) - 1)


def regular_steps(steps: Indices, panel: Panel) -> Indices:
    """Return a result's steps if they are evenly spaced. Otherwise add the steps of the bars between them."""
    if len(steps) >= _MIN_REGULAR_STEPS and _is_regular(np.diff(panel.closings[steps])):
        return steps
    # Take the asset whose bars match most of the steps, and of several such the one with the fewest bars.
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
