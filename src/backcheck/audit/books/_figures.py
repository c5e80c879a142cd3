"""Checks a program's printed Sharpe ratio, yearly return and drawdown against its own returns."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow, Metrics
from backcheck.audit._track import market_returns
from backcheck.audit.books._books import Books
from backcheck.audit.books._conventions import Conventions
from backcheck.audit.claims import format_metric
from backcheck.audit.results._printed import Metric, PrintedFigure
from backcheck.market import Floats

# A figure matches a convention within this fraction of it, plus the margin for its metric and its own
# rounding.
_RELATIVE_MARGIN = 0.06
_MARGINS: dict[Metric, float] = {"sharpe": 0.03, "annual_return": 0.003, "max_drawdown": 0.005}
_NAMES: dict[Metric, str] = {
    "sharpe": "Sharpe ratio",
    "annual_return": "yearly return",
    "max_drawdown": "drawdown",
}
# A figure with such a label is of a part of the period, or is another statistic than the plain one.
_OTHER_STATISTIC = re.compile(
    r"\b(train\w*|test|valid\w*|sample|oos|fold|rolling|trailing|last|best|worst|median|avg|deflated"
    r"|probabilistic|smart|expected|ex ante|target|limit|threshold|excess|active|real|duration|days"
    r"|bootstrap\w*|simulated|monte|lower|upper|intraday|daily drawdown)\b"
)
_MIN_ACTIVE_BARS = 5  # Fewer returns give figures that depend on every detail.


class WrongFigure(NamedTuple):
    metric: Metric
    figure: PrintedFigure
    description: str


def find_wrong_figures(first_run: FirstRun, books: Books | None) -> Iterator[WrongFigure]:
    """Yield each printed figure that no usual convention gives, for this result or for what it may be of."""
    if not (first_run.scoring and first_run.track):
        return
    returns, scored = first_run.track.returns, first_run.scoring.stretch
    # Very large returns, or the loss of the whole account, leave no figure with a usual meaning.
    if np.count_nonzero(returns) < _MIN_ACTIVE_BARS or np.abs(returns).max() >= 1:
        return
    for metric in _MARGINS:
        figure = first_run.printed.figures.get(metric)
        if figure is None or _OTHER_STATISTIC.search(figure.label):
            continue
        if metric == "max_drawdown" and _may_be_of_finer_curve(first_run, figure):
            continue
        if not any(_matches(metric, figure, series) for series in _possible_subjects(first_run, books)):
            whole = BarWindow(scored.bars, 1, len(scored.bars))
            yield WrongFigure(
                metric, figure, _describe(metric, figure, whole.metrics(returns), whole.bars_in_a_year)
            )


def _possible_subjects(first_run: FirstRun, books: Books | None) -> Iterator[Conventions]:
    """Yield the result, and then each series whose figure may have been taken for the result's."""
    for run in (first_run, *first_run.others):
        if not (run.scoring and run.track):
            continue
        bars, returns = run.scoring.stretch.bars, run.track.returns
        sides = (returns != 0).astype(float)
        alternatives: list[tuple[Floats, Floats]] = [(returns, sides)]
        if books and run is first_run:
            sides = np.sign(books.net_exposure)
            alternatives += [(returns, sides), (returns + books.gross_returns - books.returns, sides)]
        alternatives.append((market_returns(bars), np.ones(len(returns))))
        for values, signs in alternatives:
            yield Conventions(pd.Series(values, bars.frame.index).iloc[1:], signs[1:])


def _may_be_of_finer_curve(first_run: FirstRun, figure: PrintedFigure) -> bool:
    """Return whether a drawdown may be deeper than the result's because it is in money or on shorter bars."""
    if not (first_run.subject and first_run.metrics):
        return False
    is_money = figure.value > 1 and "%" not in figure.text
    steps = first_run.subject.observed.steps
    skips_bars = len(steps) < (steps[-1] - steps[0]) / 2
    return is_money or (skips_bars and first_run.metrics.max_drawdown <= figure.value <= 1)


def _matches(metric: Metric, figure: PrintedFigure, conventions: Conventions) -> bool:
    ranges: Iterable[tuple[float, float]]
    if metric == "sharpe":
        ranges, scales = conventions.sharpe_ranges(), [1.0]
    else:
        values = conventions.yearly_returns() if metric == "annual_return" else conventions.drawdowns()
        ranges = ((value, value) for value in values)
        # Without a percent sign, the figure may be in either unit.
        scales = [1.0] if "%" in figure.text else [1.0, 100.0, 0.01]
    with np.errstate(all="ignore"):
        for low, high in ranges:
            for scale in scales:
                margin = (
                    figure.tolerance * scale + _MARGINS[metric] + _RELATIVE_MARGIN * abs(figure.value * scale)
                )
                if low - margin <= figure.value * scale <= high + margin:
                    return True
    return False


def _describe(metric: Metric, figure: PrintedFigure, metrics: Metrics, bars_in_a_year: float) -> str:
    true_value = metrics.named(metric) or 0
    description = (
        f"It prints a {_NAMES[metric]} of {format_metric(metric, figure.value)}, and its own returns give "
        f"{format_metric(metric, true_value)}. No usual convention reproduces the printed figure."
    )
    ratio = figure.value / true_value if true_value else 0
    if metric != "sharpe" and np.isclose([ratio, ratio], [100, 0.01], rtol=_RELATIVE_MARGIN, atol=0).any():
        return f"{description} It probably confuses a percentage with a fraction."
    if metric == "sharpe" and np.isclose(ratio, np.sqrt(bars_in_a_year), rtol=_RELATIVE_MARGIN):
        return f"{description} It probably multiplies by the bars in a year, and not by their square root."
    if metric == "sharpe" and ratio > 1:
        return (
            f"{description} It would take {bars_in_a_year * ratio**2:,.0f} bars in a year, and there are "
            f"about {bars_in_a_year:,.0f}."
        )
    return description
