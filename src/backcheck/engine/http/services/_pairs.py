"""Reads the names of crypto markets, which each exchange and each price file spells in its own way."""

import re

from backcheck.engine.http.services._service import Pair

DOLLARS = ("USD", "USDT", "USDC", "BUSD", "FDUSD")
"""The dollar and the coins that track it. Prices in one of them answer a request for any other."""
_QUOTES = "|".join([*DOLLARS, "EUR", "GBP", "JPY", "KRW", "TRY", "BRL", "AUD", "CAD", "BTC", "ETH", "BNB"])
_PAIR = re.compile(rf"([A-Z0-9]{{2,12}}?)[-_/]?({_QUOTES})")
_PAIR_WITH_SLASH = re.compile(rf"\b([A-Z0-9]{{2,12}})/({_QUOTES})\b")


def try_pair(symbol: str) -> Pair | None:
    """Return the market in a symbol such as BTCUSDT, BTC-USD or btc_usdt, or None if it names none."""
    match = _PAIR.fullmatch(symbol.upper())
    return Pair(match[1], match[2]) if match else None


def parse_pair(symbol: str) -> Pair:
    """Return the market in a symbol. Raises `ValueError`."""
    if pair := try_pair(symbol):
        return pair
    raise ValueError(f"{symbol!r:.40} is no pair of currencies")


def pairs_in_text(text: str) -> list[Pair]:
    """Return the markets that a script's code names as ccxt does, such as BTC/USDT."""
    return [Pair(*groups) for groups in _PAIR_WITH_SLASH.findall(text)]
