"""Names what a script reports and the audit does not test, so that no green verdict seems to cover it.

A result is an equity curve that the script reports. A figure is a number that the script printed. A doubt is
a reason why the audit is inconclusive.
"""

import re

from backcheck.audit.results import (
    MAX_RESULTS,
    UNCHECKED,
    Evidence,
    Match,
    Selection,
    Shortlist,
    has_same_total,
)
from backcheck.guest.script.survey import Figure

_MAX_NAMED, _MAX_QUOTED = 12, 3
_MAX_ROWS_PER_RESULT = 4  # A statement that prints more totals than this is a log of bars or trades.
_MAX_NAME_LENGTH = 50
_YEAR = re.compile(r"\b(19|20)\d\d\b")


def untested_results(selection: Selection, shortlist: Shortlist) -> list[str]:
    """Return a phrase for each kind of reported backtest that got no verdict."""
    phrases = []
    if selection.beyond_limit:
        phrases.append(f"the results beyond the limit of {MAX_RESULTS} ({_names(selection.beyond_limit)})")
    if selection.earlier:
        phrases.append(
            f"the backtests of an earlier period, taken for training ({_names(selection.earlier)})"
        )
    if lost := _unfetched(selection):
        phrases.append(f"the series that a later run did not give again ({_names(lost)})")
    if refused := [
        match for match, reason in selection.rejected if reason != UNCHECKED and _may_be_result(match)
    ]:
        phrases.append(f"the series that it shows and that do not behave as an account ({_names(refused)})")
    if figures := _lost_totals(selection, shortlist):
        lines = "; ".join(repr(figure.text[:_MAX_NAME_LENGTH]) for figure in figures[:_MAX_QUOTED])
        phrases.append(f"the printed totals that none of its series gives ({lines})")
    return phrases


def doubt_of_selection(selection: Selection, shortlist: Shortlist) -> str | None:
    """Return a doubt if the script seems to report a strategy that was not tested.

    The same code on a further ticker is no other strategy.
    """
    for match in selection.beyond_limit:
        captions = match.printed.figure.captions if match.printed else ()
        if not shortlist.symbols_in(" ".join([*captions, match.series.label, match.reference.name])):
            return (
                f"It reports more than {MAX_RESULTS} results, and {_names([match])} is one that was not "
                "tested. --equity picks a single result."
            )
    if lost := _unfetched(selection):
        return (
            f"It also shows {_names(lost[:1])}, which a later run did not give again, so it was not tested. "
            "--equity picks a single result."
        )
    has_several_symbols = any(len(curve.reruns.panel.symbols) > 1 for curve in selection.results)
    for figure in _lost_totals(selection, shortlist):
        words = " ".join(figure.captions)
        is_further_ticker = has_several_symbols and shortlist.symbols_in(words)
        if not (is_further_ticker or _YEAR.search(words)):
            return (
                f"It also prints {figure.text!r}, and no series that it keeps gives that figure. Keep that "
                "result's equity for each bar in a variable, or pick one result with --equity."
            )
    return None


def _unfetched(selection: Selection) -> list[Match]:
    """Return the printed or plotted series that may be further results, and that a rerun failed to give."""
    unchecked = [match for match, reason in selection.rejected if reason == UNCHECKED]
    return [
        match
        for match in (*selection.lost, *unchecked)
        if match.evidence >= Evidence.PLOTTED
        and not match.summary.only_holds
        and not any(has_same_total(match, curve.match) for curve in selection.results)
    ]


def _may_be_result(match: Match) -> bool:
    """Return whether a series that was refused may yet be a backtest that goes badly wrong."""
    is_printed_as_return = match.printed is not None and match.printed.role in ("return", "annual")
    is_compounded = match.summary.form == "compounded" or (match.summary.form, match.summary.unit) == (
        "level",
        1,
    )
    is_shown = match.evidence >= Evidence.PLOTTED
    return is_shown and (is_printed_as_return or is_compounded) and match.summary.is_anchored


def _lost_totals(selection: Selection, shortlist: Shortlist) -> list[Figure]:
    """Return the figures that are printed as a result's total is, and that no series gives."""
    totals = [curve.match.printed for curve in selection.results if curve.match.printed]
    longest_column = _MAX_ROWS_PER_RESULT * (len(totals) + len(selection.benchmarks))
    return [
        labelled.figure
        for labelled in shortlist.unexplained()
        if labelled.figure.label
        and not labelled.is_of_part
        and shortlist.matcher.column_length(labelled) <= longest_column
        and any(
            labelled.figure.label.split()[-2:] == total.figure.label.split()[-2:]
            and labelled.figure.is_percent == total.figure.is_percent
            for total in totals
        )
    ]


def _names(matches: list[Match]) -> str:
    names = [_name(match)[:_MAX_NAME_LENGTH] for match in matches[:_MAX_NAMED]]
    if len(matches) > _MAX_NAMED:
        names.append(f"and {len(matches) - _MAX_NAMED} more")
    return "; ".join(names)


def _name(match: Match) -> str:
    if match.printed:
        return " ".join(match.printed.figure.text.split())
    return match.series.label or str(match.reference)
