"""From a strategy's first run to everything that can be said of it."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from time import monotonic

from backcheck.audit import _findings as findings
from backcheck.audit._cautions import of_ruin, of_stops_and_targets
from backcheck.audit._defined_run import OwnResultError
from backcheck.audit._examination import Lookahead, examine, summarise_lookahead
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.audit._price_findings import caveats, of_price_faults
from backcheck.audit._record import Audit, Mend
from backcheck.audit._robustness import robustness
from backcheck.audit._summary import bottom_line
from backcheck.audit._track import TrackRecord
from backcheck.audit.blame import propose_fixes
from backcheck.audit.claims._checking import judge_claim, with_judges_reading
from backcheck.audit.claims._judging import claim_prompt
from backcheck.audit.claims._reading import claim_in
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._lab import Examination, Lab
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
    first_run: FirstRun,
    notice: str | None,
    prose: str,
    options: AuditOptions,
    judge: Judge | None,
    deadline: float,
    progress: Progress,
) -> tuple[Audit, Exhibits]:
    found = _examine(first_run, options, deadline, progress)
    lookahead = summarise_lookahead(found)
    mend = _mend(first_run, found, options, deadline, progress)
    subject, track, metrics = first_run.subject, first_run.track, first_run.metrics
    scored = first_run.scoring.stretch if first_run.scoring else None
    benchmark = scored.of_buy_and_hold() if scored else None
    symbol = ", ".join(first_run.symbols)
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
    fidelity = judge and _judged(judge, prose, first_run.code.text)
    is_traded = bool(metrics and metrics.exposure)
    tests = (
        robustness(track, scored, trials=options.trials, seed=options.seed % 2**32)
        if track and scored and is_traded
        else None
    )

    flaw = next(("look-ahead" if each.kind == "lookahead" else "that fault" for each in found.faults), "")
    of_prices = list(of_price_faults(first_run))
    told = [*first_run.findings, *of_prices, *_of_examination(first_run, found, lookahead)]
    told += of_ruin(track, scored) if track and scored else []
    told += of_stops_and_targets(subject.observed) if subject else []
    if metrics or not first_run.doubt:
        told += findings.of_claim(claim, metrics, flaw=flaw, judge_said=judge_said)
    if first_run.commission == 0 and claim.assertions and _NET_OF_COSTS.search(claim.text or ""):
        message = "The claim speaks of costs, and none were charged. Give --commission."
        told.append(Finding(level="warning", topic="claim", name="claim_without_costs", message=message))
    told += [findings.of_fidelity(fidelity)] if fidelity else []
    told += findings.of_edge(metrics, benchmark, tests, flaw=flaw) if metrics and benchmark and tests else []
    told += [findings.of_chance(found.chance)] if found.chance and not flaw else []
    audit = Audit(
        summary=" ".join([bottom_line(first_run, found, mend, told), *caveats(of_prices)]),
        notice=notice,
        verdict=found.verdict,
        faults=found.faults,
        mend=mend,
        chance=found.chance,
        untested=[*found.unfinished, *found.not_testable],
        form=first_run.form,
        framework=first_run.framework,
        symbol=symbol,
        symbols=first_run.symbols,
        is_synthetic=first_run.is_synthetic,
        served=first_run.served,
        modules=first_run.modules,
        equity=first_run.equity,
        candidates=first_run.candidates,
        timeframe=str(scored.bars.timeframe) if scored else None,
        start=scored.bars.label(scored.start) if scored else None,
        end=scored.bars.label(scored.end - 1) if scored else None,
        bars=len(scored) if scored else 0,
        warm_up_bars=scored.start if scored else 0,
        bars_hash=first_run.bars_hash,
        cash=first_run.cash,
        commission=first_run.commission,
        seed=options.seed % 2**32,
        ran=first_run.ran,
        traded=is_traded,
        rejected_orders=first_run.rejections,
        metrics=metrics,
        buy_and_hold=benchmark,
        lookahead=lookahead,
        claim=claim,
        prose=fidelity if isinstance(fidelity, Fidelity) else None,
        robustness=tests,
        findings=told,
        code=first_run.code.text,
        first_line=first_run.code.first_line,
        versions=first_run.versions,
    )
    fills = (
        [(subject.panel.label(each.bar), each) for each in subject.observed.fills[:200]] if subject else []
    )
    return audit, Exhibits(track, scored, found.no_edge_returns, fills)


def _of_examination(first_run: FirstRun, found: Examination, lookahead: Lookahead) -> Iterator[Finding]:
    if found.leak:
        yield findings.of_lookahead(lookahead)
    elif found.faults:
        yield from map(findings.of_fault, found.faults)
    elif not found.doubt:
        yield Finding(
            level="ok",
            topic="lookahead",
            name="none_found",
            message=f"No fault found. {lookahead.detail}",
        )
    elif first_run.doubt or (first_run.metrics and first_run.metrics.exposure):
        yield Finding(
            level="problem",
            topic="lookahead",
            name="inconclusive",
            message=f"It could not be cleared. {found.doubt}",
        )
    if found.faults and first_run.doubt:
        yield Finding(level="note", topic="result", name="other_results", message=first_run.doubt)
    if found.unfinished:
        message = f"Untested for lack of time: {', '.join(found.unfinished)}. Raise --budget."
        yield Finding(level="warning", topic="runs", name="out_of_budget", message=message)
    for name, remark in found.remarks.items():
        yield Finding(level=remark.level, topic="orders", name=name, message=remark.message)


def _examine(
    first_run: FirstRun,
    options: AuditOptions,
    deadline: float,
    progress: Progress,
    *,
    with_chance: bool = True,
) -> Examination:
    subject = first_run.subject
    if subject is None or first_run.scoring is None or not (first_run.has_traded or subject.shows_decisions):
        reason = "The strategy never holds a position." if first_run.ran else "The strategy does not run."
        return Examination(doubt=first_run.doubt or reason)
    budget = Budget.for_audit(subject, cuts=options.cuts, seconds=deadline - monotonic())
    budget = replace(budget, measures_chance=with_chance)
    return examine(
        Lab(
            subject,
            budget,
            first_run.scoring,
            options.seed % 2**32,
            progress,
            first_run.scoring.stretch.start,
            doubt=first_run.doubt,
        )
    )


def _mend(
    first_run: FirstRun, found: Examination, options: AuditOptions, deadline: float, progress: Progress
) -> Mend | None:
    sources, subject = first_run.sources, first_run.subject
    if not (sources and subject and found.faults and (fault := found.faults[0]).line):
        return None
    for edit in islice(propose_fixes(sources, fault.kind, fault.location), _MENDS_TRIED):
        if monotonic() + 2 * subject.seconds > deadline:
            break
        try:
            again = first_run.rerun_edited(edit)
        except (InputError, OwnResultError):
            continue
        if (
            again.metrics
            and again.has_traded
            and _examine(again, options, deadline, progress, with_chance=False).verdict == "none_found"
        ):
            lines = difflib.unified_diff(
                sources.files[edit.file].split("\n"), edit.text.split("\n"), n=0, lineterm=""
            )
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
