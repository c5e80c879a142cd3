"""Captures what a script prints, and picks out each figure: a number with the words that label it.

A row is a line of output, and a location is the source line that printed it.
"""

import io
import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TypeAlias

from backcheck.guest.location import Location, calling_location
from backcheck.guest.script.survey import Figure

Row: TypeAlias = tuple[Location | None, str]

# A script that prints more than this is assumed to be in an endless loop. Even a verbose parameter search
# prints far less.
_MAX_ROWS_PRINTED = 1_000_000
_MAX_CHARACTERS_PRINTED = 200_000_000
# These limits keep the report small. The limit per statement stops a log that is printed in a loop from
# crowding out the other rows.
_MAX_ROWS_KEPT = 3000
_MAX_ROWS_PER_STATEMENT = 300
_MAX_FIGURES = 20_000
_MAX_ROW_LENGTH = 2000
_MAX_TEXT_LENGTH = 200
_MAX_LABEL_LENGTH = 100
_YEAR_DIGITS = 4
_DATE_OR_COLOUR = (
    r"\d{4}-\d\d(?:-\d\d)?(?:[ T]\d\d:\d\d(?::\d\d(?:,\d{3}(?= )|\.\d+)?)?(?:[+-]\d\d:\d\d)?)?|\x1b\[[\d;]*m"
)
# A labelled number with a decimal comma, as in "Retorno: 1.234,56 %". Three digits after a lone comma are
# taken for thousands.
_DECIMAL_COMMA = re.compile(
    r"([:=] *(?:R\$|[-+%$€£₺ ]){0,4})(\d{1,3}(?:\.\d{3})+,\d+|\d+,(?!\d{3}(?!\d))\d+)(?![.,]?\d)"
)
_SWAP_SEPARATORS = str.maketrans(",.", ".,")
# The lookbehind skips a number that directly follows a Latin letter, ".", "&" or "/", as in "SMA20". The
# lookahead skips a whole number that runs into a word or a slash, as in "20day", "20-day" and "60/40".
# The group `inner` is a minus sign that follows the currency symbol, as in "$-12.50". Turkish puts the
# percent sign in that symbol's place.
_NUMBER = re.compile(
    r"(?<![A-Za-z\d_.&/])(?P<sign>[-+\u2212]?)(?P<symbol>[$€£¥₹₩₺%]?)(?P<inner>[-+]?)"
    r"(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(?P<fraction>\d+))?(?:[eE](?P<power>[+-]?\d{1,2}))?"
    r"(?(fraction)(?!\d)|(?!-?[A-Za-z]{2}|[\d/]))(?P<percent> ?%(?![-+]?\d))?"
)
# A number in brackets before a colon is part of a label, as in "Sharpe (rf = 2%): 0.81".
_REMARK_IN_LABEL = re.compile(r"\((?!-?\d+\.\d+\))[^():]{1,40}\)(?= *[:=] *[-+$%]{0,2}\d)")
_PROGRESS_BAR = re.compile(r"\d%\||it/s")
# Polars prints the type of each column under its title.
_COLUMN_TYPES = re.compile(r"│( +(str|[fiu]\d+|date\S*|bool) +[┆│])+")
# pandas prints the name and the type of a series below it, and the size of a long table.
_PANDAS_FOOTER = re.compile(r"(^|, )dtype: \w+$|^\[\d+ rows x \d+ columns\]")
_DECORATION = " \t:=-*#|│┆,;'\"{}[]()>$"


class TooMuchOutput(BaseException):
    """Ends a script that prints without end."""


class Printed(io.TextIOWrapper):
    """Stands in for standard output, and keeps the last rows that each statement printed.

    `after_row` is called with the printing frame whenever a whole row has been printed.
    """

    def __init__(self, after_row: Callable[[FrameType], None]) -> None:
        super().__init__(io.BytesIO(), encoding="utf-8")
        # For each source location, its latest (position in the whole output, row) pairs.
        self._rows: dict[Location | None, deque[tuple[int, str]]] = {}
        self._row_count = 0
        self._character_count = 0
        self._unfinished_row = ""
        self._after_row = after_row

    def write(self, text: str) -> int:
        self._character_count += len(text)
        if self._row_count >= _MAX_ROWS_PRINTED or self._character_count > _MAX_CHARACTERS_PRINTED:
            raise TooMuchOutput(f"{_MAX_ROWS_PRINTED:,} lines or {_MAX_CHARACTERS_PRINTED:,} characters")
        self._keep(text)
        return len(text)

    def _keep(self, text: str) -> None:
        *rows, rest = (self._unfinished_row + text).split("\n")
        self._unfinished_row = rest[-_MAX_ROW_LENGTH:]
        if rows:
            location = calling_location(sys._getframe())
            kept = self._rows.setdefault(location, deque(maxlen=_MAX_ROWS_PER_STATEMENT))
            kept.extend(enumerate(rows, self._row_count))
            self._row_count += len(rows)
            self._after_row(sys._getframe())

    def close(self) -> None:
        """Do nothing, so that the underlying buffer stays open.

        A script may set `sys.stdout = io.TextIOWrapper(sys.stdout.buffer)`. Closing this object would then
        close the buffer that the script prints to.
        """

    def finish(self) -> None:
        """Keep the last unfinished row, and whatever was written to the underlying buffer."""
        self._after_row = lambda _: None
        self._keep(self.buffer.getvalue().decode(errors="replace"))  # type: ignore[attr-defined]
        if self._unfinished_row:
            self._keep("\n")

    def rows(self) -> list[Row]:
        """Return the last rows in the order of printing, each with the location that printed it."""
        numbered = [(number, location, row) for location, rows in self._rows.items() for number, row in rows]
        return [
            (location, row[:_MAX_ROW_LENGTH].encode(errors="replace").decode())
            for _, location, row in sorted(numbered)[-_MAX_ROWS_KEPT:]
        ]

    def figures(self) -> list[Figure]:
        return list(deque(read_figures(self.rows()), maxlen=_MAX_FIGURES))


def read_figures(rows: list[Row]) -> Iterator[Figure]:
    """Yield every number in some printed rows, apart from dates and progress bars."""
    heading = ""
    heading_location = None
    # The location that printed the current table's latest row, or empty outside a table. It is a set of at
    # most one item, because None already means an unknown location.
    table_locations: set[Location | None] = set()
    # How many figures so far have had each location and label. This gives a figure's `position` among them.
    label_counts: Counter[tuple[Location | None, str]] = Counter()
    for row_number, (location, text) in enumerate(rows):
        has_label_and_value = bool(re.search("[:=]", text))
        # A "label: value" row from another statement ends the table, so forget the table's heading.
        if has_label_and_value and table_locations - {location}:
            heading, table_locations = "", set()
        if _PROGRESS_BAR.search(text) or _COLUMN_TYPES.fullmatch(text) or _PANDAS_FOOTER.search(text):
            continue
        row = re.sub(_DATE_OR_COLOUR, lambda match: " " * len(match[0]), text)
        row = _DECIMAL_COMMA.sub(lambda match: match[1] + match[2].translate(_SWAP_SEPARATORS), row)
        remarks = [range(*remark.span()) for remark in _REMARK_IN_LABEL.finditer(row)]
        numbers = [
            number for number in _NUMBER.finditer(row) if not any(number.start() in span for span in remarks)
        ]
        is_heading = not any(map(_is_surely_data, numbers)) and bool(_words(row))
        # A table's titles are indented. Its rows may lack numbers, as do its index's name and its dates.
        is_below_titles = heading.startswith("   ") and location == heading_location and row[:1].isalpha()
        if is_heading and not is_below_titles:
            heading, heading_location, table_locations = row, location, set()
        is_table_row = len(numbers) > 1 and not re.search("[:=]", row) and not is_heading
        if is_table_row:
            table_locations = {location}
        row_label = _words(row[: numbers[0].start()]) if numbers else ""
        first_data = next(filter(_is_surely_data, numbers), None)
        line_start = row[: first_data.start()] if first_data else ""
        label_start = caption_start = 0
        for number in numbers:
            label = _words(row[label_start : number.start()])
            label_start = number.end()
            title = ""
            if is_table_row and (not label or number is numbers[0]):
                title = _column_title(heading, number.start(), number.end())
                label = f"{label} {_words(title)}".strip()
            captions = (line_start, row[caption_start : number.start()], title, heading)
            if _is_surely_data(number):
                caption_start = number.end()
            value, tolerance = _value_and_tolerance(number)
            # The last printed digit is worth twice the tolerance. Counting in that unit turns 0.0120 into
            # 120, whose length is the number of significant digits.
            significand = round(abs(value) / tolerance / 2)
            yield Figure(
                location=location,
                label=label,
                row_label=row_label,
                heading="" if is_table_row else _words(heading),
                text=text.strip()[:_MAX_TEXT_LENGTH],
                value=value,
                tolerance=tolerance,
                digits=len(str(significand).lstrip("0")),
                is_percent=bool(number["percent"]) or number["symbol"] == "%",
                position=label_counts[location, label],
                row=row_number,
                captions=tuple(map(_caption, captions)),
            )
            label_counts[location, label] += 1


def _is_surely_data(number: re.Match[str]) -> bool:
    """Return whether a number has decimals or a percent sign, or is longer than a year's four digits.

    Any other number may be part of a heading, as in "Results for 2020".
    """
    return bool(number["fraction"] or number["percent"] or len(number[0]) > _YEAR_DIGITS)


def _value_and_tolerance(number: re.Match[str]) -> tuple[float, float]:
    """Return a printed number's value, and half a unit of its last digit."""
    power = 10.0 ** int(number["power"] or 0)
    value = float(f"{number['whole'].replace(',', '')[:30]}.{number['fraction'] or 0}") * power
    is_negative = number["inner"] == "-" or number["sign"] not in ("", "+")
    decimals = min(len(number["fraction"] or ""), 20)
    return -value if is_negative else value, max(0.5 * 10.0**-decimals * power, 1e-12)


def _words(text: str) -> str:
    """Return the words of some text in lower case, with camelCase split."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text.replace("np.float64", ""))
    return " ".join(re.findall(r"(?:[^\W\d_]|[&/])+", text.lower()))[-_MAX_LABEL_LENGTH:]


def _caption(text: str) -> str:
    """Return some printed text without the padding and the punctuation around it."""
    caption = " ".join(text.replace("np.float64", "").split()).strip(_DECORATION)[-_MAX_LABEL_LENGTH:]
    return f"{caption})" if caption.count("(") > caption.count(")") else caption


def _column_title(heading: str, start: int, end: int) -> str:
    """Return the part of a table's heading that stands above the characters from `start` to `end`."""
    heading = re.sub("[|│┆]", " ", heading)
    titles = re.finditer(r"\S+(?: \S+)*" if "  " in heading.strip() else r"\S+", heading)
    return " ".join(title[0] for title in titles if title.start() < end and title.end() > start)
