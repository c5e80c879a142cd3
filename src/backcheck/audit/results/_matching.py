"""Pairs each of a script's series with the printed figures that it reproduces, and says how it is reported.

A figure is a number that the script printed. Its role is the kind of number that its label suggests, such as
a return. A series can be interpreted in several ways, such as account values or returns. A `Summary` holds
the statistics of one interpretation. A `Reference` says where the script keeps a series.

A script has many series and prints many figures, so some pairs agree by chance. A match is therefore weighed
by how many of the script's series come near the figure, and by how many digits the figure has.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from backcheck.audit.results import _weights as weights
from backcheck.audit.results._labels import LabelledFigure
from backcheck.guest.script.reference import Reference
from backcheck.guest.script.survey import (
    CONVENTION_TOLERANCE,
    Figure,
    Role,
    Summary,
    Surveyed,
    printable_numbers,
    reproduces,
)

# The most matches by chance that may be expected of a figure, for a match with it to count. A label that
# names a total makes it likely that some series gives the figure. A label of another statistic does not.
# A statement that prints many figures, such as a log of trades, has to share this among them.
_MAX_CHANCE: dict[Role, float] = {
    "return": 1,
    "value": 1,
    "annual": 0.05,
    "sharpe": 0.05,
    "unknown": 0.03,
    "other": 0.003,
}
# The chance is estimated from the numbers that lie within this fraction of the figure.
_NEIGHBOURHOOD = 0.25
# If most figures in one column of a table are matched, the column holds totals, and this chance is allowed.
_MAX_CHANCE_IN_COLUMN, _MIN_COLUMN_LENGTH, _MIN_MATCHED_FRACTION = 0.3, 3, 0.8
# Only this many figures, from the end of the output, are searched for a Sharpe ratio or a drawdown.
_MAX_SUPPORTING_FIGURES = 200
# More figures than these, in a line or in a column that is mostly unmatched, are a list of trades.
_MAX_UNLABELLED_IN_ROW, _MAX_RESULTS_IN_COLUMN = 4, 8
_MIN_LENGTH_IF_UNLABELLED = 5  # A shorter list holds parameters or statistics.


class Evidence(IntEnum):
    """How plainly the script reports a series. Each kind is weaker than the next."""

    RETURNS = 0
    """It only keeps numbers that may be returns."""
    CURVE = 1
    """It keeps a running total, or compounds the series, and shows it nowhere."""
    FAINT = 2
    """The series gives a printed figure, but with so few digits that this may be chance."""
    LISTED = 3
    """The series is in a file, a log or a printed table of bars, or only its Sharpe ratio is printed."""
    PLOTTED = 4
    """It is plotted, given to a tear sheet, or is the only backtest that a framework runs on some line."""
    STATED = 5
    """Its total return, final value or annual return is printed."""


@dataclass(frozen=True, eq=False)
class Match:
    """One interpretation of one series, with the printed figures that it reproduces."""

    series: Surveyed
    summary: Summary
    figures: tuple[LabelledFigure, ...]
    """The likeliest headline comes first."""
    evidence: Evidence
    support: int = 0
    """1 if it also reproduces a printed Sharpe ratio or a printed drawdown, and 2 if both."""

    @property
    def printed(self) -> LabelledFigure | None:
        return self.figures[0] if self.figures else None

    @property
    def score(self) -> float:
        return figure_score(self.figures[0]) if self.figures else 0

    @property
    def is_framework(self) -> bool:
        return self.series.references[0].kind == "run"

    @property
    def reference(self) -> Reference:
        """The place from which later runs fetch the series."""
        return min(self.series.references, key=self._inconvenience)

    def _inconvenience(self, reference: Reference) -> tuple[bool, ...]:
        """Prefer what is shown if nothing is printed, and otherwise a variable that exists only once."""
        is_variable = reference.kind == "variable"
        return (
            reference.is_shown == bool(self.figures),
            reference.kind == "earlier",
            reference.occurrence is not None,
            not is_variable,
            bool(reference.function),
            len(reference.path) > 2,
        )


class _Hit(NamedTuple):
    """A figure that some interpretation reproduces."""

    figure: LabelledFigure
    chance: float
    """How many of the script's numbers would be expected to match the figure by chance."""


class Matcher:
    """Matches series against a script's printed figures.

    `capitals` are the sums of money that the script may have started with.
    """

    def __init__(self, figures: Sequence[Figure], capitals: Sequence[float]) -> None:
        self.figures = [LabelledFigure.of(figure, order) for order, figure in enumerate(figures)]
        self._capitals = capitals
        self._supporting = [
            labelled
            for labelled in self.figures[-_MAX_SUPPORTING_FIGURES:]
            if labelled.role in ("sharpe", "drawdown")
        ]
        # A column is the statement that printed a figure, and the figure's place from the end of its line.
        self._columns: dict[LabelledFigure, object] = {}
        places: Counter[int] = Counter()
        self._unlabelled_by_row = Counter(figure.row for figure in figures if not figure.label)
        for labelled in reversed(self.figures):
            self._columns[labelled] = (labelled.figure.location, places[labelled.figure.row])
            places[labelled.figure.row] += 1
        self._column_lengths = Counter(self._columns.values())
        self._repeats = Counter(map(_wording, figures))

    def column(self, labelled: LabelledFigure) -> object:
        """Return a key that a figure shares with those that one statement prints above and below it."""
        return self._columns[labelled]

    def column_length(self, labelled: LabelledFigure) -> int:
        return self._column_lengths[self._columns[labelled]]

    def matches(self, all_series: Sequence[Surveyed]) -> list[Match]:
        """Return a match for each series, in the interpretation that explains the most of what is printed."""
        readings = [
            (series, summary) for series in all_series for summary in series.summaries if summary.active_bars
        ]
        hits = self._hits(readings)
        full_columns = self._full_columns({hit.figure for own in hits.values() for hit in own})
        runs_by_line = Counter(
            series.references[0].location for series in all_series if series.references[0].kind == "run"
        )
        matches: dict[int, Match] = {}  # By the identity of the series.
        for index, (series, summary) in enumerate(readings):
            first = series.references[0]
            evidence = _evidence_without_figures(series, summary, runs_by_line[first.location])
            figures = []
            for hit in hits.get(index, ()):
                limit = self._max_chance(hit.figure, full_columns)
                if (strength := _evidence_of_hit(hit, limit, series, summary)) is not None:
                    # A log of bars or trades shows the last value of many a series.
                    is_in_log = self._is_in_log(hit.figure, full_columns)
                    figures.append((min(strength, Evidence.LISTED) if is_in_log else strength, hit.figure))
            strongest = max([evidence, *(strength for strength, _ in figures)])
            # A faint match says nothing of a series that is plotted, and would mislead later runs.
            kept = [figure for strength, figure in figures if strength == strongest]
            likelier = matches.get(id(series))
            if not likelier or (strongest, len(kept)) > (likelier.evidence, len(likelier.figures)):
                kept.sort(key=lambda labelled: (figure_score(labelled), labelled.order), reverse=True)
                support = self._count_support(summary, first.kind == "run") if kept else 0
                matches[id(series)] = Match(series, summary, tuple(kept), strongest, support)
        return list(matches.values())

    def _max_chance(self, labelled: LabelledFigure, full_columns: set[object]) -> float:
        column, figure = self._columns[labelled], labelled.figure
        if column in full_columns and labelled.role != "other":
            return max(_MAX_CHANCE[labelled.role], _MAX_CHANCE_IN_COLUMN)
        list_length = self._unlabelled_by_row[figure.row]
        if list_length > _MAX_UNLABELLED_IN_ROW:
            return _MAX_CHANCE["other"] / list_length
        length = self._repeats[_wording(figure)] if figure.label else self._column_lengths[column]
        return _MAX_CHANCE[labelled.role] / (length**2 if self._is_in_log(labelled, full_columns) else length)

    def _is_in_log(self, labelled: LabelledFigure, full_columns: set[object]) -> bool:
        """Return whether a figure is one of many like it, most of which no series gives."""
        is_one_of_many = self._repeats[_wording(labelled.figure)] > _MAX_RESULTS_IN_COLUMN
        return is_one_of_many and self._columns[labelled] not in full_columns

    def _hits(self, readings: list[tuple[Surveyed, Summary]]) -> dict[int, list[_Hit]]:
        """Return the figures that each of `readings` reproduces, by its index."""
        by_kind: dict[tuple[Role, bool], list[LabelledFigure]] = defaultdict(list)
        for labelled in self.figures:
            if labelled.role in _MAX_CHANCE and labelled.figure.value:
                role: Role = labelled.role if labelled.role in ("annual", "sharpe") else "return"
                by_kind[role, labelled.figure.is_percent].append(labelled)
        hits: dict[int, list[_Hit]] = defaultdict(list)
        for (role, is_percent), figures in by_kind.items():
            pairs = sorted(self._numbers(readings, role, is_percent))
            numbers = np.array([number for number, _ in pairs])
            distinct = np.unique(numbers.astype(np.float32))
            relative = 1e-9 if role == "return" else CONVENTION_TOLERANCE
            for labelled in figures:
                value = labelled.figure.value
                radius = labelled.figure.tolerance * 1.001 + relative * abs(value)
                first, end = np.searchsorted(numbers, [value - radius, value + radius])
                if first < end:
                    reach = _NEIGHBOURHOOD * abs(value)
                    neighbours = np.diff(np.searchsorted(distinct, [value - reach, value + reach]))[0]
                    hit = _Hit(labelled, float(max(neighbours, 1) * radius / reach))
                    for index in {index for _, index in pairs[first:end]}:
                        hits[index].append(hit)
        return hits

    def _numbers(
        self, readings: list[tuple[Surveyed, Summary]], role: Role, is_percent: bool
    ) -> Iterator[tuple[float, int]]:
        """Yield each number that the script might print for a reading, with that reading's index."""
        for index, (series, summary) in enumerate(readings):
            is_framework = series.references[0].kind == "run"
            numbers = printable_numbers(
                summary, role, self._capitals, is_percent=is_percent, is_framework=is_framework
            )
            yield from (
                (number, index) for number in numbers if abs(number) < np.finfo(np.float32).max.item()
            )

    def _full_columns(self, matched: set[LabelledFigure]) -> set[object]:
        counts = Counter(self._columns[labelled] for labelled in matched)
        return {
            column
            for column, count in counts.items()
            if count >= max(_MIN_COLUMN_LENGTH, _MIN_MATCHED_FRACTION * self._column_lengths[column])
        }

    def _count_support(self, summary: Summary, is_framework: bool) -> int:
        return len(
            {
                labelled.role
                for labelled in self._supporting
                if reproduces(summary, labelled.figure, labelled.role, (), is_framework=is_framework)
            }
        )


def _wording(figure: Figure) -> object:
    return figure.location, figure.row_label, figure.label


def figure_score(printed: LabelledFigure) -> float:
    score = weights.SCORE_BY_ROLE[printed.role] + printed.headline_score
    return score + weights.MISSING_DIGIT * max(weights.ENOUGH_DIGITS - max(printed.figure.digits, 0), 0)


def _evidence_without_figures(series: Surveyed, summary: Summary, runs_on_its_line: int) -> Evidence:
    kinds = {reference.kind for reference in series.references}
    if "run" in kinds:
        return Evidence.PLOTTED if runs_on_its_line == 1 else Evidence.CURVE
    if "tear_sheet" in kinds:
        return Evidence.PLOTTED
    if not summary.is_running_total:
        # Many features of a model look like returns, so a column or a chart of them proves nothing.
        return Evidence.CURVE if "product" in kinds else Evidence.RETURNS
    if "plot" in kinds:
        return Evidence.PLOTTED
    return Evidence.LISTED if "file" in kinds else Evidence.CURVE


def _evidence_of_hit(hit: _Hit, max_chance: float, series: Surveyed, summary: Summary) -> Evidence | None:
    """Return how plainly a figure reports a series, or None if their agreement means nothing."""
    role, figure = hit.figure.role, hit.figure.figure
    is_labelled = role in ("return", "value", "annual", "sharpe")
    if not is_labelled and (summary.length < _MIN_LENGTH_IF_UNLABELLED or figure.digits < 2):
        return None
    if not summary.is_anchored and (role in ("annual", "sharpe") or not series.is_dated):
        return None  # It is a price or a column of statistics, and these figures are matched loosely.
    if not summary.is_anchored and figure.digits < weights.ENOUGH_DIGITS:
        return None  # Some price or indicator has changed by about any small number.
    is_last_value = math.isclose(
        figure.value,
        summary.start * (summary.total + (summary.form == "level")),
        abs_tol=2 * figure.tolerance,
    )
    if not summary.is_anchored and is_last_value and role != "value":
        return None  # A script prints the last value of many a price and indicator.
    if role == "sharpe" and summary is not series.summaries[0]:
        return None  # A Sharpe ratio is the same in any unit, so it is no evidence for an unlikely one.
    if hit.figure.is_in_dated_row and (not is_labelled or any(figure.captions[2:3])):
        is_listed = summary.is_running_total and hit.chance <= _MAX_CHANCE["other"]
        return Evidence.LISTED if is_listed else None
    if hit.chance > max_chance or figure.digits < 2:
        is_count = figure.tolerance >= 0.5 and not figure.is_percent
        is_in_list = max_chance < _MAX_CHANCE["other"]
        is_likely_curve = summary is series.summaries[0] and summary.is_running_total and summary.is_anchored
        is_noise = role == "other" or is_count or is_in_list or not (is_labelled or is_likely_curve)
        return None if is_noise else Evidence.FAINT
    return Evidence.LISTED if role == "sharpe" else Evidence.STATED
