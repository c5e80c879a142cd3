"""Tests the assertions in a claim against a backtest's metrics, and scores the claim.

A claim is what an author says that a strategy achieves. The claim parser turns it into assertions, such as
"sharpe > 1". A sentence that the parser cannot parse is called unread. Unread sentences may be passed to a
judge, which is a language model.
"""

import math
import operator
from typing import Literal

from pydantic import BaseModel

from backcheck.audit._metrics import Metrics
from backcheck.audit.claims._assertions import Assertion
from backcheck.audit.claims._judging import read_judged_claim
from backcheck.audit.claims._periods import Dates, names_other_period
from backcheck.audit.claims._reading import read_claim, split_sentences

_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_OPERATOR_NAMES = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
_METRIC_NAMES = {"sharpe": "Sharpe ratio", "max_drawdown": "maximum drawdown"}
# "About X" means within 10% of X. The minimum tolerances keep "about 0" from demanding exactly 0.
_RELATIVE_TOLERANCE = 0.1
_MIN_SHARPE_TOLERANCE = 0.1
_MIN_FRACTION_TOLERANCE = 0.01
# Values that differ by less than this differ only through floating-point rounding.
_ROUNDING_ERROR = 1e-9
# Metrics this large, which look-ahead can produce, are printed in scientific notation.
_SCIENTIFIC_NOTATION_THRESHOLD = 1e6


class Check(BaseModel):
    """The outcome of testing one assertion."""

    reading: str
    """The assertion in words, such as "Sharpe ratio above 1.00"."""
    value: float | None
    """The strategy's metric."""
    target: float | None
    """The number that the metric is compared with."""
    holds: bool | None
    """True if the assertion holds, and None if the backtest gives no such metric."""
    read_by: Literal["rules", "judge"] = "rules"
    """Who parsed the assertion. "rules" is the claim parser."""


class Claim(BaseModel):
    """A claim, the assertions parsed from it, and whether each holds in the backtest."""

    text: str | None
    assertions: list[Assertion]
    checks: list[Check]
    """The outcome of each assertion, in the same order."""
    unread: list[str] = []
    """The sentences that could not be parsed with certainty, in whole or in part."""
    other_periods: list[str] = []
    """The unread sentences that speak of a period other than the backtest's window."""
    score: float | None
    """The claim's score, or None if there is no claim.

    The score is 0 if any assertion fails. Otherwise it is 0.5 if a sentence is unread or no assertion can be
    tested, and 1 if the whole claim was tested and holds.
    """

    @property
    def for_judge(self) -> list[str]:
        """The unread sentences to give to a judge. Sentences about another period are left out."""
        return [sentence for sentence in self.unread if sentence not in self.other_periods]


def check_claim(
    text: str | None,
    metrics: Metrics | None,
    benchmark: Metrics | None,
    symbol: str | None = None,
    window: Dates | None = None,
) -> Claim:
    """Parse a claim, and test it against the metrics of the strategy and of buy-and-hold (`benchmark`).

    A sentence that states a period is tested only if that period is the `window`. Every assertion fails for a
    strategy that did not run or never holds a position.
    """
    assertions: list[Assertion] = []
    unread: list[str] = []
    other_periods: list[str] = []
    for sentence in split_sentences(text or ""):
        if names_other_period(sentence, window):
            other_periods.append(sentence)
            unread.append(sentence)
        else:
            parsed = read_claim(sentence, symbol)
            assertions += [assertion for assertion in parsed.assertions if assertion not in assertions]
            unread += parsed.unread
    checks = [_check(assertion, metrics, benchmark) for assertion in assertions]
    return Claim(
        text=text,
        assertions=assertions,
        checks=checks,
        unread=unread,
        other_periods=other_periods,
        score=None if text is None else _score(checks, unread),
    )


def with_judges_reading(
    claim: Claim, reply: str, prompt: str, metrics: Metrics | None, benchmark: Metrics | None
) -> Claim:
    """Return the claim with the assertions in the judge's `reply` added and tested.

    Raises `UnscoredError` if the judge's reply cannot be parsed.
    """
    judged, is_complete = read_judged_claim(reply, prompt)
    added = [assertion for assertion in dict.fromkeys(judged) if assertion not in claim.assertions]
    checks = claim.checks + [
        _check(assertion, metrics, benchmark).model_copy(update={"read_by": "judge"}) for assertion in added
    ]
    unread = claim.other_periods if is_complete else claim.unread
    return claim.model_copy(
        update={
            "assertions": claim.assertions + added,
            "checks": checks,
            "unread": unread,
            "score": _score(checks, unread),
        }
    )


def format_metric(metric: str, value: float) -> str:
    """Format a Sharpe ratio as a plain number, and any other metric as a percentage."""
    if abs(value) >= _SCIENTIFIC_NOTATION_THRESHOLD:
        return f"{value:.1e}" if metric == "sharpe" else f"{value * 100:.1e}%"
    return f"{value:z.2f}" if metric == "sharpe" else f"{value:,.1%}"


def _score(checks: list[Check], unread: list[str]) -> float:
    outcomes = [check.holds for check in checks if check.holds is not None]
    if not all(outcomes):
        return 0.0
    return 1.0 if outcomes and not unread else 0.5


def _check(assertion: Assertion, metrics: Metrics | None, benchmark: Metrics | None) -> Check:
    metric = assertion.metric
    value = metrics.named(metric) if metrics else None
    if assertion.versus == "buy_and_hold":
        target = benchmark.named(metric) if benchmark else None
        target_name = "buy-and-hold's"
    else:
        target = assertion.versus
        target_name = format_metric(metric, target)
    min_tolerance = _MIN_SHARPE_TOLERANCE if metric == "sharpe" else _MIN_FRACTION_TOLERANCE
    tolerance = max(_RELATIVE_TOLERANCE * abs(target or 0), min_tolerance)

    holds: bool | None
    if metrics is None or not metrics.exposure:
        holds = False
    elif value is None or target is None:
        holds = None
    elif assertion.op == "~":
        holds = abs(value - target) <= tolerance + _ROUNDING_ERROR
    elif math.isclose(value, target, abs_tol=_ROUNDING_ERROR):
        holds = assertion.op in (">=", "<=")
    else:
        holds = _OPERATORS[assertion.op](value, target)

    metric_name = _METRIC_NAMES.get(metric, metric.replace("_", " "))
    relation = _OPERATOR_NAMES.get(assertion.op, f"within {format_metric(metric, tolerance)} of")
    return Check(reading=f"{metric_name} {relation} {target_name}", value=value, target=target, holds=holds)
