"""Checks a program's printed Sharpe ratio, yearly return and drawdown against its own returns.

A figure is wrong if no usual convention reproduces it. There are so many conventions that almost any number
is near one. So the code behind the figure is read too: if it plainly takes the returns bar by bar, then no
other sample, such as months or trades, excuses the figure. Another series, such as the benchmark, must then
give it almost exactly.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.audit._track import market_returns
from backcheck.audit.books._books import Books
from backcheck.audit.books._code import CodeReader
from backcheck.audit.books._conventions import Sample, active_samples, bar_samples, grouped_samples
from backcheck.audit.claims import format_metric
from backcheck.audit.results import Metric, PrintedFigure
from backcheck.market import Floats


class _Tolerance(NamedTuple):
    """How near a convention must come to a figure, besides the figure's own rounding."""

    relative: float
    margins: dict[Metric, float]


_LOOSE = _Tolerance(0.06, {"sharpe": 0.03, "annual_return": 0.003, "max_drawdown": 0.005})
_TIGHT = _Tolerance(0.003, dict.fromkeys(_LOOSE.margins, 0))
# No count of days enters a drawdown, so the right convention gives it almost exactly.
_DRAWDOWN_TOLERANCE = 0.005
_COMPOUND = re.compile(r"cagr|compound|geometric")
_RISK_FREE_RATES = (-0.01, 0.08)
# A figure this near the true one is never a fault. It may be of the same account on shorter or longer bars.
_NEAR = _Tolerance(0.2, {"sharpe": 0.08, "annual_return": 0.003, "max_drawdown": 0.005})
_RISK_FREE_NAME = re.compile(r"(?i)(?<![a-z])(rfr?|r_f)(?![a-z])|risk.?(free|less)|excess|hurdle|bill")
_SUBTRACTION = re.compile(r"[\w)\]] -=? (?!1\b)|\.sub")
# Code with one of these picks or groups the returns, or leaves the figure to a library.
_OTHER_SAMPLE = re.compile(
    r"(?i)trade|append|groupby|resample|asfreq|to_period|!=|\[[^]\n]*[<>=][^]\n]*\]|analy|stats|\b(qs|ep|pf|ffn)\."
    r"|\.(sharpe|cagr|max_dr|annual|calc_)\w*\("
)
# Code with one of these takes a part of the period. Leaving out the first or the last row does not count.
_SLICE = re.compile(r"\[(?!1:\]|:-1\]|:,)[^][\n]*:[^][\n]*\]|\.(tail|head|last|rolling|truncate)\((?!\))")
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
# A number of years that is typed into the code, as in `** (1 / 10)`. It is right for the author's own prices.
_TYPED_YEARS = re.compile(r"(?i)(?:\*\*\s{0,3}\(1\.?0?\s{0,3}/|years?\s{0,3}=)\s{0,3}(\d\d?(?:\.\d+)?)\b")
_MISPRINT = "It confuses a percentage with a fraction."
_MIN_ACTIVE_BARS = 5  # Fewer returns give figures that depend on every detail.


class WrongFigure(NamedTuple):
    metric: Metric
    figure: PrintedFigure
    description: str
    is_misprint: bool = False
    """True if the figure is right but for its unit, as when a fraction is printed with a percent sign."""


def find_wrong_figures(first_run: FirstRun, books: Books | None, reader: CodeReader) -> Iterator[WrongFigure]:
    """Yield each printed figure that no usual convention gives, for this result or for what it may be of."""
    # Programs and frameworks compute their figures on an account with its deposits in it, and we do not.
    has_payments = any(finding.name == "payments" for finding in first_run.findings)
    if has_payments or not (first_run.scoring and first_run.track):
        return
    returns, bars = first_run.track.returns, first_run.scoring.stretch.bars
    # Very large returns, or the loss of the whole account, leave no figure with a usual meaning.
    if np.count_nonzero(returns) < _MIN_ACTIVE_BARS or np.abs(returns).max() >= 1:
        return
    whole = BarWindow(bars, 1, len(bars))
    names_rate = bool(
        first_run.sources and any(map(_RISK_FREE_NAME.search, first_run.sources.files.values()))
    )
    for metric in _NAMES:
        figure = first_run.printed.figures.get(metric)
        if figure is None or _OTHER_STATISTIC.search(figure.label):
            continue
        if metric == "max_drawdown" and _may_be_deeper(first_run, figure):
            continue
        code = reader.behind_figure(figure.location)
        is_plain = bool(code) and not (first_run.subject and first_run.subject.observed.fills)
        is_plain = is_plain and not _OTHER_SAMPLE.search(code)
        typed_years = [float(number) for number in _TYPED_YEARS.findall(code)]
        # Only code that visibly computes the ratio, and subtracts nothing, surely has no risk-free rate.
        may_have_rate = not is_plain or "std" not in code or _SUBTRACTION.search(code) or names_rate
        rates = _RISK_FREE_RATES if may_have_rate else (0, 0)
        check = _Check(metric, figure, _scales(metric, figure, first_run.cash), typed_years, rates)
        true_value = whole.metrics(returns).named(metric) or 0
        if check.is_within([(true_value, true_value)], _NEAR):
            continue
        with np.errstate(all="ignore"):
            if _SLICE.search(code) or check.is_reproduced(first_run, books, is_plain=is_plain):
                continue
            in_other_unit = check._replace(scales=[100, 0.01])
            is_misprint = metric != "sharpe" and in_other_unit.is_reproduced(first_run, books, is_plain=True)
        reason = _MISPRINT if is_misprint else _reason(metric, figure.value, true_value, whole.bars_in_a_year)
        description = (
            f"It prints a {_NAMES[metric]} of {format_metric(metric, figure.value)}, and its own returns "
            f"give {format_metric(metric, true_value)}. {reason}"
        )
        yield WrongFigure(metric, figure, description, is_misprint)


class _Check(NamedTuple):
    """The comparison of one figure with the conventions."""

    metric: Metric
    figure: PrintedFigure
    scales: list[float]
    typed_years: list[float]
    risk_free_rates: tuple[float, float]

    def is_reproduced(self, first_run: FirstRun, books: Books | None, *, is_plain: bool) -> bool:
        """Return whether a convention gives the figure, for the result or for a series that it may be of."""
        rare = _TIGHT if is_plain else _LOOSE
        for series, sides, is_own in _possible_series(first_run, books):
            # A list of trades has no rows for its idle bars, so its own returns are the active ones.
            is_list = is_own and first_run.subject and len(first_run.subject.observed.steps) < len(series) / 2
            samples = bar_samples(series)
            if (
                self._matches(samples, _LOOSE if is_own else rare)
                or ((is_list or not is_plain) and self._matches(active_samples(series), _LOOSE))
                or (not is_plain and self._matches(grouped_samples(series, sides), _LOOSE))
            ):
                return True
            if self.metric == "sharpe" and is_own:
                ratios = (ratio for sample in samples for ratio in sample.whole_period_sharpes())
                if self.is_within(((ratio, ratio) for ratio in ratios), rare):
                    return True
        return False

    def _matches(self, samples: Iterable[Sample], tolerance: _Tolerance) -> bool:
        if self.metric == "max_drawdown":
            tolerance = tolerance._replace(relative=min(tolerance.relative, _DRAWDOWN_TOLERANCE))
        return any(self.is_within(self._ranges(sample, tolerance), tolerance) for sample in samples)

    def _ranges(self, sample: Sample, tolerance: _Tolerance) -> Iterable[tuple[float, float]]:
        if self.metric == "sharpe" and tolerance is _TIGHT:
            return ((ratio, ratio) for ratio in sample.plain_sharpes())
        if self.metric == "sharpe":
            return sample.sharpe_ranges(*self.risk_free_rates)
        is_yearly = self.metric == "annual_return"
        is_compound = bool(_COMPOUND.search(self.figure.label))
        values = (
            sample.yearly_returns(self.typed_years, is_compound=is_compound)
            if is_yearly
            else sample.drawdowns()
        )
        return ((value, value) for value in values)

    def is_within(self, ranges: Iterable[tuple[float, float]], tolerance: _Tolerance) -> bool:
        lows, highs = np.array(list(ranges)).reshape(-1, 2).T
        for scale in self.scales:
            value = self.figure.value * scale
            margin = (
                self.figure.tolerance * scale
                + tolerance.margins[self.metric]
                + tolerance.relative * abs(value)
            )
            if ((lows - margin <= value) & (value <= highs + margin)).any():
                return True
        return False


def _possible_series(first_run: FirstRun, books: Books | None) -> Iterator[tuple[pd.Series, Floats, bool]]:
    """Yield each series of returns that a figure may be of, the side held, and whether it is the result."""
    for run in (first_run, *first_run.others):
        if not (run.scoring and run.track):
            continue
        bars, returns = run.scoring.stretch.bars, run.track.returns
        alternatives = [(returns, returns != 0, run is first_run)]
        if books and run is first_run:
            before_costs = returns + books.gross_returns - books.returns
            alternatives += [(values, books.net_exposure, False) for values in (returns, before_costs)]
        alternatives.append((market_returns(bars), np.ones(len(returns)), False))
        for values, positions, is_own in alternatives:
            yield pd.Series(values, bars.frame.index).iloc[1:], np.sign(positions[1:].astype(float)), is_own


def _may_be_deeper(first_run: FirstRun, figure: PrintedFigure) -> bool:
    """Return whether a drawdown may be deeper than the result's because it is in money or on shorter bars."""
    if not (first_run.subject and first_run.metrics):
        return False
    is_money = figure.value > 1 and "%" not in figure.text
    steps = first_run.subject.observed.steps
    skips_bars = len(steps) < (steps[-1] - steps[0]) / 2
    return is_money or (skips_bars and first_run.metrics.max_drawdown <= figure.value <= 1)


def _scales(metric: Metric, figure: PrintedFigure, cash: float | None) -> list[float]:
    """Return what a figure may have to be multiplied by. With no percent sign, its unit is unknown."""
    if metric == "sharpe" or "%" in figure.text:
        return [1]
    return [1, 100, 0.01, 1 / (cash or 1), 100 / (cash or 1)]


def _reason(metric: Metric, printed: float, true_value: float, bars_in_a_year: float) -> str:
    """Return the sentences that say why a figure is wrong, with its likely mistake if the ratio shows one."""
    reason = "No usual convention reproduces the printed figure."
    ratio = printed / true_value if true_value else 0
    if metric != "sharpe" or ratio <= 0:
        return reason
    if np.isclose(ratio, np.sqrt(bars_in_a_year), rtol=_LOOSE.relative):
        return f"{reason} It probably multiplies by the bars in a year, and not by their square root."
    needed = bars_in_a_year * ratio**2
    return f"{reason} It would take {needed:,.0f} bars in a year, and there are about {bars_in_a_year:,.0f}."
