"""Turns one parsed clause of a claim into assertions, such as "sharpe > 1".

A claim is what an author says that a strategy achieves. A figure is a number in the claim's text. A metric is
a statistic of the backtest, such as its Sharpe ratio. The benchmark is buy-and-hold.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel, ConfigDict

from backcheck.audit.claims import _words as words
from backcheck.audit.claims._clauses import Clause, Figure, find_figures

_NEGATED = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}
_FLIPPED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
# A figure within this many characters after a word for profit is the size of the profit, as in "profitable at
# 10% a year".
_MAX_CHARACTERS_TO_PROFIT_FIGURE = 25
_MARGIN_OVER_BENCHMARK = re.compile(r"\bby\b|% (?:less|lower|more|higher|smaller|of the)")


class Assertion(BaseModel):
    """A comparison of one of the strategy's metrics with a number, or with that metric of buy-and-hold."""

    model_config = ConfigDict(frozen=True)

    metric: str
    op: str
    """One of >, >=, < and <=, or ~ for "about"."""
    versus: Literal["buy_and_hold"] | float


def clause_assertions(clause: Clause, *, sentence_names_benchmark: bool) -> Iterator[Assertion]:
    """Yield the assertions that the clause's keywords suggest. The caller checks that they are reliable."""
    if clause.is_restated:
        return
    text = clause.text
    metrics = clause.metrics
    names_benchmark = words.BENCHMARK in text
    compares_profit = names_benchmark and re.search(r"(?:more|less|as) profitable", text)
    if compares_profit:
        metrics = metrics or ["return"]
    elif "win_rate" not in metrics and (profit := _profit_assertion(text)):
        yield profit
        if profit.op == ">":
            metrics = [metric for metric in metrics if metric != "return"]
    if not metrics and names_benchmark and _compares_overall(clause):
        metrics = ["sharpe", "return"]
    for metric in metrics:
        if metric != "other":
            yield from _metric_assertions(clause, metric, sentence_names_benchmark)


def _profit_assertion(text: str) -> Assertion | None:
    """Parse "is profitable" as a return above 0, and "does not lose money" as a return of at least 0."""
    if profit := re.search(words.PROFIT, text):
        is_negated = re.search(words.NEGATION, text[: profit.start()])
        if not is_negated and not find_figures(text[profit.end() :][:_MAX_CHARACTERS_TO_PROFIT_FIGURE]):
            return Assertion(metric="return", op=">", versus=0)
    elif (loss := re.search(words.LOSS, text)) and re.search(words.NEGATION, text[: loss.start()]):
        return Assertion(metric="return", op=">=", versus=0)
    return None


def _compares_overall(clause: Clause) -> bool:
    """Return whether the comparison makes sense with no metric named.

    "Beats the market" makes sense by itself. "Is higher than the market" needs a metric.
    """
    if clause.direction in (">", ">="):
        return bool(re.search(r"exceed|surpass", clause.text))
    return clause.direction in ("better", "worse", "as_good")


def _metric_assertions(clause: Clause, metric: str, sentence_names_benchmark: bool) -> list[Assertion]:
    """Return assertions on one metric. Its target is a number in the clause, or else 0 or buy-and-hold."""
    text = clause.text
    bounds = _range_assertions(clause, metric) or _bound_assertions(clause, metric)
    if bounds and not (words.BENCHMARK in text and _MARGIN_OVER_BENCHMARK.search(text)):
        return bounds
    can_be_negative = metric in ("sharpe", "return", "annual_return")
    if "positive" in text and can_be_negative and not re.search("excess|relative", text):
        return [] if clause.is_negated else [Assertion(metric=metric, op=">", versus=0)]
    if sentence_names_benchmark and (op := _operator(clause, metric)):
        is_concession = not _is_favourable(op, metric) and re.search(words.HEDGE, text)
        if not is_concession:
            return [Assertion(metric=metric, op=op, versus="buy_and_hold")]
    return []


def _range_assertions(clause: Clause, metric: str) -> list[Assertion]:
    """Parse a range such as "8 to 12%" as a lower and an upper bound."""
    for first, second in pairwise(clause.figures):
        is_range = clause.text[first.end : second.start] == " to "
        if is_range and second.is_percent == (metric != "sharpe") and not clause.is_negated:
            ends = (first._replace(is_percent=second.is_percent), second)
            low, high = sorted(_in_metric_units(figure, metric) for figure in ends)
            return [
                Assertion(metric=metric, op=">=", versus=low),
                Assertion(metric=metric, op="<=", versus=high),
            ]
    return []


def _bound_assertions(clause: Clause, metric: str) -> list[Assertion]:
    """Parse a single bound, such as "above 1" or "about 12%"."""
    figures = [figure for figure in clause.figures if _suits_metric(figure, metric)]
    if not figures:
        return []
    # With several metrics and several figures, the figures come in the order of the metrics.
    metric_index = clause.metrics.index(metric) if metric in clause.metrics else 0
    figure = figures[min(metric_index, len(figures) - 1)]
    if clause.direction == "same":
        is_estimate = re.search(words.ROUGHLY, clause.text) and not clause.is_negated
        return (
            [Assertion(metric=metric, op="~", versus=_in_metric_units(figure, metric))] if is_estimate else []
        )

    op = _operator(clause, metric)
    is_negative_drawdown = metric == "max_drawdown" and figure.value < 0
    # With no comparison, as in "a Sharpe of 1", the claim is taken to mean "that good or better".
    if clause.direction is None and not clause.is_negated:
        op = "<=" if metric in words.LOWER_IS_BETTER else ">="
    elif op in (">", ">=") and is_negative_drawdown and re.search(r"\b(?:above|below)\b|[<>]", clause.text):
        op = _FLIPPED[op]  # A drawdown "above -20%" is smaller than 20%.
    # An unfavourable bound, such as "drawdown above 10%", is not a promise. It usually describes when the
    # strategy trades, or warns of a risk. It counts only as the second half of a range.
    if op and (_is_favourable(op, metric) or clause.is_second_bound):
        return [Assertion(metric=metric, op=op, versus=_in_metric_units(figure, metric))]
    return []


def _suits_metric(figure: Figure, metric: str) -> bool:
    if metric == "sharpe":
        return not figure.is_percent
    return figure.is_percent or abs(figure.value) < 1


def _in_metric_units(figure: Figure, metric: str) -> float:
    """Return the figure in the metric's units: a percentage as a fraction, and a drawdown unsigned."""
    value = round(figure.value / 100, 10) if figure.is_percent else figure.value
    return abs(value) if metric == "max_drawdown" else value


def _operator(clause: Clause, metric: str) -> str | None:
    """Return the inequality that the clause states, or None. A denial such as "does not beat" gives None."""
    better, worse = "<>" if metric in words.LOWER_IS_BETTER else "><"
    direction = clause.direction or ""
    op = {"better": better, "worse": worse, "as_good": f"{better}="}.get(direction, direction)
    if op not in _NEGATED:
        return None
    if clause.is_reversed:
        op = _FLIPPED[op]
    if not clause.is_negated:
        return op
    op = _NEGATED[op]
    is_negative_drawdown = metric == "max_drawdown" and re.search(r" -\d", clause.text)
    return op if _is_favourable(op, metric) or is_negative_drawdown or clause.is_second_bound else None


def _is_favourable(op: str, metric: str) -> bool:
    """Return whether the inequality promises a good result, such as a high return or a low drawdown."""
    return op.startswith("<") == (metric in words.LOWER_IS_BETTER)
