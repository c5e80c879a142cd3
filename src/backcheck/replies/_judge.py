"""A judge as a plain function, and the JSON in its reply."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from backcheck.errors import UnscoredError
from backcheck.replies._reasoning import without_reasoning

Judge: TypeAlias = Callable[[str], str]
"""Takes a prompt and gives a model's reply. Raises `UnscoredError` if the call fails."""

_Opinion = TypeVar("_Opinion", bound=BaseModel)
_OBJECT_START = re.compile(r'\{\s*"')
_MAX_TRIES = 1000


def opinion_in(reply: str, prompt: str, model: type[_Opinion]) -> _Opinion:
    """A judge's last JSON object that fits `model`. Raises `UnscoredError` if it has none of its own."""
    planted, shown = list(json_objects(prompt)), _squeezed(prompt)
    for fields in reversed(list(json_objects(without_reasoning(reply)))):
        with suppress(ValidationError, RecursionError):
            # Otherwise it is quoted from the text under judgement, where it may lie inside other JSON.
            if fields not in planted and _squeezed(json.dumps(fields, ensure_ascii=False)) not in shown:
                return model.model_validate({name.lower(): value for name, value in fields.items()})
    raise UnscoredError(f"the judge's reply holds no verdict: {reply.strip()[:200]!r}")


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost JSON object in `text`, in order."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    for start in islice(_OBJECT_START.finditer(text), _MAX_TRIES):
        if start.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            continue
        yield value


def _squeezed(text: str) -> str:
    return "".join(text.split()).lower()
