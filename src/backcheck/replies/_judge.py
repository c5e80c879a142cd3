"""A judge as a plain function, and the JSON in its reply."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

Judge: TypeAlias = Callable[[str], str]
"""Takes a prompt and gives a model's reply. Raises `UnscoredError` if the call fails."""

_OBJECT_START = re.compile(r'\{\s*"')
_MAX_TRIES = 1000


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
