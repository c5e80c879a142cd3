"""Whether a reply gives a question's answer."""

import re
from decimal import Decimal
from typing import NamedTuple

from backcheck.quiz._prompt import LETTERS
from backcheck.quiz._question import Question
from backcheck.replies import final_choice, final_value

_TOKEN = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)|(?P<number>-?(?:\d+(?:\.\d+)?|\.\d+))|(?P<word>[a-z]+)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_VERBS = {
    "buy": "buy",
    "bought": "buy",
    "sell": "sell",
    "sold": "sell",
    "no": "no",
    "not": "no",
    "never": "no",
}


class Mark(NamedTuple):
    given: str | None
    """None if no single answer could be read."""
    is_right: bool


def mark(question: Question, reply: str) -> Mark:
    if not question.options:
        value = final_value(reply)
        return Mark(value, value is not None and is_same_value(value, question.value))
    letter = final_choice(reply, LETTERS)
    if letter is None and (value := final_value(reply)):
        named = [
            each
            for each, option in zip(LETTERS, question.options, strict=True)
            if is_same_value(value, option)
        ]
        letter = named[0] if len(named) == 1 else None
    return Mark(letter, letter == question.letter)


def is_right(reply: str, key: str) -> bool:
    """Against a key alone: a letter, or a value."""
    if key in list(LETTERS):
        return final_choice(reply, LETTERS) == key
    return (value := final_value(reply)) is not None and is_same_value(value, key)


def is_same_value(given: str, key: str) -> bool:
    """The same numbers and dates in the same order. Dollar signs, commas and extra decimals do not matter."""
    (given_figures, given_words), (figures, words) = _tokens(given), _tokens(key)
    if len(given_figures) != len(figures) or not all(map(_is_same_figure, given_figures, figures)):
        return False
    if words and key[0].isalpha() and words[0] in _VERBS:
        return next((_VERBS[word] for word in given_words if word in _VERBS), None) == _VERBS[words[0]]
    if not figures:
        return given_words == words
    # "7 losing and 8 profitable" is not "7 profitable and 8 losing".
    remaining = iter(words)
    return all(word in remaining for word in given_words if words.count(word) == 1 and len(word) > 3)


def _tokens(text: str) -> tuple[list[str], list[str]]:
    plain = _THOUSANDS.sub(
        "", text.lower().replace("\u2212", "-").replace("\\", "").replace("{,}", ",").replace("$", "")
    )
    found = list(_TOKEN.finditer(plain))
    return [each[0] for each in found if not each["word"]], [each[0] for each in found if each["word"]]


def _is_same_figure(given: str, key: str) -> bool:
    if "-" in given[1:] or "-" in key[1:]:
        return given == key
    decimals = len(key.partition(".")[2])
    return abs(Decimal(given) - Decimal(key)) < (
        Decimal(5).scaleb(-decimals - 1) if decimals else Decimal("1e-9")
    )
