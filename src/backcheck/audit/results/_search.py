"""Runs a script, lists the series in its variables (a survey), and shortlists those that may be results.

If the variables that the script ends with do not explain what it prints, the script is run again. The second
run also records the values that variables take inside loops, such as a balance that is updated on each bar.
"""

import re

from backcheck.audit.results._matching import Evidence
from backcheck.audit.results._shortlist import Shortlist, has_same_total
from backcheck.engine import Failure, WholeScript, WholeScriptReport


def survey_script(script: WholeScript, seconds: float) -> tuple[WholeScriptReport, Shortlist] | Failure:
    """Return the report of the script's run and the shortlist of its series, or the failure of the run."""

    def shortlist_of(report: WholeScriptReport) -> Shortlist:
        return Shortlist(report.survey, script.capitals, script.panel.symbols, script.equity)

    report = script.survey(seconds)
    if (
        isinstance(report, WholeScriptReport)
        and _may_have_divided_by_zero(report)
        and script.lift_zero_prices()
    ):
        # `lift_zero_prices` has raised prices of 0 slightly, so try again for a finite result. The audit can
        # then show that the result depends on those bad prices. It cannot show that for an infinite result.
        report = script.survey(seconds)
    if isinstance(report, Failure):
        return report
    shortlist = shortlist_of(report)
    # Recording values inside loops is slow, so it is done only when needed.
    if script.panel.assets and _result_may_be_in_loop(report, shortlist, script.equity):
        loop_report = script.survey(seconds, follows_loops=True)
        if isinstance(loop_report, WholeScriptReport) and bool(loop_report.raised) == bool(report.raised):
            return loop_report, shortlist_of(loop_report)
    return report, shortlist


def _may_have_divided_by_zero(report: WholeScriptReport) -> bool:
    if report.raised and report.raised.type in ("ZeroDivisionError", "OverflowError"):
        return True
    return bool(re.search(r"\b(inf|nan)\b", report.output))


def _result_may_be_in_loop(report: WholeScriptReport, shortlist: Shortlist, equity: str | None) -> bool:
    if report.raised and (report.raised.type in ("OutOfTime", "TooMuchOutput") or not report.survey.figures):
        return False
    if equity:
        return not any(match.series.is_dated for match in shortlist.matches)
    strategies = [match for match in shortlist.reported if not match.summary.only_holds]
    if any(match.is_framework for match in strategies):
        return False
    dated = [match for match in strategies if match.series.is_dated]
    is_stated = any(match.evidence == Evidence.STATED for match in dated)
    has_undated = any(not any(has_same_total(match, twin) for twin in dated) for match in strategies)
    if has_undated or not (dated or report.raised):
        return True
    return report.survey.has_long_loop and (not is_stated or bool(shortlist.unexplained()))
