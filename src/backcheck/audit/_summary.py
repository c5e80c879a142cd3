"""Write the sentences that open an audit: the reported figure, the restated one, and what most limits it.

A fault is a defect such as look-ahead, and the restated result is the result without its faults. A doubt is a
reason why the audit is inconclusive. The headline is the main result of a script that reports several.
"""

import math
from collections.abc import Iterator, Sequence

from backcheck.audit._audited_result import AuditedResult
from backcheck.audit._faults import FAULT_WORDS, Fault
from backcheck.audit._findings import Finding
from backcheck.audit._performance_findings import CONFIDENCE_LEVEL, SIGNIFICANCE_LEVEL
from backcheck.audit.claims import format_metric

# On markets with no edge, an honest strategy does no better than buy-and-hold or cash. If a faulty strategy's
# mean Sharpe ratio there beats both by this margin, the summary quotes that ratio as evidence.
_INFLATION_MARGIN = 0.3
# Longer lists are cut short. The report's findings have them whole.
_MAX_LISTED = 4
# A warning on one of these topics limits what an honest result is worth, and so is said at the start.
# A printed Sharpe ratio stands alone if it is this near that of the curve.
_ALIKE_FRACTION, _ALIKE_SHARPE = 0.2, 0.3
_LIMITING_TOPICS = ("trading", "parameters")


def verdict_sentence(results: Sequence[AuditedResult]) -> str:
    """Return the verdict on faults alone, which is known before the rest of the audit."""
    if faults := [fault for result in results for fault in result.faults]:
        return f"Verdict: faulty, because {_fault_clause(faults[0])}."
    if any(result.examination.doubt for result in results):
        return "Verdict: inconclusive."
    return "Verdict: no fault was found."


def summarise(results: Sequence[AuditedResult], findings: list[Finding]) -> str:
    """Return the audit in a few sentences. The first of `results` is the headline, and has the `findings`."""
    headline, *others = results
    uncleared = [result for result in others if result.examination.verdict != "none_found"]
    uncleared.sort(key=lambda result: not result.faults)
    if not uncleared:
        sentences = [*_result_sentences(headline, findings)]
        if others and headline.examination.verdict == "none_found":
            sentences.append(f"None of its {len(results)} results shows a fault.")
            sentences.append(f"The figures above are those of {_quoted(headline)}.")
    else:
        # The worst news comes first, so that a clean headline cannot be taken for a clean script.
        shown = [*uncleared[:1], headline] if not headline.faults else [headline, *uncleared[:1]]
        count = len(uncleared) + (headline.examination.verdict != "none_found")
        sentences = [f"Of its {len(results)} results, {count} {'was' if count == 1 else 'were'} not cleared."]
        for result in shown:
            own_findings = findings if result is headline else []
            sentences.append(f"{_quoted(result)}: {' '.join(_result_sentences(result, own_findings))}")
    untested = list(dict.fromkeys(phrase for result in results for phrase in result.untested))
    if untested and headline.first_run.has_traded:
        sentences.append(f"This was not tested: {_short_list(untested, '; ')}.")
    return " ".join(sentences)


def _result_sentences(result: AuditedResult, findings: list[Finding]) -> Iterator[str]:
    problems = {finding.name: finding.message for finding in findings if finding.level == "problem"}
    first_run, doubt = result.first_run, result.examination.doubt
    if result.faults:
        yield from _faulty_sentences(result)
    elif not first_run.has_traded and first_run.doubt:
        yield f"There is no verdict. {first_run.doubt}"
    elif not first_run.has_traded:
        yield next(iter(problems.values()), "There is no verdict.")
    elif doubt:
        # The doubt may end with a long list of choices for --equity, which the summary leaves out.
        yield f"{_reported(result)}, which could not be verified. {doubt.partition(' --equity')[0]}"
    elif "ruined" in problems:
        yield f"{_reported(result)}, but the account was ruined."
    else:
        yield f"{_reported(result)}, and no fault was found."
        for finding in findings:
            if finding.level == "warning" and finding.topic in _LIMITING_TOPICS:
                yield finding.message
        yield from _luck_sentences(result)


def _reported(result: AuditedResult) -> str:
    """Return the clause that opens the summary. Only what the program prints is said to be reported."""
    first_run = result.first_run
    printed, metrics = first_run.printed, first_run.metrics
    bars = " on synthetic bars" if first_run.is_synthetic else ""
    sharpe = f"Sharpe {format_metric('sharpe', metrics.sharpe if metrics else 0)}"
    shown = []
    # A script prints the figures of its own dates, and not those of the window that the user chose.
    if not (result.options.start or result.options.end):
        if printed.sharpe is not None:
            shown.append(f"Sharpe {format_metric('sharpe', printed.sharpe)}")
        if printed.total_return is not None:
            shown.append(f"a return of {format_metric('return', printed.total_return)}")
        elif printed.final_value is not None:
            shown.append(f"a final value of {printed.final_value:,.2f}")
        elif printed.annual_return is not None:
            shown.append(f"{format_metric('return', printed.annual_return)} a year")
    if not shown:
        total = f" and a return of {format_metric('return', metrics.total_return)}" if metrics else ""
        return f"Earns {sharpe}{total}{bars}"
    reported = f"Reports {' and '.join(shown)}{bars}"
    # Some conventions are usual and yet flatter, such as 252 trades a year for a few long ones.
    is_alike = printed.sharpe is not None and math.isclose(
        printed.sharpe, metrics.sharpe if metrics else 0, rel_tol=_ALIKE_FRACTION, abs_tol=_ALIKE_SHARPE
    )
    return reported if is_alike else f"{reported} (its curve has {sharpe})"


def _faulty_sentences(result: AuditedResult) -> Iterator[str]:
    causes = _short_list(list(dict.fromkeys(map(_fault_clause, result.faults))), ", and ")
    if restated := result.restated:
        about = "about " if restated.is_estimate else ""
        yield f"{_reported(result)}."
        yield (
            f"Restated, it has {about}Sharpe {format_metric('sharpe', restated.sharpe)} and a return of "
            f"{about}{format_metric('return', restated.total_return)}, because {causes}."
        )
        if restated.is_estimate:
            yield "The restatement is an estimate."
        return
    yield f"{_reported(result)}, which cannot be trusted, because {causes}."
    chance, benchmark = result.examination.chance, result.buy_and_hold
    if chance and benchmark and chance.mean_sharpe > max(benchmark.sharpe, 0) + _INFLATION_MARGIN:
        yield f"Even on markets with no edge it has Sharpe {chance.mean_sharpe:z.2f}."


def _fault_clause(fault: Fault) -> str:
    """Return a clause on a fault. Its line is stated as fact only if an experiment confirmed it."""
    words = FAULT_WORDS[fault.kind]
    if not fault.line:
        return f"it {words}"
    place = f"line {fault.line}"
    if fault.file:
        place += f" of {fault.file}"
    if fault.cell:
        place += f" (cell {fault.cell})"
    return f"{place} {words}" if fault.is_confirmed else f"it {words}, probably on {place}"


def _luck_sentences(result: AuditedResult) -> Iterator[str]:
    """Yield what the tests of luck showed. They know of no other trials than those of --trials."""
    robustness, chance, metrics = result.robustness, result.examination.chance, result.first_run.metrics
    if robustness and robustness.trials > 1:
        best = f"As the best of {robustness.trials:,} trials"
        if (deflated := robustness.deflated_sharpe) is None:
            yield f"{best}, on so few bars, it could well be luck."
        elif deflated < CONFIDENCE_LEVEL:
            yield f"{best}, it could well be luck: its deflated Sharpe ratio is {deflated:z.2f}."
        else:
            yield f"{best}, it has a deflated Sharpe ratio of {deflated:z.2f}, above {CONFIDENCE_LEVEL}."
    elif chance and metrics:
        if chance.p_value < SIGNIFICANCE_LEVEL:
            meaning = "luck alone seldom gives its result, unless it is the best of many that were tried"
        elif metrics.sharpe > max(chance.mean_sharpe, 0):
            meaning = "it could be luck"
        else:
            meaning = "it shows no skill"
        yield (
            f"On markets with no edge it has Sharpe {chance.mean_sharpe:z.2f}, so {meaning} "
            f"(p = {chance.p_value:z.2f})."
        )


def _quoted(result: AuditedResult) -> str:
    return f'"{result.first_run.name}"'


def _short_list(phrases: list[str], separator: str) -> str:
    rest = len(phrases) - _MAX_LISTED
    return separator.join([*phrases[:_MAX_LISTED], *([f"{rest} more"] if rest > 0 else [])])
