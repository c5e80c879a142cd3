"""Reads a symbol and a timeframe out of a price file's name."""

import re
from collections.abc import Iterable
from pathlib import Path

from backcheck.market._timeframe import Timeframe


def split_name(path: Path) -> tuple[str, Timeframe | None]:
    """Return the symbol and timeframe of a name such as `AAPL_1d.csv`.

    If the name has another form, the whole stem is the symbol and the timeframe is None.
    """
    symbol, _, ending = path.stem.rpartition("_")
    timeframe = _try_timeframe(ending)
    return (symbol, timeframe) if symbol and timeframe else (path.stem, None)


def guess_timeframe(name: str) -> Timeframe | None:
    """Return the timeframe in a free-form name such as `spy_daily_2020.csv`."""
    timeframes = (_try_timeframe(word) for word in _words(name)[1:] if len(word) > 1)
    return next(filter(None, timeframes), None)


def symbols_in_name(name: str, symbols: Iterable[str]) -> list[str]:
    """Return those `symbols` that a free-form name mentions, as `btc_usdt.csv` mentions BTC-USD."""
    words = _words(name)
    spellings = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
    spellings |= {spelling.removesuffix("T") for spelling in spellings if spelling.endswith("USDT")}
    spellings |= {f"{word}USD" for word in words}
    return [symbol for symbol in symbols if re.sub(r"=X$|[^A-Z0-9]", "", symbol) in spellings]


def _words(name: str) -> list[str]:
    return re.findall(r"[A-Z0-9]+", Path(name).stem.upper())


def _try_timeframe(text: str) -> Timeframe | None:
    try:
        return Timeframe.parse(text)
    except ValueError:
        return None
