"""Summarises every numeric series in a script's first run, and fetches the chosen series in later runs.

The chosen series is the target, and a figure is a number that the script printed. An interpretation is one
way to turn a series into an equity curve, for example by compounding it as returns.
"""

import base64
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from backcheck.guest.script._series import Interpretation, Series, interpretations
from backcheck.guest.script.job import Floats
from backcheck.guest.script.survey import LARGEST_TOTAL, Figure, Summary, Surveyed, Target, reproduces

_MAX_ENTRIES = 100_000  # Summaries and references together. This keeps a report under about 15 MB.
_MAX_REFERENCES = 30  # Per series. A parameter search leaves a copy of the prices in every backtest.
_DECIMALS = 7  # Returns that agree to this many decimals differ only by rounding.
# A curve counts as buy-and-hold if it moves on nearly every bar, and nearly all its returns equal the returns
# of one asset.
_MIN_ACTIVE_FRACTION = 0.9
_MIN_MATCHING_FRACTION = 0.97
_SAMPLE_SIZE = 16


class Surveyor:
    """Summarises series.

    `capitals` are the amounts that the script may start with. `closes` has each asset's Close and Adj Close.
    """

    def __init__(self, capitals: Sequence[float], closes: list[Floats]) -> None:
        self._capitals = capitals
        self._share_price = float(np.median(closes[0])) if closes else None
        self._asset_returns = [np.round(prices[1:] / prices[:-1] - 1, _DECIMALS) for prices in closes]
        self._sorted_asset_returns = np.sort(np.concatenate([[np.inf], *self._asset_returns]))

    def survey(self, all_series: Iterable[Series]) -> list[Surveyed]:
        """Return a record for each distinct series that can be read as an equity curve."""
        records: dict[object, Surveyed] = {}
        entries = 0
        for series in all_series:
            if entries > _MAX_ENTRIES:
                break
            if not (candidates := list(interpretations(series, self._capitals, self._share_price))):
                continue
            is_dated = series.has_date_index or series.times is not None
            key = (
                hash(series.values.tobytes()),
                is_dated,
                *((candidate.form, candidate.unit) for candidate in candidates),
            )
            if key not in records:
                summaries = (summarise(candidate, self._is_buy_and_hold) for candidate in candidates)
                records[key] = Surveyed([], is_dated, [summary for summary in summaries if summary])
                entries += len(candidates)
            if len(records[key].references) < _MAX_REFERENCES:
                records[key].references.append(series.reference)
                entries += 1
        return list(records.values())

    def _is_buy_and_hold(self, returns: Floats) -> bool:
        if np.count_nonzero(returns) <= _MIN_ACTIVE_FRACTION * len(returns):
            return False
        # A small sample rules out nearly every series, at a fraction of the cost.
        sample = returns[:: len(returns) // _SAMPLE_SIZE + 1]
        nearest = self._sorted_asset_returns.take(
            np.searchsorted(self._sorted_asset_returns, sample), mode="clip"
        )
        if (nearest == sample).mean() < 0.5:
            return False
        return any(
            np.isin(returns, asset_returns).mean() > _MIN_MATCHING_FRACTION
            for asset_returns in self._asset_returns
        )


def summarise(
    interpretation: Interpretation, only_holds: Callable[[Floats], bool] = lambda _: False
) -> Summary | None:
    """Return the curve's statistics, or None if the curve overflows.

    `only_holds` is a function that takes the curve's returns and says whether they are just buy-and-hold.
    """
    curve = interpretation.curve
    if not abs(curve[-1]) < LARGEST_TOTAL:
        return None
    returns = np.nan_to_num(curve / np.append(1, curve[:-1]) - 1)
    # An account's first value only sets the base. The return on that bar is 0, and scripts leave it out of
    # their Sharpe ratios.
    counted = returns[1:] if interpretation.form == "level" and not returns[0] else returns
    sharpe = float(counted.mean() / (counted.std() or math.inf))
    drawdown = float((1 - curve / np.maximum.accumulate(curve)).max())
    rounded = np.round(returns[1:], _DECIMALS)
    weighted = (
        time_weighted(curve, interpretation.payments / interpretation.start)
        if interpretation.series.payments
        else curve
    )
    return Summary(
        form=interpretation.form,
        unit=interpretation.unit,
        start=interpretation.start,
        total=float(curve[-1] - 1),
        earned=float(np.nan_to_num(weighted[-1] - 1)),
        length=len(curve),
        sharpe=sharpe if math.isfinite(sharpe) else 0,
        drawdown=drawdown if math.isfinite(drawdown) else 0,
        active_bars=int(np.count_nonzero(rounded)),
        only_holds=only_holds(rounded),
    )


class Fetcher:
    """Finds the target in a later run, and returns it as the fields of a `Result`.

    In the first run, some print statement printed a figure that the target reproduced. `figures` are the
    numbers that the same statement printed in this run.
    """

    def __init__(self, target: Target, capitals: Sequence[float], figures: list[Figure]) -> None:
        self._target = target
        self._capitals = capitals
        label = target.figure and target.figure.label
        self._figures = [figure for figure in figures if figure.label == label] or figures

    def confirmed(self, series: Series | None) -> dict[str, Any] | None:
        """Return the series as a result if it reproduces a printed figure, or else None."""
        interpretation = self._interpret(series)
        return (
            self._as_result(interpretation)
            if interpretation and self._reproduces(interpretation, self._figures)
            else None
        )

    def best(self, series: Series | None, all_series: Iterable[Series]) -> dict[str, Any] | None:
        """Return the series as a result, or a sibling if only that sibling reproduces the printed figure.

        Siblings are the backtests of one parameter search, such as `results[10]` and `results[20]`. On
        altered prices, a different backtest may be the best, and the script then prints that backtest's
        figure.
        """
        if result := self.confirmed(series):
            return result
        if self._figures and self._target.figure:
            figure = self._figures[min(self._target.figure.position, len(self._figures) - 1)]
            for sibling in all_series:
                interpretation = (
                    self._interpret(sibling) if sibling.reference.is_sibling(self._target.reference) else None
                )
                if (
                    interpretation
                    and self._reproduces(interpretation, [figure])
                    and sibling.times is not None
                ):
                    return self._as_result(interpretation)
        interpretation = self._interpret(series)
        return self._as_result(interpretation) if interpretation else None

    def _interpret(self, series: Series | None) -> Interpretation | None:
        if series is None or not np.isfinite(series.values).any():
            return None
        return Interpretation(series, self._target.form, series.start or self._target.unit)

    def _reproduces(self, interpretation: Interpretation, figures: list[Figure]) -> bool:
        summary, is_framework = summarise(interpretation), bool(interpretation.series.start)
        return summary is not None and any(
            reproduces(summary, figure, self._target.role, self._capitals, is_framework=is_framework)
            for figure in figures
        )

    def _as_result(self, interpretation: Interpretation) -> dict[str, Any]:
        series, curve = interpretation.series, interpretation.curve
        times = None if series.times is None else series.times[interpretation.is_known].astype("<M8[us]")
        # A deposit with a framework's broker arrives before the bar. A script that uses no framework usually
        # invests a deposit at the bar's close.
        before_bar = interpretation.payments
        at_close = np.zeros(len(curve))
        if times is not None:
            for time, amount in self._target.deposits:
                at_close[np.flatnonzero(times.astype(int) == time)[:1]] = amount
        if before_bar.any() or at_close.any():
            curve = time_weighted(curve, before_bar / interpretation.start, at_close / interpretation.start)
        payments = before_bar + at_close
        return {
            "curve": _encode(curve.astype("<f8")),
            "times": None if times is None else _encode(times),
            "start": interpretation.start,
            "paid_in": payments[payments > 0].sum(),
            "taken_out": abs(payments[payments < 0].sum()),
            **series.details(),
        }


def time_weighted(account: Floats, before_bar: Floats, at_close: Floats | float = 0) -> Floats:
    """Return the time-weighted growth of an account that starts at 1.

    `before_bar` and `at_close` are the deposits made before each bar and at its close. They do not count as
    growth.
    """
    invested = np.append(1, account[:-1]) + before_bar
    growth = np.divide(account - at_close, invested, out=np.ones(len(account)), where=invested > 0)
    return np.cumprod(growth, dtype=float)


def _encode(array: Any) -> str:
    return base64.b64encode(array.tobytes()).decode()
