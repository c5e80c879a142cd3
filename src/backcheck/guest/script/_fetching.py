"""Finds a chosen series again in a later run of the script, and encodes it for the host.

The chosen series is the target, and a figure is a number that the script printed.
"""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from backcheck.guest.script._series import Interpretation, Series
from backcheck.guest.script._summaries import summarise, time_weighted
from backcheck.guest.script.survey import Figure, Summary, Target, reproduces


class Fetcher:
    """Returns a target as the fields of a `Result`. `figures` are all that this run has printed."""

    def __init__(self, target: Target, capitals: Sequence[float], figures: list[Figure]) -> None:
        self._target = target
        self._capitals = capitals
        self._figures: list[Figure] = []
        """What the statement that printed the target's figure has printed in this run."""
        if first := target.figure:
            printed = [figure for figure in figures if figure.location == first.location]
            self._figures = [figure for figure in printed if figure.label == first.label] or printed

    def confirmed(self, series: Series | None) -> dict[str, Any] | None:
        """Return the series as a result if it reproduces a printed figure, or else None."""
        interpretation = self._interpret(series)
        figures = self._in_place() if self._target.is_ranked else self._figures
        if interpretation and figures and self._reproduces(interpretation, figures):
            return self._as_result(interpretation)
        return None

    def final(self, series: Series | None) -> dict[str, Any] | None:
        """Return the series as a result if the script, which is still running, has printed its figure.

        Until the figure's own label appears, a variable in a loop holds another ticker's curve.
        """
        first = self._target.figure
        has_own_label = first and any(figure.label == first.label for figure in self._figures)
        return self.confirmed(series) if has_own_label else None

    def best(self, series: Series | None, all_series: Iterable[Series]) -> dict[str, Any] | None:
        """Return the series as a result, or a sibling if only that sibling reproduces the printed figure.

        Siblings are the backtests of one parameter search, such as `results[10]` and `results[20]`. On
        altered prices, a different backtest may be the best, and the script then prints that backtest's
        figure.
        """
        if result := self.confirmed(series):
            return result
        if figures := self._in_place():
            for sibling in all_series:
                if not sibling.reference.is_sibling(self._target.reference):
                    continue
                interpretation = self._interpret(sibling)
                if interpretation and self._reproduces(interpretation, figures) and sibling.times is not None:
                    return self._as_result(interpretation)
        interpretation = self._interpret(series)
        return self._as_result(interpretation) if interpretation else None

    def _in_place(self) -> list[Figure]:
        """Return the figure that stands where the target's figure stood in the first run, if any."""
        if not (self._figures and self._target.figure):
            return []
        if self._figures[0].label != self._target.figure.label:
            # The label names the winner of a search, so only the form of the number is left to go by.
            form = self._target.figure.is_percent, self._target.figure.tolerance
            return [figure for figure in self._figures if (figure.is_percent, figure.tolerance) == form][:1]
        return [self._figures[min(self._target.figure.position, len(self._figures) - 1)]]

    def _interpret(self, series: Series | None) -> Interpretation | None:
        if series is None or not len(series.known):
            return None
        interpretation = Interpretation(series, self._target.form, series.start or self._target.unit)
        return interpretation if interpretation.start else None  # A sibling may start at 0.

    def _reproduces(self, interpretation: Interpretation, figures: list[Figure]) -> bool:
        role, total = self._target.role, interpretation.total
        summary: Summary | None
        if role in ("annual", "sharpe"):
            summary = summarise(interpretation)
        else:
            summary = Summary.of_total(interpretation.form, interpretation.unit, interpretation.start, total)
        is_framework = bool(interpretation.series.start)
        return summary is not None and any(
            reproduces(summary, figure, role, self._capitals, is_framework=is_framework) for figure in figures
        )

    def _as_result(self, interpretation: Interpretation) -> dict[str, Any]:
        series, curve = interpretation.series, interpretation.curve
        times = None if series.times is None else series.times[series.is_known].astype("<M8[us]")
        if times is not None and interpretation.form == "summed":
            # Trades may be listed ticker by ticker. An early return must not be divided by later profits.
            order = np.argsort(times, kind="stable")
            times, curve = times[order], 1 + np.cumsum(series.known[order] / interpretation.start)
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


def _encode(array: Any) -> str:
    return base64.b64encode(array.tobytes()).decode()
