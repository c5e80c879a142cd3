"""Parses a price file's numbers, whatever decimal mark and thousands separator they use."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError

_BLANKS = ("", "null", "nan", "na", "n/a", "#n/a", "none", "-", "--")
_EXPONENTS = {"k": "e3", "m": "e6", "b": "e9"}
_CURRENCY_AND_SPACING = "[\\s\u00a0\u202f$€£¥₹'\u2019]"


def find_decimal_point(prices: pd.DataFrame, volumes: pd.DataFrame, separator: str, path: Path) -> str:
    """Return the file's decimal mark, "." or ",".

    In "1,234" the comma could mark decimals or thousands. So this function looks for an unambiguous value,
    such as "1,23", "0,123" or "1.234,5". `separator` is the file's column separator.
    """
    price_texts = _text_columns(prices)
    texts = [*price_texts, *(_split_exponent(text)[0] for text in _text_columns(volumes))]
    for point, thousands_mark in ((".", ","), (",", ".")):
        # Each pattern shows that `point` cannot be a thousands separator. With `point` as ".", they match
        # "1.23", "0.123" and "1,234.5" respectively.
        not_three_decimals = rf"[{point}](?:\d\d?|\d{{4,}})(?:[eE].*)?$"
        not_a_first_group = rf"(?:^-?0|\d{{4}})[{point}]\d+$"
        after_a_group = rf"[{thousands_mark}]\d{{3}}[{point}{thousands_mark}]\d"
        if _any_contains(texts, f"{not_three_decimals}|{not_a_first_group}|{after_a_group}"):
            return point
    if separator != "," and _any_contains(price_texts, ","):
        raise InputError(
            f"{path}: prices such as 1,234 are ambiguous: the comma could mark decimals or thousands. "
            "Write them with a decimal point and no grouping."
        )
    return "."


def read_numbers(cells: pd.DataFrame, point: str, path: Path) -> pd.DataFrame:
    """Return cells as floats, with NaN for a blank. `point` is the file's decimal mark."""
    numbers = cells.copy()
    thousands_mark = "," if point == "." else "."
    whole_part = rf"\d{{1,3}}(?:[{thousands_mark}]\d{{2,3}})*[{thousands_mark}]\d{{3}}|\d+"
    number = rf"[+-]?(?:(?:{whole_part})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?"
    for text in _text_columns(cells):
        field = str(text.name)
        if field == "volume":
            digits, exponent = _split_exponent(text)
            text = digits + exponent
        is_blank = text.str.lower().isin(_BLANKS)
        is_valid = is_blank | text.str.fullmatch(rf"(?i){number}|[+-]?inf(?:inity)?")
        if not is_valid.all():
            place, title = is_valid.idxmin(), field.replace("_", " ").title()
            raise InputError(
                f"{path}, {place}: {title} is {cells.at[place, field]!r:.60}, which is not a number."
            )
        numbers[field] = text.str.replace(thousands_mark, "").str.replace(point, ".").mask(is_blank, "nan")
    numbers = numbers.astype(float)
    # Adj Close is optional, so a bad value there matters only where the column is used.
    is_infinite = numbers.drop(columns="adj_close", errors="ignore").abs().eq(math.inf).any(axis=1)
    if is_infinite.any():
        raise InputError(f"{path}, {is_infinite.idxmax()}: a value is infinite.")
    return numbers


def _text_columns(cells: pd.DataFrame) -> list["pd.Series[str]"]:
    """Return the columns that are not numeric yet, without currency signs and spaces."""
    return [
        column.astype(str).fillna("").str.replace(_CURRENCY_AND_SPACING, "", regex=True)
        for _, column in cells.items()
        if not pd.api.types.is_numeric_dtype(column)
    ]


def _split_exponent(volumes: "pd.Series[str]") -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """Split a volume such as "39.48M" into "39.48" and "e6"."""
    parts = volumes.str.extract(r"(?s)^(.*?)((?<=\d)[KkMmBb])?$")
    return parts[0], parts[1].str.lower().map(_EXPONENTS).fillna("").astype(str)


def _any_contains(columns: Sequence["pd.Series[str]"], pattern: str) -> bool:
    return any(column.str.contains(pattern).any() for column in columns)
