"""Holds a numeric series that may be a script's result, and turns it into an equity curve.

The same numbers might be account values, cumulative returns or returns per period, and they might be
fractions, percentages or money.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from backcheck.guest.script._dates import Times
from backcheck.guest.script.job import Floats
from backcheck.guest.script.reference import Reference
from backcheck.guest.script.survey import Form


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
    label: str = ""
    """The series' entry in a chart's legend, its column's title, or its framework's name for it."""

    @cached_property
    def is_known(self) -> npt.NDArray[np.bool_]:
        return np.isfinite(self.values)

    @cached_property
    def known(self) -> Floats:
        """The values that are neither missing nor infinite."""
        return self.values if self.is_known.all() else self.values[self.is_known]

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
    def start(self) -> float:
        return self.unit or float(self.series.known[0])

    @cached_property
    def payments(self) -> Floats:
        """The cash paid into a framework's account before each value of the curve."""
        payments = np.zeros(len(self.series.values))
        for row, amount in self.series.payments.items():
            payments[row : row + 1] = amount
        return payments[self.series.is_known]

    @cached_property
    def curve(self) -> Floats:
        """The equity curve, for a starting capital of 1."""
        values = self.series.known / self.start
        if self.form == "level":
            return values
        if self.form == "compounded":
            return np.cumprod(1 + values, dtype=float)
        if self.form in ("log", "summed"):
            values = np.cumsum(values)
        return np.exp(values) if self.form in ("log", "log_cumulative") else 1 + values

    @cached_property
    def total(self) -> float:
        """The curve's total return. It is far cheaper to compute than the curve."""
        values = self.series.known
        if self.form == "compounded":
            return float(np.prod(1 + values / self.start) - 1)
        last = float(values.sum() if self.form in ("log", "summed") else values[-1]) / self.start
        if self.form in ("log", "log_cumulative"):
            return float(np.expm1(last))
        return last - 1 if self.form == "level" else last
