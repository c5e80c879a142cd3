"""Decides which of a script's series is its result, which is the equity curve that the audit tests.

The only input from the script is a survey: the series that it kept, and the numbers (figures) that it
printed. A match pairs a series with a figure that it reproduces. A reference of the kind "run" is the result
of a backtesting framework.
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

_MAX_OTHERS = 8  # The user is shown these, to pick from with --equity.
# Two series whose total growth agrees within this relative tolerance are the same result.
_GROWTH_TOLERANCE = 1e-4
# Counts of bars with a non-zero return rank as equal if they differ by less than about this fraction.
_ACTIVITY_RESOLUTION = 0.2


@dataclass(frozen=True)
class Ranking:
    """A script's likeliest result, and its rivals."""

    best: Match | None
    target: Target | None
    """How another run finds `best`."""
    others: list[Match]
    """Distinct results that rank lower, apart from those that only hold an asset."""
    is_tied: bool
    """True if another result scores about as high as `best`."""
    unexplained: str | None
    """A printed row with a total that no series gives, unless `best` is convincing without it."""


def rank(survey: Survey, capitals: Sequence[float], equity: str | None = None) -> Ranking:
    """Rank the surveyed series by how well they reproduce what the script printed.

    `capitals` are the sums of money that the script may start with. With `equity`, only the series of that
    name are ranked. That is still needed, to decide whether they hold account values or returns.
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
        is_tied=any(match.score > best.score - weights.TIE for match in others),
        unexplained=None if is_convincing else unexplained,
    )


def _named_series(survey: Survey, equity: str) -> list[Surveyed]:
    """Return what `--equity` means: a name as the audit lists it, or else an expression, or else a column."""

    def select(is_meant: Callable[[Reference], bool]) -> list[Surveyed]:
        narrowed = (
            series._replace(references=list(filter(is_meant, series.references))) for series in survey.series
        )
        return [series for series in narrowed if series.references]

    return (
        select(lambda reference: str(reference) == equity)
        or survey.evaluated
        or select(lambda reference: bool(reference.path) and reference.path[-1].text == equity)
    )


def _sort_key(match: Match) -> tuple[float, ...]:
    """Order by score. Of equal scores the figure printed last wins, and then the most detailed series."""
    reference, summary = match.reference, match.summary
    is_framework = reference.kind == "run"
    return (
        round(match.score / weights.TIE),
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
        and labelled.prominence > weights.MAX_SIDE_FIGURE_PROMINENCE
        and not labelled.is_in_log
        and labelled not in explained
    ]
    return totals[-1].figure.text if totals else None


def _target(match: Match, survey: Survey, expression: str | None) -> Target:
    target = Target(match.reference, match.summary.form, match.summary.unit, expression)
    if match.printed is None:
        return target
    figure = match.printed.figure
    count = sum(
        (printed.location, printed.label) == (figure.location, figure.label) for printed in survey.figures
    )
    return target._replace(figure=figure, role=match.printed.role, is_printed_once=count == 1)
