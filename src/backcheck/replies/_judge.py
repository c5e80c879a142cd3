"""Defines the type of a judge, and parses the verdict in a judge's reply.

A judge is a language model that is asked to assess some code or text. It gives its verdict as a JSON object.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from backcheck.errors import UnscoredError
from backcheck.replies._json import json_objects
from backcheck.replies._reasoning import without_reasoning

Judge: TypeAlias = Callable[[str], str]
"""A function from a prompt to a model's reply. It raises `UnscoredError` if the call fails."""

_Verdict = TypeVar("_Verdict", bound=BaseModel)


def read_verdict(reply: str, prompt: str, verdict_type: type[_Verdict]) -> _Verdict:
    """Return the last JSON object in a judge's reply that fits the pydantic class `verdict_type`.

    An object that also appears in the prompt is skipped. The author of the judged text may have planted a
    favourable verdict in that text, hoping that the judge would quote it. Raises `UnscoredError` if no other
    object fits.
    """
    prompt_objects = list(json_objects(prompt))
    compact_prompt = _compact(prompt)
    for fields in reversed(list(json_objects(without_reasoning(reply)))):
        with suppress(ValidationError, RecursionError):
            # `prompt_objects` has only outermost objects. Searching the prompt's text finds nested ones too.
            as_text = _compact(json.dumps(fields, ensure_ascii=False))
            if fields not in prompt_objects and as_text not in compact_prompt:
                return verdict_type.model_validate({name.lower(): value for name, value in fields.items()})
    raise UnscoredError(f"the judge's reply holds no verdict: {reply.strip()[:200]!r}")


def _compact(text: str) -> str:
    """Return the text in lower case and without white space."""
    return "".join(text.split()).lower()
