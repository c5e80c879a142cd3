"""Which of a price file's columns is which, under the names that vendors give them."""

import re
import unicodedata
from collections.abc import Sequence

from backcheck.market._bars import COLUMNS

PRICES = COLUMNS[:4]

# For each of our names, theirs, the surest first.
_NAMES = {
    "date": "date datetime timestamp datum fecha data datumzeit tradedate tradingdate opentime gmttime "
    "localtime timeopen day dt dtyyyymmdd дата 日期 日付",
    "time": "time uhrzeit zeit heure hora ora время",
    "epoch": "unix unixtimestamp epoch",
    "open": (
        "open o erster eroffnung eroffnungskurs ouv ouverture apertura abertura otwarcie opening "
        "откр 开盘 "
        "始値"
    ),
    "high": (
        "high h hoch tageshoch hochst plushaut haut maximo maxima massimo max najwyzszy hoog "
        "макс 最高 高 高値"
    ),
    "low": "low l tief tagestief tiefst plusbas bas minimo minima min najnizszy laag мин 最低 低 安値",
    "close": "close closelast c schlusskurs schluss cloture cierre fechamento chiusura zamkniecie slot "
    "收盘 終値 last zuletzt letzter dernier ultimo laatste price цена",
    "adj_close": "adjclose adjustedclose closeadj adjusted",
    "volume": (
        "volume vol v volumen wolumen stucke totalvolume sharestraded "
        "tickvol tickvolume объем 成交量 交易量 出来高"
    ),
}
_RANKED = {
    theirs: (ours, rank) for ours, names in _NAMES.items() for rank, theirs in enumerate(names.split())
}
_AS_A_PART = 50
_NOT_THE_BAR = {
    "adj",
    "adjusted",
    "time",
    "date",
    "interest",
    "prev",
    "previous",
    "ma",
    "avg",
    "average",
    "week",
    "wk",
    "taker",
    "quote",
    "change",
}


def candidates(header: Sequence[object]) -> dict[str, list[tuple[int, int]]]:
    """For each of our names, the rank and position of every column that could be it, the surest first."""
    found: dict[str, list[tuple[int, int]]] = {}
    for position, title in enumerate(header):
        if match := _match(str(title)):
            found.setdefault(match[0], []).append((match[1], position))
    return {name: sorted(each) for name, each in found.items()}


def is_header(cells: Sequence[object]) -> bool:
    found = candidates(cells)
    return (
        len(found) >= 2
        and any(name in found for name in PRICES)
        and not any(re.fullmatch(r"[\d.,]{3,}", str(cell)) for cell in cells)
    )


def _match(title: str) -> tuple[str, int] | None:
    plain = "".join(
        each for each in unicodedata.normalize("NFKD", title[:200]) if not unicodedata.combining(each)
    )
    words = re.findall(r"[^\W\d_]+", plain.lower())
    unitless = re.findall(r"[^\W\d_]+", re.sub(r"(?<=\w) ?\(.*\)$", "", plain.lower()))
    if "%" in title:
        return None
    if known := _RANKED.get("".join(unitless)):
        return known
    if ("close" in words and {"adj", "adjusted"} & set(words)) or words[-1:] == ["adjusted"]:
        return "adj_close", _AS_A_PART
    # As in "AAPL.Open", "Close Price" or "Volume BTC".
    parts = [word for word in words if word in COLUMNS]
    return (
        (parts[0], _AS_A_PART)
        if len(parts) == 1 and len(words) <= 3 and not _NOT_THE_BAR & set(words)
        else None
    )
