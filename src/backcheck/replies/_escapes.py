"""Undoing what changes the characters of code: a Markdown quotation, HTML's entities and JSON's escapes."""

import html
import re

from backcheck.replies._blocks import STATEMENT
from backcheck.replies._judge import json_objects

_QUOTED = re.compile(r"(?:^ {0,8}>.*\n?){3,}", re.MULTILINE)
_HTML_CODE = re.compile(r"<(?:code|pre)\b[^<>]*>[^<>]+(?=</)")


def unescaped(text: str) -> str:
    text = _HTML_CODE.sub(lambda found: html.unescape(found[0]), _QUOTED.sub(_unquoted, text))
    if STATEMENT.search(text):
        return text
    strings = [each for found in json_objects(text) for each in found.values() if isinstance(each, str)]
    # A rule between them ends any code before it.
    return "\n\n---\n\n".join(strings) if any(map(STATEMENT.search, strings)) else text


def _unquoted(quoted: re.Match[str]) -> str:
    inside = re.sub(r"(?m)^ {0,8}(?:> ?)+", "", quoted[0])
    return inside if STATEMENT.search(inside) else quoted[0]
