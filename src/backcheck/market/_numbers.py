"""Parses a price file's numbers, whatever decimal mark and thousands separator they use."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from backcheck.errors import InputError
from backcheck.market._rows import place_of

_BLANKS = ("", "null", "nan", "na", "n/a", "#n/a", "none", "-", "--", ".")
_EXPONENTS = {"k": "e3", "m": "e6", "b": "e9"}
_CURRENCY_AND_SPACING = "[\\s\u00a0\u202f$€£¥₹'\u2019]"


def find_decimal_point(prices: pd.DataFrame, volumes: pd.DataFrame, separator: str, path: Path) -> str:
    """Return the file's decimal mark, "." or ",".

    In "1,234" the comma could mark decimals or thousands. So this function looks for an unambiguous value,
    such as "1,23", "0,123" or "1.234,5". `separator` is the file's column separator.
    """
    price_texts = _text_columns(prices)
    texts = [*price_texts, *(text.str.rstrip("KkMmBb%") for text in _text_columns(volumes))]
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
    for field, column in cells.items():
        numbers[field], is_invalid = parse_numbers(column, point, with_units=field == "volume")
        if is_invalid.any():
            place, title = cells.index[int(is_invalid.argmax())], str(field).replace("_", " ").title()
            raise InputError(
                f"{path}, {place_of(cells, place)}: {title} is {column[place]!r:.60}, which is not a number."
            )
    # Adj Close is optional, so a bad value there matters only where the column is used.
    is_infinite = numbers.drop(columns="adj_close", errors="ignore").abs().eq(math.inf).any(axis=1)
    if is_infinite.any():
        raise InputError(f"{path}, {place_of(cells, is_infinite.idxmax())}: a value is infinite.")
    return numbers


def parse_numbers(column: "pd.Series[Any]", point: str, *, with_units: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a column as floats, and a mask of the cells that are neither a number nor blank.

    With `with_units`, "39.48M" is read as millions, and a percent sign is ignored.
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    if point == ".":
        with suppress(pyarrow.ArrowException, OverflowError):  # Plain numbers need no slow patterns.
            return pyarrow.array(column).cast("float64").to_numpy(zero_copy_only=False), np.zeros(
                len(column), bool
            )
    [text] = _text_columns(column.to_frame())
    if with_units:
        text = text.str.removesuffix("%")
        for unit, exponent in _EXPONENTS.items():
            text = text.str.replace(rf"(?i)(\d){unit}$", rf"\1{exponent}", regex=True)
    thousands_mark = "," if point == "." else "."
    whole_part = rf"\d{{1,3}}(?:[{thousands_mark}]\d{{2,3}})*[{thousands_mark}]\d{{3}}|\d+"
    number = rf"[+-]?(?:(?:{whole_part})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?"
    is_number = text.str.fullmatch(rf"(?i){number}|[+-]?inf(?:inity)?")
    is_invalid = ~is_number & ~text.str.lower().isin(_BLANKS)
    plain = text.str.replace(thousands_mark, "").str.replace(point, ".").where(is_number, "nan")
    return plain.astype(float).to_numpy(), is_invalid.to_numpy()


def _text_columns(cells: pd.DataFrame) -> list["pd.Series[str]"]:
    """Return the columns that are not numeric yet, without currency signs and spaces."""
    return [
        column.astype(str).fillna("").str.replace(_CURRENCY_AND_SPACING, "", regex=True)
        for _, column in cells.items()
        if not pd.api.types.is_numeric_dtype(column)
    ]


def _any_contains(columns: Sequence["pd.Series[str]"], pattern: str) -> bool:
    return any(column.str.contains(pattern).any() for column in columns)
