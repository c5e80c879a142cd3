"""Defines `Finding`, one statement in an audit's report.

This module also writes the findings about the strategy's run on the real prices, and about the experiments
that rerun it on altered prices.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from pydantic import BaseModel

from backcheck.audit._faults import FAULT_WORDS, Fault
from backcheck.audit._metrics import Metrics
from backcheck.audit.experiments._lab import Examination
from backcheck.engine import Backtest, Failure
from backcheck.storage import Text

Level: TypeAlias = Literal["ok", "note", "warning", "problem"]


class Finding(BaseModel):
    """One statement in an audit's report."""

    level: Level
    """The severity. Of the four levels, only "problem" makes the command exit with status 1."""
    topic: Literal[
        "runs",
        "orders",
        "lookahead",
        "claim",
        "prose",
        "result",
        "robustness",
        "luck",
        "fault",
        "prices",
        "trading",
        "parameters",
    ]
    name: str
    """An identifier for the kind of finding, such as "orders_rejected"."""
    message: Text
    line: int | None = None
    file: Text | None = None
    """The imported module that holds `line`, or None for the audited file itself."""
    module_line: Text | None = None
    """The source text of `line`, if `file` is set."""
    cell: int | None = None
    """The notebook cell that holds `line`."""
    is_line_a_guess: bool = False
    """True if `line` is only the likeliest cause of a fault, which no experiment confirmed."""

    @property
    def is_fault(self) -> bool:
        return self.topic == "fault" or self.name == "leak"

    @property
    def is_verdict(self) -> bool:
        """True if the finding states a fault, or that none was found, or that the audit was inconclusive."""
        return self.topic in ("fault", "lookahead")


def failure_finding(failure: Failure) -> Finding:
    """Return the finding that the strategy does not run."""
    verb = "finish" if failure.name == "timeout" else "run"
    return Finding(
        level="problem",
        topic="runs",
        name=failure.name,
        message=f"The strategy does not {verb}. {failure.detail} {failure.hint}".strip(),
        line=failure.line,
        file=failure.file or None,
    )


def trading_findings(metrics: Metrics, run: Backtest | None, *, is_script: bool = False) -> Iterator[Finding]:
    """Yield findings on whether the strategy trades, and has orders rejected.

    `run` is the backtest of a Backtrader class, and None for a function or a script.
    """
    if metrics.exposure:
        noun = "trade" if metrics.trades == 1 else "trades"
        trades = "" if metrics.trades is None else f", makes {metrics.trades} {noun}"
        # A script's curve may change only when a trade closes, or on every bar through interest.
        activity = "books a return" if is_script else "holds a position"
        message = f"The strategy runs{trades} and {activity} on {metrics.exposure:.0%} of bars."
        yield Finding(level="ok", topic="runs", name="trades", message=message)
    else:
        reason = f" {run.failure.detail} {run.failure.hint}" if run and run.failure else ""
        message = f"The strategy never holds a position in this window.{reason}"
        yield Finding(level="problem", topic="runs", name="never_in_position", message=message)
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


def examination_findings(
    examination: Examination, untested: list[str], *, shows_decisions: bool
) -> Iterator[Finding]:
    """Yield the verdict of experiments that found no fault, what was left `untested`, and any remarks.

    `shows_decisions` is true if the strategy's orders or positions are visible, and not only its returns.
    """
    if examination.verdict == "none_found":
        message = " ".join(["No fault was found.", *examination.passed])
        yield Finding(level="ok", topic="lookahead", name="none_found", message=message)
    elif examination.verdict == "inconclusive":
        message = f"The audit was inconclusive. {examination.doubt}"
        yield Finding(level="problem", topic="lookahead", name="inconclusive", message=message)
    if examination.unfinished:
        advice = "Raise --budget, or lower --cuts." if shows_decisions else "Raise --budget."
        message = f"These experiments ran out of time: {', '.join(examination.unfinished)}. {advice}"
        yield Finding(level="warning", topic="runs", name="out_of_budget", message=message)
    if not_testable := [phrase for phrase in untested if phrase not in examination.unfinished]:
        message = f"This could not be tested: {'; '.join(not_testable)}."
        yield Finding(level="note", topic="runs", name="not_testable", message=message)
    for name, remark in examination.remarks.items():
        yield Finding(level=remark.level, topic="orders", name=name, message=remark.message)


def fault_finding(fault: Fault, *, shows_decisions: bool) -> Finding:
    """Return the finding that states a fault."""
    is_leak = fault.kind == "lookahead" or (shows_decisions and fault.kind == "same_bar")
    predicate = "peeks at the future" if is_leak else FAULT_WORDS[fault.kind]
    return Finding(
        level="problem",
        topic="lookahead" if is_leak else "fault",
        name="leak" if is_leak else fault.kind,
        message=f"The strategy {predicate}. {fault.evidence}",
        line=fault.line,
        file=fault.file,
        cell=fault.cell,
        is_line_a_guess=bool(fault.line) and not fault.is_confirmed,
    )
