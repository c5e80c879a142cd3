"""Find source patterns that often mean look-ahead. A match guides the search, but never proves a fault."""

import re

from pydantic import BaseModel

# Each is a regular expression and its description. The patterns that most often turn out to be the fault come
# first. In the descriptions, a "line" is a Backtrader data series, such as `self.data.close`.
_PATTERNS = [
    (r"set_coc\(\s*(?:coc\s*=\s*)?(?!False)\w|\bcoc\s*=\s*True", "cheat-on-close"),
    (r"\.(?:shift|pct_change|diff)\(\s*(?:periods\s*=\s*)?-|\broll\(.*,\s*-", "a negative shift"),
    (r"\bcenter\s*=\s*True|mode\s*=\s*.same|filtfilt|\bgradient\(", "a centred window"),
    (r"\bbfill\b|backfill|\.interpolate\(", "filling backwards"),
    (
        r"\.(?:open|high|low|close|volume|datetime)[\[(]\+?[1-9]|\bago\s*=\s*\+?[1-9]",
        "a positive index on a line",
    ),
    (r"\[[^\[\]:]{1,30}\+\s*[1-9]\d*\s*\](?!\s*=[^=])", "a read of a later row"),
    (r"\.array\b|\.getzero|\.plotrange\(", "a line's whole array"),
    (r"dataname", "the whole table of bars"),
    (r"\.buflen\(", "the length of the data"),
    (r"cheat_on_open|set_coo\(|\bcheat\s*=\s*True", "cheat-on-open"),
    (r"\.advance\(|\._?idx\b|\.rewind\(", "moving a line's position"),
]
_MAX_LINE_CHARACTERS = 1000  # Longer lines, such as pasted data, are cut short to save time.


class Hint(BaseModel):
    """A source line that matches a suspicious pattern."""

    line: int
    pattern: str
    """The pattern's description, such as "a negative shift"."""


def code_lines(code: str) -> list[str]:
    """Return the lines of `code` without their comments."""
    return [line[:_MAX_LINE_CHARACTERS].partition("#")[0] for line in code.split("\n")]


def static_hints(code: str) -> list[Hint]:
    """Return the suspicious lines of one file, the most suspicious first."""
    lines = code_lines(code)
    return [
        Hint(line=number, pattern=description)
        for pattern, description in _PATTERNS
        if re.search(pattern, code)
        for number, line in enumerate(lines, 1)
        if re.search(pattern, line)
    ]
