"""Take an audit from the first run to its record: run the experiments, try fixes, and gather the findings.

The first run is the strategy's run on the real prices. The experiments rerun the strategy on altered prices,
and an `Examination` holds their outcome. A fault is a defect in the backtest. A finding is a statement in the
report. The claim is what the author says that the strategy achieves. A judge is a language model that reads
the author's text.
"""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from backcheck.audit._cautions import bracket_findings, ruin_findings
from backcheck.audit._defined_run import OwnResultError
from backcheck.audit._examination import find_faults, measure_chance, open_lab, open_work, summarise_lookahead
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._findings import Finding, examination_findings
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow, Metrics
from backcheck.audit._performance_findings import claim_findings, edge_findings, fidelity_finding
from backcheck.audit._price_findings import price_caveats, price_findings
from backcheck.audit._record import Audit, Fix
from backcheck.audit._robustness import measure_robustness
from backcheck.audit._summary import summarise
from backcheck.audit._track import TrackRecord
from backcheck.audit._work import Work
from backcheck.audit.blame import Edit, Sources, propose_fixes
from backcheck.audit.claims import Claim, check_claim, claim_prompt, find_claim, with_judges_reading
from backcheck.audit.experiments._lab import Examination, Lab
from backcheck.engine import Execution
from backcheck.errors import InputError, UnscoredError
from backcheck.market import Floats
from backcheck.options import AuditOptions
from backcheck.replies import Judge
from backcheck.storage import as_text

# Each fix that is tried costs a whole set of experiments.
_MAX_FIXES_TRIED = 3
# More fills would only make the HTML report long.
_MAX_FILLS_SHOWN = 200
_NET_OF_COSTS = re.compile(r"(?i)\b(after|net of|including)( \w+){0,2} (costs?|fees|commissions?|slippage)")


@dataclass(frozen=True)
class Exhibits:
    """The series that an audit's HTML report plots. They are not stored in the `Audit` record."""

    track: TrackRecord | None
    scored: BarWindow | None
    """The bars over which the metrics are computed."""
    no_edge_returns: list[Floats]
    """The strategy's returns on each simulated market in which no strategy has an edge."""
    fills: list[tuple[str, Execution]] = field(default_factory=list)
    """The earliest fills, each paired with its date."""


def conclude(
    first_run: FirstRun,
    options: AuditOptions,
    *,
    file: str | None,
    notice: str | None,
    prose: str,
    judge: Judge | None,
    deadline: float = 0,
) -> tuple[Audit, Exhibits]:
    """Run the experiments, check the claim, and return the audit's record with the series to plot.

    `file` is the name of the audited file. `prose` is the author's description of the strategy. `notice`
    is a warning about what was audited, such as that only the strategy class in the file was run.
    """
    work = open_work(first_run, options)
    examination = _examine(first_run, options, work)
    fix = None
    if isinstance(examination, Lab) and not options.verdict_only:
        measure_chance(examination)
        fix = _find_fix(first_run, examination, options, work)
    subject, track, metrics = first_run.subject, first_run.track, first_run.metrics
    scored = first_run.scoring.stretch if first_run.scoring else None
    benchmark = scored.buy_and_hold_metrics() if scored else None
    claim, judge_outcome = _check_claim(
        as_text(options.claim or "") or find_claim(prose), first_run, benchmark, judge
    )
    fidelity = _judge_fidelity(judge, prose, first_run.code.text) if judge else None

    anomaly_findings = list(price_findings(first_run))
    findings = [*first_run.findings, *anomaly_findings, *_fault_findings(first_run, examination)]
    if metrics or not first_run.doubt:
        findings += claim_findings(claim, metrics, examination, judge_outcome=judge_outcome)
    if first_run.commission == 0 and claim.assertions and _NET_OF_COSTS.search(claim.text or ""):
        message = "The claim speaks of costs, and none were charged. Give --commission."
        findings.append(Finding(level="warning", topic="claim", name="claim_without_costs", message=message))
    if fidelity:
        findings.append(fidelity_finding(fidelity))
    robustness = None
    if track and scored and metrics and benchmark and first_run.has_traded:
        robustness = measure_robustness(track, scored, trials=options.trials, seed=_seed(options))
        findings += edge_findings(metrics, benchmark, robustness, examination)

    audit = Audit(
        summary=" ".join(
            [summarise(first_run, examination, fix, findings), *price_caveats(anomaly_findings)]
        ),
        notice=notice,
        verdict=examination.verdict,
        faults=[
            fault.model_copy(update={"file": fault.file or file}) if fault.line else fault
            for fault in examination.faults
        ],
        mend=fix,
        chance=examination.chance,
        untested=[*examination.unfinished, *examination.not_testable],
        form=first_run.form,
        framework=first_run.framework,
        symbol=", ".join(first_run.symbols),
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
        seed=_seed(options),
        ran=first_run.ran,
        traded=first_run.has_traded,
        rejected_orders=first_run.rejections,
        metrics=metrics,
        buy_and_hold=benchmark,
        lookahead=summarise_lookahead(examination),
        claim=claim,
        prose=fidelity if isinstance(fidelity, Fidelity) else None,
        robustness=robustness,
        findings=[_with_module_line(finding, first_run.sources) for finding in findings],
        code=first_run.code.text,
        first_line=first_run.code.first_line,
        versions=first_run.versions,
    )
    fills = []
    if subject:
        fills = [(subject.label(fill.bar), fill) for fill in subject.observed.fills[:_MAX_FILLS_SHOWN]]
    return audit, Exhibits(track, scored, examination.no_edge_returns, fills)


def _seed(options: AuditOptions) -> int:
    return options.seed % 2**32  # NumPy takes no larger seed.


def _examine(first_run: FirstRun, options: AuditOptions, work: Work) -> Examination:
    """Search for faults, if the first run allows any experiment."""
    if lab := open_lab(first_run, options, work):
        return find_faults(lab)
    reason = "The strategy never holds a position." if first_run.ran else "The strategy does not run."
    return Examination(doubt=first_run.doubt or reason)


def _fault_findings(first_run: FirstRun, examination: Examination) -> Iterator[Finding]:
    """Yield the findings of the experiments, and any warning of a ruined account or of ambiguous exits."""
    subject = first_run.subject
    # Only a `Lab` has run experiments. Without a lab or a doubt, the strategy failed or never traded, and an
    # earlier finding already says so.
    if isinstance(examination, Lab) or first_run.doubt:
        yield from examination_findings(
            examination, shows_decisions=bool(subject and subject.shows_decisions)
        )
    if examination.faults and first_run.doubt:
        yield Finding(level="note", topic="result", name="other_results", message=first_run.doubt)
    if first_run.track and first_run.scoring:
        yield from ruin_findings(first_run.track, first_run.scoring.stretch)
    if subject:
        yield from bracket_findings(subject.observed)


def _with_module_line(finding: Finding, sources: Sources | None) -> Finding:
    """Add the text of the finding's source line, if that line is in an imported module."""
    if not (finding.file and finding.line and sources):
        return finding
    lines = sources.files.get(finding.file, "").split("\n")
    return finding.model_copy(update={"module_line": "".join(lines[finding.line - 1 : finding.line])})


def _find_fix(first_run: FirstRun, examination: Examination, options: AuditOptions, work: Work) -> Fix | None:
    """Try edits of the code. Return the first edit after which the strategy trades and shows no fault."""
    sources, subject = first_run.sources, first_run.subject
    if not (sources and subject and examination.faults):
        return None
    fault = examination.faults[0]
    for edit in islice(propose_fixes(sources, fault.kind, fault.location), _MAX_FIXES_TRIED):
        if not work.affords(2):
            break
        work.spend(2)
        try:
            edited_run = first_run.rerun_edited(edit)
        except (InputError, OwnResultError):
            continue
        if not (edited_run.metrics and edited_run.has_traded):
            continue
        if _examine(edited_run, options, work).verdict == "none_found":
            return Fix(diff=_diff(sources, edit), metrics=edited_run.metrics)
    return None


def _diff(sources: Sources, edit: Edit) -> str:
    """Return the edit as a unified diff. The two header lines are kept only for an imported module."""
    before, after = sources.files[edit.file].split("\n"), edit.text.split("\n")
    lines = difflib.unified_diff(before, after, edit.file, edit.file, n=0, lineterm="")
    return "\n".join(islice(lines, 0 if edit.file else 2, None))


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
