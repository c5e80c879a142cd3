"""Summarises the numeric series of a script's first run, so that the host can choose among them.

A figure is a number that the script printed. An interpretation is one way to turn a series into an equity
curve, for example by compounding it as returns.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from backcheck.guest.script._dates import Times
from backcheck.guest.script._interpreting import Interpreter
from backcheck.guest.script._moves import Moves
from backcheck.guest.script._series import Interpretation, Series
from backcheck.guest.script.job import Floats
from backcheck.guest.script.survey import (
    LARGEST_TOTAL,
    Figure,
    Summary,
    Surveyed,
    printable_numbers,
    rounded_total,
)

_MAX_ENTRIES = 100_000  # Summaries and references together. This keeps a report under about 15 MB.
_MAX_REFERENCES = 30  # Per series. A parameter search leaves a copy of the prices in every backtest.
_NO_RETURN = 5e-8  # A smaller return comes only from rounding.
# A series that changes this often is no list of trades, whose fixed wins and losses may cancel out exactly.
_MIN_CHANGES_TO_COME_BACK = 30
_MIN_RUN_FRACTION = 0.6  # The fraction of its changes that directly follow another.
_LEAP = 10  # As a multiple of the median change.


class Surveyor:
    """Summarises series.

    `capitals` are the amounts that the script may start with. `closes` has each asset's Close and Adj Close.
    With `keeps_all`, even a series that is plainly no account is summarised, since the user may name it.
    `exit_times` is a function that returns the dates of values that are the profits of trades, or else None.
    """

    def __init__(
        self,
        capitals: Sequence[float],
        closes: list[Floats],
        figures: Sequence[Figure],
        exit_times: Callable[[Floats], Times | None],
        *,
        keeps_all: bool = False,
    ) -> None:
        self._capitals = capitals
        self._moves = Moves(closes)
        self._exit_times = exit_times
        self._keeps_all = keeps_all
        self._undated_curves: set[tuple[str, int]] = set()
        """The totals of the curves that are shown with no dates. A dated list of trades may give one."""
        self._printed_by_tolerance: dict[float, list[float]] = defaultdict(list)
        for figure in sorted(figures, key=lambda figure: figure.value):
            if figure.digits > 1 or figure.is_percent:
                self._printed_by_tolerance[figure.tolerance * 1.001].append(figure.value)

    def survey(self, all_series: Iterable[Series]) -> list[Surveyed]:
        """Return a record for each distinct series that can be read as an equity curve."""
        # Series with equal values share their summaries, but only those that agree on dates share a record.
        summaries: dict[tuple[int, float | None], list[Summary]] = {}
        records: dict[object, Surveyed] = {}
        entries = 0
        for series in all_series:
            if entries > _MAX_ENTRIES:
                break
            values_key = (hash(series.values.tobytes()), series.start)
            if values_key not in summaries:
                summaries[values_key] = self._summaries(series)
                entries += len(summaries[values_key])
                if series.reference.is_shown and series.times is None:
                    self._undated_curves |= {
                        rounded_total(own.total, own.length) for own in summaries[values_key]
                    }
            if not summaries[values_key]:
                continue
            is_dated = series.has_date_index or series.times is not None
            record = records.get((values_key, is_dated)) or Surveyed(
                [], is_dated, summaries[values_key], is_trade_list=self._is_trade_list(series)
            )
            if series.reference.kind == "run" and series.times is not None:
                record = record._replace(last_time=str(series.times[-1]))
            records[values_key, is_dated] = record._replace(label=record.label or series.label)
            if len(record.references) < _MAX_REFERENCES:
                record.references.append(series.reference)
                entries += 1
        return list(records.values())

    def _summaries(self, series: Series) -> list[Summary]:
        """Summarise the likeliest interpretation, and any other whose total was printed.

        A summary is dear, and a script with many assets has thousands of series.
        """
        interpreter = Interpreter(series, self._capitals, self._moves)
        candidates = interpreter.by_likelihood(interpreter.interpretations())
        likeliest = interpreter.likeliest(candidates) or (
            candidates[0] if candidates and self._keeps_all else None
        )
        if self._undated_curves and series.reference.is_in_loop:
            length = len(series.known)
            twins = (way for way in candidates if rounded_total(way.total, length) in self._undated_curves)
            likeliest = next(twins, likeliest)
        printed = [way for way in candidates if way is not likeliest and self._is_printed(way)]
        kept = [likeliest, *printed] if likeliest else printed
        return [
            summary._replace(is_anchored=interpreter.is_anchored(candidate))
            for candidate in kept
            if (summary := summarise(candidate, self._moves))
        ]

    def _is_printed(self, interpretation: Interpretation) -> bool:
        form, unit, total = interpretation.form, interpretation.unit, interpretation.total
        if not abs(total) < LARGEST_TOTAL:
            return False
        outline = Summary.of_total(form, unit, interpretation.start, total)
        numbers = printable_numbers(outline, "return", self._capitals, is_percent=False, is_framework=False)
        return self._is_any_printed(numbers)

    def _is_trade_list(self, series: Series) -> bool:
        values = series.known
        if not values.min() < 0 < values.max():
            return False
        mean = float(values.mean())
        return self._is_any_printed([mean, 100 * mean]) or self._exit_times(series.values) is not None

    def _is_any_printed(self, numbers: list[float]) -> bool:
        for tolerance, printed in self._printed_by_tolerance.items():
            for number in numbers:
                radius = tolerance + 1e-9 * abs(number)
                nearest = bisect_left(printed, number - radius)
                if nearest < len(printed) and printed[nearest] <= number + radius:
                    return True
        return False


def summarise(interpretation: Interpretation, moves: Moves | None = None) -> Summary | None:
    """Return the curve's statistics, or None if the curve overflows."""
    curve = interpretation.curve
    if not abs(curve[-1]) < LARGEST_TOTAL:
        return None
    returns = curve / np.append(1, curve[:-1]) - 1
    returns[~np.isfinite(returns)] = 0
    # An account's first value only sets the base. The return on that bar is 0, and scripts leave it out of
    # their Sharpe ratios.
    counted = returns[1:] if interpretation.form == "level" and not returns[0] else returns
    if interpretation.form == "log":
        counted = interpretation.series.known
    sharpe = float(counted.mean() / (counted.std() or math.inf))
    drawdown = float((1 - curve / np.maximum.accumulate(curve)).max())
    is_active = np.abs(returns[1:]) > _NO_RETURN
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
        active_bars=int(is_active.sum()),
        only_holds=bool(moves and moves.are_held(returns[1:])),
        mean_return=float(np.nan_to_num(counted.mean())),
        comes_back=_comes_back(curve, is_active),
    )


def _comes_back(curve: Floats, is_active: np.ndarray) -> bool:
    """Return whether a curve that moves in runs of bars returns exactly to 1 again and again."""
    change_count = int(is_active.sum())
    in_runs = (is_active[1:] & is_active[:-1]).sum() > _MIN_RUN_FRACTION * change_count
    if change_count < _MIN_CHANGES_TO_COME_BACK or not in_runs:
        return False
    # An account that is rounded to cents may pass through its start. A drawdown never gets above it, and the
    # value of a holding leaps back to it.
    is_back = is_active & (curve[1:] == 1)
    changes = np.abs(np.diff(curve))
    return bool(
        is_back.any() and (curve.max() == 1 or changes[is_back].min() > _LEAP * np.median(changes[is_active]))
    )


def time_weighted(account: Floats, before_bar: Floats, at_close: Floats | float = 0) -> Floats:
    """Return the time-weighted growth of an account that starts at 1.

    `before_bar` and `at_close` are the deposits made before each bar and at its close. They do not count as
    growth.
    """
    invested = np.append(1, account[:-1]) + before_bar
    growth = np.divide(account - at_close, invested, out=np.ones(len(account)), where=invested > 0)
    return np.cumprod(growth, dtype=float)
