"""Build the altered panels that experiments run on. Most keep the real bars up to some step.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline. An asset's
`values` have the columns open, high, low, close and volume. To alter them, each value is multiplied by its
own factor.

A bar's moves are four log returns. The first is the gap, from the previous close to the open. The others run
from the open to the high, the low and the close.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit.experiments._no_edge import LazyFactors, factors_for_moves, log_moves
from backcheck.market import Asset, Bars, Floats, Panel

# A flat bar is one in which the price stays put. It still gets a tiny range and a tiny return, because
# scripts divide by both.
_FLAT_WICK, _FLAT_MOVE = 2e-5, 5e-6
# Multipliers of volume. They are far enough from 1 to trigger a strategy's volume filter.
_HEAVY_VOLUME, _LIGHT_VOLUME, _MIRRORED_VOLUME = 3, 0.3, 1.5

# A trend starts with a few steep bars, to catch a strategy that peeks one bar ahead. Gentle bars follow, to
# catch a strategy that peeks further.
TREND_BARS, _STEEP_BARS = 30, 3
_STEEP_MOVE, _GENTLE_MOVE = 0.06, 0.01
_TREND_WICK = 0.001

# `with_future` draws several continuations of the real prices. They differ in volatility, cycles and total
# return, so that a statistic of the whole sample differs too. A continuation's volatility is one of these
# multiples of the real volatility. The most volatile ones also get one jump up and one jump down.
_VOLATILITIES = (2.5, 0.3, 1.0, 1.8)
_JUMP, _MIN_BARS_FOR_JUMPS = 0.3, 21
# A sine wave is added to a continuation's returns. Its amplitude is in standard deviations of a bar's return,
# and its period is from 10**0.5 to 10**2.4 bars, which is about 3 to 250.
_MAX_CYCLE_AMPLITUDE, _LOG10_PERIOD_RANGE = 0.8, (0.5, 2.4)
# The size of a continuation's total log return lies in this range. The return is scaled down if the
# continuation has fewer than `_BARS_FOR_FULL_MOVE` bars.
_TOTAL_MOVE_RANGE, _BARS_FOR_FULL_MOVE = (0.5, 1.5), 100
_VOLUME_NOISE = 0.3


class Shape(NamedTuple):
    """A bar's prices as returns from the previous close (0.1 is 10% above), and a volume multiplier."""

    open: float = 0
    high: float = 0
    low: float = 0
    close: float = 0
    volume: float = 1


class AlteredBar(NamedTuple):
    """A step whose bar gets `shape` for the assets with the indices `moved`, and is flat for the others."""

    step: int
    shape: Shape
    moved: frozenset[int]


def gap(move: float) -> Shape:
    """Return a bar whose whole move comes before the open, when no order can act on it."""
    return Shape(move, move, move, move)


def run(move: float) -> Shape:
    """Return a bar that goes from an unchanged open straight to its close."""
    return Shape(0, max(move, 0), min(move, 0), move)


def spike(move: float) -> Shape:
    """Return a bar that opens unchanged, touches `move`, and closes unchanged."""
    return Shape(0, max(move, 0), min(move, 0), 0)


def with_bars(panel: Panel, bars: Sequence[AlteredBar], flat_steps: int) -> Panel:
    """Return a panel with the given bars, which are in the order of their steps.

    Each is followed by `flat_steps` flat bars for all assets. The bars after those keep their real returns.
    """

    def compute_factors(number: int) -> Floats:
        values = panel.assets[number].values
        factors = np.ones(values.shape, order="F")
        level, done = 1.0, 0
        for step, shape, moved in bars:
            first = panel.first_after(number, step - 1)
            if not (0 < first < len(values) and first >= done and values[first - 1, 3] > 0):
                continue
            end = max(panel.first_after(number, min(step + flat_steps, len(panel) - 1)), first + 1)
            asset_shape = shape if number in moved else Shape()
            has_opened = panel.spans(number).opens[first] < panel.closings[step - 1]
            factors[done:first, :4] = level
            factors[first:end, :4] = level * _shaped(
                values[first - 1 : end], asset_shape, keeps_open=has_opened
            )
            factors[first, 4] = asset_shape.volume
            level, done = factors[end - 1, 3], end
        factors[done:, :4] = level
        return factors

    return panel.altered(LazyFactors(panel, compute_factors))


def _shaped(values: Floats, shape: Shape, *, keeps_open: bool) -> Floats:
    """Return price factors for all rows but the first. They give one row `shape`, and flatten the rest."""
    real_prices = values[1:, :4]
    prices = np.full(real_prices.shape, 1.0 + shape.close)
    prices[0] = np.add(1, shape[:4])
    prices[::2, 3] *= 1 + _FLAT_MOVE
    prices[1::2, 3] *= 1 - _FLAT_MOVE
    prices *= values[0, 3]
    if keeps_open:
        prices[0, 0] = real_prices[0, 0]
    prices[:, 1], prices[:, 2] = prices.max(axis=1) * (1 + _FLAT_WICK), prices.min(axis=1) * (1 - _FLAT_WICK)
    return np.asarray(np.divide(prices, real_prices, out=np.ones_like(prices), where=real_prices > 0))


def with_future(panel: Panel, step: int, scenario: int, seed: int) -> Panel:
    """Replace all bars after `step`. The number `scenario` picks a wild or calm, rising or falling market."""

    def draw_factors(number: int) -> Floats:
        rng, values = np.random.default_rng([seed, scenario, number]), panel.assets[number].values
        first, moves = panel.first_after(number, step), log_moves(values)
        if count := len(moves) - first:
            moves[first:] = _draw_moves(moves, count, scenario, rng, is_first_asset=number == 0)
        factors = factors_for_moves(values, moves, first)
        volume = (_HEAVY_VOLUME, _LIGHT_VOLUME)[scenario % 2]
        factors[first:, 4] = volume * rng.lognormal(0, _VOLUME_NOISE, count)
        if count and first and panel.spans(number).opens[first] < panel.closings[step]:
            factors[first, 0] = 1  # The bar opened earlier, so keep its open.
        return factors

    return panel.altered(LazyFactors(panel, draw_factors))


def _draw_moves(
    real_moves: Floats, count: int, scenario: int, rng: np.random.Generator, *, is_first_asset: bool
) -> Floats:
    """Return `count` real moves, shuffled, with about half turned upside down and a trend added."""
    volatility = _VOLATILITIES[scenario % len(_VOLATILITIES)]
    sample = real_moves[1:] if len(real_moves) > 1 else real_moves
    moves = sample.T.take(np.resize(rng.permutation(len(sample)), count), axis=1) * volatility
    gaps, highs, lows, closes = np.where(rng.random(count) < 0.5, moves, -moves[[0, 2, 1, 3]])
    amplitude = (gaps + closes).std() * rng.uniform(0, _MAX_CYCLE_AMPLITUDE)
    trend = amplitude * np.sin(np.arange(count) * 2 * np.pi / 10 ** rng.uniform(*_LOG10_PERIOD_RANGE))
    if volatility == max(_VOLATILITIES) and count >= _MIN_BARS_FOR_JUMPS:
        trend[rng.integers(5, count, 2)] += (_JUMP, -_JUMP)
    total_move = rng.uniform(*_TOTAL_MOVE_RANGE) * min(1, count / _BARS_FOR_FULL_MOVE)
    # Across the scenarios, the first asset gets a rise and a fall at each volatility. The other assets get a
    # random direction.
    total_move *= (
        (-1) ** (scenario + scenario // len(_VOLATILITIES)) if is_first_asset else rng.choice([-1, 1])
    )
    trend += (total_move - (gaps + closes + trend).sum()) / count
    closes = closes + trend
    return np.array([gaps, np.maximum(highs, closes), np.minimum(lows, closes), closes]).T


def with_tiny_moves(panel: Panel) -> Panel:
    """Shrink every move to a thousandth, so that whatever is still earned is interest or deposits."""

    def compute_factors(number: int) -> Floats:
        values = panel.assets[number].values
        return factors_for_moves(values, log_moves(values) / 1000)

    return panel.altered(LazyFactors(panel, compute_factors))


def mirrored(panel: Panel, last: int, *, from_the_open: bool = False) -> Panel:
    """Keep the bars up to the close of the first asset's bar `last`, and turn every later rise into a fall.

    The later volumes change too. With `from_the_open`, the mirroring starts at the open of the bar `last`.
    """
    feeds = [asset.bars for asset in panel.assets]
    times = feeds[0].frame.index
    has_halts = any(len(bars) != len(times) for bars in feeds)
    altered = []
    for number, bars in enumerate(feeds):
        first = int(bars.frame.index.searchsorted(times[last], "left" if from_the_open else "right"))
        mirror = _mirrored_from(bars, first, from_the_open) if first < len(bars) else bars
        # A strategy could also peek at whether an asset is halted, that is, has no bar on the next step. So
        # that bar is added or removed for every second asset. The parity of `last` decides which assets.
        if has_halts and number and (number + last) % 2:
            mirror = _with_halt_toggled(mirror, times[last + 1])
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
    """Keep a single asset's bars up to `last`, then add a rally (`direction` 1) or a crash (-1)."""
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
