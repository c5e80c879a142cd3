"""Take an audit from the first run to its record: audit each result, check the claim, gather the findings.

The first run is the strategy's run on the real prices. A result is an equity curve that it reports, and the
headline is the main one. A fault is a defect in the backtest. A finding is a statement in the report. The
claim is what the author says that the strategy achieves. A judge is a language model that reads the author's
text.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import get_args

from backcheck.audit._audited_result import AuditedResult
from backcheck.audit._cautions import bracket_findings, ruin_findings
from backcheck.audit._examination import open_work, summarise_lookahead
from backcheck.audit._exhibits import Exhibits
from backcheck.audit._faults import Fault
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._findings import Finding, Level, examination_findings, fault_finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import Metrics
from backcheck.audit._performance_findings import claim_findings, edge_findings, fidelity_finding
from backcheck.audit._price_findings import price_caveats, price_findings
from backcheck.audit._record import Audit, ResultAudit, Verdict
from backcheck.audit._summary import summarise, verdict_sentence
from backcheck.audit._trading_findings import trading_limits
from backcheck.audit.blame import Sources
from backcheck.audit.claims import Claim, check_claim, claim_prompt, find_claim, with_judges_reading
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.parameters import parameter_findings
from backcheck.audit.restatement import Restated
from backcheck.errors import UnscoredError
from backcheck.options import AuditOptions
from backcheck.replies import Judge
from backcheck.storage import as_text

_NET_OF_COSTS = re.compile(r"(?i)\b(after|net of|including)( \w+){0,2} (costs?|fees|commissions?|slippage)")
# The report lists problems first, then warnings. The routine findings keep their own order.
_PLACE_OF_LEVEL: dict[Level, int] = {"problem": 0, "warning": 1, "ok": 2, "note": 2}


def conclude(
    first_run: FirstRun,
    options: AuditOptions,
    *,
    file: str | None,
    notice: str | None,
    prose: str,
    judge: Judge | None,
) -> tuple[Audit, Exhibits]:
    """Audit each result, check the claim, and return the audit's record with the series to plot.

    `file` is the audited file's path in its project. `prose` is the author's description of the strategy.
    `notice` is a warning about what was audited, such as that only the strategy class in the file was run.
    """
    results = _audit_results(first_run, options)
    headline, project = results[0], first_run.project
    examination, scored = headline.examination, headline.scored
    claim, judge_outcome = _check_claim(
        as_text(options.claim or "") or find_claim(prose), first_run, headline.buy_and_hold, judge
    )
    fidelity = _judge_fidelity(judge, prose, first_run.code.text) if judge else None

    anomaly_findings = list(price_findings(first_run))
    findings = [*first_run.findings, *anomaly_findings, *_result_findings(headline)]
    if first_run.metrics or not first_run.doubt:
        findings += claim_findings(claim, first_run.metrics, examination, judge_outcome=judge_outcome)
    if first_run.commission == 0 and claim.assertions and _NET_OF_COSTS.search(claim.text or ""):
        message = "The claim speaks of costs, and none were charged. Give --commission."
        findings.append(Finding(level="warning", topic="claim", name="claim_without_costs", message=message))
    if fidelity:
        findings.append(fidelity_finding(fidelity))
    if first_run.metrics and headline.buy_and_hold and headline.robustness:
        findings += edge_findings(first_run.metrics, headline.buy_and_hold, headline.robustness, examination)
    summary = " ".join([summarise(results, findings), *price_caveats(anomaly_findings)])
    if len(results) > 1:
        findings = [_naming(finding, headline) if finding.is_verdict else finding for finding in findings]
        findings += _findings_of_other_results(results)
    findings.sort(key=lambda finding: _PLACE_OF_LEVEL[finding.level])

    audit = Audit(
        summary=summary,
        notice=notice,
        verdict=min((result.examination.verdict for result in results), key=get_args(Verdict).index),
        faults=[_in_file(fault, file) for fault in _distinct_faults(results)],
        results=[_result_record(result, file) for result in results if result.first_run.metrics],
        printed=first_run.printed,
        restated=_restated_in_file(headline.restated, file),
        trading=headline.books.trading if headline.books else None,
        mend=next(filter(None, (result.restatement and result.restatement.fix for result in results)), None),
        chance=examination.chance,
        parameters=[
            parameter.model_copy(update={"file": parameter.file or file})
            for parameter in headline.neighbourhoods.parameters
        ],
        untested=list(dict.fromkeys(phrase for result in results for phrase in result.untested)),
        form=first_run.form,
        framework=first_run.framework,
        symbol=", ".join(first_run.symbols),
        symbols=first_run.symbols,
        is_synthetic=first_run.is_synthetic,
        root=project.root and as_text(str(project.root)),
        entry=file,
        project_paths=sorted(as_text(os.path.relpath(path, project.root)) for path in project.touched),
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
        seed=options.numpy_seed,
        ran=first_run.ran,
        traded=first_run.has_traded,
        rejected_orders=first_run.rejections,
        metrics=first_run.metrics,
        buy_and_hold=headline.buy_and_hold,
        lookahead=summarise_lookahead(examination),
        claim=claim,
        prose=fidelity if isinstance(fidelity, Fidelity) else None,
        robustness=headline.robustness,
        findings=[_with_module_line(finding, first_run.sources) for finding in findings],
        code=first_run.code.text,
        first_line=first_run.code.first_line,
        versions=first_run.versions,
    )
    return audit, Exhibits.of(headline)


def _audit_results(first_run: FirstRun, options: AuditOptions) -> list[AuditedResult]:
    """Audit each result, the headline first. The verdict is announced before the slower steps begin."""
    work = open_work(first_run, options)
    results = [AuditedResult.examine(run, options, work) for run in (first_run, *first_run.others)]
    if options.on_verdict and not options.verdict_only and first_run.has_traded:
        options.on_verdict(verdict_sentence(results))
    for result in results:
        # A result without a fault is its own restatement, which costs no run.
        if not (options.verdict_only and result.faults):
            result.restate()
    if not options.verdict_only:
        results[0].measure_chance()
        results[0].move_parameters()
    return results


def _distinct_faults(results: Sequence[AuditedResult]) -> list[Fault]:
    """Return every fault. One mistake that spoils several results is listed once."""
    faults: list[Fault] = []
    for result in results:
        known = {(fault.kind, fault.location) for fault in faults}
        faults += [fault for fault in result.faults if (fault.kind, fault.location) not in known]
    return faults


def _in_file(fault: Fault, file: str | None) -> Fault:
    """Return the fault with its file named, also where that is the audited file itself."""
    return fault.for_record().model_copy(update={"file": fault.file or file} if fault.line else {})


def _restated_in_file(restated: Restated | None, file: str | None) -> Restated | None:
    if restated is None:
        return None
    steps = [
        step.model_copy(update={"file": step.file or file} if step.line else {}) for step in restated.steps
    ]
    return restated.model_copy(update={"steps": steps})


def _result_record(result: AuditedResult, file: str | None) -> ResultAudit:
    first_run = result.first_run
    return ResultAudit(
        name=first_run.name,
        verdict=result.examination.verdict,
        metrics=first_run.metrics,
        faults=[_in_file(fault, file) for fault in result.faults],
        printed=first_run.printed,
        restated=_restated_in_file(result.restated, file),
        trading=result.books.trading if result.books else None,
        buy_and_hold=result.buy_and_hold,
        symbols=first_run.symbols,
        equity=first_run.equity,
        untested=result.untested,
    )


def _result_findings(result: AuditedResult) -> Iterator[Finding]:
    """Yield the findings of the experiments and the books, and any warning of ruin or of ambiguous exits."""
    first_run, examination = result.first_run, result.examination
    subject = first_run.subject
    shows_decisions = bool(subject and subject.shows_decisions)
    for fault in result.faults:
        yield fault_finding(fault, shows_decisions=shows_decisions)
    # Only a `Lab` has run experiments. Without a lab or a doubt, the strategy failed or never traded, and an
    # earlier finding already says so.
    if isinstance(examination, Lab) or first_run.doubt:
        yield from examination_findings(examination, result.untested, shows_decisions=shows_decisions)
    if result.faults and first_run.doubt:
        yield Finding(level="note", topic="result", name="other_results", message=first_run.doubt)
    if first_run.track and result.scored:
        yield from ruin_findings(first_run.track, result.scored)
    if subject:
        yield from bracket_findings(subject.observed)
    if result.books and first_run.metrics and not result.faults:
        yield from trading_limits(result.books.trading, first_run.metrics.sharpe)
    yield from parameter_findings(result.neighbourhoods, trials=result.options.trials)


def _findings_of_other_results(results: Sequence[AuditedResult]) -> Iterator[Finding]:
    """Yield the faults and doubts of the results after the headline. `results[]` has their other figures."""
    known = {(fault.kind, fault.location) for fault in results[0].faults}
    for result in results[1:]:
        for fault in result.faults:
            if (fault.kind, fault.location) not in known:
                known.add((fault.kind, fault.location))
                yield _naming(fault_finding(fault, shows_decisions=False), result)
        if result.examination.verdict == "inconclusive":
            message = f"The audit was inconclusive. {result.examination.doubt}"
            finding = Finding(level="problem", topic="lookahead", name="inconclusive", message=message)
            yield _naming(finding, result)


def _naming(finding: Finding, result: AuditedResult) -> Finding:
    return finding.model_copy(update={"message": f'"{result.first_run.name}": {finding.message}'})


def _with_module_line(finding: Finding, sources: Sources | None) -> Finding:
    """Add the text of the finding's source line, if that line is in an imported module."""
    if not (finding.file and finding.line and sources):
        return finding
    lines = sources.files.get(finding.file, "").split("\n")
    return finding.model_copy(update={"module_line": "".join(lines[finding.line - 1 : finding.line])})


def _check_claim(
    text: str | None, first_run: FirstRun, benchmark: Metrics | None, judge: Judge | None
) -> tuple[Claim, str]:
    """Return the checked claim, and a sentence that explains why the judge left any part untested."""
    metrics, symbol, dates = first_run.metrics, ", ".join(first_run.symbols), None
    if first_run.scoring:
        scored = first_run.scoring.stretch
        dates = scored.bars.frame.index[scored.start], scored.bars.frame.index[scored.end - 1]
    claim = check_claim(text, metrics, benchmark, symbol, dates)
    if not (judge and claim.for_judge):
        return claim, ""
    prompt = claim_prompt(claim.for_judge, symbol)
    try:
        claim = with_judges_reading(claim, judge(prompt), prompt, metrics, benchmark)
    except UnscoredError as error:
        return claim, f"The judge could not read it either: {error}."
    return claim, "The judge finds more in it than this backtest can test."


def _judge_fidelity(judge: Judge, prose: str, code: str) -> Fidelity | str:
    """Return the judge's verdict on whether the code matches the prose, or why there is no verdict."""
    if not prose:
        return "there is none"
    prompt = fidelity_prompt(prose, code)
    try:
        return read_fidelity(judge(prompt), prompt)
    except UnscoredError as error:
        return str(error)
