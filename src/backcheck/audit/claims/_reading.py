"""From a claimed edge in English to assertions that a backtest can test."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from backcheck.audit.claims import _words as words
from backcheck.audit.claims._certainty import (
    is_certain,
    is_plain,
    narrows,
    predicate_in,
    stands_alone,
    verb_in,
)

MAX_CLAIM_CHARACTERS = 5000

_OPPOSITE = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\bvs\.)(?<!approx\.)(?<!\bm[ai][xn]\.)(?<!\b[a-z]\.[a-z]\.)\s+|\s*\n\s*(?=[-*\u2022] )",
    re.IGNORECASE,
)
_ASIDE = re.compile(f"({words.CONDITION})|{words.REASON}|{words.DISOWNING}")
_HEADING = re.compile(
    r"^[\W\d_]*claimed edge\b(?:[ *_]*[:\u2013\u2014-]|[ *_]*$)[ *_]*", re.IGNORECASE | re.MULTILINE
)


class Assertion(BaseModel):
    model_config = ConfigDict(frozen=True)

    metric: str
    op: str
    versus: Literal["buy_and_hold"] | float


class Reading(NamedTuple):
    assertions: list[Assertion]
    unread: list[str]
    """Sentences that may claim something more, or something else."""


class _Figure(NamedTuple):
    value: float
    is_percent: bool
    start: int
    end: int


@dataclass
class _Clause:
    whole: str
    text: str
    """Less a subject that sets no bound."""
    may_hang: bool = False
    """If it has no verb, it may hang on words that disown it."""
    is_conditional: bool = False
    metrics: list[str] = field(default_factory=list)
    direction: str | None = None
    is_negated: bool = False
    is_reversed: bool = False
    """The benchmark is its subject."""
    is_restated: bool = False
    """The next clause says it more narrowly."""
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


def read_claim(claim: str, symbol: str | None = None) -> Reading:
    """A disclaimer, a denial of an edge and a reason for one assert nothing."""
    assertions: list[Assertion] = []
    unread = []
    for sentence in _SENTENCE_END.split(claim[:MAX_CLAIM_CHARACTERS]):
        found = list(_read_sentence(words.normalised(sentence, symbol)))
        assertions += filter(None, found)
        unread += [sentence.strip()] * (None in found)
    return Reading(list(dict.fromkeys(assertions)), unread)


def _read_sentence(sentence: str) -> Iterator[Assertion | None]:
    """None stands for something that is not read with certainty."""
    clauses: list[_Clause] = []
    is_narrowed = may_hang = False
    for part in filter(str.strip, re.split(words.CONTRAST, sentence)):
        if re.search(words.DISCLAIMER, part):
            may_hang = True
            continue
        # In "buying when it dips should pay", the condition is part of the subject.
        subject = re.match(rf" ?(?!during|assuming)\w+ing (?:(?!{words.DISOWNING}).)*?{words.MODAL}", part)
        aside = _ASIDE.search(part, subject.end() if subject else 0)
        stated = part[: aside.start()] if aside else part
        if aside and _hides_a_claim(part[aside.start() :]):
            yield None
        is_narrowed |= narrows(part) and not (_parsed(part).direction and _parsed(part).metrics)
        for text in filter(str.strip, re.split(words.JOINER, stated)):
            clauses.append(clause := _parsed(text))
            clause.may_hang, clause.is_conditional = may_hang, bool(aside and aside[1])
            if stands_alone(text) or not may_hang:
                is_claim = clause.metrics or words.BENCHMARK in text
                may_hang = not is_certain(text) if is_claim else f"{text}:" in sentence and not is_plain(text)
                may_hang |= bool(re.search(r"\b(?:not?|never|without)\b", text)) and not _figures(clause.text)
    if is_narrowed and verb_in(sentence) is None:  # "In bull markets only." narrows the sentences around it.
        yield None
    _share_between(clauses)
    for clause in clauses:
        found = list(_read_clause(clause, has_benchmark=words.BENCHMARK in sentence))
        if found and not is_narrowed and _is_sure(clause, found):
            yield from found
        elif found or _seems_a_claim(clause):
            yield None


def _is_sure(clause: _Clause, found: list[Assertion]) -> bool:
    bounds = sum(each.versus != "buy_and_hold" for each in found)
    denied = re.search(rf"\b(?:is|are|was|be|seems?|remains?) {words.NEGATION}(?!.*(?:\d|than))", clause.text)
    return (
        is_certain(clause.whole)
        and len(_figures(clause.text)) <= bounds
        and "other" not in clause.metrics
        and not (denied or clause.is_conditional)
        and not (clause.may_hang and not stands_alone(clause.whole))
        and not (bounds and (clause.is_reversed or _has_a_margin(clause)))
        and not any(each.metric == "max_drawdown" and "averag" in clause.text for each in found)
        and not re.search(words.EACH_PERIOD, clause.text)
    )


def _has_a_margin(clause: _Clause) -> bool:
    """Whether a figure is a difference and no level, as in "0.3 higher" and "cuts it by 30%"."""
    comparative = "|".join(words.DIRECTIONS[name] for name in ("better", "worse", ">", "<"))
    for figure in _figures(clause.text):
        before, after = clause.text[: figure.start], clause.text[figure.end :]
        if re.match(rf" (?:points? )?(?!over|under)(?:{comparative})", after):
            return True
        if re.search(rf"(?:{comparative}).*\bby (?:\w+ ){{0,2}}$", before):
            return True
    return False


def _seems_a_claim(clause: _Clause) -> bool:
    if clause.is_restated or (clause.is_negated and not _figures(clause.text)):
        return False
    if re.search(r"\b(?:seldom|rarely|unlikely)\b", clause.text):
        return False
    if re.search(words.HEDGE, clause.text) and clause.direction in ("worse", "<", ">"):
        return False  # A concession.
    is_of_results = clause.metrics or re.search(words.OTHER_RESULTS, clause.whole)
    if is_of_results and re.search(words.MULTIPLE, clause.text):
        return True
    has_subject = is_of_results or (words.BENCHMARK in clause.text and verb_in(clause.whole) is not None)
    return clause.direction == "better" or bool(has_subject and (clause.direction or _figures(clause.text)))


def _hides_a_claim(aside: str) -> bool:
    """As a reason does that runs on into the main clause, or that has a bound of its own."""
    if re.search(words.MODAL, aside):
        return any(_seems_a_claim(_parsed(text)) for text in re.split(words.JOINER, aside))
    clause = _parsed(re.split(words.CONDITION, aside)[0])
    return bool(clause.metrics and clause.direction and _figures(clause.text))


def _parsed(whole: str) -> _Clause:
    text = whole[predicate_in(whole) :]
    clause, rest = _Clause(whole, text), text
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
                    lender.is_restated = True  # "Beats it, on Sharpe" says no more than the narrower claim.
        elif (
            before
            and clause.direction in _OPPOSITE
            and not clause.metrics
            and re.fullmatch(rf"[a-z ]{{0,20}}(?:{words.FIGURE}|{words.BENCHMARK}\S*)[ .]*", clause.text)
        ):
            clause.metrics, clause.continues = before[0].metrics[-1:], True


def _figures(text: str) -> list[_Figure]:
    found = (_Figure(float(each[1]), bool(each[2]), *each.span()) for each in re.finditer(words.FIGURE, text))
    return [each for each in found if each.is_percent or abs(each.value) < 100]


def _read_clause(clause: _Clause, *, has_benchmark: bool) -> Iterator[Assertion]:
    if clause.is_restated:
        return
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
    if not fitting:
        return
    figure = fitting[min(clause.metrics.index(metric), len(fitting) - 1) if metric in clause.metrics else 0]
    op = _operator(clause, metric)
    if clause.direction == "same":
        if re.search(words.ROUGHLY, text) and not clause.is_negated:
            yield Assertion(metric=metric, op="~", versus=scaled(figure, figure.is_percent))
        return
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
