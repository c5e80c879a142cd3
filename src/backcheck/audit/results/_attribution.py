"""Gives each of a script's results its name, and the printed figures that are about it.

A figure is a number that the script printed. A total is matched to its result by value. A Sharpe ratio, an
annual return or a drawdown may be wrong, so it is also placed by its line, its column and its order. The
owner of a figure is a result, or else a benchmark, a trial or a part of a result that the script also prints.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from backcheck.audit.results._labels import LabelledFigure
from backcheck.audit.results._matching import Evidence, Match
from backcheck.audit.results._printed import Metric, Printed, PrintedFigure
from backcheck.audit.results._shortlist import Shortlist, has_same_total
from backcheck.guest.script.survey import USUAL_CAPITALS, Role, Summary, reproduces

_METRICS: dict[Role, Metric] = {"sharpe": "sharpe", "annual": "annual_return", "drawdown": "max_drawdown"}
# A figure with no known label is taken for a statistic only if it has this many digits.
_MIN_DIGITS_IF_UNLABELLED = 3
# Only the end of a long output is searched for statistics.
_MAX_FIGURES = 2000
_MAX_COLUMN_LENGTH = 25  # A longer column is a log, in which some number matches by chance.
_MAX_PLACED_FIGURES = 200  # Placing takes time that grows with the square of their number.
_MAX_NAME_LENGTH = 80
_TRADING_DAYS = 252


def name_results(matches: Sequence[Match], symbols: Sequence[str]) -> list[str]:
    """Return a distinct name for each result. `symbols` has the symbols that each one trades."""
    captions = [
        (*(match.printed.figure.captions if match.printed else ()), "", "", "", "") for match in matches
    ]
    line_starts, labels, titles, headings = ([own[place] for own in captions] for place in range(4))
    line_starts = [re.sub(r"^\d{1,2} (?=\D)", "", text) for text in line_starts]  # A table's row number.
    legends = [match.series.label for match in matches]
    references = [str(match.reference) for match in matches]
    if len(matches) == 1:
        choices = [legends, labels, references] if matches[0].is_framework else [labels, legends, references]
    else:
        choices = [line_starts, titles, labels, legends, headings, list(symbols), references]
    names = [""] * len(matches)
    for texts in choices:
        counts = Counter(texts)
        for index, text in enumerate(texts):
            if not names[index] and counts[text] == 1 and text not in names:
                names[index] = text[:_MAX_NAME_LENGTH]
    return [name or reference for name, reference in zip(names, references, strict=True)]


class Attributor:
    """Shares out a script's printed figures among its `results`."""

    def __init__(self, shortlist: Shortlist, results: Sequence[Match]) -> None:
        self._results = results
        self._shortlist = shortlist
        self._figures = [
            labelled for labelled in shortlist.matcher.figures[-_MAX_FIGURES:] if not labelled.is_in_dated_row
        ]
        # The owner of each printed total.
        self._owners: dict[LabelledFigure, Match] = {}
        for match in (*results, *shortlist.matches):
            if match.evidence == Evidence.STATED or match in results:
                owner = next((result for result in results if has_same_total(result, match)), match)
                for labelled in match.figures:
                    if labelled.role not in _METRICS:
                        self._owners.setdefault(labelled, owner)
        self._totals = sorted(self._owners, key=lambda labelled: labelled.order)

    def printed(self, match: Match) -> Printed:
        figures = dict(self._totals_of(match))
        for role, metric in _METRICS.items():
            if labelled := self._statistic(match, role):
                figures[metric] = _as_statistic(labelled, role, match.summary)
        return Printed.of(figures)

    def _totals_of(self, match: Match) -> Iterator[tuple[Metric, PrintedFigure]]:
        """Yield the result's printed return and final value, the likeliest of each last."""
        summary = match.summary
        own = [labelled for labelled in self._totals if self._owners[labelled] is match]
        for labelled in sorted(own, key=lambda labelled: labelled is match.printed):
            figure, growth = labelled.figure, 1 + summary.total
            amounts = [summary.start, *self._shortlist.capitals, 1, 100, *USUAL_CAPITALS]
            if _is_near(labelled, 100 * summary.total) or (
                figure.is_percent and not _is_near(labelled, 100 * growth)
            ):
                yield "return", _as_printed(labelled, 0.01)
            elif _is_near(labelled, summary.total):
                yield "return", _as_printed(labelled, 1)
            elif not figure.is_percent and any(_is_near(labelled, amount * growth) for amount in amounts):
                yield "final_value", _as_printed(labelled, 1)

    def _statistic(self, match: Match, role: Role) -> LabelledFigure | None:
        """Return the result's printed Sharpe ratio, annual return or drawdown."""
        labelled_figures = [
            labelled
            for labelled in self._figures
            # A whole number is mostly a setting, a count, or part of a title such as "99% drawdown".
            if labelled.role == role and (labelled.figure.tolerance < 0.5 or _is_last_percentage(labelled))
        ]
        right = [labelled for labelled in labelled_figures if _gives(match, labelled, role)]
        if len(labelled_figures) > _MAX_PLACED_FIGURES:
            return next(reversed(right), None)
        placed = [
            labelled for labelled in labelled_figures if self._place(labelled, labelled_figures) is match
        ]
        if both := [labelled for labelled in placed if labelled in right]:
            return both[-1]
        if right and not placed:
            return right[-1]
        if wrong := [labelled for labelled in placed if not self._is_anothers(labelled, match, role)]:
            return wrong[0] if len(wrong) == 1 or not right else right[-1]
        unlabelled = [
            labelled
            for labelled in self._figures
            if labelled.role == "unknown"
            and labelled not in self._owners
            and self._shortlist.matcher.column_length(labelled) <= _MAX_COLUMN_LENGTH
            and labelled.figure.digits >= _MIN_DIGITS_IF_UNLABELLED
            and _gives(match, labelled, role)
        ]
        return next(reversed(right or unlabelled), None) if right or not labelled_figures else None

    def _is_anothers(self, labelled: LabelledFigure, match: Match, role: Role) -> bool:
        """Return whether a figure's words or its value tie it to something other than the result."""
        printed = match.printed
        if labelled.is_benchmark and not (printed and printed.is_benchmark):
            return True
        if labelled.is_of_part and not (printed and printed.is_of_part):
            return True
        words = " ".join(labelled.figure.captions[:3])
        if self._shortlist.symbols_in(words) - self._shortlist.symbols_in(
            printed.figure.text if printed else ""
        ):
            return True
        return any(
            _gives(rival, labelled, role)
            for rival in self._shortlist.matches[:_MAX_FIGURES]
            if not (has_same_total(rival, match) or _may_be_excess_returns(rival, match))
            and (
                rival.summary.only_holds or (rival.evidence > Evidence.RETURNS and rival.summary.is_anchored)
            )
        )

    def _place(self, labelled: LabelledFigure, peers: list[LabelledFigure]) -> Match | None:
        """Return the owner of a figure by where it is printed, or None. `peers` have the same role."""
        figure = labelled.figure
        title = figure.captions[2] if figure.captions else ""
        in_row = [total for total in self._totals if total.figure.row == figure.row]
        in_column = [
            total
            for total in self._totals
            if title and total.figure.location == figure.location and total.figure.captions[2:3] == (title,)
        ]
        for neighbours in (in_row, in_column):
            if len(owners := {self._owners[total] for total in neighbours}) == 1:
                return owners.pop()
        in_order = list(dict.fromkeys(self._owners[total] for total in self._totals))
        same_statement = [peer for peer in peers if peer.figure.location == figure.location]
        for group in (same_statement, peers):
            if len(group) == len(in_order) > 1:
                return in_order[group.index(labelled)]
        if len(self._results) > 1 or len(peers) > _MAX_COLUMN_LENGTH:
            return None
        [result] = self._results
        unclaimed = [peer for peer in peers if not self._is_anothers(peer, result, peer.role)]
        return result if unclaimed == [labelled] else None


def _gives(match: Match, labelled: LabelledFigure, role: Role) -> bool:
    return reproduces(match.summary, labelled.figure, role, (), is_framework=match.is_framework)


def _may_be_excess_returns(rival: Match, match: Match) -> bool:
    """Return whether a series may be a result's returns less a risk-free rate, kept for its Sharpe ratio."""
    excess, own = rival.summary, match.summary
    is_for_sharpe = rival.printed is not None and rival.printed.role == "sharpe"
    # One of the two earns or pays the rate on every bar.
    has_every_bar = (
        abs(excess.length - own.length) <= 1 and max(excess.active_bars, own.active_bars) >= own.length - 1
    )
    return is_for_sharpe and has_every_bar and not excess.only_holds and excess.sharpe < own.sharpe


def _is_last_percentage(labelled: LabelledFigure) -> bool:
    return labelled.figure.is_percent and labelled.figure.text.endswith("%")


def _is_near(labelled: LabelledFigure, number: float) -> bool:
    return abs(labelled.figure.value - number) <= labelled.figure.tolerance * 1.001 + 1e-9 * abs(number)


def _as_printed(labelled: LabelledFigure, scale: float) -> PrintedFigure:
    figure = labelled.figure
    value = float(f"{figure.value * scale:.15g}")
    return PrintedFigure(value, figure.tolerance * abs(scale), figure.text, figure.label, figure.location)


def _as_statistic(labelled: LabelledFigure, role: Role, summary: Summary) -> PrintedFigure:
    """Return a figure as a fraction. With no percent sign, its unit is the one nearer the truth."""
    figure = labelled.figure
    if role == "sharpe":
        return _as_printed(labelled, 0.01 if figure.is_percent else 1)
    truth = summary.drawdown
    if role == "annual":
        truth = (
            abs(summary.total) * min(_TRADING_DAYS / summary.length, 1) / (1 + max(summary.total, 0)) ** 0.5
        )
    is_percent = figure.is_percent or "%" in " ".join(figure.captions[1:3]) or abs(figure.value) > 10 * truth
    sign = -1 if role == "drawdown" and figure.value < 0 else 1
    return _as_printed(labelled, sign * (0.01 if is_percent else 1))
