"""A price file's numbers, however its locale writes them."""

import math
from collections.abc import Hashable, Iterable
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._columns import PRICES

_BLANKS = ("", "null", "nan", "na", "n/a", "#n/a", "none", "-", "--")
_POWERS = {"k": "e3", "m": "e6", "b": "e9"}


def read_numbers(table: pd.DataFrame, separator: str, path: Path) -> pd.DataFrame:
    texts = {
        name: table[name].astype(str).fillna("").str.replace("[\\s\u00a0\u202f$€£¥₹']", "", regex=True)
        for name in table
        if not pd.api.types.is_numeric_dtype(table[name])
    }
    powers: dict[Hashable, pd.Series[str]] = {}
    if "volume" in texts:  # As in "39.48M".
        parts = texts["volume"].str.extract(r"(?s)^(.*?)((?<=\d)[KkMmBb])?$")
        texts["volume"], powers["volume"] = parts[0], parts[1].str.lower().map(_POWERS).fillna("").astype(str)
    point, grouping = (",", ".") if _has_decimal_comma(texts.values(), separator, path) else (".", ",")
    digits = rf"(?:\d{{1,3}}(?:[{grouping}]\d{{2,3}})*[{grouping}]\d{{3}}|\d+)(?:[{point}]\d*)?|[{point}]\d+"
    for name, text in texts.items():
        is_blank = text.str.lower().isin(_BLANKS)
        is_infinite = text.str.fullmatch(r"(?i)[+-]?inf(?:inity)?")
        is_valid = (
            is_blank
            | is_infinite
            | (text + powers.get(name, "")).str.fullmatch(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?")
        )
        if not is_valid.all():
            place = is_valid.idxmin()
            title, value = str(name).replace("_", " ").title(), table.at[place, name]
            raise InputError(f"{path}, {place}: {title} is {value!r:.60}, which is not a number.")
        plain = text.str.replace(grouping, "").str.replace(point, ".")
        table[name] = (plain + powers.get(name, "")).mask(is_blank, "nan")
    table = table.astype(float)
    # Adj Close is optional, so its faults count only where it is used.
    is_infinite = table.drop(columns="adj_close", errors="ignore").abs().eq(math.inf).any(axis=1)
    if is_infinite.any():
        raise InputError(f"{path}, {is_infinite.idxmax()}: a value is infinite.")
    return table


def _has_decimal_comma(columns: Iterable["pd.Series[str]"], separator: str, path: Path) -> bool:
    """Whether `1,234` is a little over one. Some value that cannot be grouped thousands decides."""
    columns = list(columns)

    def shows(pattern: str) -> bool:
        return any(column.str.contains(pattern).any() for column in columns)

    for point, grouping in ((".", ","), (",", ".")):
        not_thousands = rf"[{point}](?:\d\d?|\d{{4,}})(?:[eE].*)?$|(?:^-?0|\d{{4}})[{point}]\d+$"
        if shows(rf"{not_thousands}|[{grouping}]\d{{3}}[{point}{grouping}]\d"):
            return point == ","
    if separator != "," and any(
        column.name in PRICES and column.str.contains(",").any() for column in columns
    ):
        raise InputError(
            f"{path}: prices such as 1,234 are ambiguous: the comma could mark decimals or thousands. "
            "Write them with a decimal point and no grouping."
        )
    return False
