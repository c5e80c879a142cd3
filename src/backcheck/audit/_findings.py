"""An audit's figures, as a few sentences."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from pydantic import BaseModel

from backcheck.audit._examination import Lookahead
from backcheck.audit._faults import FAULT_WORDS, Fault
from backcheck.audit._fidelity import Fidelity
from backcheck.audit._metrics import Metrics
from backcheck.audit._robustness import Robustness, beats
from backcheck.audit.claims._checking import Claim, shown
from backcheck.audit.experiments._lab import Chance
from backcheck.engine import Backtest, Failure
from backcheck.storage import Text

Level: TypeAlias = Literal["ok", "note", "warning", "problem"]
_CONFIDENT = 0.95
SIGNIFICANT = 0.05


class Finding(BaseModel):
    level: Level
    """Only a problem makes the exit status 1."""
    topic: Literal[
        "runs", "orders", "lookahead", "claim", "prose", "result", "robustness", "luck", "fault", "prices"
    ]
    name: str
    message: Text
    line: int | None = None


def of_failure(failure: Failure) -> Finding:
    verb = "finish" if failure.name == "timeout" else "run"
    message = f"It does not {verb}. {failure.detail} {failure.hint}".strip()
    return Finding(level="problem", topic="runs", name=failure.name, message=message, line=failure.line)


def of_trading(metrics: Metrics, run: Backtest | None, leverage: float) -> Iterator[Finding]:
    if metrics.exposure:
        trades = (
            "" if metrics.trades is None else f", makes {metrics.trades} trade{'s' * (metrics.trades != 1)}"
        )
        message = f"It runs{trades} and holds a position on {metrics.exposure:.0%} of bars."
        yield Finding(level="ok", topic="runs", name="trades", message=message)
    else:
        why = f" {run.failure.detail} {run.failure.hint}" if run and run.failure else ""
        yield Finding(
            level="problem",
            topic="runs",
            name="never_in_position",
            message=f"It never holds a position in this window.{why}",
        )
    if run and (rejected := run.reported.first_rejection):
        message = (
            f"{run.reported.rejections} of {run.reported.orders} orders were silently rejected for lack of "
            f"cash. The first was for {abs(rejected.size):g} at {rejected.price:,.2f}, with "
            f"{rejected.cash:,.2f} in cash."
        )
        yield Finding(
            level="problem", topic="orders", name="orders_rejected", message=message, line=rejected.line
        )
    for note in run.notes if run else ():
        yield Finding(level="warning", topic="orders", name="broker_changed", message=note)
    if leverage > 1.1:
        message = f"Its position reaches {leverage:.3g} times the account, and borrowing is not charged for."
        yield Finding(level="note", topic="orders", name="leveraged", message=message)


def of_lookahead(found: Lookahead) -> Finding:
    levels: dict[str, tuple[Level, str]] = {
        "leak": ("problem", "It peeks at the future, so its figures mean nothing."),
        "none_found": ("ok", "No look-ahead found."),
        "inconclusive": ("warning", "Look-ahead could not be tested."),
    }
    level, lead = levels[found.verdict]
    return Finding(
        level=level, topic="lookahead", name=found.verdict, message=f"{lead} {found.detail}", line=found.line
    )


def of_fault(fault: Fault) -> Finding:
    message = f"It {FAULT_WORDS[fault.kind]}. {fault.evidence}"
    return Finding(level="problem", topic="fault", name=fault.kind, message=message, line=fault.line)


def of_chance(chance: Chance) -> Finding:
    is_beyond = chance.p_value < SIGNIFICANT
    message = (
        f"On {chance.markets} markets with no edge, which rise or fall as the real one did, its Sharpe "
        "ratio is "
        f"{chance.mean_sharpe:.2f} on average and at most {max(chance.sharpes):.2f}. Its own "
        f"is {'more' if is_beyond else 'no more'} than luck explains (p = {chance.p_value:.2f})."
    )
    return Finding(level="ok" if is_beyond else "note", topic="luck", name="chance", message=message)


def of_claim(claim: Claim, metrics: Metrics | None, *, flaw: str, judge_said: str) -> Iterator[Finding]:
    for sentence in claim.unread:
        advice = judge_said or "Reword it, or have --judge read it."
        message = f'Not read with certainty, so some or all of this is untested: "{sentence}" {advice}'
        yield Finding(level="warning", topic="claim", name="claim_unread", message=message)
    if claim.score == 0.5 and not claim.unread:
        message = f"The claim asserts nothing that a backtest can test: {claim.text}"
        yield Finding(level="note", topic="claim", name="claim_untestable", message=message)
    for assertion, check in zip(claim.assertions, claim.checks, strict=True):
        lead = f"Claimed{', as the judge reads it' * (check.read_by == 'judge')}: {check.reading}."
        if check.holds is None:
            yield Finding(
                level="note",
                topic="claim",
                name="claim_untestable",
                message=f"{lead} There is no such figure.",
            )
            continue
        why = "the strategy never holds a position" if metrics else "the strategy does not run"
        if metrics and metrics.exposure and check.value is not None and check.target is not None:
            why = f"{shown(assertion.metric, check.value)} against {shown(assertion.metric, check.target)}"
        if check.holds:
            message = f"{lead} It holds{flaw and f', but only with {flaw}'}: {why}."
            yield Finding(
                level="warning" if flaw else "ok", topic="claim", name="claim_holds", message=message
            )
        else:
            yield Finding(
                level="problem", topic="claim", name="claim_fails", message=f"{lead} It fails: {why}."
            )


def of_fidelity(found: Fidelity | str) -> Finding:
    """A string says why there is no verdict."""
    if isinstance(found, str):
        return Finding(
            level="warning", topic="prose", name="unjudged", message=f"The prose was not judged: {found}."
        )
    if found.unmet:
        message = (
            f"The judge finds that code and prose differ ({', '.join(found.unmet).replace('_', ' ')}). "
            f"{found.reason}"
        )
        return Finding(level="problem", topic="prose", name="prose_differs", message=message.strip())
    return Finding(
        level="ok",
        topic="prose",
        name="prose_matches",
        message="The judge finds that the code does what the prose says.",
    )


def of_edge(metrics: Metrics, benchmark: Metrics, tests: Robustness, *, flaw: str) -> Iterator[Finding]:
    has_edge = beats(metrics, benchmark)
    good: Level = "note" if flaw else "ok"
    figures = ", ".join(
        f"{name} {shown(key, metrics.named(key) or 0)} against {shown(key, benchmark.named(key) or 0)}"
        for name, key in (("Sharpe", "sharpe"), ("return", "return"))
    )
    lead = "It does not beat" if not has_edge else f"With {flaw}, it beats" if flaw else "It beats"
    is_split = (metrics.sharpe > benchmark.sharpe) != (metrics.total_return > benchmark.total_return)
    name = "beats_buy_and_hold" if has_edge else "no_edge"
    yield Finding(
        level=good if has_edge else "note",
        topic="result",
        name=name,
        message=f"{lead} buy-and-hold{' on both counts' * is_split}: {figures}.",
    )
    if flaw:  # No test of such an edge is worth reading.
        return
    sharpes = "; ".join(
        f"{each.name} {each.metrics.sharpe:.2f}"
        + f" (against {each.buy_and_hold.sharpe:.2f})" * (each in tests.windows)
        for each in tests.stresses
    )
    lost = [each.name for each in tests.stresses if not each.beats_buy_and_hold]
    if has_edge and lost:
        message = f"The edge does not survive {' or '.join(lost)}. Sharpe: {sharpes}."
        yield Finding(level="warning", topic="robustness", name="fragile", message=message)
    elif sharpes:
        message = f"{'The edge survives each test. ' * has_edge}Sharpe: {sharpes}."
        yield Finding(
            level=good if has_edge else "note", topic="robustness", name="stress_tests", message=message
        )
    yield from _of_luck(tests)


def _of_luck(tests: Robustness) -> Iterator[Finding]:
    if tests.excess_sharpe_interval is None or tests.deflated_sharpe is None:
        yield Finding(
            level="warning",
            topic="luck",
            name="too_few_bars",
            message="There are too few bars to tell skill from luck.",
        )
        return
    low, high = tests.excess_sharpe_interval
    level, name, meaning = (
        ("ok", "beyond_luck", "a lead beyond sampling error")
        if low > 0
        else ("note", "worse", "a shortfall beyond sampling error")
        if high < 0
        else (
            "warning" if tests.excess_sharpe > 0 else "note",
            "could_be_luck",
            "which is within sampling error",
        )
    )
    message = (
        f"Its Sharpe ratio less buy-and-hold's is {tests.excess_sharpe:+.2f} (95% interval {low:+.2f} to "
        f"{high:+.2f}), {meaning}."
    )
    yield Finding(level=level, topic="luck", name=name, message=message)
    if tests.trials > 1:
        is_sure = tests.deflated_sharpe >= _CONFIDENT
        message = (
            f"As the best of {tests.trials:,} trials, its deflated Sharpe ratio is "
            f"{tests.deflated_sharpe:.2f}, {'above' if is_sure else 'short of'} the {_CONFIDENT} that would "
            "rule out a lucky pick."
        )
        yield Finding(
            level="ok" if is_sure else "warning", topic="luck", name="deflated_sharpe", message=message
        )
