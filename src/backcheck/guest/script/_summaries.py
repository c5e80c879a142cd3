"""Summarises every series of a script's first run, and fetches the one chosen series in later runs."""

import base64
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from backcheck.guest.script._series import Reading, Series, readings
from backcheck.guest.script.job import Floats
from backcheck.guest.script.survey import LARGEST_TOTAL, Figure, Summary, Surveyed, Target, reproduces

_MAX_ROWS = 100_000  # Summaries and references together. This keeps a report under about 15 MB.
_MAX_ALIASES = 30  # A search leaves a copy of the same prices in each of its trials.
_DECIMALS = 7  # Returns that agree to this many decimals differ only by rounding.
# A curve only holds an asset if it moves on nearly every bar, and nearly always just as the asset does.
_ACTIVE_SHARE = 0.9
_SAME_MOVE_SHARE = 0.97
_SAMPLED_RETURNS = 16


class Surveyor:
    """Summarises series. `closes` are those of the assets that were served, plain and adjusted."""

    def __init__(self, capitals: Sequence[float], closes: list[Floats]) -> None:
        self._capitals = capitals
        self._share_price = float(np.median(closes[0])) if closes else None
        self._moves = [np.round(prices[1:] / prices[:-1] - 1, _DECIMALS) for prices in closes]
        self._all_moves = np.sort(np.concatenate([[np.inf], *self._moves]))

    def survey(self, all_series: Iterable[Series]) -> list[Surveyed]:
        """Return a record for each distinct series that can be read as an equity curve."""
        records: dict[object, Surveyed] = {}
        rows = 0
        for series in all_series:
            if rows > _MAX_ROWS:
                break
            if not (ways := list(readings(series, self._capitals, self._share_price))):
                continue
            is_dated = series.has_date_index or series.times is not None
            key = (hash(series.values.tobytes()), is_dated, *((way.form, way.unit) for way in ways))
            if key not in records:
                summaries = (summarise(way, self._only_holds) for way in ways)
                records[key] = Surveyed([], is_dated, [summary for summary in summaries if summary])
                rows += len(ways)
            if len(records[key].references) < _MAX_ALIASES:
                records[key].references.append(series.reference)
                rows += 1
        return list(records.values())

    def _only_holds(self, returns: Floats) -> bool:
        if np.count_nonzero(returns) <= _ACTIVE_SHARE * len(returns):
            return False
        # A small sample rules out nearly every series, at a fraction of the cost.
        sample = returns[:: len(returns) // _SAMPLED_RETURNS + 1]
        nearest = self._all_moves.take(np.searchsorted(self._all_moves, sample), mode="clip")
        if (nearest == sample).mean() < 0.5:
            return False
        return any(np.isin(returns, moves).mean() > _SAME_MOVE_SHARE for moves in self._moves)


def summarise(reading: Reading, only_holds: Callable[[Floats], bool] = lambda _: False) -> Summary | None:
    """Return a reading's statistics, or None if its curve overflows."""
    curve = reading.curve
    if not abs(curve[-1]) < LARGEST_TOTAL:
        return None
    returns = np.nan_to_num(curve / np.append(1, curve[:-1]) - 1)
    # An account's first value is no return, and scripts leave it out of their Sharpe ratios.
    counted = returns[1:] if reading.form == "level" and not returns[0] else returns
    sharpe = float(counted.mean() / (counted.std() or math.inf))
    drawdown = float((1 - curve / np.maximum.accumulate(curve)).max())
    rounded = np.round(returns[1:], _DECIMALS)
    weighted = time_weighted(curve, reading.payments / reading.start) if reading.series.payments else curve
    return Summary(
        form=reading.form,
        unit=reading.unit,
        start=reading.start,
        total=float(curve[-1] - 1),
        earned=float(np.nan_to_num(weighted[-1] - 1)),
        length=len(curve),
        sharpe=sharpe if math.isfinite(sharpe) else 0,
        drawdown=drawdown if math.isfinite(drawdown) else 0,
        active_bars=int(np.count_nonzero(rounded)),
        only_holds=only_holds(rounded),
    )


class Fetcher:
    """Finds the target in a later run. `figures` are those that this run printed at the target's location."""

    def __init__(self, target: Target, capitals: Sequence[float], figures: list[Figure]) -> None:
        self._target = target
        self._capitals = capitals
        label = target.figure and target.figure.label
        self._figures = [figure for figure in figures if figure.label == label] or figures

    def confirmed(self, series: Series | None) -> dict[str, Any] | None:
        """Return the series as a `Result`, if it gives a figure that was printed."""
        reading = self._read(series)
        return self._as_result(reading) if reading and self._reproduces(reading, self._figures) else None

    def best(self, series: Series | None, all_series: Iterable[Series]) -> dict[str, Any] | None:
        """Return the series as a `Result`, unless a sibling gives the printed figure and the series does not.

        On other prices, a search for the best parameters may report another of its trials.
        """
        if result := self.confirmed(series):
            return result
        if self._figures and self._target.figure:
            figure = self._figures[min(self._target.figure.position, len(self._figures) - 1)]
            for sibling in all_series:
                reading = (
                    self._read(sibling) if sibling.reference.is_sibling(self._target.reference) else None
                )
                if reading and self._reproduces(reading, [figure]) and sibling.times is not None:
                    return self._as_result(reading)
        reading = self._read(series)
        return self._as_result(reading) if reading else None

    def _read(self, series: Series | None) -> Reading | None:
        if series is None or not np.isfinite(series.values).any():
            return None
        return Reading(series, self._target.form, series.start or self._target.unit)

    def _reproduces(self, reading: Reading, figures: list[Figure]) -> bool:
        summary, is_framework = summarise(reading), bool(reading.series.start)
        return summary is not None and any(
            reproduces(summary, figure, self._target.role, self._capitals, is_framework=is_framework)
            for figure in figures
        )

    def _as_result(self, reading: Reading) -> dict[str, Any]:
        series, curve = reading.series, reading.curve
        times = None if series.times is None else series.times[reading.is_known].astype("<M8[us]")
        # A broker's cash arrives before the bar. A script without one usually invests a deposit at the close.
        before_bar = reading.payments
        at_close = np.zeros(len(curve))
        if times is not None:
            for time, amount in self._target.deposits:
                at_close[np.flatnonzero(times.astype(int) == time)[:1]] = amount
        if before_bar.any() or at_close.any():
            curve = time_weighted(curve, before_bar / reading.start, at_close / reading.start)
        payments = before_bar + at_close
        return {
            "curve": _encode(curve.astype("<f8")),
            "times": None if times is None else _encode(times),
            "start": reading.start,
            "paid_in": payments[payments > 0].sum(),
            "taken_out": abs(payments[payments < 0].sum()),
            **series.details(),
        }


def time_weighted(account: Floats, before_bar: Floats, at_close: Floats | float = 0) -> Floats:
    """Return what 1 grows to in an account that starts at 1, leaving out the payments into it."""
    invested = np.append(1, account[:-1]) + before_bar
    growth = np.divide(account - at_close, invested, out=np.ones(len(account)), where=invested > 0)
    return np.cumprod(growth, dtype=float)


def _encode(array: Any) -> str:
    return base64.b64encode(array.tobytes()).decode()
