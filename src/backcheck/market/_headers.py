"""Finds the header among the first rows of a text file or a sheet, which may open with a title or notes."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from backcheck.market._columns import is_header, match_columns
from backcheck.market._times import DATE_LIKE, SPREADSHEET_DAY

MAX_PREAMBLE_LINES = 100  # No vendor writes more lines than this above the header.
_MAX_COLUMNS = 10_000  # Six fields for each of the most assets that an audit takes fit.
_MIN_COLUMNS = 5  # A price file with no header needs a date and four prices.
_MAX_LEVELS = 3  # pandas writes a row for each of two levels of columns, and a row that names the index.


class Header(NamedTuple):
    """A table's titles, and where its rows start."""

    first_data_row: int
    titles: list[str]
    tickers: Sequence[str] = ()
    is_assumed: bool = False

    @property
    def rank(self) -> tuple[bool, int, int]:
        """A key that sorts first the header that is most surely right, of those that separators give."""
        is_titled = not self.is_assumed and is_header(self.titles)
        return not is_titled, self.first_data_row if is_titled else 0, -len(self.titles)


def find_price_header(rows: Sequence[list[str]]) -> Header | None:
    """Find a row with titles such as Open and Close. If the rows start with data, assume the usual titles."""
    for index, row in enumerate(rows):
        if len(row) <= _MAX_COLUMNS and is_header(row):
            # Under its header, yfinance writes a row of tickers and a row that names the dates.
            labels = [below[0].strip().lower() if below else "" for below in rows[index + 1 : index + 3]]
            return Header(index + 1 + sum(label in ("ticker", "date", "datetime") for label in labels), row)
    for index, row in enumerate(rows):  # MetaTrader and Binance write no header.
        if _MIN_COLUMNS <= len(row) <= _MAX_COLUMNS and re.match(r"\d{8}|\d{1,4}[./-]\d\d?[./-]\d", row[0]):
            times = ["date", "time"] if ":" in row[1] else ["date"]
            titles = resized([*times, "open", "high", "low", "close", "volume"], len(row))
            return Header(index, titles, is_assumed=True)
    return None


def find_dated_header(rows: Sequence[list[str]]) -> Header | None:
    """Find the first row that holds a date, and take the rows above it for titles, in any language."""
    rows = [row if len(row) <= _MAX_COLUMNS else [] for row in rows]
    # A spreadsheet's day numbers look like any others, so only a title shows them to be dates.
    for index, (row, below) in enumerate(pairwise(rows)):
        numbered = [
            title for title, cell in zip(row[:2], below, strict=False) if re.fullmatch(SPREADSHEET_DAY, cell)
        ]
        if len(row) > 1 and numbered and "date" in match_columns(numbered):
            return Header(index + 1, row)
    last = next((row for row in reversed(rows) if len(row) > 1 and _date_column(row) is not None), None)
    if last is None:
        return None
    column = _date_column(last) or 0
    # These are settings such as "start: 2020-01-01", or a row that was split at its decimal commas.
    if last[0].endswith((":", "=")) or "=" in last[:2] or re.search("[;\t|]", last[column]):
        return None
    dated = (
        index for index, row in enumerate(rows) if len(row) > max(column, 1) and DATE_LIKE.match(row[column])
    )
    first = next(index for index in dated if rows[index] is last or _starts_table(rows, index, column, last))
    levels = _rows_of_titles(rows, first, column)
    if not levels:
        return Header(first, [""] * len(rows[first]), is_assumed=True)
    return Header(first, *_titles_and_tickers(levels))


def _rows_of_titles(rows: Sequence[list[str]], first: int, column: int) -> list[list[str]]:
    """Return the rows above the row `first` that are as wide as it is and have no date, from the top."""
    width = len(rows[first])
    levels: list[list[str]] = []
    for row in (row for row in reversed(rows[:first]) if "".join(row).strip()):
        if len(row) == width - 1 and rows[first][-1].strip():  # R writes no title for its row names.
            row = ["", *row]
        if (
            len(levels) == _MAX_LEVELS
            or len(row) < _filled_width(rows[first])
            or DATE_LIKE.match(row[column])
        ):
            break
        levels.insert(0, resized(row, max(width, len(row))))
    return levels


def _titles_and_tickers(levels: list[list[str]]) -> tuple[list[str], list[str]]:
    """Return the titles in the rows of a header, and the tickers if it has a row of them."""
    lowest = levels[-1]
    if is_header(lowest) and lowest[0].strip().lower() not in ("", "price"):
        return lowest, []
    titled = [level for level in levels if "".join(level[1:]).strip() and len(level) == len(lowest)] or levels
    # A sheet has a merged cell where a level's title repeats.
    titles, tickers = split_levels(list(zip(*map(_filled_forward, titled[-2:-1]), titled[-1], strict=False)))
    if len(titled) > 1 and not is_header([*titles[1:], "date"]):
        titles, tickers = list(titled[-1]), []
    if len(levels) > 1 and lowest[0].strip().lower() not in ("price", "ticker"):
        titles[0] = lowest[0]
    return titles, tickers


def split_levels(columns: Sequence[Sequence[str]]) -> tuple[list[str], list[str]]:
    """Return the titles and the tickers of columns that have one or more levels, in whichever order."""
    depth = max(map(len, columns), default=1)
    if depth == 1:
        return [levels[0] for levels in columns], []
    padded = [resized(list(levels), depth) for levels in columns]
    field_counts = [
        sum(len(matches) for matches in match_columns([levels[level] for levels in padded]).values())
        for level in range(depth)
    ]
    title_level = field_counts.index(max(field_counts))
    titles = [levels[title_level] or levels[0] for levels in padded]
    return titles, [" ".join(levels[:title_level] + levels[title_level + 1 :]).strip() for levels in padded]


def resized(row: list[str], width: int) -> list[str]:
    """Return the row padded with empty cells, or truncated, to `width` cells."""
    return row if len(row) == width else (row + [""] * width)[:width]


def _date_column(row: list[str]) -> int | None:
    return next((column for column, cell in enumerate(row) if DATE_LIKE.match(cell)), None)


def _starts_table(rows: Sequence[list[str]], index: int, column: int, last: list[str]) -> bool:
    """Return whether a dated row is the table's first: it is as wide as the last, and no titles follow it.

    Notes above the header may hold dates too.
    """
    below = (row for row in rows[index + 1 :] if len(row) > column and not DATE_LIKE.match(row[column]))
    has_titles_above = any(map(is_header, rows[:index]))
    return has_titles_above or (len(rows[index]) >= _filled_width(last) and not any(map(is_header, below)))


def _filled_width(row: list[str]) -> int:
    return max((column + 1 for column, cell in enumerate(row) if cell.strip()), default=0)


def _filled_forward(titles: list[str]) -> list[str]:
    filled = titles[:1]
    for title in titles[1:]:
        filled.append(title or filled[-1])
    return filled
