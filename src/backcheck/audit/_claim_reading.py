"""From a claimed edge in English to assertions that a backtest can test."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from backcheck.audit import _claim_words as words

MAX_CLAIM_CHARACTERS = 5000

_NUMBER = (
    r"(?<![\w./])(-?(?:\d{1,6}(?:\.\d+)?|\.\d+))(%?)(?![\w/]|\.\d|[- ](?:day|week|month|year|bar|period"
    r"|sigma|trade|time|bp|basis)s?\b(?<!% year))"
)
_OPPOSITE = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_HEADING = re.compile(
    r"^[\W\d_]*claimed edge\b(?:[ *_]*[:\u2013\u2014-]|[ *_]*$)[ *_]*", re.IGNORECASE | re.MULTILINE
)


class Assertion(BaseModel):
    model_config = ConfigDict(frozen=True)

    metric: str
    op: str
    versus: Literal["buy_and_hold"] | float


class _Figure(NamedTuple):
    value: float
    is_percent: bool
    start: int
    end: int


@dataclass
class _Clause:
    text: str
    metrics: list[str] = field(default_factory=list)
    direction: str | None = None
    is_negated: bool = False
    is_reversed: bool = False
    """The benchmark is its subject."""
    continues: bool = False
    """It gives a second bound on the metric of the clause before."""


def claim_in(prose: str) -> str | None:
    """What follows "Claimed edge:", to the end of its paragraph."""
    for heading in reversed(list(_HEADING.finditer(prose))):
        following = prose[heading.end() : heading.end() + MAX_CLAIM_CHARACTERS].lstrip()
        paragraph = re.split(r"\n\s*\n|\n(?=\s*(?:#|\*\*|[A-Z][\w ]{0,30}:))", following)[0]
        if claim := " ".join(paragraph.split()).strip("*_ "):
            return claim
    return None


def read_claim(claim: str) -> list[Assertion]:
    """A disclaimer, a denial of an edge and a reason for one assert nothing."""
    sentences = re.split(r"(?<=[.!?]) ", words.normalised(claim[:MAX_CLAIM_CHARACTERS]))
    return list(dict.fromkeys(assertion for sentence in sentences for assertion in _read_sentence(sentence)))


def _read_sentence(sentence: str) -> Iterator[Assertion]:
    clauses = []
    for part in re.split(words.CONTRAST, sentence):
        if not re.search(words.DISCLAIMER, part):
            stated = re.split(words.REASON, part)[0]
            clauses += [_parsed(text) for text in re.split(words.JOINER, stated) if text.strip()]
    _share_between(clauses)
    for clause in clauses:
        yield from _read_clause(clause, has_benchmark=words.BENCHMARK in sentence)


def _parsed(text: str) -> _Clause:
    subject, *predicate = re.split(
        r"(?=\b(?:should|will|would|ought to|(?:is|are) (?:expected|likely) to)\b)", text, maxsplit=1
    )
    if predicate and not re.search(
        "|".join([*words.METRICS.values(), words.BENCHMARK, words.NEGATION, "trades|loss"]), subject
    ):
        [text] = predicate  # In "fading gaps above 1% should pay", the subject sets no bound.
    clause, rest = _Clause(text), text
    found = []
    for metric, pattern in words.METRICS.items():
        if match := re.search(pattern, rest):
            found.append((match.start(), metric))
            rest = re.sub(pattern, lambda taken: " " * len(taken[0]), rest)
    clause.metrics = [metric for _, metric in sorted(found)]
    if re.search(
        r"\b(?:(?:a|per|each|every) (?:year|annum)|annually|annuali[sz]ed)\b", text
    ) and clause.metrics in ([], ["return"]):
        clause.metrics = ["annual_return"] if clause.metrics or "%" in text else []
    matches = {
        name: match for name, pattern in words.DIRECTIONS.items() if (match := re.search(pattern, text))
    }
    # A bound is the word just before the number: "reduce drawdowns to below 10%", "beat a Sharpe of 1".
    bounds = [
        name
        for name, match in matches.items()
        if re.match(r" ?(?:than |of |an? )?-?\.?\d", text[match.end() :])
    ]
    inclusive = [name for name in matches if name in ("as_good", ">=", "<=")]
    clause.direction = next(
        iter(inclusive or bounds or sorted(matches, key=lambda name: name == "same")), None
    )
    verb = matches[clause.direction].start() if clause.direction else len(text)
    clause.is_negated = bool(re.search(words.NEGATION, text[:verb]))
    is_subject = re.match(
        rf" ?(?:(?:we|i) \w+ (?:that )?)?(?:(?:an?|the|simpl[ey]|plain|just|merely) )*{words.BENCHMARK}",
        text[:verb],
    )
    clause.is_reversed = bool(is_subject) != bool(
        re.search(r"(?:beaten|performed|paced|exceeded|surpassed|outdone) by (?!\d)", text)
    )
    return clause


def _share_between(clauses: list[_Clause]) -> None:
    """In "lower volatility and drawdown" a clause takes its neighbour's verb; in "above 1 and below
    2", its metric."""
    for index, clause in enumerate(clauses):
        before, after = clauses[:index][::-1][:1], clauses[index + 1 :]
        is_bare = len(re.findall(r"\w+", clause.text.partition(words.BENCHMARK)[0])) <= 6 and not _figures(
            clause.text
        )
        if (
            clause.metrics
            and not clause.direction
            and is_bare
            and not re.search(r"positive|profit|\bnot?\b", clause.text)
        ):
            lenders = [each for each in before if each.direction] + [
                each for each in after[:2] if each.direction
            ]
            if (
                index == 0
                and len(clause.text.split()) <= 3
                and after
                and after[0].metrics
                and _figures(after[0].text)
            ):
                # "Volatility and drawdown should each stay below 14%."
                after[0].metrics, clause.metrics = clause.metrics + after[0].metrics, []
            elif lender := next((each for each in lenders if not _figures(each.text)), None):
                clause.direction, clause.is_negated, clause.is_reversed = (
                    lender.direction,
                    lender.is_negated,
                    lender.is_reversed,
                )
                if not lender.metrics and re.match(
                    r" ?(?:on|in|at least|as measured|measured|especially|particularly)\b", clause.text
                ):
                    lender.metrics = ["other"]  # "Beats it, on Sharpe" says no more than the narrower claim.
        elif (
            before
            and clause.direction in _OPPOSITE
            and not clause.metrics
            and re.fullmatch(rf"[a-z ]{{0,20}}(?:{_NUMBER}|{words.BENCHMARK}\S*)[ .]*", clause.text)
        ):
            clause.metrics, clause.continues = before[0].metrics[-1:], True


def _figures(text: str) -> list[_Figure]:
    found = (_Figure(float(each[1]), bool(each[2]), *each.span()) for each in re.finditer(_NUMBER, text))
    return [each for each in found if each.is_percent or abs(each.value) < 100]


def _read_clause(clause: _Clause, *, has_benchmark: bool) -> Iterator[Assertion]:
    text, metrics = clause.text, clause.metrics
    names_benchmark = words.BENCHMARK in text
    if "win_rate" not in metrics and not (
        names_benchmark and re.search(r"(?:more|less|as) profitable", text)
    ):
        if profit := re.search(words.PROFIT, text):
            if not re.search(words.NEGATION, text[: profit.start()]) and not _figures(
                text[profit.end() :][:25]
            ):
                yield Assertion(metric="return", op=">", versus=0)
                metrics = [metric for metric in metrics if metric != "return"]
        elif (loss := re.search(words.LOSS, text)) and re.search(words.NEGATION, text[: loss.start()]):
            yield Assertion(metric="return", op=">=", versus=0)
    elif "profitable" in text and names_benchmark and not metrics:
        metrics = ["return"]
    if not metrics and names_benchmark and clause.direction in ("better", "worse", "as_good", ">", ">="):
        is_verb = clause.direction[0] != ">" or re.search(r"exceed|surpass", text)
        metrics = ["sharpe", "return"] if is_verb else []
    for metric in (metric for metric in metrics if metric != "other"):
        if (bounds := list(_against_numbers(clause, metric))) and not (
            names_benchmark and re.search(r"\bby\b|% (?:less|lower|more|higher|smaller|of the)", text)
        ):
            yield from bounds
        elif (
            "positive" in text
            and metric in ("sharpe", "return", "annual_return")
            and not re.search("excess|relative", text)
        ):
            if not clause.is_negated:
                yield Assertion(metric=metric, op=">", versus=0)
        elif has_benchmark and (op := _operator(clause, metric)):
            is_concession = not _is_favourable(op, metric) and re.search(words.HEDGE, text)
            if not is_concession:
                yield Assertion(metric=metric, op=op, versus="buy_and_hold")


def _against_numbers(clause: _Clause, metric: str) -> Iterator[Assertion]:
    text, figures = clause.text, _figures(clause.text)

    def scaled(figure: _Figure, is_percent: bool) -> float:
        value = round(figure.value / 100, 10) if is_percent else figure.value
        return abs(value) if metric == "max_drawdown" else value

    for low, high in pairwise(figures):
        if (
            text[low.end : high.start] == " to "
            and high.is_percent == (metric != "sharpe")
            and not clause.is_negated
        ):
            least, most = sorted(scaled(each, high.is_percent) for each in (low, high))
            yield Assertion(metric=metric, op=">=", versus=least)
            yield Assertion(metric=metric, op="<=", versus=most)
            return
    fitting = [
        each
        for each in figures
        if (not each.is_percent if metric == "sharpe" else each.is_percent or abs(each.value) < 1)
    ]
    if not fitting or (clause.direction == "same"):
        return
    figure = fitting[min(clause.metrics.index(metric), len(fitting) - 1) if metric in clause.metrics else 0]
    op = _operator(clause, metric)
    if clause.direction is None and not clause.is_negated:  # A bare target is met by doing better.
        op = "<=" if metric in words.LOWER_IS_BETTER else ">="
    elif (
        op and metric == "max_drawdown" and figure.value < 0 and re.search(r"\b(?:above|below)\b|[<>]", text)
    ):
        op = op if _is_favourable(op, metric) else _MIRRORED[op]
    if op and (_is_favourable(op, metric) or clause.continues):  # Otherwise it is a trigger or a warning.
        yield Assertion(metric=metric, op=op, versus=scaled(figure, figure.is_percent))


def _operator(clause: _Clause, metric: str) -> str | None:
    better, worse = "<>" if metric in words.LOWER_IS_BETTER else "><"
    direction = clause.direction or ""
    op = {"better": better, "worse": worse, "as_good": f"{better}="}.get(direction, direction)
    if op not in _OPPOSITE:
        return None
    if clause.is_reversed:
        op = _MIRRORED[op]
    if clause.is_negated:
        op = _OPPOSITE[op]
        is_signed = metric == "max_drawdown" and re.search(r" -\d", clause.text)
        return op if _is_favourable(op, metric) or is_signed or clause.continues else None
    return op


def _is_favourable(op: str, metric: str) -> bool:
    return (op[0] == "<") == (metric in words.LOWER_IS_BETTER)
