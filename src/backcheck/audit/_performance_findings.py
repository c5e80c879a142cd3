"""Write the report's findings on performance: the author's claim, the edge over buy-and-hold, and luck.

These rest on the strategy's returns. So none has the level "ok" if the examination, which is the search for
faults in the backtest, found a fault or was inconclusive.
"""

from collections.abc import Iterator

from backcheck.audit._fidelity import Fidelity
from backcheck.audit._findings import Finding, Level
from backcheck.audit._metrics import Metrics
from backcheck.audit._robustness import Robustness, beats
from backcheck.audit.claims import Claim, format_metric
from backcheck.audit.experiments._lab import Chance, Examination

SIGNIFICANCE_LEVEL = 0.05
"""The usual level under which a p-value rules out luck."""
_CONFIDENCE_LEVEL = 1 - SIGNIFICANCE_LEVEL


def claim_findings(
    claim: Claim, metrics: Metrics | None, examination: Examination, *, judge_outcome: str
) -> Iterator[Finding]:
    """Yield a finding for each part of the claim.

    `judge_outcome` is a sentence on why the judge, a language model, left some sentences unparsed. It is
    empty if no judge was asked.
    """

    def finding(level: Level, name: str, message: str) -> Finding:
        return Finding(level=level, topic="claim", name=name, message=message)

    for sentence in claim.unread:
        if sentence in claim.other_periods:
            message = f'This is about another period than the one scored, so it is untested: "{sentence}"'
        else:
            advice = judge_outcome or "Reword it, or have --judge read it."
            message = (
                f'This was not read with certainty, so it is at least partly untested: "{sentence}" {advice}'
            )
        yield finding("warning", "claim_unread", message)
    # With every sentence parsed, a score of 0.5 means that no assertion could be tested.
    if claim.score == 0.5 and not claim.unread:
        yield finding(
            "note", "claim_untestable", f"The claim asserts nothing that a backtest can test: {claim.text}"
        )
    for assertion, check in zip(claim.assertions, claim.checks, strict=True):
        reader = ", as the judge reads it" if check.read_by == "judge" else ""
        claimed = f"Claimed{reader}: {check.reading}."
        reason = "the strategy never holds a position" if metrics else "the strategy does not run"
        if metrics and metrics.exposure and check.value is not None and check.target is not None:
            value, target = (
                format_metric(assertion.metric, figure) for figure in (check.value, check.target)
            )
            reason = f"{value} against {target}"
        if check.holds is None:
            yield finding("note", "claim_untestable", f"{claimed} There is no such figure.")
        elif not check.holds:
            yield finding("problem", "claim_fails", f"{claimed} It fails: {reason}.")
        elif caveat := _caveat(examination):
            yield finding("warning", "claim_holds", f"{claimed} It holds, but only {caveat}: {reason}.")
        else:
            yield finding("ok", "claim_holds", f"{claimed} It holds: {reason}.")


def fidelity_finding(fidelity: Fidelity | str) -> Finding:
    """Return whether the judge finds that the code matches the prose. A string says why it did not judge."""
    if isinstance(fidelity, str):
        message = f"The prose was not judged: {fidelity}."
        return Finding(level="warning", topic="prose", name="unjudged", message=message)
    if fidelity.unmet:
        checks = ", ".join(fidelity.unmet).replace("_", " ")
        message = f"The judge finds that code and prose differ ({checks}). {fidelity.reason}".strip()
        return Finding(level="problem", topic="prose", name="prose_differs", message=message)
    message = "The judge finds that the code does what the prose says."
    return Finding(level="ok", topic="prose", name="prose_matches", message=message)


def edge_findings(
    metrics: Metrics, benchmark: Metrics, robustness: Robustness, examination: Examination
) -> Iterator[Finding]:
    """Yield whether the strategy beats buy-and-hold, and whether that could be fragile or lucky."""
    caveat = _caveat(examination)
    yield _benchmark_finding(metrics, benchmark, caveat)
    if examination.faults:  # An edge that comes from a fault is not worth testing.
        return
    findings = [
        *_stress_findings(robustness, has_edge=beats(metrics, benchmark), is_cleared=not caveat),
        *_luck_findings(robustness),
        *([_chance_finding(examination.chance)] if examination.chance else []),
    ]
    for finding in findings:
        if caveat and finding.level == "ok":
            finding.level = "note"
        yield finding


def _caveat(examination: Examination) -> str:
    """Return the phrase that must qualify any good result, or "" if the audit found nothing wrong."""
    if examination.faults:
        return "with look-ahead" if examination.faults[0].kind == "lookahead" else "with that fault"
    return "on figures that could not be verified" if examination.doubt else ""


def _benchmark_finding(metrics: Metrics, benchmark: Metrics, caveat: str) -> Finding:
    comparison = (
        f"Sharpe {format_metric('sharpe', metrics.sharpe)} against "
        f"{format_metric('sharpe', benchmark.sharpe)}, "
        f"return {format_metric('return', metrics.total_return)} against "
        f"{format_metric('return', benchmark.total_return)}"
    )
    if not beats(metrics, benchmark):
        wins_on_one_metric = (metrics.sharpe > benchmark.sharpe) != (
            metrics.total_return > benchmark.total_return
        )
        qualifier = " on both counts" if wins_on_one_metric else ""
        message = f"The strategy does not beat buy-and-hold{qualifier}: {comparison}."
        return Finding(level="note", topic="result", name="no_edge", message=message)
    subject = f"{caveat.capitalize()}, the strategy" if caveat else "The strategy"
    message = f"{subject} beats buy-and-hold: {comparison}."
    return Finding(
        level="note" if caveat else "ok", topic="result", name="beats_buy_and_hold", message=message
    )


def _stress_findings(robustness: Robustness, *, has_edge: bool, is_cleared: bool) -> Iterator[Finding]:
    if not robustness.stresses:
        return
    parts = []
    for stress in robustness.stresses:
        against = f" (against {stress.buy_and_hold.sharpe:.2f})" if stress in robustness.windows else ""
        parts.append(f"{stress.name} {stress.metrics.sharpe:.2f}{against}")
    sharpes = f"Sharpe: {'; '.join(parts)}."
    failed = [stress.name for stress in robustness.stresses if not stress.beats_buy_and_hold]
    if has_edge and failed:
        message = f"The edge does not survive {' or '.join(failed)}. {sharpes}"
        yield Finding(level="warning", topic="robustness", name="fragile", message=message)
    elif has_edge and is_cleared:
        message = f"The edge survives each test. {sharpes}"
        yield Finding(level="ok", topic="robustness", name="stress_tests", message=message)
    else:
        yield Finding(level="note", topic="robustness", name="stress_tests", message=sharpes)


def _luck_findings(robustness: Robustness) -> Iterator[Finding]:
    def finding(level: Level, name: str, message: str) -> Finding:
        return Finding(level=level, topic="luck", name=name, message=message)

    if robustness.excess_sharpe_interval is None:
        yield finding("warning", "too_few_bars", "There are too few bars to tell skill from luck.")
        return
    low, high = robustness.excess_sharpe_interval
    excess = (
        f"Its Sharpe ratio less buy-and-hold's is {robustness.excess_sharpe:+.2f} "
        f"(95% interval {low:+.2f} to {high:+.2f})"
    )
    if low > 0:
        yield finding("ok", "beyond_luck", f"{excess}, a lead beyond sampling error.")
    elif high < 0:
        yield finding("note", "worse", f"{excess}, a shortfall beyond sampling error.")
    else:
        level: Level = "warning" if robustness.excess_sharpe > 0 else "note"
        yield finding(level, "could_be_luck", f"{excess}, which is within sampling error.")
    if robustness.trials > 1 and robustness.deflated_sharpe is not None:
        is_sure = robustness.deflated_sharpe >= _CONFIDENCE_LEVEL
        message = (
            f"As the best of {robustness.trials:,} trials, its deflated Sharpe ratio is "
            f"{robustness.deflated_sharpe:.2f}, {'above' if is_sure else 'short of'} the "
            f"{_CONFIDENCE_LEVEL} that would rule out a lucky pick."
        )
        yield finding("ok" if is_sure else "warning", "deflated_sharpe", message)


def _chance_finding(chance: Chance) -> Finding:
    is_significant = chance.p_value < SIGNIFICANCE_LEVEL
    message = (
        f"On {chance.markets} markets with no edge, which rise or fall as the real one did, its Sharpe ratio "
        f"is {chance.mean_sharpe:.2f} on average and at most {max(chance.sharpes):.2f}. The real one is "
        f"{'more' if is_significant else 'no more'} than luck explains (p = {chance.p_value:.2f})."
    )
    return Finding(level="ok" if is_significant else "note", topic="luck", name="chance", message=message)
