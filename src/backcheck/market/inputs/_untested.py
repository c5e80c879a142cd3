"""Names the inputs whose timing no experiment can test, and the dated ones that cannot be altered.

Altering later values shows whether a program looks ahead of a series' own dates. It cannot show whether a
value was really published by the date that it carries.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from backcheck.market.inputs._table import Table

# Code such as this takes columns without naming them, as a model that learns from all of them does.
_TAKES_ALL_COLUMNS = re.compile(
    r"\.drop\([^)]*(columns|axis)|iloc\[[^\]]*,|select_dtypes|"
    r"in \w+\.columns|\.filter\(|names\s*=|\.columns\s*="
)
_MAX_NAMED = 5
_DATE = re.compile(
    rb"(?<![\d.])(?:(?:19|20)\d\d[-/][01]?\d[-/][0-3]?\d|[0-3]?\d[./][0-3]?\d[./](?:19|20)\d\d|1\d{9}(?:000)?(?![\d.]))"
)
_MIN_DATES = 20  # A file of settings has a few dates, and a series has more.
_SAMPLE_BYTES = 2**18
# Formats that hold tables, but whose dates cannot be seen in their bytes.
_OPAQUE_SUFFIX = re.compile(
    r"(?i)\.(h5|hdf5?|np[yz]|duckdb|db|mat|dta|orc|nc|zip|gz|parquet|feather|xls[xmb]?)"
)
_CODE_SUFFIXES = (".py", ".ipynb", ".md", ".log")


def has_table_suffix(path: Path) -> bool:
    return bool(_OPAQUE_SUFFIX.fullmatch(path.suffix))


def holds_dates(content: bytes, path: Path) -> bool:
    """Return whether an input in which no table was found seems to hold a dated series all the same."""
    dates = {match[0] for match in islice(_DATE.finditer(content, 0, _SAMPLE_BYTES), 1000)}
    return len(dates) >= _MIN_DATES and path.suffix.lower() not in _CODE_SUFFIXES


def describe_columns(doubts: Sequence[tuple[Path, Table, list[int]]], code: str) -> Iterator[str]:
    """Yield a phrase for each set of columns that `code` could be using. `doubts` has them for each table."""
    files_by_titles: dict[tuple[str, ...], dict[str, None]] = {}
    takes_all = bool(_TAKES_ALL_COLUMNS.search(code))
    for path, table, columns in doubts:
        titles = [table.titles[column] or f"column {column + 1}" for column in columns]
        named = [title for title in titles if _is_named(title, code)]
        # A table with nothing else in it was read for the sake of these columns.
        has_nothing_else = set(columns) >= {part.columns.fields["close"] for part in table.parts}
        if used := named or (titles if takes_all or has_nothing_else else []):
            files_by_titles.setdefault(tuple(used), {})[str(path)] = None
    for used_titles, files in files_by_titles.items():
        yield f"the timing of {_listed(used_titles)} in {_listed(list(files))}"


def describe_unaltered(files: Sequence[str]) -> list[str]:
    return [f"what it takes from {_listed(files)}, whose dated values could not be altered"] if files else []


def _is_named(title: str, code: str) -> bool:
    """Return whether code has a title as a word, in any case and with any separators."""
    words = re.findall(r"[^\W_]+", title)
    return bool(words and re.search(rf"(?i)(?<!\w){'.?'.join(words)}(?!\w)", code))


def _listed(names: Sequence[str]) -> str:
    shown = [name[:100] for name in names[:_MAX_NAMED]]
    if len(names) > _MAX_NAMED:
        shown.append(f"{len(names) - _MAX_NAMED:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
