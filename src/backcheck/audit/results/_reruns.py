"""Runs a script on the few panels that show what its series are, and keeps what each run gave.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline. Every run
fetches all the series in question, and is made only when some check first needs it. Plain prices are not
adjusted for dividends.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.results._matching import Match
from backcheck.engine import Result
from backcheck.guest.script.survey import Target
from backcheck.market import Floats, Indices, Panel

Fetch = Callable[[Panel, Sequence[Target]], list[Result | None]]

# The relative move per bar of the flat prices. It is not 0, so that indicators do not divide by zero.
_TINY_MOVE = 1e-7
# The prices of the first and of the second flat run, as multiples of the median close. They are arbitrary.
_FLAT_LEVELS = (1, 1.37)
_RETURN_TOLERANCE = 1e-4  # A relative tolerance for total returns. Adjusted prices have rounding errors.


@dataclass(frozen=True, eq=False)
class Curve:
    """A series that may be a result, with its equity curve on the real prices."""

    match: Match
    target: Target
    result: Result
    observed: Observation | None
    """None if the curve has no dates."""
    reruns: "Reruns"

    @cached_property
    def levels(self) -> Floats:
        """The curve's value on each of `observed.steps`. Unlike the returns, it goes on after a ruin."""
        row_steps = self.reruns.panel.steps_of(np.frombuffer(self.result.times or b"", "<M8[us]"))
        order = np.argsort(row_steps, kind="stable")
        is_last_of_step = np.append(np.diff(row_steps[order]) != 0, True)
        return np.asarray(self.result.values[order[is_last_of_step]])


class Reruns:
    """The runs of a script that fetch `targets`.

    `panel` has the real prices. `find_sound_panel` returns the same with any impossible price corrected.
    """

    def __init__(
        self, fetch: Fetch, targets: Sequence[Target], panel: Panel, find_sound_panel: Callable[[], Panel]
    ) -> None:
        self._fetch = fetch
        self._targets = targets
        self.panel = panel
        self._find_sound_panel = find_sound_panel
        self._runs: dict[object, dict[Target, Result | None]] = {}

    def run(self, name: object, build_panel: Callable[[], Panel], target: Target) -> Result | None:
        """Return a target's curve in the run that is called `name`, and make that run if it is new."""
        if name not in self._runs:
            self._runs[name] = dict(
                zip(self._targets, self._fetch(build_panel(), self._targets), strict=True)
            )
        return self._runs[name][target]

    def curve(self, match: Match, target: Target) -> Curve | None:
        """Return a series as it is on the real prices, or None if a second run does not give it again."""
        result = self.run("real", lambda: self.panel, target)
        if result is None:
            return None
        observed = self.observe(result)
        return Curve(match, target, result, observed if observed and len(observed.steps) > 1 else None, self)

    def observe(self, result: Result | None) -> Observation | None:
        return Observation.of(result, self.panel) if result and self.panel.assets else None

    def with_dividends(self, curve: Curve) -> Observation | None:
        """Return the curve on adjusted prices in place of plain ones, or None if that says nothing."""
        if not (self._has_dividends and curve.observed and curve.observed.returns.any()):
            return None
        return self.observe(self.run("dividends", lambda: replace(self.panel, reinvests=True), curve.target))

    def uses_plain_prices(self, curve: Curve) -> bool | None:
        """Return whether the curve changes when prices are adjusted for dividends, or None if unknown."""
        reinvested = self.with_dividends(curve)
        if not (reinvested and curve.observed):
            return None
        totals = (reinvested.over(0, len(self.panel)), curve.observed.over(0, len(self.panel)))
        return not np.isclose(*totals, rtol=_RETURN_TOLERANCE)

    def on_flat_prices(self, curve: Curve, number: int = 0) -> Result | None:
        """Return the curve in the first (0) or the second (1) run on nearly flat prices."""
        plain = bool(self.uses_plain_prices(curve))
        # A price of 0 cannot be flattened, and the jump that it leaves would look like a payment.
        return self.run(
            ("flat", number, plain),
            lambda: flatten(self._find_sound_panel(), number, plain=plain),
            curve.target,
        )

    @cached_property
    def _has_dividends(self) -> bool:
        return any(asset.dividend_factors is not None for asset in self.panel.assets)


def flatten(panel: Panel, number: int, *, plain: bool) -> Panel:
    """Return the first (0) or the second (1) panel with nearly flat prices.

    `plain` flattens the plain prices. Otherwise the adjusted prices are flattened.
    """
    rng = np.random.default_rng(number)
    factors = []
    for asset in panel.assets:
        prices = (asset.bars.frame.to_numpy(float) if plain else asset.values)[:, :4]
        closes = 1 + _TINY_MOVE * rng.standard_normal(len(prices)).cumsum()
        opens = np.append(1, closes[:-1])
        highs, lows = np.maximum(opens, closes) + _TINY_MOVE, np.minimum(opens, closes) - _TINY_MOVE
        flat = _FLAT_LEVELS[number] * np.median(prices[:, 3]) * np.column_stack([opens, highs, lows, closes])
        ratios = np.divide(flat, prices, out=np.ones_like(flat), where=prices > 0)
        factors.append(np.column_stack([ratios, np.ones(len(prices))]))
    return panel.altered(factors)


def stopped_after(panel: Panel, step: int) -> Panel:
    """Return a panel in which each asset stays at its close of `step`."""
    factors = []
    for number, asset in enumerate(panel.assets):
        first, ratios = max(panel.first_after(number, step), 1), np.ones(asset.values.shape)
        later = asset.values[first:, :4]
        np.divide(asset.values[first - 1, 3], later, out=ratios[first:, :4], where=later > 0)
        factors.append(ratios)
    return panel.altered(factors)


def nudge(panel: Panel, steps_by_asset: Sequence[Indices], sizes: Floats, cycle: int = 2) -> Panel:
    """Return a panel in which each asset rises by its size on each of its steps.

    After `cycle` steps it falls back to its real price. Half of a nudge falls before the bar's open and
    half after it, so that any holding feels it.
    """
    factors = []
    for asset, (steps, size) in enumerate(zip(steps_by_asset, sizes, strict=True)):
        closes = 1 + size * (np.searchsorted(steps, panel.steps(asset), "right") % cycle)
        opens = (np.append(1, closes[:-1]) + closes) / 2
        highs, lows = np.maximum(opens, closes), np.minimum(opens, closes)
        factors.append(np.column_stack([opens, highs, lows, closes, np.ones(len(closes))]))
    return panel.altered(factors)


def changes_by_step(real: Observation, altered: Observation, step_count: int) -> Floats:
    """Return how much each step's return differs between two runs.

    An account with a fixed stake makes the same gain in money after one trade has differed, though no longer
    the same return. So the change in the gain counts instead, if that is smaller.
    """
    returns = np.zeros((2, step_count))
    returns[0, real.steps], returns[1, altered.steps] = real.returns, altered.returns
    with np.errstate(all="ignore"):
        before = np.cumprod(1 + returns, axis=1) / (1 + returns)
        gain_changes = np.abs(returns[1] * before[1] / before[0] - returns[0])
    return np.asarray(np.fmin(np.abs(returns[1] - returns[0]), gain_changes))
