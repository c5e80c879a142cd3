"""An audit's bottom line."""

from backcheck.audit._faults import FAULT_WORDS
from backcheck.audit._findings import SIGNIFICANT, Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._record import Mend
from backcheck.audit.experiments._lab import Examination

_INFLATED = 0.3


def bottom_line(first_run: FirstRun, found: Examination, mend: Mend | None, findings: list[Finding]) -> str:
    metrics, chance = first_run.metrics, found.chance
    problems = {each.name: each.message for each in findings if each.level == "problem"}
    if not found.faults and not (metrics and metrics.exposure):
        return (
            f"No verdict. {first_run.doubt}"
            if first_run.doubt
            else next(iter(problems.values()), "No verdict.")
        )
    verb = "reports" if first_run.equity else "earns"
    lead = (
        f"{verb.title()} Sharpe "
        f"{metrics.sharpe if metrics else 0:.2f}{' on synthetic bars' if first_run.is_synthetic else ''}"
    )
    for fault in found.faults[:1]:
        cause = f"{f'line {fault.line}' if fault.line else 'it'} {FAULT_WORDS[fault.kind]}"
        mended = f" Mended: {mend.metrics.sharpe:.2f}." if mend else ""
        held = first_run.scoring.stretch.of_buy_and_hold().sharpe if first_run.scoring else 0
        if chance and chance.mean_sharpe > max(held, 0) + _INFLATED:
            return (
                f"{lead}. It {verb} {chance.mean_sharpe:.2f} on markets with no edge, because "
                f"{cause}.{mended}"
            )
        return f"{lead}, which cannot be trusted, because {cause}.{mended}"
    if found.doubt:
        return f"{lead}, which could not be verified. {found.doubt.partition(' --equity')[0]}"
    if "ruined" in problems:
        return f"{lead}, but the account was ruined."
    if chance is None:
        return f"{lead}, and no fault was found."
    meaning = (
        "so luck is an unlikely cause"
        if chance.p_value < SIGNIFICANT
        else "so it could be luck"
        if metrics and metrics.sharpe > max(chance.mean_sharpe, 0)
        else "so it shows no skill"
    )
    return (
        f"{lead}, and no fault was found. It {verb} {chance.mean_sharpe:.2f} on markets with no edge, "
        f"{meaning} (p = {chance.p_value:.2f})."
    )
