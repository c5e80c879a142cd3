"""Decides which of a script's series is its result, which is the equity curve that the audit tests.

The input is a survey: a list of the series in the script's variables, and of the numbers (figures) that the
script printed. A match pairs a series with a figure that the series reproduces. A `Reference` says where the
script keeps a series. Its kind is "run" if the series comes from a backtesting framework.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from backcheck.audit.results import _weights as weights
from backcheck.audit.results._labels import LabelledFigure
from backcheck.audit.results._matching import Match, Matcher
from backcheck.engine import Survey
from backcheck.guest.script.reference import Reference
from backcheck.guest.script.survey import Surveyed, Target

_MAX_OTHERS = 8  # The number of runners-up that the user is offered as choices for --equity.
# Two series whose total growth agrees within this relative tolerance are the same result.
_GROWTH_TOLERANCE = 1e-4
# One tie-breaker is the number of bars with a non-zero return. It is rounded on a log scale with this step,
# so that counts within about 20% of each other usually tie.
_ACTIVITY_RESOLUTION = 0.2


@dataclass(frozen=True)
class Ranking:
    """A script's likeliest result, and its rivals."""

    best: Match | None
    target: Target | None
    """The directions with which a later run of the script finds the series `best`."""
    others: list[Match]
    """The runners-up, without duplicates and without series that are just buy-and-hold."""
    is_tied: bool
    """True if another result scores about as high as `best`."""
    unexplained: str | None
    """A printed line with a total return or final value that no series reproduces.

    None if there is no such line, or if `best` is convincing anyway.
    """


def rank(survey: Survey, capitals: Sequence[float], equity: str | None = None) -> Ranking:
    """Rank the surveyed series by how well they reproduce what the script printed.

    `capitals` are the sums of money that the script may start with. `equity` is the value of --equity. If it
    is given, only the series of that name is ranked, to decide whether it holds account values or returns.
    """
    matcher = Matcher(survey.figures, capitals)
    candidates = _named_series(survey, equity) if equity else survey.series
    matches = [match for series in candidates for match in matcher.matches(series, is_named=bool(equity))]
    distinct: list[Match] = []
    for match in sorted(matches, key=_sort_key, reverse=True):
        if len(distinct) <= _MAX_OTHERS and not any(_is_same_result(match, better) for better in distinct):
            distinct.append(match)
    unexplained = _last_unexplained_total(matcher.figures, matches)
    if not distinct:
        return Ranking(None, None, [], False, unexplained)
    best, *others = distinct
    is_convincing = best.score >= weights.MIN_CONVINCING_SCORE or best.reference.kind == "run"
    return Ranking(
        best=best,
        target=_target(best, survey, equity if candidates is survey.evaluated else None),
        others=[match for match in others if not match.summary.only_holds],
        is_tied=any(match.score > best.score - weights.TIE_MARGIN for match in others),
        unexplained=None if is_convincing else unexplained,
    )


def _named_series(survey: Survey, equity: str) -> list[Surveyed]:
    """Return the series that --equity selects. It is tried as a full name, an expression, then a column."""

    def select(is_selected: Callable[[Reference], bool]) -> list[Surveyed]:
        narrowed = (
            series._replace(references=list(filter(is_selected, series.references)))
            for series in survey.series
        )
        return [series for series in narrowed if series.references]

    return (
        select(lambda reference: str(reference) == equity)
        or survey.evaluated
        or select(lambda reference: bool(reference.path) and reference.path[-1].text == equity)
    )


def _sort_key(match: Match) -> tuple[float, ...]:
    """Order by score. A tie goes to the figure printed last, and then to the most detailed series."""
    reference, summary = match.reference, match.summary
    is_framework = reference.kind == "run"
    return (
        round(match.score / weights.TIE_MARGIN),
        match.printed.order if match.printed else -1,
        is_framework,
        match.is_dated,
        round(math.log(abs(summary.active_bars) + 1) / _ACTIVITY_RESOLUTION),
        reference.kind not in ("product", "sum"),
        summary.form == "level",
        match.score,
        0 if is_framework else -len(str(reference)),
    )


def _is_same_result(first: Match, second: Match) -> bool:
    if first.reference == second.reference or (first.printed and first.printed is second.printed):
        return True
    return math.isclose(1 + first.summary.total, 1 + second.summary.total, rel_tol=_GROWTH_TOLERANCE)


def _last_unexplained_total(figures: list[LabelledFigure], matches: list[Match]) -> str | None:
    explained = {match.printed for match in matches}
    totals = [
        labelled
        for labelled in figures
        if labelled.role in ("return", "value")
        and labelled.figure.digits > 1  # A single digit is more likely a count.
        and labelled.headline_score > weights.MAX_SECONDARY_HEADLINE_SCORE
        and not labelled.is_in_dated_row
        and labelled not in explained
    ]
    return totals[-1].figure.text if totals else None


def _target(match: Match, survey: Survey, expression: str | None) -> Target:
    target = Target(match.reference, match.summary.form, match.summary.unit, expression)
    if match.printed is None:
        return target
    figure = match.printed.figure
    print_count = sum(
        (printed.location, printed.label) == (figure.location, figure.label) for printed in survey.figures
    )
    return target._replace(figure=figure, role=match.printed.role, is_printed_once=print_count == 1)
