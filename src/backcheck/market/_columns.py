"""Recognises a price file's columns by the titles that vendors give them.

A field is Backcheck's own name for what a column holds, such as "close" or "adj_close".
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from backcheck.market._bars import COLUMNS

PRICES = COLUMNS[:4]
TIME_COLUMNS = ("date", "time", "epoch")
REQUIRED_COLUMNS = "A price file needs the columns Date (or Datetime), Open, High, Low and Close"

# The titles that vendors use for each field, in lower case and without accents or spaces. A title's rank is
# its position in the list. If a file has several titles for one field, the lowest rank wins.
_TITLES = {
    "date": "date datetime timestamp datum fecha data datumzeit tradedate tradingdate opentime gmttime "
    "localtime timeopen day dt dtyyyymmdd дата 日期 日付",
    "time": "time uhrzeit zeit heure hora ora время",
    "epoch": "unix unixtimestamp epoch",
    "open": "open o erster eroffnung eroffnungskurs ouv ouverture apertura abertura otwarcie opening "
    "откр 开盘 始値",
    "high": "high h hoch tageshoch hochst plushaut haut maximo maxima massimo max najwyzszy hoog "
    "макс 最高 高 高値",
    "low": "low l tief tagestief tiefst plusbas bas minimo minima min najnizszy laag мин 最低 低 安値",
    "close": "close closelast c schlusskurs schluss cloture cierre fechamento chiusura zamkniecie slot "
    "收盘 終値 last zuletzt letzter dernier ultimo laatste price цена",
    "adj_close": "adjclose adjustedclose closeadj adjusted",
    "volume": "volume vol v volumen wolumen stucke totalvolume sharestraded tickvol tickvolume "
    "объем 成交量 交易量 出来高",
    "dividends": "dividends dividend dividendamount divcash exdividend",
    "splits": "stocksplits splits split splitcoefficient splitfactor splitratio",
    "capital_gains": "capitalgains",
}
_FIELD_AND_RANK = {
    title: (field, rank) for field, titles in _TITLES.items() for rank, title in enumerate(titles.split())
}
_PARTIAL_MATCH_RANK = 50  # A title that only contains a field's name loses to every exact title.
_MAX_TITLE_WORDS = 3  # "AAPL Close Price" is accepted. A title with more words usually names an indicator.
_MAX_TITLE_LENGTH = 200  # Longer titles are truncated before they are matched.
# These words change a title's meaning: "Open Interest" is not the Open, nor "Prev Close" the Close.
_OTHER_MEANING = re.compile(
    "adj|adjusted|time|date|interest|prev|previous|ma|avg|average|week|wk|taker|quote|change"
)


class Match(NamedTuple):
    """A column that may hold some field. The lower the rank, the more certain the match."""

    rank: int
    position: int


def match_columns(header: Sequence[str]) -> dict[str, list[Match]]:
    """Return the columns that could hold each field, best match first."""
    matches: dict[str, list[Match]] = {}
    for position, title in enumerate(header):
        if matched := _match_title(title):
            field, rank = matched
            matches.setdefault(field, []).append(Match(rank, position))
    return {field: sorted(columns) for field, columns in matches.items()}


def is_header(row: Sequence[str]) -> bool:
    """Return whether a row names a price and at least one other field, and holds no number."""
    fields = match_columns(row)
    has_number = any(re.fullmatch(r"[\d.,]{3,}", cell) for cell in row)
    return len(fields) >= 2 and any(field in fields for field in PRICES) and not has_number


def is_header_of_closes(row: Sequence[str]) -> bool:
    """Return whether a row looks like "Date, SPY, QQQ", the header of a table with a Close for each asset."""
    if len(row) < 2:
        return False
    starts_with_date = row[0] == "" or bool(match_columns(row[:1]).keys() & TIME_COLUMNS)
    return starts_with_date and all(re.search(r"[^\W\d]", cell) for cell in row[1:])


def _match_title(title: str) -> tuple[str, int] | None:
    """Return the field that a title names, and the rank of the match."""
    if "%" in title:
        return None
    decomposed = unicodedata.normalize("NFKD", title[:_MAX_TITLE_LENGTH].lower())
    plain = "".join(character for character in decomposed if not unicodedata.combining(character))
    without_unit = re.sub(r"(?<=\w) ?\(.*\)$", "", plain)
    if exact := _FIELD_AND_RANK.get("".join(_words(without_unit))):
        return exact
    words = _words(plain)
    if ("close" in words and {"adj", "adjusted"} & set(words)) or words[-1:] == ["adjusted"]:
        return "adj_close", _PARTIAL_MATCH_RANK
    # Titles such as "AAPL.Open", "Close Price" or "Volume BTC".
    fields = [word for word in words if word in COLUMNS]
    if len(fields) == 1 and len(words) <= _MAX_TITLE_WORDS and not any(map(_OTHER_MEANING.fullmatch, words)):
        return fields[0], _PARTIAL_MATCH_RANK
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text)
