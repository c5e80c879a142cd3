"""Parses one clause of a claim: which metrics it names, and which way it compares them.

A claim is what an author says that a strategy achieves. A figure is a number in the claim's text. A bound is
a figure that limits a metric, such as the 1 in "Sharpe above 1". The benchmark is buy-and-hold.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from backcheck.audit.claims import _words as words
from backcheck.audit.claims._certainty import predicate_start

# A larger number with no percent sign is a year, a price or a look-back, and not a bound on a metric.
_MAX_NON_PERCENT_FIGURE = 100
# A short clause that only names metrics, such as "and drawdown", borrows its comparison or its bound from a
# neighbouring clause. These are the most words that such a clause may have.
_MAX_WORDS_TO_BORROW_COMPARISON = 6
_MAX_WORDS_TO_BORROW_BOUND = 3

_PER_YEAR = re.compile(r"\b(?:(?:a|per|each|every) (?:year|annum)|annually|annuali[sz]ed)\b")
_BENCHMARK_AS_SUBJECT = re.compile(
    rf" ?(?:(?:we|i) \w+ (?:that )?)?(?:(?:an?|the|simpl[ey]|plain|just|merely) )*{words.BENCHMARK}"
)
_PASSIVE = re.compile(r"(?:beaten|performed|paced|exceeded|surpassed|outdone) by (?!\d)")
# The start of a phrase that says which metric is meant, such as "on Sharpe" or "as measured by return".
_METRIC_QUALIFIER = re.compile(r" ?(?:on|in|at least|as measured|measured|especially|particularly)\b")
_ONLY_A_BOUND = re.compile(rf"[a-z ]{{0,20}}(?:{words.FIGURE}|{words.BENCHMARK}\S*)[ .]*")


class Figure(NamedTuple):
    """A number in a clause, with its position in the clause's text."""

    value: float
    is_percent: bool
    start: int
    end: int


@dataclass
class Clause:
    """A part of a sentence that makes at most one comparison. Its text has been through `words.normalise`."""

    full_text: str
    text: str
    """`full_text` without its grammatical subject. A subject that matters, such as a metric, is kept."""
    metrics: list[str]
    direction: str | None
    """The kind of comparison, as a key of `words.DIRECTIONS`."""
    is_negated: bool
    is_reversed: bool
    """True if the benchmark is on the left of the comparison, as in "buy-and-hold beats it"."""
    follows_doubt: bool = False
    """True if earlier words in the sentence could deny this clause, as "it does not seek to" would."""
    is_conditional: bool = False
    """True if a condition follows the clause, as in "if rates fall"."""
    is_restated: bool = False
    """True if a neighbouring clause replaces this one, as "on Sharpe" does in "beats it, on Sharpe"."""
    is_second_bound: bool = False
    """True for a clause such as "below 2" in "Sharpe above 1 and below 2"."""

    @property
    def figures(self) -> list[Figure]:
        return find_figures(self.text)


def find_figures(text: str) -> list[Figure]:
    """Return the numbers in the text that could be bounds on a metric."""
    figures = (
        Figure(float(match[1]), bool(match[2]), *match.span()) for match in re.finditer(words.FIGURE, text)
    )
    return [figure for figure in figures if figure.is_percent or abs(figure.value) < _MAX_NON_PERCENT_FIGURE]


def parse_clause(full_text: str) -> Clause:
    text = full_text[predicate_start(full_text) :]
    direction, direction_start = _find_direction(text)
    text_before_comparison = text[:direction_start]
    return Clause(
        full_text=full_text,
        text=text,
        metrics=_find_metrics(text),
        direction=direction,
        is_negated=bool(re.search(words.NEGATION, text_before_comparison)),
        is_reversed=bool(_BENCHMARK_AS_SUBJECT.match(text_before_comparison)) != bool(_PASSIVE.search(text)),
    )


def _find_metrics(text: str) -> list[str]:
    """Return the metrics that the text names, in the order in which it names them."""
    positions = {}
    unmatched = text
    for metric, pattern in words.METRICS.items():
        if match := re.search(pattern, unmatched):
            positions[metric] = match.start()
            unmatched = words.blank_out(pattern, unmatched)
    metrics = sorted(positions, key=lambda metric: (positions[metric], metric))
    is_a_return = metrics == ["return"] or (not metrics and "%" in text)
    return ["annual_return"] if is_a_return and _PER_YEAR.search(text) else metrics


def _find_direction(text: str) -> tuple[str | None, int]:
    """Return the kind of the text's main comparison and its position, or (None, len(text)) if it has none."""
    matches = {
        name: match for name, pattern in words.DIRECTIONS.items() if (match := re.search(pattern, text))
    }
    if not matches:
        return None, len(text)
    inclusive = [name for name in matches if name in ("as_good", ">=", "<=")]
    # Prefer the comparison just before a number. In "reduce drawdowns to below 10%", that is "below".
    before_number = [
        name
        for name, match in matches.items()
        if re.match(r" ?(?:than |of |an? )?-?\.?\d", text[match.end() :])
    ]
    direction = (inclusive or before_number or sorted(matches, key=lambda name: name == "same"))[0]
    return direction, matches[direction].start()


def complete_from_neighbours(clauses: list[Clause]) -> None:
    """Fill in the metric or the comparison that a clause omits, from the clauses beside it.

    In "lower volatility and drawdown", the second clause takes its comparison from the first. In "Sharpe
    above 1 and below 2", the second clause takes its metric from the first.
    """
    for index, clause in enumerate(clauses):
        previous = clauses[max(index - 1, 0) : index]
        following = clauses[index + 1 : index + 3]
        if _names_only_metrics(clause):
            is_short_opening = not previous and len(clause.text.split()) <= _MAX_WORDS_TO_BORROW_BOUND
            if is_short_opening and following and following[0].metrics and following[0].figures:
                # "Volatility and drawdown should each stay below 14%."
                following[0].metrics = clause.metrics + following[0].metrics
                clause.metrics = []
            else:
                _borrow_comparison(clause, previous + following)
        elif previous and _gives_only_a_bound(clause):
            clause.metrics = previous[0].metrics[-1:]
            clause.is_second_bound = True


def _names_only_metrics(clause: Clause) -> bool:
    word_count = len(re.findall(r"\w+", clause.text.partition(words.BENCHMARK)[0]))
    has_own_statement = (
        clause.direction or clause.figures or re.search(r"positive|profit|\bnot?\b", clause.text)
    )
    return bool(clause.metrics) and word_count <= _MAX_WORDS_TO_BORROW_COMPARISON and not has_own_statement


def _gives_only_a_bound(clause: Clause) -> bool:
    is_inequality = clause.direction in (">", ">=", "<", "<=")
    return is_inequality and not clause.metrics and bool(_ONLY_A_BOUND.fullmatch(clause.text))


def _borrow_comparison(clause: Clause, neighbours: list[Clause]) -> None:
    """Copy the comparison from the first neighbouring clause that has a comparison but no number."""
    source = next(
        (neighbour for neighbour in neighbours if neighbour.direction and not neighbour.figures), None
    )
    if source is None:
        return
    clause.direction = source.direction
    clause.is_negated = source.is_negated
    clause.is_reversed = source.is_reversed
    if not source.metrics and _METRIC_QUALIFIER.match(clause.text):
        source.is_restated = True  # "Beats buy-and-hold, on Sharpe" claims only the higher Sharpe ratio.
