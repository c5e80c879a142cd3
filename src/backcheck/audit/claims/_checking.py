"""Testing a claim's assertions against a backtest."""

import math
import operator
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from backcheck.audit._metrics import Metrics
from backcheck.audit.claims._judging import read_judged_claim
from backcheck.audit.claims._reading import Assertion, read_claim

_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_OPERATOR_NAMES = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
_ABOUT = 0.1
_LEAST_TOLERANCE = {"sharpe": 0.1}
_METRIC_NAMES = {"sharpe": "Sharpe ratio", "max_drawdown": "maximum drawdown"}


class Check(BaseModel):
    reading: str
    value: float | None
    target: float | None
    holds: bool | None
    """None if the backtest gives no such figure."""
    read_by: Literal["rules", "judge"] = "rules"


class Claim(BaseModel):
    text: str | None
    assertions: list[Assertion]
    checks: list[Check]
    """One for each assertion."""
    unread: list[str] = []
    """Sentences that are not read with certainty, in whole or in part."""
    score: float | None
    """0 if an assertion fails, 0.5 if none is testable or a part is unread, else 1; None with no claim."""


def check_claim(
    text: str | None,
    metrics: Metrics | None,
    benchmark: Metrics | None,
    symbol: str | None = None,
    window: tuple[datetime, datetime] | None = None,
) -> Claim:
    """A strategy that did not run, or never holds a position, bears out no claim."""
    assertions, unread = read_claim(text or "", symbol)
    return _scored(text, assertions, [_check(each, metrics, benchmark) for each in assertions], unread)


def with_judges_reading(
    claim: Claim, reply: str, prompt: str, metrics: Metrics | None, benchmark: Metrics | None
) -> Claim:
    """The judge only reads: the backtest still decides. Raises `UnscoredError` if it gave no reading."""
    stated, is_complete = read_judged_claim(reply, prompt)
    added = [each for each in dict.fromkeys(stated) if each not in claim.assertions]
    checks = [_check(each, metrics, benchmark).model_copy(update={"read_by": "judge"}) for each in added]
    unread = [] if is_complete else claim.unread
    return _scored(claim.text, claim.assertions + added, claim.checks + checks, unread)


def _scored(text: str | None, assertions: list[Assertion], checks: list[Check], unread: list[str]) -> Claim:
    outcomes = [check.holds for check in checks if check.holds is not None]
    score = 0 if not all(outcomes) else 1 if outcomes and not unread else 0.5
    return Claim(
        text=text, assertions=assertions, checks=checks, unread=unread, score=None if text is None else score
    )


def format_metric(metric: str, value: float) -> str:
    if abs(value) >= 1e6:
        return f"{value:.1e}" if metric == "sharpe" else f"{value * 100:.1e}%"
    return f"{value:.2f}" if metric == "sharpe" else f"{value:,.1%}"


def _check(assertion: Assertion, metrics: Metrics | None, benchmark: Metrics | None) -> Check:
    metric, versus = assertion.metric, assertion.versus
    value, target = (
        metrics.named(metric) if metrics else None,
        (benchmark.named(metric) if benchmark else None) if isinstance(versus, str) else versus,
    )
    against = "buy-and-hold's" if isinstance(versus, str) else format_metric(metric, versus)
    tolerance = max(_ABOUT * abs(target or 0), _LEAST_TOLERANCE.get(metric, 0.01))
    relation = _OPERATOR_NAMES.get(assertion.op, f"within {format_metric(metric, tolerance)} of")
    reading = f"{_METRIC_NAMES.get(metric, metric.replace('_', ' '))} {relation} {against}"
    holds: bool | None = None
    if metrics is None or not metrics.exposure:
        holds = False
    elif value is not None and target is not None and assertion.op == "~":
        holds = abs(value - target) <= tolerance + 1e-9
    elif value is not None and target is not None:
        holds = _OPERATORS[assertion.op](
            target if math.isclose(value, target, abs_tol=1e-9) else value, target
        )
    return Check(reading=reading, value=value, target=target, holds=holds)


judge_claim, shown = check_claim, format_metric
