"""A series that may be a script's result, and the ways in which it can be read as an equity curve."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from backcheck.guest.script.job import Floats, Form


@dataclass(frozen=True)
class Series:
    name: str
    values: Floats
    find_times: Callable[[], npt.NDArray[np.datetime64] | None]
    framework: str = "pandas"
    start: float | None = None
    """The account's first value, for the equity that a framework keeps."""
    line: int | None = None
    trading: Callable[[], dict[str, Any]] = field(default=dict)
    """Its orders and fills, where they can be seen."""

    @cached_property
    def times(self) -> npt.NDArray[np.datetime64] | None:
        return self.find_times()


@dataclass(frozen=True)
class Reading:
    series: Series
    form: Form
    unit: float | None
    """What stands for the whole account at the start; None for the series' first value."""

    @cached_property
    def is_known(self) -> npt.NDArray[np.bool_]:
        return np.isfinite(self.series.values)

    @cached_property
    def start(self) -> float:
        return self.unit or float(self.series.values[self.is_known][0])

    @cached_property
    def curve(self) -> Floats:
        """What 1 grows to."""
        values = self.series.values[self.is_known] / self.start
        if self.form == "compounded":
            return np.cumprod(1 + values, dtype=float)
        if self.form in ("log", "summed"):
            values = np.cumsum(values)
        return values if self.form == "level" else np.exp(values) if "log" in self.form else 1 + values

    @cached_property
    def total(self) -> float:
        return float(self.curve[-1] - 1)

    @cached_property
    def returns(self) -> Floats:
        return np.asarray(np.nan_to_num(self.curve / np.append(1, self.curve[:-1]) - 1))


def readings(series: Series, capitals: list[float], price: float | None) -> Iterator[Reading]:
    """Those that its values allow, the likeliest first. `capitals` are the sums it may begin with."""
    values = series.values[np.isfinite(series.values)]
    if series.start:
        yield Reading(series, "level", series.start)
        return
    if len(values) < 2 or not values.any():
        return
    first, size = values[0], np.abs(values).max()
    is_smooth = len(values) < 12 or np.abs(np.diff(values)).mean() < 0.7 * values.std() or not values.std()
    # The returns of a strategy that is mostly flat change little, and keep coming back to 0.
    is_smooth &= len(values) < 12 or (values[(values != 0).argmax() :] == 0).mean() < 0.2
    if first > 0 and (is_smooth or values.min() > 0):
        near = sorted(
            (each for each in (1, 100, *capitals) if 0.7 < first / each < 1.4),
            key=lambda each: abs(first / each - 1),
        )
        yield from (Reading(series, "level", unit) for unit in [*near, None])
    is_in_percent = bool(re.search(r"(?i)pct|perc|%", series.name))
    shares = [100.0, 1.0] if is_in_percent and size > 1 else [1.0, 100.0]
    sums = [each for each in capitals if size > 2 and 1e-5 < size / each < 1000]
    if price and re.search(r"(?i)pnl|p&l|profit|cum", series.name):  # The profit on one share.
        sums.append(price)
    if is_smooth:
        yield from (
            Reading(series, "cumulative", unit) for unit in [*shares, *sums] if abs(first / unit) < 0.3
        )
        if abs(first) < 0.3 and size < 30:
            yield Reading(series, "log_cumulative", 1.0)
    if not is_smooth or len(values) < 40:
        for unit in [*shares, *sums]:
            if np.abs(values).mean() / unit < (0.3 if len(values) > 200 else 2):
                forms: list[Form] = ["summed"] if unit in sums else ["compounded", "log", "summed"]
                if "log" in series.name.lower() and unit not in sums:
                    forms = ["log", "compounded", "summed"]
                yield from (Reading(series, form, unit) for form in forms)
