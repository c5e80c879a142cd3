"""Write the sentences that open an audit: the reported Sharpe ratio, and how far it can be trusted.

The examination is the audit's search for faults, which are defects such as look-ahead. A doubt is a reason
why that search is inconclusive. `Chance` holds the strategy's Sharpe ratios on simulated markets in which no
strategy has an edge.
"""

from backcheck.audit._faults import FAULT_WORDS, Fault
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._performance_findings import SIGNIFICANCE_LEVEL
from backcheck.audit._record import Fix
from backcheck.audit.experiments._lab import Chance, Examination

# On markets with no edge, an honest strategy does no better than buy-and-hold or cash. If a faulty strategy's
# mean Sharpe ratio there beats both by this margin, the summary quotes that ratio as evidence.
_INFLATION_MARGIN = 0.3


def summarise(first_run: FirstRun, examination: Examination, fix: Fix | None, findings: list[Finding]) -> str:
    """Return the audit's verdict in a few sentences."""
    problems = {finding.name: finding.message for finding in findings if finding.level == "problem"}
    if not examination.faults and not first_run.has_traded:
        if first_run.doubt:
            return f"There is no verdict. {first_run.doubt}"
        return next(iter(problems.values()), "There is no verdict.")
    sharpe = first_run.metrics.sharpe if first_run.metrics else 0
    verb = "reports" if first_run.equity else "earns"
    opening = f"{verb.title()} Sharpe {sharpe:z.2f}{' on synthetic bars' if first_run.is_synthetic else ''}"
    chance = examination.chance
    if examination.faults:
        cause = _fault_clause(examination.faults[0])
        fix_sentence = f" With the fix: {fix.metrics.sharpe:z.2f}." if fix else ""
        benchmark_sharpe = first_run.scoring.stretch.buy_and_hold_metrics().sharpe if first_run.scoring else 0
        if chance and chance.mean_sharpe > max(benchmark_sharpe, 0) + _INFLATION_MARGIN:
            no_edge_clause = f"It {verb} {chance.mean_sharpe:z.2f} on markets with no edge"
            return f"{opening}. {no_edge_clause}, because {cause}.{fix_sentence}"
        return f"{opening}, which cannot be trusted, because {cause}.{fix_sentence}"
    if examination.doubt:
        # The doubt may end with a long list of choices for --equity, which the summary leaves out.
        return f"{opening}, which could not be verified. {examination.doubt.partition(' --equity')[0]}"
    if "ruined" in problems:
        return f"{opening}, but the account was ruined."
    sentences = [f"{opening}, and no fault was found."]
    if chance:
        sentences.append(
            f"It {verb} {chance.mean_sharpe:z.2f} on markets with no edge, so {_luck_clause(sharpe, chance)} "
            f"(p = {chance.p_value:z.2f})."
        )
    if examination.not_testable:
        sentences.append(f"This could not be tested: {'; '.join(examination.not_testable)}.")
    return " ".join(sentences)


def _fault_clause(fault: Fault) -> str:
    if not fault.line:
        return f"it {FAULT_WORDS[fault.kind]}"
    module = f" of {fault.file}" if fault.file else ""
    return f"line {fault.line}{module} {FAULT_WORDS[fault.kind]}"


def _luck_clause(sharpe: float, chance: Chance) -> str:
    if chance.p_value < SIGNIFICANCE_LEVEL:
        return "luck is an unlikely cause"
    return "it could be luck" if sharpe > max(chance.mean_sharpe, 0) else "it shows no skill"
