"""Recognises a price file's columns by the titles that vendors give them.

A field is Backcheck's own name for what a column holds, such as "close" or "adj_close".
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from backcheck.market._bars import COLUMNS

PRICES = COLUMNS[:4]
REQUIRED_COLUMNS = "A price file needs the columns Date (or Datetime), Open, High, Low and Close"

# The titles that vendors use for each field, in lower case and without accents or spaces. A title's rank is
# its position in the list. If a file has several titles for one field, the lowest rank wins.
_TITLES = {
    "date": "date datetime timestamp datum fecha data datumzeit tradedate tradingdate opentime gmttime "
    "localtime timeopen day dt dtyyyymmdd tarih дата 日期 日付 날짜 일자",
    "time": "time uhrzeit zeit heure hora ora время",
    "epoch": "unix unixtimestamp epoch",
    "open": "open o erster eroffnung eroffnungskurs ouv ouverture apertura abertura otwarcie opening "
    "acilis откр 开盘 开盘价 始値 시가",
    "high": "high h hoch tageshoch hochst plushaut haut maximo maxima massimo max najwyzszy hoog "
    "yuksek макс 最高 最高价 高 高値 고가",
    "low": "low l tief tagestief tiefst plusbas bas minimo minima min najnizszy laag dusuk "
    "мин 最低 最低价 低 安値 저가",
    "close": "close closelast c schlusskurs schluss cloture cierre fechamento chiusura zamkniecie slot "
    "kapanis 收盘 收盘价 終値 종가 last zuletzt letzter dernier ultimo laatste price цена",
    "adj_close": "adjclose adjustedclose closeadj adjusted",
    "volume": "volume vol v volumen wolumen stucke totalvolume sharestraded tickvol tickvolume "
    "объем 成交量 交易量 出来高 거래량 hacim",
    "dividends": "dividends dividend dividendamount divcash exdividend",
    "splits": "stocksplits splits split splitcoefficient splitfactor splitratio",
    "capital_gains": "capitalgains",
}
_FIELD_AND_RANK = {
    unicodedata.normalize("NFKD", title): (field, rank)
    for field, titles in _TITLES.items()
    for rank, title in enumerate(titles.split())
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


def best_positions(columns: list[Match]) -> list[int]:
    """Return the positions of the columns that tie for the best match. `columns` has the best first."""
    return [column.position for column in columns if column.rank == columns[0].rank]


def is_header(row: Sequence[str]) -> bool:
    """Return whether a row names a price and at least one other field, and holds no number."""
    fields = match_columns(row)
    has_number = any(re.fullmatch(r"[\d.,]{3,}", cell) for cell in row)
    return len(fields) >= 2 and any(field in fields for field in PRICES) and not has_number


@lru_cache(maxsize=4096)
def _match_title(title: str) -> tuple[str, int] | None:
    """Return the field that a title names, and the rank of the match."""
    if "%" in title:
        return None
    decomposed = unicodedata.normalize("NFKD", title[:_MAX_TITLE_LENGTH].lower().replace("\u0131", "i"))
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
