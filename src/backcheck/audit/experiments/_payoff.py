"""Check a strategy's payoff, which is its profit on one bar as a function of that bar's price move.

A position that was fixed beforehand earns in proportion to the move, so its payoff is a straight line. A
resting stop or limit order puts a kink in that line at the order's price. Such an order must fill on every
bar that reaches its price. Any other payoff means that the strategy knew something about the bar too early,
or traded at an impossible price.

The slope of the payoff is the position, as a fraction of the account. Most thresholds here are fractions of
the largest such position. They were tuned by hand, on honest and faulty scripts.

A shape is one version of the bar, and three kinds are used. A `gap` makes its whole move before the open. A
`run` goes straight from an unchanged open to its close. A `spike` touches a price and closes unchanged. The
opening position is the position that the strategy holds as the bar begins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from backcheck.audit.experiments._altering import Shape, gap, run, spike
from backcheck.market import Floats

Cause: TypeAlias = Literal["side", "size", "volume", "open", "gap", "untouched", "extreme", "target_first"]
"""What is wrong with a payoff.

- "side", "size", "volume": the strategy knew the bar's direction, size of move or volume too early.
- "open": it traded at the open, but only once it knew the rest of the bar.
- "gap": it was filled at a price that the market jumped over.
- "untouched": it is filled when the bar runs through a price, but not when the bar only touches that price.
- "extreme": it was filled at the bar's high or low.
- "target_first": it took its profit target on a bar that also hit its stop.
"""

# A payoff is sampled at these fractions of the largest move tested (the extreme move). The names below are
# their indices.
_SAMPLE_FRACTIONS = np.array([-1, -0.5, 0, 0.5, 1])
_FALL, _HALF_FALL, _FLAT, _HALF_RISE, _RISE = range(5)
# This move is too small to reach any order, so the profit on it shows the opening position.
_NUDGE = 1e-3

# Trading costs move an honest payoff at most this far from a straight line. Below `_NEGLIGIBLE_BEND`, the
# payoff is so straight that no more runs are needed.
_COST_TOLERANCE = 0.015
_NEGLIGIBLE_BEND = 0.2 * _COST_TOLERANCE
# Slippage could explain a fill this close to the previous close.
_SLIPPAGE_TOLERANCE = 0.0045
# Profits, or slopes, that differ by less than these are the same but for rounding.
_PROFIT_TOLERANCE = 1e-4
_NO_TRADE_TOLERANCE = 5e-5
_SLOPE_TOLERANCE = 1e-3

# Slopes that differ by less than this belong to one position.
_POSITION_TOLERANCE = 0.05
# A slope over this is a real position, and not a small remainder of one.
_MIN_POSITION = 0.2
# The smallest change of slope that counts as a kink, in the payoff of gaps and in the payoff of runs.
_MIN_GAP_KINK, _MIN_PATH_KINK = 0.12, 0.25
# A kink smaller than this is attributed to a limit order, if the kink earns the strategy little or nothing.
_MAX_LIMIT_KINK = 0.5
# A position was resized if the slope at each end of the payoff differs from the mean slope by more than both
# thresholds. The first is a fraction of the mean slope, and the second of the largest position.
_MIN_RELATIVE_RESIZE, _MIN_RESIZE = 0.35, 0.06
# A position was shrunk on large moves if the opening position exceeds all three of: `_MIN_SIZE_TO_SHRINK`, a
# multiple of the mean slope, and a multiple of the slopes at the ends.
_MIN_SIZE_TO_SHRINK, _SHRUNK_TIMES_MEAN, _SHRUNK_TIMES_END = 0.15, 2, 3
# A position was dropped if the opening position is large and yet the mean slope is small.
_MIN_SIZE_TO_DROP, _MAX_SIZE_AFTER_DROP = 0.6, 0.1
# A steeper slope than this over `_NUDGE` is a discontinuity in the payoff, not a position.
_MAX_POSITION = 3

# Thresholds for the gain in excess of what the opening position earns, as fractions of the extreme move. The
# first raises a suspicion, and the second proves a fault by itself.
_SUSPICIOUS_GAIN, _CERTAIN_GAIN = 0.12, 0.3
# Only a trade at the high or low can earn more than this fraction of a spike.
_MIN_GAIN_AT_EXTREME = 0.6
# To be sure of touching an order's price, a spike goes `_OVERSHOOT` times as far, plus a margin that depends
# on the kind of order.
_OVERSHOOT = 1.5
_STOP_MARGIN, _LIMIT_MARGIN = 0.002, 0.01
# An order is confirmed by sampling the payoff just before and just after its price: at 0.9 and 1.1 times the
# price's distance from the previous close.
_ORDER_OFFSET, _KINK_TOLERANCE = 0.1, 0.004

# Multipliers of a bar's volume. Volume matters if it changes the profit by `_MIN_VOLUME_EFFECT` times what
# the usual position earns from the open to the close.
HEAVY_VOLUME, LIGHT_VOLUME = 5, 0.3
_MIN_VOLUME_EFFECT = 0.3
# A trade exited at its target if its profit is this near the target's, as a fraction of the distance from
# target to stop.
_TARGET_TOLERANCE = 0.2
# A target that is less than this fraction of the stop's distance away is clearly the nearer of the two.
_NEARER_TARGET_RATIO = 0.95
# A script that mixes simple and log returns has a slightly curved payoff. A fitted curve of that kind is
# accepted if its largest error is below this fraction of its curvature coefficient.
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


def curve_shapes(shape: Callable[[float], Shape], move: float) -> list[Shape]:
    """Return the bars with which a check of gaps or of paths begins."""
    return [shape(sample) for sample in move * _SAMPLE_FRACTIONS]


def volume_shapes(shape: Shape) -> tuple[Shape, Shape]:
    return shape._replace(volume=HEAVY_VOLUME), shape._replace(volume=LIGHT_VOLUME)


class _Curve:
    """The payoff at five moves, from the extreme fall to the extreme rise."""

    def __init__(
        self, profit: Callable[[Shape], float], shape: Callable[[float], Shape], move: float, exposure: float
    ) -> None:
        self._shape = shape
        self.moves = move * _SAMPLE_FRACTIONS
        self.profits = np.array([profit(sample) for sample in curve_shapes(shape, move)])
        self.flat_profit = self.profits[_FLAT]
        self.end_moves = self.moves[[_FALL, _RISE]]
        self.end_gains = self.profits[[_FALL, _RISE]] - self.flat_profit
        self.end_slopes = np.diff(self.profits)[[_FALL, _HALF_RISE]] / (move / 2)
        """The slope at each end of the payoff, which is the position held in the largest fall and rise."""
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
    """The checks of one bar. Each `check_` method returns a counterexample, or None if the payoff is honest.

    `profit` runs the strategy with the bar in a given shape, and may raise `NoProfitError`. `move` is the
    size of an extreme move, and `exposure` the strategy's usual position.
    """

    def __init__(self, profit: Callable[[Shape], float], move: float, exposure: float) -> None:
        self._profit, self._move, self._exposure = profit, move, exposure
        self.bracket_width = 0.0
        """The distance between the stop and the target, once `check_paths` has found both."""

    def check_gaps(self, *, is_marked: bool) -> Counterexample | None:
        """Test moves that come before the open. No order can act on them, so the payoff must be straight.

        `is_marked` is true if the account is marked to market, and false if each return covers a whole trade.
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
        """Test moves inside the bar. A kink is honest only if a spike to its price also causes a trade."""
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
        shapes = volume_shapes(shape)
        heavy, light = map(self._profit, shapes)
        allowance = (_MIN_VOLUME_EFFECT * abs(shape.close - shape.open) + _COST_TOLERANCE) * self._exposure
        return Counterexample("volume", shapes, (heavy, light)) if abs(heavy - light) > allowance else None

    def _opening_position(self, curve: _Curve) -> float | None:
        """Return the position held through a tiny gap, or None if that depends on the gap's direction."""
        down, up = ((self._profit(gap(move)) - curve.flat_profit) / move for move in (-_NUDGE, _NUDGE))
        return float(down + up) / 2 if abs(down - up) < _POSITION_TOLERANCE * curve.scale else None

    def _check_kinked(self, curve: _Curve, position: float | None) -> Counterexample | None:
        """Explain a payoff whose position after a large gap down is not that after a large gap up."""
        # Extend each end of the payoff back to a move of 0. The intercept is about 0 if the strategy traded
        # at the previous close.
        offsets = curve.end_gains - curve.end_slopes * curve.end_moves
        if position is None:
            excess = np.full(2, curve.end_gains.mean())
        else:
            excess = curve.end_gains - position * curve.end_moves
        side = int(excess.argmax())
        if excess[side] <= _SUSPICIOUS_GAIN * curve.scale * self._move:
            # A fill at the limit price, when the open was better, only harms the strategy. It is not a fault.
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

        If the strategy instead backdates a trade to the previous close, the payoff jumps at `level`.
        """
        if abs(level) > self._move / 2:
            return False
        flat_profit = self._profit(gap(0))
        # If the position grows at `level`, an entry order must rest there, and a spike would fill it too.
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
        """Explain why a run through the price `level` causes a trade, while the spike `touch` causes none."""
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
        """Test a bar that reaches both the stop and the target. The exit must not always be the target."""
        (loss, losing_direction), (gain, _) = sorted([(curve.profits[_FALL], -1), (curve.profits[_RISE], 1)])
        self.bracket_width = (gain - loss) / self._exposure

        def takes_target(shape: Shape) -> bool:
            return bool(abs(self._profit(shape) - gain) <= _TARGET_TOLERANCE * (gain - loss))

        wide_bar = Shape(0, self._move, -self._move, losing_direction * self._move)
        if not takes_target(wide_bar):
            return None
        # A script may fairly assume that the nearer price came first, or decide by the bar's direction.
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
    smaller_slope_change = min(np.abs(curve.end_slopes - curve.mean_slope))
    is_resized = smaller_slope_change > max(_MIN_RELATIVE_RESIZE * mean_slope, _MIN_RESIZE * curve.scale)
    is_shrunk = is_marked and opening_size > max(
        _MIN_SIZE_TO_SHRINK * curve.scale,
        _SHRUNK_TIMES_MEAN * mean_slope,
        *(_SHRUNK_TIMES_END * np.abs(curve.end_slopes)),
    )
    if (is_resized or is_shrunk) and not is_capped:
        return curve.counterexample("size", _HALF_FALL, _FALL)
    if opening_size > _MIN_SIZE_TO_DROP * curve.scale and mean_slope < _MAX_SIZE_AFTER_DROP * curve.scale:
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
