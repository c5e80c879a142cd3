"""Panels that are the user's own up to some step, and differ after it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit.experiments._no_edge import factors_of, log_moves
from backcheck.market import Bars, Floats, Panel

# No two prices are quite equal, since scripts divide by ranges and by moves.
_WICK, _TREMOR = 2e-5, 5e-6
_BARS_OF_TREND = 30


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
        if asset.spans[0][first] < panel.closings[step - 1]:  # A longer bar, which has already opened.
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
        factors[first:, 4] = (3, 0.3)[future % 2] * random.lognormal(0, 0.3, count)
        if count and first and asset.spans[0][first] < panel.closings[step]:
            factors[first, 0] = 1
        all_factors.append(factors)
    return panel.altered(all_factors)


def _tilted(moves: Floats, trend: Floats) -> Floats:
    close = moves[:, 3] + trend
    return np.column_stack(
        [moves[:, 0], np.maximum(moves[:, 1], close), np.minimum(moves[:, 2], close), close]
    )


def becalmed(panel: Panel) -> Panel:
    """Every move a thousandth of itself, so that what is still earned is interest or deposits."""
    return panel.altered([factors_of(each.values, log_moves(each.values) / 1000, 0) for each in panel.assets])


def mirrored(bars: Bars, last: int, *, from_the_open: bool) -> Bars:
    """The same bars up to the close, or the open, of `last`.

    After that every rise is a fall, and volumes differ.
    """
    values = bars.frame.to_numpy(copy=True)
    start, pivot = (last, values[last, 0]) if from_the_open else (last + 1, values[last, 3])
    later = values[start:, [0, 2, 1, 3]]
    values[start:, :4] = pivot * (pivot / later) if pivot > 0 and (later > 0).all() else 2 * pivot - later
    values[start:, 4] = np.round(values[start:, 4][::-1] * 1.5)
    return bars.with_values(values)


def with_trend(bars: Bars, last: int, direction: int, *, ends_there: bool) -> Bars:
    """The same bars up to `last`, and then each one a gap and a run in that direction."""
    end = min(last + 1 + _BARS_OF_TREND, len(bars))
    values = bars.frame.to_numpy()[: end if ends_there else None].copy()
    steps = np.where(np.arange(end - last - 1) < 3, 0.06, 0.01) * direction
    closes = values[last, 3] * np.exp(np.cumsum(steps))
    opens = closes * np.exp(-steps / 2)
    values[end:, :4] *= closes[-1] / (values[end - 1, 3] or 1)
    highs, lows = np.maximum(opens, closes) * 1.001, np.minimum(opens, closes) * 0.999
    values[last + 1 : end, :4] = np.column_stack([opens, highs, lows, closes])
    values[last + 1 : end, 4] *= 3
    return replace(bars, frame=pd.DataFrame(values, bars.frame.index[: len(values)], bars.frame.columns))
