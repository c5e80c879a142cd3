"""Restores code that a reply has wrapped in a Markdown quotation, in HTML or in a JSON string."""

import html
import re

from backcheck.replies._blocks import STATEMENT
from backcheck.replies._json import json_objects

_QUOTATION = re.compile(r"(?:^ {0,8}>.*\n?){3,}", re.MULTILINE)
# Matches a JSON object at the start of a line. A Python statement almost never starts with a brace.
_JSON = re.compile(r'^(?:```json\n)?\{(?:\s*"(?:\\.|[^"\\\n])*+"|[^"{}`])*+\}(?:\n```$)?', re.MULTILINE)
_HTML_CODE = re.compile(r"<(?:code|pre)\b[^<>]*>[^<>]+(?=</)")


def unescape_code(text: str) -> str:
    """Remove Markdown's `>` marks, HTML entities and JSON escapes from any code in the text."""
    text = _QUOTATION.sub(_unquote_code, text)
    text = _HTML_CODE.sub(lambda element: html.unescape(element[0]), text)
    return _JSON.sub(_unpack_json, text)


def _unpack_json(json_text: re.Match[str]) -> str:
    """Return a JSON object's string values as plain text if any holds code, or else the object unchanged."""
    fields = next(json_objects(json_text[0]), {})
    strings = [_JSON.sub(_unpack_json, value) for value in fields.values() if isinstance(value, str)]
    if not any(map(STATEMENT.search, strings)):
        return json_text[0]
    # The horizontal rule stops the code in one string from running on into the next string.
    return "".join(f"{string}\n\n---\n\n" for string in strings)


def _unquote_code(quotation: re.Match[str]) -> str:
    """Remove the `>` marks from a quotation, if it holds code."""
    unquoted = re.sub(r"(?m)^ {0,8}(?:> ?)+", "", quotation[0])
    return unquoted if STATEMENT.search(unquoted) or "```" in unquoted else quotation[0]
