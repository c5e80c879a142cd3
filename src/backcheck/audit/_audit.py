"""Everything that can be learnt about one strategy on one asset."""

import ast
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from backcheck.audit import _findings as findings
from backcheck.audit._claim_reading import claim_in
from backcheck.audit._claims import Claim, judge_claim
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._lookahead import Budget, Lookahead, find_lookahead
from backcheck.audit._metrics import Metrics, Stretch
from backcheck.audit._robustness import Robustness, robustness
from backcheck.audit._subjects import ClassSubject, FunctionSubject, Subject
from backcheck.audit._track import Track, backtest_track, signal_track
from backcheck.engine import Backtest, Engine, Failure
from backcheck.errors import InputError, UnscoredError
from backcheck.replies import Judge, extract_code, extract_prose, parse_python
from backcheck.runs import Record, Text

_LARGEST_POSITION = 1e6


@dataclass(frozen=True, kw_only=True)
class Options:
    cash: float
    commission: float
    claim: str | None
    trials: int
    cuts: int | None
    seed: int


class Audit(Record):
    form: Literal["function", "class"]
    symbol: Text
    timeframe: str
    start: str
    end: str
    """The first and the last bar scored."""
    bars: int
    warm_up_bars: int
    bars_hash: str
    cash: float
    commission: float
    seed: int
    ran: bool
    traded: bool
    rejected_orders: int
    metrics: Metrics | None
    buy_and_hold: Metrics
    lookahead: Lookahead
    claim: Claim
    prose: Fidelity | None
    robustness: Robustness | None
    findings: list[findings.Finding]
    code: Text
    """What was run. Every `line` counts in the file that was given, where this begins on `first_line`."""
    first_line: int
    versions: dict[str, str] = {}  # noqa: RUF012 - pydantic copies defaults.

    def source_line(self, line: int) -> str:
        index = line - self.first_line
        return "".join(self.code.split("\n")[max(index, 0) : max(index + 1, 0)]).strip()[:200]


@dataclass(frozen=True)
class _Outcome:
    failure: Failure | None = None
    track: Track | None = None
    subject: Subject[Any] | None = None
    run: Backtest | None = None


def audit_strategy(
    text: str, name: str, scored: Stretch, engine: Engine, options: Options, judge: Judge | None
) -> tuple[Audit, Track | None]:
    """`text` is a program or a model's reply. Raises `InputError` if it holds no strategy."""
    code, prose, bars = extract_code(text), extract_prose(text), scored.bars
    if not code or not (form := _form(code)):
        raise InputError(
            f"There is neither a function strategy(df) nor a subclass of backtrader.Strategy in {name}."
        )
    # Code that was put together from several blocks is not found, and counts from 1.
    first_line = text.count("\n", 0, max(text.rfind(code), 0)) + 1
    # Blank lines in front make every line number one of the user's own file.
    outcome = _run("\n" * (first_line - 1) + code, form, scored, engine, options)
    benchmark, track = scored.of_buy_and_hold(), outcome.track
    metrics = scored.of_strategy(track) if track else None
    lookahead = Lookahead(verdict="inconclusive", detail="The strategy does not run.")
    if subject := outcome.subject:
        lookahead = find_lookahead(
            subject, Budget.for_audit(subject, options.cuts), first_scored=scored.start
        )
    claim = judge_claim(options.claim or claim_in(prose), metrics, benchmark)
    fidelity = judge and _judged(judge, prose, code)
    tests = (
        robustness(track, scored, trials=options.trials, seed=options.seed)
        if track and metrics and metrics.exposure
        else None
    )

    peeks = lookahead.verdict == "leak"
    found = [findings.of_failure(outcome.failure)] if outcome.failure else []
    if track and metrics:
        found += findings.of_trading(metrics, outcome.run, float(np.abs(scored.cut(track.exposure)).max()))
        found.append(findings.of_lookahead(lookahead))
    found += findings.of_claim(claim, metrics, peeks=peeks)
    found += [findings.of_fidelity(fidelity)] if fidelity else []
    found += findings.of_edge(metrics, benchmark, tests, peeks=peeks) if metrics and tests else []
    audit = Audit(
        form=form,
        symbol=bars.symbol,
        timeframe=str(bars.timeframe),
        start=bars.label(scored.start),
        end=bars.label(scored.end - 1),
        bars=len(scored),
        warm_up_bars=scored.start,
        bars_hash=bars.fingerprint,
        cash=options.cash,
        commission=options.commission,
        seed=options.seed,
        ran=track is not None,
        traded=bool(metrics and metrics.exposure),
        rejected_orders=outcome.run.reported.rejections if outcome.run else 0,
        metrics=metrics,
        buy_and_hold=benchmark,
        lookahead=lookahead,
        claim=claim,
        prose=fidelity if isinstance(fidelity, Fidelity) else None,
        robustness=tests,
        findings=found,
        code=code,
        first_line=first_line,
    )
    return audit, track


def _form(code: str) -> Literal["function", "class"] | None:
    try:
        tree = parse_python(code)
    except SyntaxError:
        return "function" if "def strategy" in code else "class"
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    if (
        any("Strategy" in ast.unparse(base) for node in classes for base in node.bases)
        and "backtrader" in code
    ):
        return "class"
    defined = {
        getattr(node, "name", None) or getattr(node, "id", None)
        for each in tree.body
        for node in [each, *getattr(each, "targets", [])]
    }
    if "strategy" in defined:
        return "function"
    return "class" if classes else None


def _run(code: str, form: str, scored: Stretch, engine: Engine, options: Options) -> _Outcome:
    bars, cash, commission = scored.bars, options.cash, options.commission
    try:
        parse_python(code)
    except SyntaxError as error:
        return _Outcome(
            Failure("syntax_error", f"SyntaxError: {error.msg}.", "Correct the syntax there.", error.lineno)
        )
    if form == "class":
        run = engine.run(code, bars, cash=cash, commission=commission, watch=True)
        if run.error:
            return _Outcome(run.error)
        subject = ClassSubject(engine, code, bars, run, cash=cash, commission=commission)
        return _Outcome(None, backtest_track(run, bars, cash=cash, commission=commission), subject, run)
    [call] = engine.call(code, bars, [len(bars)])
    if call.signal is None:
        return _Outcome(call.failure)
    if np.abs(call.signal).max() > _LARGEST_POSITION:
        detail = (
            f"On {bars.label(int(np.abs(call.signal).argmax()))} its position is "
            f"{np.abs(call.signal).max():g}."
        )
        return _Outcome(
            Failure("invalid_signal", detail, "A position is a share of the account: 1 is fully long.")
        )
    return _Outcome(
        None,
        signal_track(call.signal, bars, commission),
        FunctionSubject(engine, code, bars, call.signal, call.seconds),
    )


def _judged(judge: Judge, prose: str, code: str) -> Fidelity | str:
    if not prose:
        return "there is none"
    prompt = fidelity_prompt(prose, code)
    try:
        return read_fidelity(judge(prompt), prompt)
    except UnscoredError as error:
        return str(error)
