"""Write the sentences that open an audit: the reported Sharpe ratio, and how far it can be trusted."""

from backcheck.audit._faults import FAULT_WORDS, Fault
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._performance_findings import SIGNIFICANT
from backcheck.audit._record import Fix
from backcheck.audit.experiments._lab import Chance, Examination

# A fault visibly inflates the result if, with no edge, the Sharpe ratio is this far above buy-and-hold's.
_INFLATED = 0.3


def summarise(first_run: FirstRun, examination: Examination, fix: Fix | None, findings: list[Finding]) -> str:
    """Return the audit's bottom line."""
    problems = {finding.name: finding.message for finding in findings if finding.level == "problem"}
    if not examination.faults and not first_run.has_traded:
        if first_run.doubt:
            return f"There is no verdict. {first_run.doubt}"
        return next(iter(problems.values()), "There is no verdict.")
    sharpe = first_run.metrics.sharpe if first_run.metrics else 0
    verb = "reports" if first_run.equity else "earns"
    opening = f"{verb.title()} Sharpe {sharpe:.2f}{' on synthetic bars' if first_run.is_synthetic else ''}"
    chance = examination.chance
    if examination.faults:
        cause = _cause(examination.faults[0])
        fixed = f" With the fix: {fix.metrics.sharpe:.2f}." if fix else ""
        holding = first_run.scoring.stretch.buy_and_hold_metrics().sharpe if first_run.scoring else 0
        if chance and chance.mean_sharpe > max(holding, 0) + _INFLATED:
            no_edge = f"It {verb} {chance.mean_sharpe:.2f} on markets with no edge"
            return f"{opening}. {no_edge}, because {cause}.{fixed}"
        return f"{opening}, which cannot be trusted, because {cause}.{fixed}"
    if examination.doubt:
        # The list of other series that a doubt may end with is too long for the bottom line.
        return f"{opening}, which could not be verified. {examination.doubt.partition(' --equity')[0]}"
    if "ruined" in problems:
        return f"{opening}, but the account was ruined."
    sentences = [f"{opening}, and no fault was found."]
    if chance:
        sentences.append(
            f"It {verb} {chance.mean_sharpe:.2f} on markets with no edge, so {_luck(sharpe, chance)} "
            f"(p = {chance.p_value:.2f})."
        )
    if examination.not_testable:
        sentences.append(f"This could not be tested: {'; '.join(examination.not_testable)}.")
    return " ".join(sentences)


def _cause(fault: Fault) -> str:
    if not fault.line:
        return f"it {FAULT_WORDS[fault.kind]}"
    module = f" of {fault.file}" if fault.file else ""
    return f"line {fault.line}{module} {FAULT_WORDS[fault.kind]}"


def _luck(sharpe: float, chance: Chance) -> str:
    if chance.p_value < SIGNIFICANT:
        return "luck is an unlikely cause"
    return "it could be luck" if sharpe > max(chance.mean_sharpe, 0) else "it shows no skill"
