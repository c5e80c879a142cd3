"""An observation is what an experiment sees of one run, whatever the strategy's form or framework."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from backcheck.engine import Execution, Order, Result
from backcheck.market import Floats, Indices, Panel

_DAY = np.timedelta64(1, "D")
_LONG_WEEKEND = np.timedelta64(4, "D")
_SHORTEST_WEEK = np.timedelta64(6, "D")
# Fewer steps than this show no rhythm.
_FEWEST_REGULAR_STEPS = 6
# Holidays and short months move a weekly or monthly stamp by less than this share of its period.
_PERIOD_JITTER = 0.35
# The share of spacings that must be the usual one, for weekly or longer stamps and for daily ones.
_REGULAR_PERIODS, _REGULAR_DAYS = 0.9, 0.98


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
    """A share of the account for each step, or a row of them if there are several assets."""
    has_free_scale: bool = False
    """True if multiplying all positions by one positive number would change nothing that is scored."""

    @classmethod
    def of(cls, result: Result, panel: Panel) -> Self | None:
        """Return the observation of a script's result, or None if that is undated or malformed."""
        if result.times is None or len(result.curve) != len(result.times):
            return None
        if not result.curve or len(result.curve) % 8:
            return None
        curve = np.frombuffer(result.curve, "<f8")
        if not np.isfinite(curve).all():
            return None
        row_steps = panel.steps_of(np.frombuffer(result.times, "<M8[us]"))
        previous = np.append(1, curve[:-1])
        is_solvent = np.minimum.accumulate(previous) > 0  # An account that is lost stays lost.
        steps, places = np.unique(row_steps, return_inverse=True)
        growth = np.ones(len(steps))
        np.multiply.at(growth, places, np.where(is_solvent, curve / np.where(is_solvent, previous, 1), 1))
        if (trading := result.trading) is None:
            return cls(steps, growth - 1)

        def step_of(row: int) -> int:
            return int(row_steps[min(row, len(row_steps) - 1)]) if row >= 0 else -1

        orders = [order._replace(bar=step_of(order.bar)) for order in trading.orders]
        fills = [fill._replace(bar=step_of(fill.bar), placed=step_of(fill.placed)) for fill in trading.fills]
        return cls(steps, growth - 1, orders, fills, trading.has_broker)

    def at(self, steps: Indices) -> Floats:
        """Return the compounded return from each of `steps` to the next, after a leading 0."""
        growth = np.ones(len(steps) + 1)
        np.multiply.at(growth, np.searchsorted(steps, self.steps), 1 + self.returns)
        return np.append(0, growth[1:-1] - 1)

    def over(self, first: int, last: int) -> float:
        """Return the compounded return of the steps from `first` to `last`, both included."""
        return float(np.prod(1 + self.returns[(self.steps >= first) & (self.steps <= last)]) - 1)


def regular_steps(steps: Indices, panel: Panel) -> Indices:
    """Return a result's steps if they are evenly spaced. Otherwise add the steps of the bars between them."""
    if len(steps) >= _FEWEST_REGULAR_STEPS and _is_regular(np.diff(panel.closings[steps])):
        return steps
    # Take the asset whose bars match most of the steps, and of several such the one with the fewest bars.
    asset_steps = max(
        map(panel.steps, range(len(panel.assets))),
        key=lambda candidate: (np.isin(steps, candidate).sum(), -len(candidate)),
    )
    return np.union1d(asset_steps[(asset_steps >= steps[0]) & (asset_steps <= steps[-1])], steps)


def _is_regular(spacings: np.ndarray) -> bool:
    usual = np.median(spacings)
    if usual >= _SHORTEST_WEEK:
        return bool((np.abs(spacings / usual - 1) < _PERIOD_JITTER).mean() > _REGULAR_PERIODS)
    return bool(usual >= _DAY and (spacings <= _LONG_WEEKEND).mean() > _REGULAR_DAYS)
