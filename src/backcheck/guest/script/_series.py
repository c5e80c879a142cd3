"""Holds a numeric series that may be a script's result, and lists its interpretations as an equity curve.

The same numbers might be account values, cumulative returns or returns per period, and they might be
fractions, percentages or money.
"""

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

# These thresholds only prune senseless interpretations. They were tuned by hand on labelled scripts.
_MIN_LENGTH_TO_JUDGE = 12  # A shorter series is always treated as a possible running total.
# A running total is smooth: its mean absolute change is below this many standard deviations of its values.
# For independent returns, the same ratio is about 1.1.
_MAX_SMOOTH_CHANGE = 0.7
_MAX_ZERO_FRACTION = 0.2  # Returns keep coming back to 0, and a running total does not.
_FIRST_VALUE_RANGE = (0.7, 1.4)  # An account's first value divided by its starting capital.
_MAX_FIRST_RETURN = 0.3  # A cumulative return starts near 0.
_MAX_LOG_GROWTH = 30  # The largest believable cumulative log return.
_MIN_LENGTH_TO_RULE_OUT_RETURNS = 40  # Fewer returns can look like a running total by chance.
# A series with more values than this is assumed to have one return per bar. A shorter series may have one per
# trade or per year, so its returns may be larger.
_MAX_TRADE_COUNT = 200
_MAX_MEAN_BAR_RETURN = 0.3
_MAX_MEAN_TRADE_RETURN = 2
_MIN_MONEY_AMOUNT = 2  # A series that never exceeds this is not a profit in money.
_PROFIT_TO_CAPITAL_RANGE = (1e-5, 1000)


@dataclass(frozen=True)
class Series:
    """A sequence of numbers in the script. Finding its dates is slow, so `times` does that on demand."""

    reference: Reference
    values: Floats
    find_times: Callable[[], Times | None]
    has_date_index: bool = False
    start: float | None = None
    """The starting cash, if the series is the account of a framework such as Backtrader."""
    details: Callable[[], dict[str, Any]] = field(default=dict)
    """A function that returns the orders and fills of a framework's backtest, as fields for the report."""
    payments: dict[int, float] = field(default_factory=dict)
    """The cash that was paid into a framework's account before each row. A withdrawal is negative."""

    @cached_property
    def times(self) -> Times | None:
        return self.find_times()


@dataclass(frozen=True)
class Interpretation:
    """One way to turn a series into an equity curve.

    `form` says whether the values are account levels, cumulative returns or returns per period. The values
    are first divided by `unit` (1, 100 or an amount of money), or by the first value if `unit` is None.
    """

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
        """The equity curve, for a starting capital of 1."""
        values = self.series.values[self.is_known] / self.start
        if self.form == "level":
            return values
        if self.form == "compounded":
            return np.cumprod(1 + values, dtype=float)
        if self.form in ("log", "summed"):
            values = np.cumsum(values)
        return np.exp(values) if self.form in ("log", "log_cumulative") else 1 + values


def interpretations(
    series: Series, capitals: Sequence[float], share_price: float | None
) -> Iterator[Interpretation]:
    """Yield the interpretations that a series' values allow, the likeliest first.

    `capitals` are the amounts of money that the script may start with. `share_price` is a typical price of
    the script's first asset.
    """
    values = series.values[np.isfinite(series.values)]
    if series.start and len(values):
        yield Interpretation(series, "level", series.start)
        return
    if len(values) < 2 or not values.any():
        return
    name, first, largest = series.reference.name.lower(), values[0], np.abs(values).max()
    is_running_total = _looks_like_running_total(values)
    if first > 0 and (is_running_total or values.min() > 0):
        units = [
            unit
            for unit in (1, 100, *capitals)
            if _FIRST_VALUE_RANGE[0] < first / unit < _FIRST_VALUE_RANGE[1]
        ]
        units.sort(key=lambda unit: abs(first / unit - 1))
        yield from (Interpretation(series, "level", unit) for unit in [*units, None])

    scales = [100.0, 1.0] if largest > 1 and re.search("pct|perc|%", name) else [1.0, 100.0]
    low, high = _PROFIT_TO_CAPITAL_RANGE
    money_units = [
        capital for capital in capitals if largest > _MIN_MONEY_AMOUNT and low < largest / capital < high
    ]
    if share_price and re.search("pnl|p&l|profit|cum", name):  # It may be the profit on one share.
        money_units.append(share_price)
    if is_running_total:
        for unit in [*scales, *money_units]:
            if abs(first / unit) < _MAX_FIRST_RETURN:
                yield Interpretation(series, "cumulative", unit)
        if abs(first) < _MAX_FIRST_RETURN and largest < _MAX_LOG_GROWTH:
            yield Interpretation(series, "log_cumulative", 1.0)
    if not is_running_total or len(values) < _MIN_LENGTH_TO_RULE_OUT_RETURNS:
        limit = _MAX_MEAN_BAR_RETURN if len(values) > _MAX_TRADE_COUNT else _MAX_MEAN_TRADE_RETURN
        smallest_unit = np.abs(values).mean() / limit
        forms: list[Form] = ["log", "compounded"] if "log" in name else ["compounded", "log"]
        forms.append("summed")
        yield from (
            Interpretation(series, form, unit) for unit in scales if unit > smallest_unit for form in forms
        )
        yield from (Interpretation(series, "summed", unit) for unit in money_units if unit > smallest_unit)


def _looks_like_running_total(values: Floats) -> bool:
    if len(values) < _MIN_LENGTH_TO_JUDGE:
        return True
    deviation = values.std()
    is_smooth = not deviation or np.abs(np.diff(values)).mean() < _MAX_SMOOTH_CHANGE * deviation
    since_first_trade = values[(values != 0).argmax() :]
    return bool(is_smooth and (since_first_trade == 0).mean() < _MAX_ZERO_FRACTION)
