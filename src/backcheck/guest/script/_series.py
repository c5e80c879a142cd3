"""Holds a series that may be a script's result, and lists the ways to read it as an equity curve."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from backcheck.guest.script._dates import Times
from backcheck.guest.script.job import Floats
from backcheck.guest.script.reference import Reference
from backcheck.guest.script.survey import Form

# These thresholds only prune readings that make no sense. They were tuned by trial on labelled scripts.
_TOO_SHORT_TO_JUDGE = 12
_SMOOTH_STEP = 0.7  # A running total's mean step, in standard deviations. Independent returns have about 1.1.
_MOSTLY_FLAT = 0.2  # Returns keep coming back to 0, and a running total does not.
_NEAR_START = (0.7, 1.4)  # An account's first value over its capital, after the first bar's move.
_LARGEST_FIRST_RETURN = 0.3
_LARGEST_LOG_GROWTH = 30
_FEW_RETURNS = 40  # So few returns can look smooth by chance.
_MANY_RETURNS = 200  # So many are returns per bar. Fewer may be per trade or per year, and much larger.
_LARGEST_MEAN_BAR_RETURN = 0.3
_LARGEST_MEAN_TRADE_RETURN = 2
_SMALLEST_MONEY = 2
_PROFIT_OVER_CAPITAL = (1e-5, 1000)


@dataclass(frozen=True)
class Series:
    """Numbers that the script kept. Their dates are slow to find, so they are found on demand."""

    reference: Reference
    values: Floats
    find_times: Callable[[], Times | None]
    has_date_index: bool = False
    start: float | None = None
    """The starting cash, if a framework kept this account."""
    details: Callable[[], dict[str, Any]] = field(default=dict)
    """Returns the orders and fills of a framework's run, as fields of the host's `Result`."""
    payments: dict[int, float] = field(default_factory=dict)
    """The cash that was paid into a framework's account before each row. A withdrawal is negative."""

    @cached_property
    def times(self) -> Times | None:
        return self.find_times()


@dataclass(frozen=True)
class Reading:
    """A series read as an equity curve. `form` and `unit` are as in `Summary`."""

    series: Series
    form: Form
    unit: float | None

    @cached_property
    def is_known(self) -> npt.NDArray[np.bool_]:
        return np.isfinite(self.series.values)

    @cached_property
    def start(self) -> float:
        return self.unit or float(self.series.values[self.is_known][0])

    @cached_property
    def payments(self) -> Floats:
        """The cash paid into a framework's account before each value of the curve."""
        payments = np.zeros(len(self.series.values))
        for row, amount in self.series.payments.items():
            payments[row : row + 1] = amount
        return payments[self.is_known]

    @cached_property
    def curve(self) -> Floats:
        """What 1 grows to."""
        values = self.series.values[self.is_known] / self.start
        if self.form == "level":
            return values
        if self.form == "compounded":
            return np.cumprod(1 + values, dtype=float)
        if self.form in ("log", "summed"):
            values = np.cumsum(values)
        return np.exp(values) if self.form in ("log", "log_cumulative") else 1 + values


def readings(series: Series, capitals: Sequence[float], share_price: float | None) -> Iterator[Reading]:
    """Yield the readings that a series' values allow, the likeliest first.

    `capitals` are the sums of money that the script may start with.
    """
    values = series.values[np.isfinite(series.values)]
    if series.start and len(values):
        yield Reading(series, "level", series.start)
        return
    if len(values) < 2 or not values.any():
        return
    name, first, largest = series.reference.name.lower(), values[0], np.abs(values).max()
    is_running_total = _looks_like_running_total(values)
    if first > 0 and (is_running_total or values.min() > 0):
        units = [unit for unit in (1, 100, *capitals) if _NEAR_START[0] < first / unit < _NEAR_START[1]]
        units.sort(key=lambda unit: abs(first / unit - 1))
        yield from (Reading(series, "level", unit) for unit in [*units, None])

    scales = [100.0, 1.0] if largest > 1 and re.search("pct|perc|%", name) else [1.0, 100.0]
    low, high = _PROFIT_OVER_CAPITAL
    sums = [capital for capital in capitals if largest > _SMALLEST_MONEY and low < largest / capital < high]
    if share_price and re.search("pnl|p&l|profit|cum", name):  # It may be the profit on one share.
        sums.append(share_price)
    if is_running_total:
        for unit in [*scales, *sums]:
            if abs(first / unit) < _LARGEST_FIRST_RETURN:
                yield Reading(series, "cumulative", unit)
        if abs(first) < _LARGEST_FIRST_RETURN and largest < _LARGEST_LOG_GROWTH:
            yield Reading(series, "log_cumulative", 1.0)
    if not is_running_total or len(values) < _FEW_RETURNS:
        limit = _LARGEST_MEAN_BAR_RETURN if len(values) > _MANY_RETURNS else _LARGEST_MEAN_TRADE_RETURN
        smallest_unit = np.abs(values).mean() / limit
        forms: list[Form] = ["log", "compounded"] if "log" in name else ["compounded", "log"]
        forms.append("summed")
        yield from (Reading(series, form, unit) for unit in scales if unit > smallest_unit for form in forms)
        yield from (Reading(series, "summed", unit) for unit in sums if unit > smallest_unit)


def _looks_like_running_total(values: Floats) -> bool:
    if len(values) < _TOO_SHORT_TO_JUDGE:
        return True
    deviation = values.std()
    is_smooth = not deviation or np.abs(np.diff(values)).mean() < _SMOOTH_STEP * deviation
    since_first_trade = values[(values != 0).argmax() :]
    return bool(is_smooth and (since_first_trade == 0).mean() < _MOSTLY_FLAT)
