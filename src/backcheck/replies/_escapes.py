"""Undoing what changes the characters of code: a Markdown quotation, HTML's entities and JSON's escapes."""

import html
import re

from backcheck.replies._blocks import STATEMENT
from backcheck.replies._judge import json_objects

_QUOTED = re.compile(r"(?:^ {0,8}>.*\n?){3,}", re.MULTILINE)
# No statement of Python's opens its line with a brace.
_JSON = re.compile(r'^(?:```json\n)?\{(?:\s*"(?:\\.|[^"\\\n])*+"|[^"{}`])*+\}(?:\n```$)?', re.MULTILINE)
_HTML_CODE = re.compile(r"<(?:code|pre)\b[^<>]*>[^<>]+(?=</)")


def unescaped(text: str) -> str:
    text = _HTML_CODE.sub(lambda found: html.unescape(found[0]), _QUOTED.sub(_unquoted, text))
    return _JSON.sub(_code_in_json, text)


def _code_in_json(found: re.Match[str]) -> str:
    fields = next(json_objects(found[0]), {})
    strings = [_JSON.sub(_code_in_json, each) for each in fields.values() if isinstance(each, str)]
    # A rule ends any code before it.
    return (
        "".join(f"{each}\n\n---\n\n" for each in strings) if any(map(STATEMENT.search, strings)) else found[0]
    )


def _unquoted(quoted: re.Match[str]) -> str:
    inside = re.sub(r"(?m)^ {0,8}(?:> ?)+", "", quoted[0])
    return inside if STATEMENT.search(inside) or "```" in inside else quoted[0]
