"""What a strategy's profit on one bar says of what it knew, as that bar takes other shapes.

A position that was fixed beforehand earns in proportion to the move. A resting order bends that line, but
only at a price which the bar passes through, and whenever the bar passes through it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from backcheck.audit.experiments._altering import Shape, gap, run, spike
from backcheck.market import Floats

_NUDGE = 1e-3
# As shares of the position.
_COSTS = 0.015
_NEAR = 0.0045


class NoProfitError(Exception):
    """The strategy failed on that bar, or lost its whole account."""


@dataclass(frozen=True)
class Sign:
    kind: Literal["same_bar", "fill"]
    cause: Literal["side", "size", "gap", "open", "untouched", "extreme", "target_first", "volume"]
    shapes: tuple[Shape, Shape]
    """Two bars that it treats differently."""
    profits: tuple[float, float]
    is_certain: bool = False
    """One bar is proof enough."""
    level: float = 0
    """The price of the order, as a change from the last close."""


class Payoff:
    """`profit` runs the strategy on a bar. `move` is an extreme one, and `exposure` its usual position."""

    def __init__(self, profit: Callable[[Shape], float], move: float, exposure: float) -> None:
        self._profit, self._move, self._usual = profit, move, exposure
        self.bracket: float | None = None
        """How far apart its stop and target are, if it has both."""

    def of_gaps(self, *, is_marked: bool) -> Sign | None:
        """No order can act before the open, so over a gap an honest profit is a straight line."""
        moves = self._move * np.array([-1, -0.5, 0, 0.5, 1])
        profits = np.array([self._profit(gap(move)) for move in moves])
        outer, chord = (
            np.diff(profits)[[0, 3]] / (self._move / 2),
            (profits[4] - profits[0]) / (2 * self._move),
        )
        scale = max(self._usual, *np.abs(outer))
        if _bend(moves, profits) < 0.2 * _COSTS * scale and abs(chord) > 0.2 * scale:
            return None

        def sign(
            kind: Literal["same_bar", "fill"],
            cause: Literal["side", "size", "gap"],
            *rows: int,
            is_certain: bool = False,
            level: float = 0,
        ) -> Sign:
            first, second = rows
            return Sign(
                kind,
                cause,
                (gap(moves[first]), gap(moves[second])),
                (profits[first], profits[second]),
                is_certain,
                level,
            )

        if not is_marked:
            for far, near in ((0, 1), (4, 3)):
                is_fixed = abs(profits[far] - profits[near]) < 1e-4 * scale
                if is_fixed and profits[far] < min(profits[2], 0) - _NEAR * scale:
                    return sign("fill", "gap", far, 2)
        local = [(self._profit(gap(side * _NUDGE)) - profits[2]) / (side * _NUDGE) for side in (-1, 1)]
        held = float(np.mean(local)) if abs(local[0] - local[1]) < 0.05 * scale else None
        is_steep = abs(outer[0] - outer[1]) > 0.12 * scale
        if _bend(moves, profits) < _COSTS * scale or not is_steep:
            is_sized = min(np.abs(outer - chord)) > max(0.35 * abs(chord), 0.06 * scale)
            is_capped = max(np.abs(outer)) < 1e-3 * scale and abs(chord) > 1e-3 * scale
            if is_capped and held and abs(held) > 0.2 * scale:
                lost = 0 if held > 0 else 4
                return sign("fill", "gap", lost, 2, is_certain=True, level=profits[lost] / held)
            is_sized |= (
                is_marked
                and held is not None
                and abs(held) > max(0.15 * scale, 2 * abs(chord), *(3 * np.abs(outer)))
            )
            if is_sized and not is_capped:
                return sign("same_bar", "size", 1, 0)
            is_dropped = held is not None and abs(held) > 0.6 * scale and abs(chord) < 0.1 * scale
            return sign("same_bar", "side", 2, 0) if is_dropped else None
        # Where each side's line meets a move of 0: about nothing, if it traded at the last close.
        offsets = profits[[0, 4]] - outer * moves[[0, 4]] - profits[2]
        if held is None:
            excess = np.full(2, (profits[0] + profits[4]) / 2 - profits[2])
        else:
            excess = profits[[0, 4]] - profits[2] - held * moves[[0, 4]]
        side = int(excess.argmax())
        if excess[side] > 0.12 * scale * self._move:
            is_certain = bool(excess[side] > 0.3 * scale * self._move)
            if held is not None and offsets[side] < -_NEAR * abs(outer[side] - held):
                level = offsets[side] / (held - outer[side])
                if self._bends_at(level, held, outer[side], scale):
                    return sign("fill", "gap", 4 * side, 2, is_certain=is_certain, level=level)
            return sign("same_bar", "side", 0, 4, is_certain=is_certain)
        # A limit order that is filled at its limit, though the market opened better, only does itself harm.
        is_limit = offsets.max() > 1e-4 * scale or abs(outer[0] - outer[1]) < 0.5 * scale
        return None if is_limit else sign("same_bar", "side", 0, 4)

    def of_paths(self) -> Sign | None:
        """Inside a bar, a bend in the line needs an order that a mere touch of its price sets off."""
        moves = self._move * np.array([-1, -0.5, 0, 0.5, 1])
        profits = np.array([self._profit(run(move)) for move in moves])
        outer = np.diff(profits)[[0, 3]] / (self._move / 2)
        scale = max(self._usual, *np.abs(outer))
        if _bend(moves, profits) < 0.2 * _COSTS * scale:
            return None
        gains = profits[[0, 4]] - profits[2]
        if (
            max(np.abs(outer)) < 1e-3 * scale
            and gains[0] * gains[1] < 0
            and (sign := self._target_first(profits))
        ):
            return sign
        for side, direction in enumerate((-1, 1)):
            held = (profits[2] - self._profit(run(-direction * _NUDGE))) / (direction * _NUDGE)
            change = outer[side] - held
            if abs(change) < 0.25 * scale or abs(held) > 3 * scale:
                continue
            level = (outer[side] * direction * self._move - gains[side]) / change
            # Costs make a limit order's price look nearer than it is.
            reach = 1.5 * abs(level) + (0.002 if change * direction > 0 else 0.01)
            touch = spike(direction * reach)
            if reach < self._move / 2 and abs(self._profit(touch) - profits[2]) < 5e-5 * scale:
                return self._untouched(direction, level, profits, scale, touch)
        return None

    def of_volume(self, shape: Shape) -> Sign | None:
        shapes = shape._replace(volume=5), shape._replace(volume=0.3)
        high, low = map(self._profit, shapes)
        return (
            Sign("same_bar", "volume", shapes, (high, low))
            if abs(high - low) > 0.3 * self._usual * abs(shape.close - shape.open) + _COSTS * self._usual
            else None
        )

    def _bends_at(self, level: float, before: float, after: float, scale: float) -> bool:
        """An order turns the line at its price. A change of mind that is backdated makes it jump."""
        if abs(level) > self._move / 2:
            return False
        # A position that grows at that price has an entry order there, which a touch would set off too.
        if (
            abs(after) > abs(before)
            and abs(self._profit(spike(2 * level)) - self._profit(gap(0))) < 1e-4 * scale
        ):
            return False
        expected = {0.9: 0.9 * before, 1.1: before + 0.1 * after}
        errors = (
            self._profit(gap(share * level)) - self._profit(gap(0)) - slope * level
            for share, slope in expected.items()
        )
        return all(abs(each) < (0.1 * abs(level) + 0.004) * scale for each in errors)

    def _untouched(self, direction: int, level: float, profits: Floats, scale: float, touch: Shape) -> Sign:
        for each in (spike(-self._move), spike(self._move)):
            if (gain := self._profit(each)) - profits[2] > 0.6 * scale * self._move:
                return Sign("fill", "extreme", (each, Shape()), (gain, profits[2]), is_certain=True)
        shapes, both = (run(direction * self._move), touch), (profits[2 + 2 * direction], profits[2])
        if level * direction > _NEAR:
            return Sign("fill", "untouched", shapes, both, level=level)
        return Sign("same_bar", "open", shapes, both, level=level)

    def _target_first(self, profits: Floats) -> Sign | None:
        (loss, losing), (gain, _) = sorted([(profits[0], -1), (profits[4], 1)])
        self.bracket = (gain - loss) / self._usual
        both = Shape(0, self._move, -self._move, losing * self._move)
        if abs(self._profit(both) - gain) > 0.2 * (gain - loss):
            return None
        # Some scripts fairly take the nearer of the two to come first, or go by the bar's direction.
        if gain - profits[2] < 0.95 * (profits[2] - loss) or abs(
            self._profit(both._replace(close=-both.close)) - gain
        ) > 0.2 * (gain - loss):
            return None
        return Sign("fill", "target_first", (both, run(losing * self._move)), (gain, loss), is_certain=True)


def _bend(moves: Floats, profits: Floats) -> float:
    """How far the profits are from a straight line, in plain returns, in logarithms or in both."""
    residuals = []
    for x in (moves, np.log1p(moves)):
        for y in (profits, np.log1p(profits)):
            residuals.append(np.abs(y - np.polyval(np.polyfit(x, y, 1), x)).max())
    basis = np.column_stack([np.ones(len(moves)), moves, moves**2 / (1 + moves)])
    fit = np.linalg.lstsq(basis, profits, rcond=None)[0]
    mixed = np.abs(profits - basis @ fit).max()
    return float(min(*residuals, mixed if mixed < 0.004 * abs(fit[2]) else np.inf))
