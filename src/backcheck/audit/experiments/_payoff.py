"""Judge a strategy's payoff: its profit on one bar, as that bar is given other shapes.

A position that was fixed beforehand earns in proportion to the move, so its payoff is a straight line. A
resting order bends that line, but only at a price that the bar passes through, and whenever it does.
Any other payoff means that the strategy knew something of the bar too early, or got an impossible price.

The slope of the payoff is the position, as a fraction of the account. Most thresholds here are fractions of
the largest such position. They were tuned by hand, on honest and faulty scripts.

Three shapes of bar are used. A `gap` makes its whole move before the open. A `run` goes straight from an
unchanged open to its close. A `spike` touches a price and closes unchanged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from backcheck.audit.experiments._altering import Shape, gap, run, spike
from backcheck.market import Floats

Cause: TypeAlias = Literal["side", "size", "volume", "open", "gap", "untouched", "extreme", "target_first"]
"""What is wrong with a payoff.

The strategy knew the bar's direction ("side"), the size of its move ("size") or its "volume" too early. Or it
traded at the "open" once it knew the rest of the bar. Or it was filled at a price that the market jumped over
("gap"), at a price that gives no fill when merely touched ("untouched"), or at the high or low ("extreme").
Or it took its target on a bar that hit its stop too ("target_first").
"""

# A payoff is sampled at these fractions of the extreme move. The names below are their indices.
_SAMPLES = np.array([-1, -0.5, 0, 0.5, 1])
_FALL, _HALF_FALL, _FLAT, _HALF_RISE, _RISE = range(5)
# A move too small to reach any order, which shows the position that the strategy came in with.
_NUDGE = 1e-3

# The most by which costs bend an honest payoff, and a bend so slight that no more runs are needed.
_COST_TOLERANCE = 0.015
_NEGLIGIBLE_BEND = 0.2 * _COST_TOLERANCE
# A price this near to the last close cannot be told from it, given slippage.
_SLIPPAGE_TOLERANCE = 0.0045
# Profits, or slopes, that differ by less than these are the same but for rounding.
_PROFIT_TOLERANCE = 1e-4
_NO_TRADE_TOLERANCE = 5e-5
_SLOPE_TOLERANCE = 1e-3

# Slopes that differ by less than this belong to one position.
_POSITION_TOLERANCE = 0.05
# A slope over this is a real position, and not a small remainder of one.
_MIN_POSITION = 0.2
# Slopes that differ by more than this make a kink over a gap, or inside a bar.
_MIN_GAP_KINK, _MIN_PATH_KINK = 0.12, 0.25
# A limit order changes the position by less than this, unless it is filled at a worse price than the open.
_MAX_LIMIT_KINK = 0.5
# A position was resized if the slopes at both ends differ from the mean slope by more than both of these. The
# first is relative to the mean slope, and the second to the largest position.
_MIN_RELATIVE_RESIZE, _MIN_RESIZE = 0.35, 0.06
# A position was shrunk on large moves if the opening position exceeds the first of these, and also exceeds
# these multiples of the mean slope and of the slopes at the ends.
_SHRUNK_FROM, _SHRUNK_TIMES_MEAN, _SHRUNK_TIMES_END = 0.15, 2, 3
# A position was dropped if the opening position is over the first, and the mean slope under the second.
_DROPPED_FROM, _DROPPED_TO = 0.6, 0.1
# A slope this steep on a nudge is a jump in the payoff, and no position.
_MAX_POSITION = 3

# Gains beyond those of the opening position, as fractions of the extreme move. The first raises a suspicion,
# and the second proves a fault by itself.
_SUSPICIOUS_GAIN, _CERTAIN_GAIN = 0.12, 0.3
# Only a trade at the high or low can earn more than this fraction of a spike.
_MIN_GAIN_AT_EXTREME = 0.6
# A spike goes this many times as far as an order's price, and a margin further, to be sure to touch it.
_OVERSHOOT = 1.5
_STOP_MARGIN, _LIMIT_MARGIN = 0.002, 0.01
# The payoff is checked this fraction of an order's distance before and after its price, with this tolerance.
_ORDER_OFFSET, _KINK_TOLERANCE = 0.1, 0.004

# Factors on a bar's volume, and the fraction of the bar's move that they must change to matter.
_HEAVY_VOLUME, _LIGHT_VOLUME = 5, 0.3
_MIN_VOLUME_EFFECT = 0.3
# A profit within this fraction of the way from the target to the stop is the target's.
_TARGET_TOLERANCE = 0.2
# A target that is less than this fraction of the stop's distance away is clearly the nearer of the two.
_NEARER_TARGET_RATIO = 0.95
# A payoff that mixes simple and log returns fits that model to within this fraction of its curvature.
_MIXED_FIT_TOLERANCE = 0.004


class NoProfitError(Exception):
    """The strategy failed on a bar, or lost its whole account, so its profit there says nothing."""


@dataclass(frozen=True)
class Counterexample:
    """Two shapes of a bar whose profits no honest strategy could both make."""

    cause: Cause
    """What the strategy knew too early (side, size, volume, open), or which price it could not have had."""
    shapes: tuple[Shape, Shape]
    profits: tuple[float, float]
    is_certain: bool = False
    """True if this one bar is proof enough."""
    level: float = 0
    """The price of the order involved, as a change from the last close."""

    @property
    def kind(self) -> Literal["same_bar", "fill"]:
        return "same_bar" if self.cause in ("side", "size", "volume", "open") else "fill"


class _Curve:
    """The payoff at five moves, from the extreme fall to the extreme rise."""

    def __init__(
        self, profit: Callable[[Shape], float], shape: Callable[[float], Shape], move: float, exposure: float
    ) -> None:
        self._shape = shape
        self.moves = move * _SAMPLES
        self.profits = np.array([profit(shape(sample)) for sample in self.moves])
        self.flat_profit = self.profits[_FLAT]
        self.end_moves = self.moves[[_FALL, _RISE]]
        self.end_gains = self.profits[[_FALL, _RISE]] - self.flat_profit
        self.end_slopes = np.diff(self.profits)[[_FALL, _HALF_RISE]] / (move / 2)
        """The position held late in the extreme fall, and late in the extreme rise."""
        self.mean_slope = (self.profits[_RISE] - self.profits[_FALL]) / (2 * move)
        self.scale = max(exposure, *np.abs(self.end_slopes))
        """The largest position, of which the thresholds are fractions."""
        self.bend = _distance_from_line(self.moves, self.profits)
        """How far the payoff is from a straight line."""
        self.has_flat_ends = max(np.abs(self.end_slopes)) < _SLOPE_TOLERANCE * self.scale

    def counterexample(
        self, cause: Cause, first: int, second: int, *, is_certain: bool = False, level: float = 0
    ) -> Counterexample:
        """Return a counterexample that is made of the samples with the indices `first` and `second`."""
        shapes = self._shape(self.moves[first]), self._shape(self.moves[second])
        return Counterexample(cause, shapes, (self.profits[first], self.profits[second]), is_certain, level)


class Payoff:
    """The tests of one bar. Each returns a counterexample, or None if the payoff is honest.

    `profit` runs the strategy with the bar in a given shape, and may raise `NoProfitError`. `move` is the
    size of an extreme move, and `exposure` the strategy's usual position.
    """

    def __init__(self, profit: Callable[[Shape], float], move: float, exposure: float) -> None:
        self._profit, self._move, self._exposure = profit, move, exposure
        self.bracket_width = 0.0
        """The distance between the stop and the target, once `check_paths` has found both."""

    def check_gaps(self, *, is_marked: bool) -> Counterexample | None:
        """Test moves that come before the open. No order can act on them, so the payoff must be straight.

        `is_marked` says that each return is that of its own bar, and not of a whole trade.
        """
        curve = _Curve(self._profit, gap, self._move, self._exposure)
        if (
            curve.bend < _NEGLIGIBLE_BEND * curve.scale
            and abs(curve.mean_slope) > _MIN_POSITION * curve.scale
        ):
            return None
        if not is_marked and (fixed_loss := _fixed_loss(curve)):
            return fixed_loss
        position = self._opening_position(curve)
        is_kinked = abs(curve.end_slopes[0] - curve.end_slopes[1]) > _MIN_GAP_KINK * curve.scale
        if is_kinked and curve.bend >= _COST_TOLERANCE * curve.scale:
            return self._check_kinked(curve, position)
        return _check_symmetric(curve, position, is_marked=is_marked)

    def check_paths(self) -> Counterexample | None:
        """Test moves inside the bar. A kink there needs an order that a mere touch of its price sets off."""
        curve = _Curve(self._profit, run, self._move, self._exposure)
        if curve.bend < _NEGLIGIBLE_BEND * curve.scale:
            return None
        has_bracket = curve.has_flat_ends and curve.end_gains[0] * curve.end_gains[1] < 0
        if has_bracket and (target_first := self._check_bracket(curve)):
            return target_first
        for side, direction in enumerate((-1, 1)):
            position = (curve.flat_profit - self._profit(run(-direction * _NUDGE))) / (direction * _NUDGE)
            position_change = curve.end_slopes[side] - position
            if (
                abs(position_change) < _MIN_PATH_KINK * curve.scale
                or abs(position) > _MAX_POSITION * curve.scale
            ):
                continue
            level = (
                curve.end_slopes[side] * direction * self._move - curve.end_gains[side]
            ) / position_change
            # Costs make a limit order's price look nearer than it is.
            reach = _OVERSHOOT * abs(level) + (
                _STOP_MARGIN if position_change * direction > 0 else _LIMIT_MARGIN
            )
            touch = spike(direction * reach)
            if (
                reach < self._move / 2
                and abs(self._profit(touch) - curve.flat_profit) < _NO_TRADE_TOLERANCE * curve.scale
            ):
                return self._explain_missing_order(curve, direction, level, touch)
        return None

    def check_volume(self, shape: Shape) -> Counterexample | None:
        """Test a bar on heavy and on light volume. Its volume is not known until it closes."""
        shapes = shape._replace(volume=_HEAVY_VOLUME), shape._replace(volume=_LIGHT_VOLUME)
        heavy, light = map(self._profit, shapes)
        allowance = (_MIN_VOLUME_EFFECT * abs(shape.close - shape.open) + _COST_TOLERANCE) * self._exposure
        return Counterexample("volume", shapes, (heavy, light)) if abs(heavy - light) > allowance else None

    def _opening_position(self, curve: _Curve) -> float | None:
        """Return the position held through a tiny gap, or None if that depends on the gap's direction."""
        down, up = ((self._profit(gap(move)) - curve.flat_profit) / move for move in (-_NUDGE, _NUDGE))
        return float(down + up) / 2 if abs(down - up) < _POSITION_TOLERANCE * curve.scale else None

    def _check_kinked(self, curve: _Curve, position: float | None) -> Counterexample | None:
        """Explain a payoff whose position after a large gap down is not that after a large gap up."""
        # Where each end's line meets a move of 0. That is about 0 for a trade at the last close.
        offsets = curve.end_gains - curve.end_slopes * curve.end_moves
        if position is None:
            excess = np.full(2, curve.end_gains.mean())
        else:
            excess = curve.end_gains - position * curve.end_moves
        side = int(excess.argmax())
        if excess[side] <= _SUSPICIOUS_GAIN * curve.scale * self._move:
            # A limit order that is filled at its limit, though the market opened better, only harms itself.
            kink = abs(curve.end_slopes[0] - curve.end_slopes[1])
            is_limit = offsets.max() > _PROFIT_TOLERANCE * curve.scale or kink < _MAX_LIMIT_KINK * curve.scale
            return None if is_limit else curve.counterexample("side", _FALL, _RISE)
        is_certain = bool(excess[side] > _CERTAIN_GAIN * curve.scale * self._move)
        end_slope = curve.end_slopes[side]
        if position is not None and offsets[side] < -_SLIPPAGE_TOLERANCE * abs(end_slope - position):
            level = offsets[side] / (position - end_slope)
            if self._has_order_at(level, position, end_slope, curve.scale):
                end = (_FALL, _RISE)[side]
                return curve.counterexample("gap", end, _FLAT, is_certain=is_certain, level=level)
        return curve.counterexample("side", _FALL, _RISE, is_certain=is_certain)

    def _has_order_at(self, level: float, before: float, after: float, scale: float) -> bool:
        """Return whether the position turns from `before` to `after` at `level`, as an order would turn it.

        A change of mind that is backdated to the last close makes the payoff jump there instead.
        """
        if abs(level) > self._move / 2:
            return False
        flat_profit = self._profit(gap(0))
        # A position that grows at that price has an entry order there, which a touch would set off too.
        if (
            abs(after) > abs(before)
            and abs(self._profit(spike(2 * level)) - flat_profit) < _PROFIT_TOLERANCE * scale
        ):
            return False
        expected_gains = {
            (1 - _ORDER_OFFSET) * level: (1 - _ORDER_OFFSET) * before * level,
            (1 + _ORDER_OFFSET) * level: (before + _ORDER_OFFSET * after) * level,
        }
        tolerance = (_ORDER_OFFSET * abs(level) + _KINK_TOLERANCE) * scale
        return all(
            abs(self._profit(gap(move)) - flat_profit - gain) < tolerance
            for move, gain in expected_gains.items()
        )

    def _explain_missing_order(
        self, curve: _Curve, direction: int, level: float, touch: Shape
    ) -> Counterexample:
        """Explain a trade at `level` that a run through that price gives, and the spike `touch` does not."""
        for extreme in (spike(-self._move), spike(self._move)):
            profit = self._profit(extreme)
            if profit - curve.flat_profit > _MIN_GAIN_AT_EXTREME * curve.scale * self._move:
                return Counterexample(
                    "extreme", (extreme, Shape()), (profit, curve.flat_profit), is_certain=True
                )
        shapes = run(direction * self._move), touch
        profits = curve.profits[_RISE if direction > 0 else _FALL], curve.flat_profit
        return Counterexample(
            "untouched" if level * direction > _SLIPPAGE_TOLERANCE else "open", shapes, profits, level=level
        )

    def _check_bracket(self, curve: _Curve) -> Counterexample | None:
        """Test a bar that reaches both the stop and the target. It must not always be given the target."""
        (loss, losing_direction), (gain, _) = sorted([(curve.profits[_FALL], -1), (curve.profits[_RISE], 1)])
        self.bracket_width = (gain - loss) / self._exposure

        def takes_target(shape: Shape) -> bool:
            return bool(abs(self._profit(shape) - gain) <= _TARGET_TOLERANCE * (gain - loss))

        wide_bar = Shape(0, self._move, -self._move, losing_direction * self._move)
        if not takes_target(wide_bar):
            return None
        # Some scripts fairly take the nearer of the two to come first, or go by the bar's direction.
        is_target_nearer = gain - curve.flat_profit < _NEARER_TARGET_RATIO * (curve.flat_profit - loss)
        if is_target_nearer or not takes_target(wide_bar._replace(close=-wide_bar.close)):
            return None
        shapes = wide_bar, run(losing_direction * self._move)
        return Counterexample("target_first", shapes, (gain, loss), is_certain=True)


def _fixed_loss(curve: _Curve) -> Counterexample | None:
    """Find a loss that stays the same however far the market gaps, as a stop filled at its own price does."""
    for far, near in ((_FALL, _HALF_FALL), (_RISE, _HALF_RISE)):
        is_fixed = abs(curve.profits[far] - curve.profits[near]) < _PROFIT_TOLERANCE * curve.scale
        if is_fixed and curve.profits[far] < min(curve.flat_profit, 0) - _SLIPPAGE_TOLERANCE * curve.scale:
            return curve.counterexample("gap", far, _FLAT)
    return None


def _check_symmetric(curve: _Curve, position: float | None, *, is_marked: bool) -> Counterexample | None:
    """Explain a payoff whose position is alike after both large gaps, but perhaps not after small ones."""
    opening_size, mean_slope = abs(position or 0), abs(curve.mean_slope)
    is_capped = curve.has_flat_ends and mean_slope > _SLOPE_TOLERANCE * curve.scale
    if is_capped and position and opening_size > _MIN_POSITION * curve.scale:
        losing_end = _FALL if position > 0 else _RISE
        level = curve.profits[losing_end] / position
        return curve.counterexample("gap", losing_end, _FLAT, is_certain=True, level=level)
    least_change = min(np.abs(curve.end_slopes - curve.mean_slope))
    is_resized = least_change > max(_MIN_RELATIVE_RESIZE * mean_slope, _MIN_RESIZE * curve.scale)
    is_shrunk = is_marked and opening_size > max(
        _SHRUNK_FROM * curve.scale,
        _SHRUNK_TIMES_MEAN * mean_slope,
        *(_SHRUNK_TIMES_END * np.abs(curve.end_slopes)),
    )
    if (is_resized or is_shrunk) and not is_capped:
        return curve.counterexample("size", _HALF_FALL, _FALL)
    if opening_size > _DROPPED_FROM * curve.scale and mean_slope < _DROPPED_TO * curve.scale:
        return curve.counterexample("side", _FLAT, _FALL)
    return None


def _distance_from_line(moves: Floats, profits: Floats) -> float:
    """Return how far the profits are from a straight line, in simple returns, in logarithms or in a mix."""
    distances = [
        np.abs(y - np.polyval(np.polyfit(x, y, 1), x)).max()
        for x in (moves, np.log1p(moves))
        for y in (profits, np.log1p(profits))
    ]
    basis = np.column_stack([np.ones(len(moves)), moves, moves**2 / (1 + moves)])
    weights = np.linalg.lstsq(basis, profits, rcond=None)[0]
    mixed_distance = np.abs(profits - basis @ weights).max()
    if mixed_distance < _MIXED_FIT_TOLERANCE * abs(weights[2]):
        distances.append(mixed_distance)
    return float(min(distances))
