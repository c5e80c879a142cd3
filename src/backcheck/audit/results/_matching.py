"""Pairs each of a script's series with the printed figures that it reproduces, and scores each pair.

A figure is a number that the script printed. Its role is the kind of number that its label suggests, such as
a return. A series can be interpreted in several ways, such as account values or returns. A `Summary` holds
the statistics of one interpretation. A `Reference` says where the script keeps a series. Its kind is "run" if
the series comes from a backtesting framework, such as Backtrader.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backcheck.audit.results import _weights as weights
from backcheck.audit.results._labels import BENCHMARK, LabelledFigure
from backcheck.guest.script.reference import Reference
from backcheck.guest.script.survey import (
    CONVENTION_TOLERANCE,
    Figure,
    Role,
    Summary,
    Surveyed,
    is_close,
    printable_numbers,
    reproduces,
)

_RESULT_NAME = r"equity|cum|strat|portfolio|wealth|nav\b|balance|growth|curve|capital|total|pnl"
# Names of prices, indicators and statistics. A script computes these on the way, and they are not its result.
_BY_PRODUCT_NAME = re.compile(
    r"\b(open|high|low|close|volume|price|[sew]?ma|rsi|atr|macd|signal|draw ?down|dd|peak|running max"
    r"|(tx|transaction)?costs?|fees?|turnover|tp|sl|size|rate|ratio|cagr)\b"
)
_MONEY_NAME = re.compile(r"equity|ret|pnl|profit|value|net|after|growth|wealth|balance|\+")
# Only this many figures, counted from the end of the output, are searched for a Sharpe ratio or a drawdown
# that supports a match.
_MAX_SUPPORTING_FIGURES = 200
# The limits below guard against matches by coincidence. They were tuned by hand.
# A figure with no label needs this many digits, unless the series is named like a result.
_MIN_DIGITS_WITHOUT_EVIDENCE = 5
# A series needs this many values to match a figure that has an unknown role or is in a dated row.
_MIN_LENGTH_IF_UNLABELLED = 12
# A printed profit above this is taken to be money, and not a fraction of the capital.
_MAX_PROFIT_AS_FRACTION = 5


@dataclass(frozen=True)
class Match:
    """One interpretation of one series, with the printed figure that it reproduces, if any."""

    reference: Reference
    summary: Summary
    is_dated: bool
    printed: LabelledFigure | None
    score: float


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
        # `_figure_index[role, is_percent][tolerance]` is a list of figures, sorted by value for binary
        # search.
        self._figure_index: dict[tuple[Role, bool], dict[float, list[LabelledFigure]]] = defaultdict(dict)
        for labelled in sorted(self.figures, key=_value):
            figure = labelled.figure
            is_noise = labelled.role == "unknown" and figure.digits < weights.ENOUGH_DIGITS
            if labelled.role in weights.SCORE_BY_ROLE and not is_noise:
                self._figure_index[labelled.role, figure.is_percent].setdefault(figure.tolerance, []).append(
                    labelled
                )

    def matches(self, series: Surveyed, *, is_named: bool) -> Iterator[Match]:
        """Yield each match of a series.

        `is_named` is true if the user chose the series with --equity. It then needs no printed figure to
        match.
        """
        references = [
            reference for reference in series.references if is_named or not _is_by_product(reference)
        ]
        if not references:
            return
        is_framework = references[0].kind == "run"
        for summary_index, summary in enumerate(series.summaries):
            reproduced = self._reproduced_figures(summary, is_framework)
            support_count = self._count_support(summary, is_framework) if reproduced else 0
            for reference in references:
                base = _series_score(reference, summary)
                for printed in reproduced:
                    if _is_unlikely_by_chance(printed, reference, summary):
                        score = base + _figure_score(printed)
                        score += (
                            weights.SUPPORTING_FIGURE * support_count
                            + weights.LESS_LIKELY_INTERPRETATION * summary_index
                        )
                        yield Match(reference, summary, series.is_dated, printed, score)
                if summary_index == 0 and (is_named or is_framework or _is_named_like_result(reference)):
                    score = base + _unprinted_score(reference, summary)
                    yield Match(reference, summary, series.is_dated, None, score)

    def _reproduced_figures(self, summary: Summary, is_framework: bool) -> list[LabelledFigure]:
        """Return the printed figures that agree with a statistic in `summary`."""
        reproduced = {}
        for (role, is_percent), by_tolerance in self._figure_index.items():
            numbers = printable_numbers(
                summary, role, self._capitals, is_percent=is_percent, is_framework=is_framework
            )
            for number in numbers:
                for tolerance, figures in by_tolerance.items():
                    search_radius = 2 * tolerance + CONVENTION_TOLERANCE * abs(number)
                    first = bisect_left(figures, number - search_radius, key=_value)
                    for labelled in figures[
                        first : bisect_right(figures, number + search_radius, first, key=_value)
                    ]:
                        if is_close(labelled.figure, role, number):
                            reproduced[labelled.order] = labelled
        return list(reproduced.values())

    def _count_support(self, summary: Summary, is_framework: bool) -> int:
        """Return 0, 1 or 2: one each if `summary` reproduces a printed Sharpe ratio or a printed drawdown."""
        return len(
            {
                labelled.role
                for labelled in self._supporting
                if reproduces(
                    summary, labelled.figure, labelled.role, self._capitals, is_framework=is_framework
                )
            }
        )


def _value(labelled: LabelledFigure) -> float:
    return labelled.figure.value


def _figure_score(printed: LabelledFigure) -> float:
    score = weights.SCORE_BY_ROLE[printed.role] + printed.headline_score
    score += weights.MISSING_DIGIT * max(weights.ENOUGH_DIGITS - max(printed.figure.digits, 0), 0)
    return score + weights.IN_DATED_ROW if printed.is_in_dated_row else score


def _unprinted_score(reference: Reference, summary: Summary) -> float:
    if reference.kind == "run":
        return weights.UNPRINTED_FRAMEWORK_RUN
    is_curve = "cumulative" in summary.form or (summary.form == "level" and summary.unit is not None)
    return weights.UNPRINTED_CURVE if is_curve else 0


def _series_score(reference: Reference, summary: Summary) -> float:
    penalties = [
        (summary.only_holds, weights.IS_BUY_AND_HOLD),
        (not summary.active_bars, weights.NEVER_MOVES),
        (BENCHMARK.search(reference.name.lower()), weights.NAMED_AS_BENCHMARK),
    ]
    return sum(weight for applies, weight in penalties if applies)


def _is_named_like_result(reference: Reference) -> bool:
    name = f"{reference.name} {reference.function}".lower()
    return bool(re.search(_RESULT_NAME, name)) and not BENCHMARK.search(name)


def _is_by_product(reference: Reference) -> bool:
    """Return whether a series is named like a price, an indicator or a statistic, and so is no result."""
    if reference.kind in ("run", "account"):
        return False
    named = [part.text for part in reference.path if part.kind != "row_sum" and not part.text.isdigit()]
    last = named[-1] if named else ""
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last).lower()))
    return bool(_BY_PRODUCT_NAME.search(words)) and (
        "draw" in words or not _MONEY_NAME.search(f"{words} {last}")
    )


def _is_unlikely_by_chance(printed: LabelledFigure, reference: Reference, summary: Summary) -> bool:
    """Return whether a match is unlikely to be a coincidence.

    A script has many series and prints many figures, so some pairs agree by chance.
    """
    figure, role, name = printed.figure, printed.role, reference.name.lower()
    if role == "sharpe" and summary.unit == 100 and summary.form != "level":
        # A Sharpe ratio is the same in any unit, so it is no evidence that the series holds percentages.
        return False
    if reference.kind == "run":
        min_digits = weights.ENOUGH_DIGITS + 1 if role == "unknown" else weights.ENOUGH_DIGITS
        return role == "return" or figure.digits >= min_digits
    has_fitting_name = bool(re.search(f"{_RESULT_NAME}|ret|value", name))
    if role == "unknown" or printed.is_in_dated_row:
        is_long_bare_number = (
            not figure.label and not printed.is_in_dated_row and figure.digits >= _MIN_DIGITS_WITHOUT_EVIDENCE
        )
        has_enough_digits = is_long_bare_number or (
            has_fitting_name and figure.digits >= weights.ENOUGH_DIGITS
        )
        return has_enough_digits and summary.length >= _MIN_LENGTH_IF_UNLABELLED
    if _misreads_profit(figure, name, summary):
        return False
    if has_fitting_name and figure.value:
        return figure.digits >= 1
    return figure.digits >= (weights.ENOUGH_DIGITS - 1 if role == "return" else weights.ENOUGH_DIGITS)


def _misreads_profit(figure: Figure, name: str, summary: Summary) -> bool:
    """Return whether a match mistakes money for a percentage, or a running profit for an account."""
    if figure.is_percent or "ret" in figure.label or not re.search("profit|pnl|p&l", figure.label):
        return False
    if summary.unit is None:
        return bool(re.search("cum|pnl|profit", name))
    return summary.unit == 100 or (summary.unit == 1 and abs(figure.value) > _MAX_PROFIT_AS_FRACTION)
