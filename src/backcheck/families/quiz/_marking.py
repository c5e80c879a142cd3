"""Whether a reply gives a question's answer."""

import re
from typing import NamedTuple

from backcheck.families.quiz._final_answer import final_choice, final_value
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._same_value import is_same_value
from backcheck.families.quiz._templates import TEMPLATES


def _listing(shapes: list[str]) -> str:
    forms = "|".join(r"\s*".join(map(re.escape, f"<<< {shape} >>>".split())) for shape in shapes)
    return rf"(?:(?:{forms})[^<]{{0,12}}?){{{len(shapes)}}}"


# A form with no slot is an answer as it stands, so a prompt's list that has one must not be read.
_LISTED_FORMS = re.compile(
    "|".join(
        _listing(template.shapes(""))
        for template in TEMPLATES.values()
        if any("{" not in form for form in template.forms)
    )
)


class Mark(NamedTuple):
    given: str | None
    """None if no single answer could be read."""
    is_right: bool


def mark(question: Question, reply: str) -> Mark:
    reply = _LISTED_FORMS.sub("", reply.replace(question.question, ""))
    value = final_value(reply)
    if not question.options:
        return Mark(value, value is not None and is_same_value(value, question.value))
    letter = final_choice(reply, LETTERS)
    beside = re.sub(rf"^\(?{letter}\b[.):]? *", "", value or "") if letter else value or ""
    options = zip(LETTERS, question.options, strict=True)
    named = [each for each, option in options if is_same_value(beside, option)]
    if letter is None:
        letter = named[0] if len(named) == 1 else None
    elif named and letter not in named and beside != value:  # One option's letter with another's value.
        letter = None
    return Mark(letter, letter == question.letter)


def mark_by_key(reply: str, key: str) -> Mark:
    """Against a key alone: a letter, or a value."""
    if key in list(LETTERS):
        return Mark(letter := final_choice(reply, LETTERS), letter == key)
    value = final_value(_LISTED_FORMS.sub("", reply))
    return Mark(value, value is not None and is_same_value(value, key))
