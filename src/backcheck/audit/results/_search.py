"""Runs a script, lists the series that it keeps (a survey), and ranks them as candidates for its result.

If no variable holds a good result when the script ends, it is run again, and the values that variables take
inside its loops are recorded too.
"""

import re

from backcheck.audit.results._ranking import Ranking, rank
from backcheck.engine import Failure, WholeScript, WholeScriptReport


def search_result(script: WholeScript, seconds: float) -> tuple[WholeScriptReport, Ranking] | Failure:
    """Return the report of the script's first run with its ranking, or why there is no report."""
    report = script.survey(seconds)
    if (
        isinstance(report, WholeScriptReport)
        and _may_have_divided_by_zero(report)
        and script.lift_zero_prices()
    ):
        # Try again with prices of 0 raised slightly. A later experiment can then show that the result
        # rests on such a price, which it cannot do for an infinite result.
        report = script.survey(seconds)
    if isinstance(report, Failure):
        return report
    ranking = rank(report.survey, script.capitals, script.equity)
    if report.used and not report.raised and _may_hide_in_loop(ranking):
        # Following loops is slow, so it is a second attempt.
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


def _may_hide_in_loop(ranking: Ranking) -> bool:
    best = ranking.best
    if best is None:
        return True
    is_doubtful = not best.is_dated or best.summary.only_holds or bool(ranking.unexplained)
    return is_doubtful and best.reference.kind != "run"
