"""What an experiment sees of a run, whatever the framework."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from backcheck.engine import Execution, Order, Result
from backcheck.market import Floats, Indices, Panel

_DAY, _WEEK = np.timedelta64(1, "D"), np.timedelta64(6, "D")


@dataclass(frozen=True, eq=False)
class Observation:
    """A return for each of some of the panel's steps. The bars of orders and fills are steps too."""

    steps: Indices
    returns: Floats
    orders: list[Order] = field(default_factory=list)
    fills: list[Execution] = field(default_factory=list)
    has_broker: bool = False
    """Whether a framework fills its orders from the bars, so that the script cannot choose the price."""

    @classmethod
    def of(cls, result: Result, panel: Panel) -> Self | None:
        """None if the result has no dates, or is not what the harness writes."""
        if (
            result.times is None
            or len(result.curve) != len(result.times)
            or len(result.curve) % 8
            or not result.curve
        ):
            return None
        curve, times = np.frombuffer(result.curve, "<f8"), np.frombuffer(result.times, "<M8[us]")
        if not np.isfinite(curve).all():
            return None
        before, rows = np.append(1, curve[:-1]), panel.steps_of(times)
        # An account that is lost stays lost.
        is_alive = np.minimum.accumulate(before) > 0
        steps, places = np.unique(rows, return_inverse=True)
        growth = np.ones(len(steps))
        np.multiply.at(growth, places, np.where(is_alive, curve / np.where(is_alive, before, 1), 1))
        if result.trading is None:
            return cls(steps, growth - 1)

        def step(row: int) -> int:
            return int(rows[min(row, len(rows) - 1)]) if row >= 0 else -1

        orders = [each._replace(bar=step(each.bar)) for each in result.trading.orders]
        fills = [each._replace(bar=step(each.bar), placed=step(each.placed)) for each in result.trading.fills]
        return cls(steps, growth - 1, orders, fills, result.trading.has_broker)

    def at(self, steps: Indices) -> Floats:
        """The returns from each of those steps to the next, after a first of 0."""
        growth, places = np.ones(len(steps) + 1), np.searchsorted(steps, self.steps)
        np.multiply.at(growth, places, 1 + self.returns)
        return np.append(0, growth[1:-1] - 1)

    def over(self, first: int, last: int) -> float:
        """The return of the steps from `first` to `last`."""
        return float(np.prod(1 + self.returns[(self.steps >= first) & (self.steps <= last)]) - 1)


def regular_steps(steps: Indices, panel: Panel) -> Indices:
    """The result's own steps if they are regular. A list of trades is spread over all the bars."""
    spacings = np.diff(panel.closings[steps])
    if len(steps) > 5 and (usual := np.median(spacings)) >= _DAY:
        is_weekly_or_longer = usual >= _WEEK and (np.abs(spacings / usual - 1) < 0.35).mean() > 0.9
        if is_weekly_or_longer or (usual < _WEEK and (spacings <= np.timedelta64(4, "D")).mean() > 0.98):
            return steps
    own = max(
        map(panel.steps, range(len(panel.assets))), key=lambda each: (np.isin(steps, each).sum(), -len(each))
    )
    return np.union1d(own[(own >= steps[0]) & (own <= steps[-1])], steps)
