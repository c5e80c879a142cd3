"""Marks a reply to a quiz question as right, wrong or without a readable answer.

A question's key is its right answer: an option's letter, or a value. A free-response prompt ends by listing
the forms that the answer may take, such as `<<< <n> buys and <n> sells >>>`.
"""

import re
from typing import NamedTuple

from backcheck.families.quiz._final_answer import final_choice, final_value
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._same_value import is_same_value
from backcheck.families.quiz._templates import TEMPLATES


def _listed_forms_pattern(shapes: list[str]) -> str:
    """Return a regular expression that matches a prompt's whole list of answer forms.

    Each of `shapes` is one form as the prompt prints it, such as "<n> buys and <n> sells".
    """
    forms = "|".join(r"\s*".join(map(re.escape, f"<<< {shape} >>>".split())) for shape in shapes)
    return rf"(?:(?:{forms})[^<]{{0,12}}?){{{len(shapes)}}}"


# A form with no placeholder, such as "No action", is itself a valid answer. A reply that only repeats the
# prompt's list must not get credit for it, so such lists are removed before marking.
_LISTED_FORMS = re.compile(
    "|".join(
        _listed_forms_pattern(template.shapes(""))
        for template in TEMPLATES.values()
        if any("{" not in form for form in template.forms)
    )
)


class Mark(NamedTuple):
    """The answer that a reply gives, and whether it is right."""

    given: str | None
    """The letter or the value that the reply gives, or None if no single answer could be read."""
    is_right: bool


def mark(question: Question, reply: str) -> Mark:
    """Mark a reply. An option may be chosen by its letter or by its value."""
    reply = _LISTED_FORMS.sub("", reply.replace(question.question, ""))
    value = final_value(reply)
    if not question.options:
        return Mark(value, value is not None and is_same_value(value, question.value))
    letter = final_choice(reply, LETTERS)
    value = value or ""
    value_without_letter = re.sub(rf"^\(?{letter}\b[.):]? *", "", value) if letter else value
    letters_matching_value = [
        option_letter
        for option_letter, option in zip(LETTERS, question.options, strict=True)
        if is_same_value(value_without_letter, option)
    ]
    if letter is None and len(letters_matching_value) == 1:
        letter = letters_matching_value[0]
    elif letters_matching_value and letter not in letters_matching_value and value_without_letter != value:
        letter = None  # The reply gives one option's letter with another option's value.
    return Mark(letter, letter == question.letter)


def mark_by_key(reply: str, key: str) -> Mark:
    """Mark a reply against the key alone.

    This is used for rewards in training, where the question's options are not available.
    """
    if key in list(LETTERS):
        letter = final_choice(reply, LETTERS)
        return Mark(letter, letter == key)
    value = final_value(_LISTED_FORMS.sub("", reply))
    return Mark(value, value is not None and is_same_value(value, key))
