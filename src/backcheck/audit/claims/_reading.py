"""Parses an author's claim about a strategy, written in English, into assertions such as "sharpe > 1".

Each sentence is split into clauses. A clause gives assertions only if its meaning is certain. If an uncertain
clause looks like a claim, its sentence is reported as unread, which means not fully parsed. A figure is a
number in the text. An aside is a condition, a reason or a contrast, such as "because trends persist".
"""

import re
from typing import NamedTuple

from backcheck.audit.claims import _words as words
from backcheck.audit.claims._assertions import Assertion, clause_assertions
from backcheck.audit.claims._certainty import (
    has_only_known_words,
    is_certain,
    narrows,
    stands_alone,
    verb_start,
)
from backcheck.audit.claims._clauses import Clause, complete_from_neighbours, parse_clause

MAX_CLAIM_CHARACTERS = 5000
"""Longer text is truncated, to bound the time that the regular expressions take. Real claims are shorter."""

_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\bvs\.)(?<!approx\.)(?<!\bm[ai][xn]\.)(?<!\b[a-z]\.[a-z]\.)\s+|\s*\n\s*(?=[-*\u2022] )",
    re.IGNORECASE,
)
_ASIDE = re.compile(f"(?P<condition>{words.CONDITION})|{words.REASON}|{words.DISOWNING}")
_HEADING = re.compile(
    r"^[\W\d_]*claimed edge\b(?:[ *_]*[:\u2013\u2014-]|[ *_]*$)[ *_]*", re.IGNORECASE | re.MULTILINE
)
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=\s*(?:#|\*\*|[A-Z][\w ]{0,30}:))")
# A subject such as "buying when it dips", up to and including a modal verb such as "should".
_GERUND_SUBJECT = re.compile(rf" ?(?!during|assuming)\w+ing (?:(?!{words.DISOWNING}).)*?{words.MODAL}")
_DENIAL = re.compile(rf"\b(?:is|are|was|be|seems?|remains?) {words.NEGATION}(?!.*(?:\d|than))")


class Reading(NamedTuple):
    """The outcome of parsing a claim."""

    assertions: list[Assertion]
    unread: list[str]
    """The sentences whose meaning the assertions may not fully capture."""


def find_claim(prose: str) -> str | None:
    """Return the text that follows the last "Claimed edge:", up to the end of its paragraph."""
    for heading in reversed(list(_HEADING.finditer(prose))):
        following = prose[heading.end() : heading.end() + MAX_CLAIM_CHARACTERS].lstrip()
        paragraph = _PARAGRAPH_END.split(following)[0]
        if claim := " ".join(paragraph.split()).strip("*_ "):
            return claim
    return None


def split_sentences(claim: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(claim[:MAX_CLAIM_CHARACTERS])]


def read_claim(claim: str, symbol: str | None = None) -> Reading:
    """Parse the assertions in a claim about a strategy that trades `symbol`.

    Disclaimers, denials and explanations give no assertions. This function ignores any stated period, such as
    "since 2020". `check_claim` compares such periods with the backtest's dates.
    """
    assertions: list[Assertion] = []
    unread = []
    for sentence in split_sentences(claim):
        sentence_assertions, is_fully_read = _read_sentence(words.normalise(sentence, symbol))
        assertions += sentence_assertions
        if not is_fully_read:
            unread.append(sentence)
    return Reading(list(dict.fromkeys(assertions)), unread)


def _read_sentence(sentence: str) -> tuple[list[Assertion], bool]:
    """Return the assertions that a normalised sentence certainly makes, and whether it was fully parsed."""
    clauses: list[Clause] = []
    is_fully_read = True
    is_narrowed = False  # True if a phrase such as "in bear markets" restricts the sentence.
    follows_doubt = False  # True if earlier words, such as "it does not aim to", may deny the next clause.
    for part in filter(str.strip, re.split(words.CONTRAST, sentence)):
        if re.search(words.DISCLAIMER, part):
            follows_doubt = True
            continue
        is_narrowed |= narrows(part) and not _compares_a_metric(parse_clause(part))
        statement, aside = _split_off_aside(part)
        if aside and _hides_a_claim(part[aside.start() :]):
            is_fully_read = False
        for text in filter(str.strip, re.split(words.JOINER, statement)):
            clause = parse_clause(text)
            clause.follows_doubt = follows_doubt
            clause.is_conditional = bool(aside and aside["condition"])
            clauses.append(clause)
            if stands_alone(text) or not follows_doubt:
                follows_doubt = _casts_doubt(clause, sentence)
    if is_narrowed and verb_start(sentence) is None:
        is_fully_read = False  # A fragment such as "In bull markets only." restricts other sentences.

    complete_from_neighbours(clauses)
    assertions: list[Assertion] = []
    for clause in clauses:
        candidates = list(clause_assertions(clause, sentence_names_benchmark=words.BENCHMARK in sentence))
        if candidates and not is_narrowed and _is_parse_certain(clause, candidates):
            assertions += candidates
        elif candidates or _looks_like_claim(clause):
            is_fully_read = False
    return assertions, is_fully_read


def _split_off_aside(part: str) -> tuple[str, re.Match[str] | None]:
    """Return the text before the first aside, and the match of the aside's opening words, if any."""
    # In "buying when it dips should pay", the condition is part of the subject and is not an aside.
    subject = _GERUND_SUBJECT.match(part)
    aside = _ASIDE.search(part, subject.end() if subject else 0)
    return part[: aside.start()] if aside else part, aside


def _compares_a_metric(clause: Clause) -> bool:
    return bool(clause.direction and clause.metrics)


def _casts_doubt(clause: Clause, sentence: str) -> bool:
    """Return whether the clause could deny the clauses after it, as the heading "Non-goals:" does."""
    text = clause.full_text
    if re.search(r"\b(?:not?|never|without)\b", text) and not clause.figures:
        return True
    if clause.metrics or words.BENCHMARK in text:
        return not is_certain(text)
    is_heading = f"{text}:" in sentence
    return is_heading and not has_only_known_words(text)


def _is_parse_certain(clause: Clause, assertions: list[Assertion]) -> bool:
    """Return whether the assertions say all that the clause says, and nothing else."""
    if not is_certain(clause.full_text) or clause.is_conditional or _DENIAL.search(clause.text):
        return False
    if clause.follows_doubt and not stands_alone(clause.full_text):
        return False
    bound_count = sum(assertion.versus != "buy_and_hold" for assertion in assertions)
    if len(clause.figures) > bound_count or (bound_count and (clause.is_reversed or _has_margin(clause))):
        return False
    is_average_drawdown = "averag" in clause.text and any(
        assertion.metric == "max_drawdown" for assertion in assertions
    )
    return not ("other" in clause.metrics or is_average_drawdown or re.search(words.EACH_PERIOD, clause.text))


def _has_margin(clause: Clause) -> bool:
    """Return whether a figure is a difference and not a level, as in "0.3 higher" or "cuts it by 30%"."""
    comparative = "|".join(words.DIRECTIONS[name] for name in ("better", "worse", ">", "<"))
    return any(
        re.match(rf" (?:points? )?(?!over|under)(?:{comparative})", clause.text[figure.end :])
        or re.search(rf"(?:{comparative}).*\bby (?:\w+ ){{0,2}}$", clause.text[: figure.start])
        for figure in clause.figures
    )


def _looks_like_claim(clause: Clause) -> bool:
    """Return whether a clause that gave no assertion still seems to promise some result."""
    if clause.is_restated or (clause.is_negated and not clause.figures):
        return False
    if re.search(r"\b(?:seldom|rarely|unlikely)\b", clause.text):
        return False
    if re.search(words.HEDGE, clause.text) and clause.direction in ("worse", "<", ">"):
        return False  # A concession, such as "it may lag".
    is_about_results = clause.metrics or re.search(words.OTHER_RESULTS, clause.full_text)
    if clause.direction == "better" or (is_about_results and re.search(words.MULTIPLE, clause.text)):
        return True
    is_about_benchmark = words.BENCHMARK in clause.text and verb_start(clause.full_text) is not None
    return bool((is_about_results or is_about_benchmark) and (clause.direction or clause.figures))


def _hides_a_claim(aside: str) -> bool:
    """Return whether an aside, which the parser skips, seems to contain a claim.

    The sentence may resume after the aside, as in "if trends persist it should beat the market". Or the aside
    may set its own bound on a metric, as in "because its Sharpe is above 1".
    """
    if re.search(words.MODAL, aside):
        return any(_looks_like_claim(parse_clause(text)) for text in re.split(words.JOINER, aside))
    clause = parse_clause(re.split(words.CONDITION, aside)[0])
    return _compares_a_metric(clause) and bool(clause.figures)
