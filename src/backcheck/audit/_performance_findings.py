"""Write the report's findings on performance: the author's claim, the edge over buy-and-hold, and luck.

A finding is a statement in the report. The examination is the audit's search for faults, such as look-ahead.
If it found a fault or was inconclusive, the returns cannot be trusted, and no finding on them gets the level
"ok".
"""

from collections.abc import Iterator

from backcheck.audit._fidelity import Fidelity
from backcheck.audit._findings import Finding, Level
from backcheck.audit._metrics import Metrics
from backcheck.audit._robustness import Robustness, beats
from backcheck.audit.claims import Claim, format_metric
from backcheck.audit.experiments._lab import Chance, Examination

SIGNIFICANCE_LEVEL = 0.05
"""A result with a p-value below this is taken not to be luck."""
CONFIDENCE_LEVEL = 1 - SIGNIFICANCE_LEVEL


def claim_findings(
    claim: Claim, metrics: Metrics | None, examination: Examination, *, judge_outcome: str
) -> Iterator[Finding]:
    """Yield a finding for each part of the claim.

    Sentences that the claim parser cannot parse may be passed to a judge, which is a language model.
    A sentence that the judge does not parse either gets a warning. `judge_outcome` is the text that ends that
    warning, and says what came of asking the judge. It is empty if no judge was asked.
    """

    def make_finding(level: Level, name: str, message: str) -> Finding:
        return Finding(level=level, topic="claim", name=name, message=message)

    for sentence in claim.unread:
        if sentence in claim.other_periods:
            message = f'This is about another period than the one scored, so it is untested: "{sentence}"'
        else:
            advice = judge_outcome or "Reword it, or have --judge read it."
            message = (
                f'This was not read with certainty, so it is at least partly untested: "{sentence}" {advice}'
            )
        yield make_finding("warning", "claim_unread", message)
    # `claim.score` is 0 if an assertion fails, and 1 if the whole claim was tested and holds. Otherwise it is
    # 0.5: either a sentence was not parsed, or no assertion can be tested.
    if claim.score == 0.5 and not claim.unread:
        yield make_finding(
            "note", "claim_untestable", f"The claim asserts nothing that a backtest can test: {claim.text}"
        )
    for assertion, check in zip(claim.assertions, claim.checks, strict=True):
        attribution = ", as the judge reads it" if check.read_by == "judge" else ""
        claimed = f"Claimed{attribution}: {check.reading}."
        if not metrics:
            reason = "the strategy does not run"
        elif not metrics.exposure or check.value is None or check.target is None:
            reason = "the strategy never holds a position"
        else:
            value, target = (
                format_metric(assertion.metric, figure) for figure in (check.value, check.target)
            )
            reason = f"{value} against {target}"
        if check.holds is None:
            yield make_finding("note", "claim_untestable", f"{claimed} There is no such figure.")
        elif not check.holds:
            yield make_finding("problem", "claim_fails", f"{claimed} It fails: {reason}.")
        elif caveat := _caveat(examination):
            yield make_finding("warning", "claim_holds", f"{claimed} It holds, but only {caveat}: {reason}.")
        else:
            yield make_finding("ok", "claim_holds", f"{claimed} It holds: {reason}.")


def fidelity_finding(fidelity: Fidelity | str) -> Finding:
    """Return a finding on whether the code matches the author's description.

    `fidelity` is the judge's verdict, or a string that says why there is no verdict.
    """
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
        *_stress_findings(robustness, has_edge=beats(metrics, benchmark), is_verified=not caveat),
        *_luck_findings(robustness),
        *([_chance_finding(examination.chance, robustness.trials)] if examination.chance else []),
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


def _stress_findings(robustness: Robustness, *, has_edge: bool, is_verified: bool) -> Iterator[Finding]:
    """Yield a finding on the stress tests: higher costs, delayed trades and other windows."""
    if not robustness.stresses:
        return
    parts = []
    for stress in robustness.stresses:
        benchmark_note = (
            f" (against {stress.buy_and_hold.sharpe:z.2f})" if stress in robustness.windows else ""
        )
        parts.append(f"{stress.name} {stress.metrics.sharpe:z.2f}{benchmark_note}")
    sharpes = f"Sharpe: {'; '.join(parts)}."
    failed = [stress.name for stress in robustness.stresses if not stress.beats_buy_and_hold]
    if has_edge and failed:
        message = f"The edge does not survive {' or '.join(failed)}. {sharpes}"
        yield Finding(level="warning", topic="robustness", name="fragile", message=message)
    elif has_edge and is_verified:
        untested = "" if robustness.costs else " Costs and delay were not tested."
        message = f"It beats buy-and-hold in each of these tests. {sharpes}{untested}"
        yield Finding(level="ok", topic="robustness", name="stress_tests", message=message)
    else:
        yield Finding(level="note", topic="robustness", name="stress_tests", message=sharpes)


def _luck_findings(robustness: Robustness) -> Iterator[Finding]:
    def make_finding(level: Level, name: str, message: str) -> Finding:
        return Finding(level=level, topic="luck", name=name, message=message)

    if robustness.excess_sharpe_interval is None:
        yield make_finding("warning", "too_few_bars", "There are too few bars to tell skill from luck.")
        return
    low, high = robustness.excess_sharpe_interval
    excess = (
        f"Its Sharpe ratio less buy-and-hold's is {robustness.excess_sharpe:+.2f} "
        f"(95% interval {low:+.2f} to {high:+.2f})"
    )
    if low > 0:
        yield make_finding("ok", "beyond_luck", f"{excess}, a lead beyond sampling error.")
    elif high < 0:
        yield make_finding("note", "worse", f"{excess}, a shortfall beyond sampling error.")
    else:
        level: Level = "warning" if robustness.excess_sharpe > 0 else "note"
        yield make_finding(level, "could_be_luck", f"{excess}, which is within sampling error.")
    if robustness.trials > 1 and robustness.deflated_sharpe is not None:
        is_significant = robustness.deflated_sharpe >= CONFIDENCE_LEVEL
        message = (
            f"As the best of {robustness.trials:,} trials, its deflated Sharpe ratio is "
            f"{robustness.deflated_sharpe:z.2f}, {'above' if is_significant else 'short of'} the "
            f"{CONFIDENCE_LEVEL} that would rule out a lucky pick."
        )
        yield make_finding("ok" if is_significant else "warning", "deflated_sharpe", message)


def _chance_finding(chance: Chance, trials: int) -> Finding:
    is_significant = chance.p_value < SIGNIFICANCE_LEVEL
    message = (
        f"On {chance.markets} markets with no edge, which rise or fall as the real market did, its Sharpe "
        f"ratio is {chance.mean_sharpe:z.2f} on average and at most {max(chance.sharpes):.2f}. "
        "Its Sharpe ratio on the real market is "
        f"{'more' if is_significant else 'no more'} than luck explains in a single trial "
        f"(p = {chance.p_value:z.2f})."
    )
    return Finding(
        level="ok" if is_significant and trials == 1 else "note", topic="luck", name="chance", message=message
    )
