"""Find the times at which one exchange closes while a position on another is fixed, and alter prices there.

For example, a position in Tokyo is fixed from Tokyo's close to its next open, and New York closes in between.
That is an overlap. The news is an artificial rise or fall in New York's bar, which must not affect the
position in Tokyo. `_time_zones.py` runs a strategy on the panels that are made here.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from backcheck.audit.experiments._no_edge import factors_for_moves, log_moves
from backcheck.market import Floats, Indices, Panel

# Prices that are held still keep this fraction of their moves, since scripts divide by moves and ranges.
_STILL_FACTOR = 1e-3
# Half days end at least this much early. Changes to an exchange's regular hours are smaller.
_MIN_HALF_DAY_SHORTFALL = np.timedelta64(2, "h")


@dataclass(frozen=True)
class Overlap:
    """An interval in which a position is fixed, with the other exchanges' bars that close after it starts."""

    traded: tuple[int, ...]
    """The indices of the assets whose position is measured. They share an exchange and a timeframe."""
    step: int
    is_in_session: bool
    """True if the interval is from the open of `step` to its close. False if it is the gap before it."""
    fixed_at: np.datetime64 | None
    """The start of the interval in UTC, if the exchange is known."""
    news_bars: dict[int, int]
    """Maps the index of each asset on another exchange to the index of its bar that brings the news."""
    known_at: np.datetime64 | None
    """When the first of `news_bars` closes, if its exchange is known."""
    is_rebalance: bool
    """True if the news carries the same date as the close at which the position was taken."""
    may_be_signal: bool
    """True if a news bar may open after the interval ends.

    The strategy could then honestly use the interval's move as a signal to trade that bar.
    """


def find_overlaps(panel: Panel, step_choices: list[Indices], seed: int) -> list[Overlap]:
    """Draw one step for each exchange from each array in `step_choices`, and return the overlaps there."""
    rng = np.random.default_rng(seed)
    groups = [(traded, _ordinary_steps(panel, traded[0])) for traded in _asset_groups(panel)]
    overlaps: list[Overlap] = []
    for turn, steps in enumerate(step_choices):
        for traded, ordinary in groups:
            if len(candidates := _first_steps_from(panel, traded[0], steps, ordinary)):
                # Moving all assets measures the net position. Moving one asset reveals a hedged position.
                moved = (int(rng.choice(traded)),) if turn % 2 else traded
                overlaps += _overlaps_at(panel, traded[0], moved, int(rng.choice(candidates)))
    return overlaps


def with_news(panel: Panel, overlap: Overlap, news: float, move: float) -> Panel:
    """Move the other exchanges by `news` and the traded assets by `move`, and hold later prices still."""
    factors = []
    for number, asset in enumerate(panel.assets):
        moves = log_moves(asset.values)
        spans = panel.clock.instants[number]
        first = panel.first_after(number, overlap.step - 1)
        has_opened = False
        if spans and overlap.fixed_at is not None:
            first = int(np.searchsorted(spans.closes, overlap.fixed_at, "right"))
            has_opened = first < len(moves) and _opens_by(spans.opens[first], overlap, number)
        real_gap = moves[first : first + 1, 0].copy()
        moves[first:] *= _STILL_FACTOR
        if has_opened:
            moves[first, 0] = real_gap[0]
        if (bar := overlap.news_bars.get(number)) is not None:
            gap_fraction = 0 if has_opened and bar == first else 0.5
            _add_move(moves[bar], np.log1p(news), gap_fraction)
        if number in overlap.traded and first < len(moves):
            _add_move(moves[first], np.log1p(move), 0 if overlap.is_in_session else 1)
        factors.append(factors_for_moves(asset.values, moves, first))
    return panel.altered(factors)


def with_still_prices(panel: Panel, assets: tuple[int, ...]) -> Panel:
    """Hold still the prices of every asset on the same exchange as `assets`."""
    [group] = [group for group in panel.clock_groups if assets[0] in group]
    return panel.altered(
        [
            factors_for_moves(
                asset.values, log_moves(asset.values) * (_STILL_FACTOR if number in group else 1)
            )
            for number, asset in enumerate(panel.assets)
        ]
    )


def with_later_closes(panel: Panel, fraction: float) -> Panel:
    """Move early closes a `fraction` of the way to the next open.

    A close is early if another exchange closes later on the same date.
    """
    known = {number: spans.closes for number, spans in enumerate(panel.clock.instants) if spans}
    latest = np.zeros(len(panel), "M8[us]")
    for number, closes in known.items():
        latest[panel.steps(number)] = np.maximum(latest[panel.steps(number)], closes)
    factors = [np.ones_like(asset.values) for asset in panel.assets]
    for number, closes in known.items():
        values = panel.assets[number].values
        early = np.flatnonzero(
            (closes < latest[panel.steps(number)])[:-1] & (values[:-1, :4] > 0).all(axis=1)
        )
        later = values[early, 3] + fraction * (values[early + 1, 0] - values[early, 3])
        factors[number][early, 1] = np.maximum(later / values[early, 1], 1)
        factors[number][early, 2] = np.minimum(later / values[early, 2], 1)
        factors[number][early, 3] = later / values[early, 3]
    return panel.altered(factors)


def _asset_groups(panel: Panel) -> Iterator[tuple[int, ...]]:
    """Yield the assets of each exchange and timeframe, the longest history first.

    A symbol with several timeframes is included only in its shortest, since it can be traded on those bars.
    """
    shortest: dict[str, float] = {}
    for asset in panel.assets:
        minutes = asset.bars.timeframe.minutes
        shortest[asset.bars.symbol] = min(shortest.get(asset.bars.symbol, minutes), minutes)
    for group in panel.clock_groups:
        by_timeframe: dict[float, list[int]] = {}
        for number in sorted(group, key=lambda number: -len(panel.assets[number].bars)):
            bars = panel.assets[number].bars
            if bars.timeframe.minutes == shortest[bars.symbol]:
                by_timeframe.setdefault(bars.timeframe.minutes, []).append(number)
        yield from map(tuple, by_timeframe.values())


def _ordinary_steps(panel: Panel, asset: int) -> Indices:
    """Return the steps of an asset's bars that follow neither a holiday nor an early close.

    After a holiday or an early close, another exchange may close in between where it usually does not. Such
    days are too rare to count as a fault.
    """
    steps = panel.steps(asset)
    weekdays = pd.DatetimeIndex(panel.assets[asset].dates[1:]).day_of_week
    is_ordinary = np.ones(len(steps) - 1, bool)
    for group in panel.clock_groups:
        other_steps = max((panel.steps(number) for number in group), key=len)
        counts = pd.Series(np.diff(np.searchsorted(other_steps, steps, "right")))
        covered = counts.where((steps[:-1] >= other_steps[0]) & (steps[1:] <= other_steps[-1]))
        usual = covered.groupby(weekdays).transform("median")
        is_ordinary &= (covered.isna() | (counts <= np.ceil(usual))).to_numpy()
    if (spans := panel.clock.instants[asset]) and panel.assets[asset].bars.timeframe.unit == "days":
        lengths = (spans.closes - spans.opens)[:-1]
        is_ordinary &= lengths > np.median(lengths) - _MIN_HALF_DAY_SHORTFALL
    return steps[1:][is_ordinary]


def _first_steps_from(panel: Panel, asset: int, steps: Indices, allowed: Indices) -> Indices:
    """Return the asset's first step at or after each of `steps`, keeping only those in `allowed`."""
    asset_steps = panel.steps(asset)
    return np.intersect1d(asset_steps[np.searchsorted(asset_steps, steps[steps <= asset_steps[-1]])], allowed)


def _overlaps_at(panel: Panel, reference: int, traded: tuple[int, ...], step: int) -> Iterator[Overlap]:
    """Yield the overlaps at one bar of the asset `reference`. News of earlier dates comes first."""
    bar = panel.first_after(reference, step - 1)
    spans = panel.clock.instants[reference]
    others = [number for group in panel.clock_groups if reference not in group for number in group]
    for is_earlier_date, is_in_session in product((True, False), (False, True)):
        fixed_at = ends_at = None
        if spans and is_in_session:
            fixed_at, ends_at = spans.opens[bar], spans.closes[bar]
        elif spans:
            fixed_at, ends_at = spans.closes[bar - 1], spans.opens[bar]
        news_bars, known_at = {}, []
        may_be_signal = False
        for number in others:
            news_bar = same_step = panel.first_after(number, step - 1)
            other_spans = panel.clock.instants[number]
            if other_spans and fixed_at is not None:
                first_later = int(np.searchsorted(other_spans.closes, fixed_at, "right"))
                closes_later = first_later < same_step if is_earlier_date else first_later <= same_step
                if is_earlier_date:
                    news_bar = first_later
            else:  # On any exchange, a date's close comes after every close of the date before.
                closes_later = not (is_earlier_date or is_in_session or panel.clock.is_intraday)
            if closes_later and 0 < news_bar < len(panel.assets[number].bars):
                news_bars[number] = news_bar
                known_at.append(other_spans.closes[news_bar] if other_spans else None)
                may_be_signal |= not other_spans or ends_at is None or other_spans.opens[news_bar] >= ends_at
        if news_bars:
            is_rebalance = is_earlier_date and not panel.clock.is_intraday
            yield Overlap(
                traded, step, is_in_session, fixed_at, news_bars, known_at[0], is_rebalance, may_be_signal
            )


def _opens_by(opening: np.datetime64, overlap: Overlap, asset: int) -> bool:
    """Return whether a bar's open is known when the position is fixed."""
    if asset in overlap.traded:  # A round-the-clock bar opens at the instant at which the last one closed.
        return overlap.is_in_session
    return bool(overlap.fixed_at is not None and opening <= overlap.fixed_at)


def _add_move(moves: Floats, move: float, gap_fraction: float) -> None:
    """Add `move` in place to one row of `log_moves`, with `gap_fraction` of it in the gap."""
    in_session = move * (1 - gap_fraction)
    moves += (move * gap_fraction, max(in_session, 0), min(in_session, 0), in_session)
