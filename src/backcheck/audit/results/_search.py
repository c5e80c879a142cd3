"""Runs a script, lists the series in its variables (a survey), and ranks them to find its equity curve.

If no variable holds a likely equity curve when the script ends, the script is run again. The second run also
records the values that variables take inside loops, such as a balance that is updated on each bar.
"""

import re

from backcheck.audit.results._ranking import Ranking, rank
from backcheck.engine import Failure, WholeScript, WholeScriptReport


def search_result(script: WholeScript, seconds: float) -> tuple[WholeScriptReport, Ranking] | Failure:
    """Return the report of the script's run and the ranking of its series, or the failure of the run."""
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
    ranking = rank(report.survey, script.capitals, script.equity)
    if report.used and not report.raised and _result_may_be_in_loop(ranking):
        # Recording values inside loops is slow, so it is done only when needed. `report.used` lists the
        # prices that the script read.
        loop_report = script.survey(seconds, follows_loops=True)
        if isinstance(loop_report, WholeScriptReport):
            loop_ranking = rank(loop_report.survey, script.capitals, script.equity)
            if loop_ranking.best and loop_ranking.best.reference.is_in_loop:
                return loop_report, loop_ranking
    return report, ranking


def _may_have_divided_by_zero(report: WholeScriptReport) -> bool:
    if report.raised and report.raised.type in ("ZeroDivisionError", "OverflowError"):
        return True
    return bool(re.search(r"\b(inf|nan)\b", report.output))


def _result_may_be_in_loop(ranking: Ranking) -> bool:
    best = ranking.best
    if best is None:
        return True
    is_doubtful = not best.is_dated or best.summary.only_holds or bool(ranking.unexplained)
    return is_doubtful and best.reference.kind != "run"
