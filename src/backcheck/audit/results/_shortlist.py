"""Picks from a survey the series that may be a script's results. Reruns then show which of them are.

A survey lists the series in the script's variables, and the numbers (figures) that the script printed. A
match pairs a series with the figures that it reproduces. A trial is one backtest of a parameter search.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from backcheck.audit.results import _weights as weights
from backcheck.audit.results._labels import LabelledFigure
from backcheck.audit.results._matching import Evidence, Match, Matcher
from backcheck.engine import Survey
from backcheck.guest.script.reference import Reference
from backcheck.guest.script.survey import (
    Figure,
    Surveyed,
    Target,
    reproduces,
    rounded_total,
    with_printed_capitals,
)

# Two series whose total growth agrees within this relative tolerance have the same total. It allows for an
# account that is rounded to cents.
_GROWTH_TOLERANCE = 2e-6
# Several series may give one figure, as cash and equity do after a last sale. This many are checked.
_MAX_RIVALS = 3
# One tie-breaker is the number of bars with a non-zero return. It is rounded on a log scale with this step,
# so that counts within about 20% of each other usually tie.
_ACTIVITY_RESOLUTION = 0.2
_MIN_UNDATED_LENGTH = 12  # A shorter list with no dates is a column in a table of results.
_MAX_COMPARED = 20  # More Sharpe ratios than this come from a search.
_MIN_ROWS_OF_TRADES = 8  # A printed column this long lists trades or their statistics, and not totals.
_MIN_TRIALS = 3
_MIN_SORTED_TRIALS = 4  # Fewer figures are often in order by chance.


class Shortlist:
    """The series of a survey that may be results.

    `capitals` are the sums of money that the script may start with, and `symbols` are its tickers. `equity`
    is the value of --equity. If it is given, only the series of that name is listed.
    """

    def __init__(
        self,
        survey: Survey,
        capitals: Sequence[float],
        symbols: Sequence[str] = (),
        equity: str | None = None,
    ) -> None:
        self._survey = survey
        self.capitals = with_printed_capitals(capitals, survey.figures)
        self._symbols = {symbol.upper() for symbol in symbols}
        self.matcher = Matcher(survey.figures, self.capitals)
        series = _named_series(survey, equity) if equity else survey.series
        self._expression = equity if series is survey.evaluated else None
        self._label_counts = Counter((figure.location, figure.label) for figure in survey.figures)
        self._ranked: set[Match] = set()
        self.matches = sorted(
            self._with_compared(_with_dated_twins(self.matcher.matches(series))), key=_sort_key, reverse=True
        )
        """Every match, the likeliest result first."""
        self.trial_count = 0
        """How many trials of a search the script shows beside the one that it chose."""
        plausible = [match for match in self.matches if _may_be_account(match)]
        self.reported = self._without_trials(
            _without_copies([match for match in plausible if match.evidence >= Evidence.LISTED])
        )
        """The series that the script prints, plots or writes."""
        self.unreported = _latest_of_each_kind(
            [
                match
                for match in _without_copies(
                    [match for match in plausible if match.evidence < Evidence.LISTED]
                )
                if not match.summary.only_holds
            ]
        )
        """The series to fall back on if none of those is a strategy's."""

    def target(self, match: Match) -> Target:
        """Return the directions with which a later run of the script finds a series."""
        target = Target(match.reference, match.summary.form, match.summary.unit, self._expression)
        if match.printed is None:
            return target
        figure = match.printed.figure
        for reference in match.series.references:
            # A tear sheet is slow, and its figures are those of the series that it is given.
            if reference.kind == "tear_sheet" and reference.location == figure.location:
                return target._replace(reference=reference)
        return target._replace(
            figure=figure,
            role=match.printed.role,
            is_printed_once=self._label_counts[figure.location, figure.label] == 1,
            is_ranked=match in self._ranked,
        )

    def counterpart(self, target: Target) -> Match | None:
        """Return the series that stands where `target` stood in another version of the script."""

        def place(figure: Figure) -> object:
            return figure.location, figure.label, figure.position

        alike = [match for match in self.matches if match.summary.form == target.form]
        by_reference = [
            match for match in alike if any(map(target.reference.is_same, match.series.references))
        ]
        by_figure = [
            match
            for match in alike
            if target.figure
            and place(target.figure) in [place(labelled.figure) for labelled in match.figures]
        ]
        # An edit may change the winner of a search, and then only the figure shows which series that is.
        both = [match for match in by_reference if match in by_figure]
        siblings = [
            match for match in by_figure if any(map(target.reference.is_sibling, match.series.references))
        ]
        return next(iter(both or siblings or by_reference or by_figure), None)

    def unexplained(self) -> list[LabelledFigure]:
        """Return the printed totals that no series gives. A benchmark's total is left out."""
        explained = {labelled for match in self.matches for labelled in match.figures}
        has_trade_list = any(series.is_trade_list for series in self._survey.series)
        return [
            labelled
            for labelled in self.matcher.figures
            if labelled.role in ("return", "value")
            and not (has_trade_list and self._may_be_of_one_trade(labelled))
            and labelled.figure.digits > 1  # A single digit is more likely a count.
            and labelled.figure.value not in self.capitals
            and labelled.headline_score > weights.MAX_SECONDARY_HEADLINE_SCORE
            and not labelled.is_in_dated_row
            and labelled not in explained
        ]

    def has_idle_account(self) -> bool:
        """Return whether the script keeps an account that never changes."""
        return any(
            series.is_dated
            and not summary.active_bars
            and (
                series.references[0].kind == "run"
                or (summary.form == "level" and summary.unit in self.capitals)
            )
            for series in self._survey.series
            for summary in series.summaries
        )

    def symbols_in(self, text: str) -> frozenset[str]:
        return frozenset(self._symbols.intersection(re.findall(r"[\w^][\w.=-]*\w|\w", text.upper())))

    def _may_be_of_one_trade(self, labelled: LabelledFigure) -> bool:
        return labelled.is_extreme or self.matcher.column_length(labelled) >= _MIN_ROWS_OF_TRADES

    def _with_compared(self, matches: list[Match]) -> list[Match]:
        """Believe faint matches of Sharpe ratios, if the script prints more of those than it has totals.

        It then compares strategies by their Sharpe ratios alone, which have too few digits to be sure of.
        """
        stated = [match for match in matches if match.evidence >= Evidence.PLOTTED]
        known = [*stated, *(match for match in matches if match.summary.only_holds)]
        ratios = [labelled for labelled in self.matcher.figures if labelled.role == "sharpe"]
        total_count = len({round(match.summary.total, 4) for match in stated if not match.summary.only_holds})
        if not total_count < len(ratios) <= _MAX_COMPARED or len(ratios) == 1:
            return matches
        unowned = {
            labelled
            for labelled in ratios
            if not (labelled.is_benchmark or labelled.is_of_part)
            and not any(
                reproduces(match.summary, labelled.figure, "sharpe", (), is_framework=False)
                for match in known
            )
        }
        # The ratios may be those of the known results, by a convention such as a risk-free rate.
        if len(unowned) <= total_count and not any(match.support for match in stated):
            return matches
        return [
            replace(match, evidence=Evidence.LISTED, figures=own)
            if match.evidence == Evidence.FAINT
            and (own := tuple(filter(unowned.__contains__, match.figures)))
            else match
            for match in matches
        ]

    def _without_trials(self, matches: list[Match]) -> list[Match]:
        """Drop the trials of a search whose winner the script singles out.

        Trials are shown by one statement, with the same words and other numbers. The winner is also shown by
        itself, or else heads a sorted table.
        """
        members: dict[object, list[Match]] = defaultdict(list)
        for match in matches:
            for family in {family for family, _ in self._showings(match)}:
                if not any(has_same_total(match, member) for member in members[family][-_MAX_RIVALS:]):
                    members[family].append(match)
        searches = {family for family, trials in members.items() if len(trials) >= _MIN_TRIALS}
        trials = [
            match for match in matches if all(family in searches for family, _ in self._showings(match))
        ]
        dropped: set[Match] = set()
        for family in searches:
            losers = [match for match in trials if any(own == family for own, _ in self._showings(match))]
            if set(members[family]) <= set(losers):
                if not (winner := _head_of_sorted(members[family])):
                    continue
                self._ranked.add(winner)
                losers.remove(winner)
            dropped.update(losers)
            self.trial_count = max(self.trial_count, len(members[family]) - 1)
        return [self._by_own_figure(match, searches) for match in matches if match not in dropped]

    def _by_own_figure(self, match: Match, searches: set[object]) -> Match:
        """Tie a winner to the figure that announces it, so that later runs follow the choice."""
        own = [labelled for family, labelled in self._showings(match) if labelled and family not in searches]
        if own and len(own) < len(match.figures):
            return replace(match, figures=tuple(own))
        return match

    def _showings(self, match: Match) -> Iterator[tuple[object, LabelledFigure | None]]:
        """Yield a key for each time that a series is shown. The trials of one search have equal keys."""
        for labelled in match.figures:
            text = f"{labelled.figure.text} {labelled.figure.captions[2:]}"
            yield (
                (labelled.figure.location, _letters(text), self.symbols_in(text), match.series.last_time),
                labelled,
            )
        label = match.series.label
        for reference in match.series.references:
            if reference.is_shown and re.search(r"\d", label):
                yield (reference.location, _letters(label), self.symbols_in(label)), None
            elif reference.is_shown or (match.is_framework and not match.figures):
                yield reference, None


def has_same_total(first: Match, second: Match) -> bool:
    return math.isclose(1 + first.summary.total, 1 + second.summary.total, rel_tol=_GROWTH_TOLERANCE)


def _with_dated_twins(matches: list[Match]) -> list[Match]:
    """Count a dated series as shown if the script shows the same numbers without their dates."""
    shown = {
        rounded_total(match.summary.total, match.summary.length): match
        for match in matches
        if not (match.series.is_dated or match.figures) and match.evidence >= Evidence.LISTED
    }
    promoted = []
    for match in matches:
        twin = shown.get(rounded_total(match.summary.total, match.summary.length))
        if twin and twin.evidence > match.evidence:
            match = replace(
                match,
                series=match.series._replace(label=twin.series.label),
                evidence=twin.evidence,
                figures=(),
            )
        promoted.append(match)
    return promoted


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))


def _head_of_sorted(trials: list[Match]) -> Match | None:
    """Return the first of some printed trials, if their totals or Sharpe ratios only fall from there."""
    if len(trials) < _MIN_SORTED_TRIALS or not all(trial.figures for trial in trials):
        return None
    in_order = sorted(trials, key=lambda trial: trial.figures[0].order)
    for statistic in ("total", "sharpe"):
        values = [getattr(trial.summary, statistic) for trial in in_order]
        if values == sorted(values, reverse=True):
            return in_order[0]
    return None


def _may_be_account(match: Match) -> bool:
    """Return False for a series whose shape shows it to be a price, an indicator or a drawdown."""
    summary = match.summary
    if match.is_framework:
        return True
    if summary.is_running_total and not match.series.is_dated and summary.length < _MIN_UNDATED_LENGTH:
        return False
    if match.reference.kind == "history" and summary.form != "level" and match.evidence < Evidence.FAINT:
        # A loop has many numbers. One that is never shown is an account only if it is a level or its trades.
        return match.series.is_trade_list
    return not summary.comes_back and (summary.is_anchored or match.evidence == Evidence.STATED)


def _without_copies(matches: list[Match]) -> list[Match]:
    """Keep only a few series for each figure or total."""
    kept = []
    uses: Counter[object] = Counter()
    for match in matches:
        total = f"{1 + match.summary.total:.6g}"
        shape = (total, match.series.is_dated, _activity(match), match.is_framework)
        is_crowded = bool(match.figures) and all(uses[figure] >= _MAX_RIVALS for figure in match.figures)
        is_copy = uses[shape] >= 1 and not any(reference.is_shown for reference in match.series.references)
        if not is_crowded and not is_copy and uses[total] < _MAX_RIVALS:
            kept.append(match)
            uses.update([total, shape, *match.figures])
    return kept


def _latest_of_each_kind(matches: list[Match]) -> list[Match]:
    """Keep only the latest call of a function or run of a framework, since the rest may be a search."""
    by_kind: dict[object, Match] = {}
    for match in sorted(matches, key=lambda match: -(match.reference.occurrence or 0)):
        is_repeat = match.reference.occurrence is not None and match.evidence < Evidence.FAINT
        kind = match.reference._replace(
            occurrence=None, path=() if match.is_framework else match.reference.path
        )
        by_kind.setdefault(kind if is_repeat else match, match)
    kept = set(by_kind.values())
    return [match for match in matches if match in kept]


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


def _activity(match: Match) -> int:
    return round(math.log(abs(match.summary.active_bars) + 1) / _ACTIVITY_RESOLUTION)


def _sort_key(match: Match) -> tuple[float, ...]:
    """Order by evidence and score. A tie goes to the figure printed last, then to the finest series."""
    reference, summary = match.reference, match.summary
    return (
        match.evidence,
        round(match.score / weights.TIE_MARGIN),
        max((labelled.order for labelled in match.figures), default=-1),
        match.is_framework,
        match.series.is_dated,
        len(match.figures) + match.support,
        not summary.is_profit_in_money,
        summary is match.series.summaries[0],
        _activity(match),
        reference.occurrence is None,
        reference.kind not in ("product", "sum"),
        summary.form == "level",
        summary.is_running_total,
        (reference.occurrence or 0) if match.is_framework else -len(str(reference)),
    )
