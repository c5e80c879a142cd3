"""Panels that are the user's own up to some step, and differ after it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit.experiments._no_edge import factors_of, log_moves
from backcheck.market import Asset, Bars, Floats, Panel

# No two prices are quite equal, since scripts divide by ranges and by moves.
_WICK, _TREMOR = 2e-5, 5e-6
# A trend starts steeply, for a strategy that peeks one bar ahead, and goes on, for one that peeks further.
TREND_BARS, _STEEP_BARS = 30, 3
_STEEP_MOVE, _GENTLE_MOVE = 0.06, 0.01
_TREND_WICK = 0.001
# Factors on volume, far enough from 1 to trip a filter.
_HEAVY_VOLUME, _LIGHT_VOLUME, _MIRRORED_VOLUME = 3, 0.3, 1.5


class Shape(NamedTuple):
    """A bar's prices, as changes from the close before it."""

    open: float = 0
    high: float = 0
    low: float = 0
    close: float = 0
    volume: float = 1


def gap(move: float) -> Shape:
    """The whole move comes before the open, when no order can act on it."""
    return Shape(move, move, move, move)


def run(move: float) -> Shape:
    """From the open straight to the close."""
    return Shape(0, max(move, 0), min(move, 0), move)


def spike(move: float) -> Shape:
    """From the open to there, and back."""
    return Shape(0, max(move, 0), min(move, 0), 0)


def with_bar(panel: Panel, step: int, shape: Shape, moved: frozenset[int], calm: int) -> Panel:
    """The bar of that step has `shape` for the `moved` assets, and is flat for the rest.

    So are the next `calm` bars. Later ones move as they really did.
    """
    all_factors = []
    for number, asset in enumerate(panel.assets):
        values, first = asset.values, panel.first_after(number, step - 1)
        factors = np.ones_like(values)
        all_factors.append(factors)
        if not 0 < first < len(values) or values[first - 1, 3] <= 0:
            continue
        end = max(panel.first_after(number, min(step + calm, len(panel) - 1)), first + 1)
        own = shape if number in moved else Shape()
        prices = np.tile(1.0 + own.close, (end - first, 4))
        prices[0] = np.add(1, own[:4])
        prices[:, 3] *= 1 + _TREMOR * (-1) ** np.arange(end - first)
        prices *= values[first - 1, 3]
        if panel.spans(number)[0][first] < panel.closings[step - 1]:  # A longer bar, which has already opened.
            prices[0, 0] = values[first, 0]
        prices[:, 1], prices[:, 2] = prices.max(axis=1) * (1 + _WICK), prices.min(axis=1) * (1 - _WICK)
        real = values[first:end, :4]
        factors[first:end, :4] = np.divide(prices, real, out=np.ones_like(real), where=real > 0)
        factors[end:, :4] = factors[end - 1, 3]
        factors[first, 4] = own.volume
    return panel.altered(all_factors)


def with_future(panel: Panel, step: int, future: int, seed: int) -> Panel:
    """Another world after that step, numbered `future`: wild or calm, rising or falling, trending or not."""
    random, all_factors = np.random.default_rng([seed, future]), []
    volatility = (2.5, 0.3, 1.0, 1.8)[future % 4]
    for number, asset in enumerate(panel.assets):
        first, moves = panel.first_after(number, step), log_moves(asset.values)
        if count := len(moves) - first:
            # Real bars, shuffled and half of them upside down.
            later = random.permutation(moves[1:] if len(moves) > 1 else moves)[
                np.arange(count) % max(len(moves) - 1, 1)
            ]
            later = np.where(random.random((count, 1)) < 0.5, later, -later[:, [0, 2, 1, 3]]) * volatility
            deviation = (later[:, 0] + later[:, 3]).std()
            trend = (
                deviation
                * random.uniform(0, 0.8)
                * np.sin(np.arange(count) * 2 * np.pi / 10 ** random.uniform(0.5, 2.4))
            )
            if volatility > 2 and count > 20:
                trend[random.integers(5, count, 2)] += (0.3, -0.3)
            total = random.uniform(0.5, 1.5) * (
                (-1) ** (future + future // 4) if number == 0 else random.choice([-1, 1])
            )
            trend += (total * min(1, count / 100) - (later[:, 0] + later[:, 3] + trend).sum()) / count
            moves[first:] = _tilted(later, trend)
        factors = factors_of(asset.values, moves, first)
        factors[first:, 4] = (_HEAVY_VOLUME, _LIGHT_VOLUME)[future % 2] * random.lognormal(0, 0.3, count)
        if count and first and panel.spans(number)[0][first] < panel.closings[step]:
            factors[first, 0] = 1
        all_factors.append(factors)
    return panel.altered(all_factors)


def _tilted(moves: Floats, trend: Floats) -> Floats:
    close = moves[:, 3] + trend
    return np.column_stack(
        [moves[:, 0], np.maximum(moves[:, 1], close), np.minimum(moves[:, 2], close), close]
    )


def with_tiny_moves(panel: Panel) -> Panel:
    """Every move a thousandth of itself, so that what is still earned is interest or deposits."""
    return panel.altered([factors_of(each.values, log_moves(each.values) / 1000, 0) for each in panel.assets])


def mirrored(panel: Panel, last: int, *, from_the_open: bool = False) -> Panel:
    """Keep the bars up to the close of the first asset's bar `last`, and turn every later rise into a fall.

    Volumes change too. With `from_the_open`, only the open of the bar `last` is kept.
    """
    feeds = [asset.bars for asset in panel.assets]
    clock = feeds[0].frame.index
    has_halts = any(len(bars) != len(clock) for bars in feeds)
    altered = []
    for number, bars in enumerate(feeds):
        first = int(bars.frame.index.searchsorted(clock[last], "left" if from_the_open else "right"))
        mirror = _mirrored_from(bars, first, from_the_open) if first < len(bars) else bars
        # A strategy could also peek at whether an asset trades on the next step.
        if has_halts and number and (number + last) % 2:
            mirror = _with_halt_toggled(mirror, clock[last + 1])
        altered.append(Asset(mirror))
    return Panel(tuple(altered))


def _mirrored_from(bars: Bars, first: int, keeps_open: bool) -> Bars:
    values = bars.frame.to_numpy(copy=True)
    pivot = values[first, 0] if keeps_open or not first else values[first - 1, 3]
    later = values[first:, [0, 2, 1, 3]]  # The high and the low change places.
    values[first:, :4] = pivot * (pivot / later) if pivot > 0 and (later > 0).all() else 2 * pivot - later
    values[first:, 4] = np.round(values[first:, 4][::-1] * _MIRRORED_VOLUME)
    return bars.with_values(values)


def _with_halt_toggled(bars: Bars, time: pd.Timestamp) -> Bars:
    """Remove the bar at `time`, or add a copy of the nearest bar if there is none."""
    frame = bars.frame
    if time in frame.index:
        return replace(bars, frame=frame.drop(time))
    return replace(bars, frame=frame.reindex(frame.index.union([time]), method="nearest"))


def with_trend(panel: Panel, last: int, direction: int) -> Panel:
    """Keep a single asset's bars up to `last`, and follow them with a rally (1) or a crash (-1)."""
    bars = panel.assets[0].bars
    end = min(last + 1 + TREND_BARS, len(bars))
    values = bars.frame.to_numpy(copy=True)
    moves = np.where(np.arange(end - last - 1) < _STEEP_BARS, _STEEP_MOVE, _GENTLE_MOVE) * direction
    closes = values[last, 3] * np.exp(np.cumsum(moves))
    opens = closes * np.exp(-moves / 2)  # Half of each move is a gap.
    values[end:, :4] *= closes[-1] / (values[end - 1, 3] or 1)
    highs = np.maximum(opens, closes) * (1 + _TREND_WICK)
    lows = np.minimum(opens, closes) * (1 - _TREND_WICK)
    values[last + 1 : end, :4] = np.column_stack([opens, highs, lows, closes])
    values[last + 1 : end, 4] *= _HEAVY_VOLUME
    return Panel((Asset(bars.with_values(values)),))
