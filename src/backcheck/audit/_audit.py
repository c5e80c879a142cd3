"""From a strategy's first run to everything that can be said of it."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic

from backcheck.audit import _findings as findings
from backcheck.audit._baseline import Baseline
from backcheck.audit._cautions import of_ruin, of_stops_and_targets
from backcheck.audit._defined_run import OwnResultError
from backcheck.audit._examination import Examination, examine
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._findings import Finding
from backcheck.audit._mends import mends
from backcheck.audit._metrics import BarWindow
from backcheck.audit._price_findings import caveats, of_price_faults
from backcheck.audit._program import Code
from backcheck.audit._record import Audit, Mend
from backcheck.audit._robustness import robustness
from backcheck.audit._summary import bottom_line
from backcheck.audit._track import TrackRecord
from backcheck.audit.claims._checking import judge_claim, with_judges_reading
from backcheck.audit.claims._judging import claim_prompt
from backcheck.audit.claims._reading import claim_in
from backcheck.audit.experiments import Decider
from backcheck.engine import Execution
from backcheck.errors import InputError, UnscoredError
from backcheck.market import Floats
from backcheck.options import AuditOptions
from backcheck.replies import Judge
from backcheck.storage import Progress, as_text

_MENDS_TRIED = 3
_NET_OF_COSTS = re.compile(r"(?i)\b(after|net of|including)( \w+){0,2} (costs?|fees|commissions?|slippage)")


@dataclass(frozen=True)
class Exhibits:
    """The series behind an audit, for its page."""

    track: TrackRecord | None
    scored: BarWindow | None
    no_edge_returns: list[Floats]
    fills: list[tuple[str, Execution]] = field(default_factory=list)
    """Each with its date."""


def conclude(
    baseline: Baseline,
    notice: str | None,
    prose: str,
    options: AuditOptions,
    judge: Judge | None,
    deadline: float,
    progress: Progress,
) -> tuple[Audit, Exhibits]:
    found = examine(baseline, options, deadline, progress)
    mend = _mend(baseline, found, options, deadline, progress)
    subject, track, metrics = baseline.subject, baseline.track, baseline.metrics
    scored = baseline.scoring.stretch if baseline.scoring else None
    benchmark = scored.of_buy_and_hold() if scored else None
    symbol = ", ".join(baseline.symbols)
    claim, judge_said = (
        judge_claim(as_text(options.claim or "") or claim_in(prose), metrics, benchmark, symbol),
        "",
    )
    if judge and claim.unread:
        prompt = claim_prompt(claim.unread, symbol)
        try:
            claim = with_judges_reading(claim, judge(prompt), prompt, metrics, benchmark)
            judge_said = "The judge finds more in it than this backtest can test."
        except UnscoredError as error:
            judge_said = f"Nor did the judge read it: {error}."
    fidelity = judge and _judged(judge, prose, baseline.code.text)
    is_traded = bool(metrics and metrics.exposure)
    tests = (
        robustness(track, scored, trials=options.trials, seed=options.seed % 2**32)
        if track and scored and is_traded
        else None
    )

    flaw = next(("look-ahead" if each.kind == "lookahead" else "that fault" for each in found.faults), "")
    of_prices = list(of_price_faults(baseline))
    told = [*baseline.findings, *of_prices, *_of_examination(baseline, found)]
    told += of_ruin(track, scored) if track and scored else []
    told += of_stops_and_targets(subject.observed) if subject else []
    if metrics or not baseline.doubt:
        told += findings.of_claim(claim, metrics, flaw=flaw, judge_said=judge_said)
    if baseline.commission == 0 and claim.assertions and _NET_OF_COSTS.search(claim.text or ""):
        message = "The claim speaks of costs, and none were charged. Give --commission."
        told.append(Finding(level="warning", topic="claim", name="claim_without_costs", message=message))
    told += [findings.of_fidelity(fidelity)] if fidelity else []
    told += findings.of_edge(metrics, benchmark, tests, flaw=flaw) if metrics and benchmark and tests else []
    told += [findings.of_chance(found.chance)] if found.chance and not flaw else []
    audit = Audit(
        summary=" ".join([bottom_line(baseline, found, mend, told), *caveats(of_prices)]),
        notice=notice,
        verdict=found.verdict,
        faults=found.faults,
        mend=mend,
        chance=found.chance,
        untested=found.untested,
        form=baseline.form,
        framework=baseline.framework,
        symbol=symbol,
        symbols=baseline.symbols,
        is_synthetic=baseline.is_synthetic,
        served=baseline.served,
        modules=baseline.modules,
        equity=baseline.equity,
        candidates=baseline.candidates,
        timeframe=str(scored.bars.timeframe) if scored else None,
        start=scored.bars.label(scored.start) if scored else None,
        end=scored.bars.label(scored.end - 1) if scored else None,
        bars=len(scored) if scored else 0,
        warm_up_bars=scored.start if scored else 0,
        bars_hash=baseline.bars_hash,
        cash=baseline.cash,
        commission=baseline.commission,
        seed=options.seed % 2**32,
        ran=baseline.ran,
        traded=is_traded,
        rejected_orders=baseline.rejections,
        metrics=metrics,
        buy_and_hold=benchmark,
        lookahead=found.lookahead,
        claim=claim,
        prose=fidelity if isinstance(fidelity, Fidelity) else None,
        robustness=tests,
        findings=told,
        code=baseline.code.text,
        first_line=baseline.code.first_line,
        versions=baseline.versions,
    )
    fills = (
        [(subject.panel.label(each.bar), each) for each in subject.observed.fills[:200]] if subject else []
    )
    return audit, Exhibits(track, scored, found.no_edge_returns, fills)


def _of_examination(baseline: Baseline, found: Examination) -> Iterator[Finding]:
    if isinstance(baseline.subject, Decider) or any(each.kind == "lookahead" for each in found.faults):
        yield findings.of_lookahead(found.lookahead)
    elif found.faults:
        yield from map(findings.of_fault, found.faults)
    elif not found.doubt:
        yield Finding(
            level="ok",
            topic="lookahead",
            name="none_found",
            message=f"No fault found. {found.lookahead.detail}",
        )
    elif baseline.doubt or (baseline.metrics and baseline.metrics.exposure):
        yield Finding(
            level="problem",
            topic="lookahead",
            name="inconclusive",
            message=f"It could not be cleared. {found.doubt}",
        )
    if found.faults and baseline.doubt:
        yield Finding(level="note", topic="result", name="other_results", message=baseline.doubt)
    if found.untested:
        message = f"Untested for lack of time: {', '.join(found.untested)}. Raise --budget."
        yield Finding(level="warning", topic="runs", name="out_of_budget", message=message)
    for name, message in found.remarks.items():
        yield Finding(
            level="warning" if name == "random" else "note", topic="orders", name=name, message=message
        )


def _mend(
    baseline: Baseline, found: Examination, options: AuditOptions, deadline: float, progress: Progress
) -> Mend | None:
    code = baseline.code
    for edited in islice(
        (each for fault in found.faults for each in mends(code.padded, fault)), _MENDS_TRIED
    ):
        if not baseline.subject or monotonic() + 2 * baseline.subject.seconds > deadline:
            break
        try:
            again = baseline.again(Code(edited[code.first_line - 1 :], code.first_line))
        except (InputError, OwnResultError):
            continue
        if (
            again.metrics
            and again.metrics.exposure
            and examine(again, options, deadline, progress, with_chance=False).verdict == "none_found"
        ):
            lines = difflib.unified_diff(code.padded.split("\n"), edited.split("\n"), n=0, lineterm="")
            return Mend(diff="\n".join(islice(lines, 2, None)), metrics=again.metrics)
    return None


def _judged(judge: Judge, prose: str, code: str) -> Fidelity | str:
    if not prose:
        return "there is none"
    prompt = fidelity_prompt(prose, code)
    try:
        return read_fidelity(judge(prompt), prompt)
    except UnscoredError as error:
        return str(error)
