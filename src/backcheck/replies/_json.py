"""Finds the JSON objects in a text that also holds prose."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

_OBJECT_START = re.compile(r'\{\s*"')
# Each failed parse may read to the end of the text, so a hostile reply could otherwise take quadratic time.
_MAX_PARSE_ATTEMPTS = 1000


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield each outermost JSON object in `text`, in order."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    for brace in islice(_OBJECT_START.finditer(text), _MAX_PARSE_ATTEMPTS):
        if brace.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, brace.start())
        except (ValueError, RecursionError):
            continue
        yield value
