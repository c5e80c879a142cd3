"""Finds the bar that each iteration of a script's loop works on.

An iteration's label is the date or the row number among the loop's variables. A row number need not be that
of the bar, as in `for i in range(len(df) - 200): price = df.Close.iloc[i + 200]`. The prices that the loop
keeps in its variables then show which bars it reads.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.script._dates import Times, as_times, is_date
from backcheck.guest.script._searching import Searcher
from backcheck.guest.script.job import Floats
from backcheck.guest.script.reference import Alignment

_MAX_FIELDS_IN_ROW = 100  # A longer loop value is not one row of a table, so it is not searched for a date.
# The experiments allow for returns that are dated too early by the first number of bars at no cost, and by
# the second at all.
_HARMLESS_ROWS, _MAX_UNCHECKED_ROWS = 2, 60
_MAX_PRICE_ERROR = 0.03  # A variable that is usually further from the close is no price of that bar.
_CLEAR_ERROR_RATIO = 0.5
_MIN_PRICES, _MAX_ASSETS = 3, 20


def bar_label(loop_values: list[Any]) -> Any:
    """Return the date among the values of a loop's variables, or else the number of the row."""
    for value in loop_values:
        fields = [value]
        if isinstance(value, tuple | list | dict | pd.Series) and len(value) < _MAX_FIELDS_IN_ROW:
            fields = [value.name] if isinstance(value, pd.Series) else []
            fields.extend(value.values() if isinstance(value, dict) else value)
        for date in filter(is_date, fields):
            return date
    return next((value for value in loop_values if isinstance(value, int | np.integer)), None)


class LoopDates:
    """Dates the iterations of one loop, which have `labels`."""

    def __init__(self, labels: list[Any], searcher: Searcher) -> None:
        self._labels, self._searcher = labels, searcher

    def times(self, alignment: Alignment) -> Times | None:
        if is_date(self._labels[0]):
            return as_times(self._labels)
        if not _are_row_numbers(self._labels):
            return self._searcher.infer_times(len(self._labels))
        rows, calendar = self._rows_and_calendar()
        if calendar is None or alignment == "unknown":
            return None
        if alignment != "as_counted":
            rows = rows + len(calendar) - 1 - rows.max() - (alignment == "ends_before_last_row")
        return calendar.take(rows, mode="clip")

    def find_alignment(
        self,
        variables: Iterable[list[tuple[int, float]]],
        read_closes: Callable[[], list[tuple[Times, Floats, bool]]],
    ) -> Alignment:
        """Return how the row numbers lie on the bars. `variables` has each one's (iteration, new value)."""
        if not _are_row_numbers(self._labels):
            return "as_counted"
        rows, calendar = self._rows_and_calendar()
        if calendar is None or (spare_rows := len(calendar) - 1 - rows.max()) <= _HARMLESS_ROWS:
            return "as_counted"
        # A change is recorded at the start of the iteration after the one that made it.
        changes = [np.array([change for change in own[1:] if change[1] > 0]) for own in variables]
        prices = [(own[:, 0].astype(int) - 1, own[:, 1]) for own in changes if len(own) >= _MIN_PRICES]
        closes = read_closes()[:_MAX_ASSETS]

        def error(alignment: Alignment) -> float:
            times, errors = self.times(alignment), [np.inf]
            assert times is not None
            for own_times, own_closes, _ in closes:
                bars = np.maximum(np.searchsorted(own_times, times, "right") - 1, 0)
                errors += [np.median(np.abs(values / own_closes[bars[made]] - 1)) for made, values in prices]
            return float(np.nanmin(errors))

        choices: tuple[Alignment, ...] = ("ends_on_last_row", "ends_before_last_row")
        counted_error, shifted = error("as_counted"), min(choices, key=error)
        if error(shifted) < min(_MAX_PRICE_ERROR, _CLEAR_ERROR_RATIO * counted_error):
            return shifted
        return (
            "as_counted"
            if counted_error < _MAX_PRICE_ERROR or spare_rows <= _MAX_UNCHECKED_ROWS
            else "unknown"
        )

    def _rows_and_calendar(self) -> tuple[np.ndarray, Times | None]:
        # One iteration of a `while` loop may process several rows, for example rows 10 to 14. So date each
        # iteration by its last row, which is the row before the next iteration's first.
        # A loop may also run backwards, through a table that has its newest row first.
        rows = np.maximum(np.append(np.array(self._labels[1:]) - 1, 0), self._labels).clip(0)
        return rows, self._searcher.infer_times(int(rows.max()) + 1, from_the_start=True)


def _are_row_numbers(labels: list[Any]) -> bool:
    """Return whether a loop's whole numbers count rows, as a signal or a volume does not."""
    if not all(isinstance(label, int | np.integer) for label in labels):
        return False
    steps = np.diff(labels)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
