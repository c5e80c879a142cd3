"""Surveys a script and ranks its series. If its variables hold no good result, its loops are followed too."""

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
        report = script.survey(seconds)  # Only a finite result can be shown to rest on that price.
    if isinstance(report, Failure):
        return report
    ranking = rank(report.survey, script.capitals, script.equity)
    if report.used and not report.raised and _may_hide_in_loop(ranking):
        # Following loops is slow, so it is a second attempt.
        followed = script.survey(seconds, follows_loops=True)
        if isinstance(followed, WholeScriptReport):
            with_loops = rank(followed.survey, script.capitals, script.equity)
            if with_loops.best and with_loops.best.reference.is_in_loop:
                return followed, with_loops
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
