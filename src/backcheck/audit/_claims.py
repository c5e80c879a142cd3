"""Testing a claim's assertions against a backtest."""

import math
import operator

from pydantic import BaseModel

from backcheck.audit._claim_reading import Assertion, read_claim
from backcheck.audit._metrics import Metrics

_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_OPERATOR_NAMES = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
_METRIC_NAMES = {"sharpe": "Sharpe ratio", "max_drawdown": "maximum drawdown"}


class Check(BaseModel):
    reading: str
    value: float | None
    target: float | None
    holds: bool | None
    """None if the backtest gives no such figure."""


class Claim(BaseModel):
    text: str | None
    assertions: list[Assertion]
    checks: list[Check]
    """One for each assertion."""
    score: float | None
    """1 if every testable assertion holds, 0 if one fails, 0.5 if there is none; None with no claim."""


def judge_claim(text: str | None, metrics: Metrics | None, benchmark: Metrics | None) -> Claim:
    """A strategy that did not run, or never holds a position, bears out no claim."""
    assertions = read_claim(text or "")
    checks = [_check(assertion, metrics, benchmark) for assertion in assertions]
    outcomes = [check.holds for check in checks if check.holds is not None]
    score = None if text is None else float(all(outcomes)) if outcomes else 0.5
    return Claim(text=text, assertions=assertions, checks=checks, score=score)


def shown(metric: str, value: float) -> str:
    if abs(value) >= 1e6:
        return f"{value:.1e}" if metric == "sharpe" else f"{value * 100:.1e}%"
    return f"{value:.2f}" if metric == "sharpe" else f"{value:,.1%}"


def _check(assertion: Assertion, metrics: Metrics | None, benchmark: Metrics | None) -> Check:
    metric, versus = assertion.metric, assertion.versus
    value, target = (
        metrics.named(metric) if metrics else None,
        (benchmark.named(metric) if benchmark else None) if isinstance(versus, str) else versus,
    )
    against = "buy-and-hold's" if isinstance(versus, str) else shown(metric, versus)
    reading = (
        f"{_METRIC_NAMES.get(metric, metric.replace('_', ' '))} {_OPERATOR_NAMES[assertion.op]} {against}"
    )
    holds: bool | None = None
    if metrics is None or not metrics.exposure:
        holds = False
    elif value is not None and target is not None:
        holds = _OPERATORS[assertion.op](
            target if math.isclose(value, target, abs_tol=1e-9) else value, target
        )
    return Check(reading=reading, value=value, target=target, holds=holds)
