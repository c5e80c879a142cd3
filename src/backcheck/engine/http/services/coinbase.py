"""Answers as the public API of Coinbase Exchange does."""

from backcheck.engine.http.services._pairs import parse_pair
from backcheck.engine.http.services._service import SYMBOL, Call, Service, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_PAGE = 300


def _candles(call: Call) -> Response:
    """Return the newest bar first, and in each bar the low and the high before the open."""
    timeframe = Timeframe.parse(f"{int(call.get('granularity', '60')) // 60}m")
    start, end = (
        call.epoch(name) if call.get(name).isdigit() else call.date(name) for name in ("start", "end")
    )
    # A window that has both ends may span a whole page, and so hold one bar more.
    count = _PAGE + 1 if start and end else _PAGE
    bars = call.quotes.bars(parse_pair(call["symbol"]), timeframe, start, end, last=count)
    return json_response(
        [[bar.time, bar.low, bar.high, bar.open, bar.close, bar.volume] for bar in bars[::-1]]
    )


def _products(call: Call) -> Response:
    return json_response(
        [
            {"id": f"{base}-{quote}", "base_currency": base, "quote_currency": quote, "status": "online"}
            for base, quote in call.quotes.pairs()
        ]
    )


SERVICE = Service(
    "Coinbase",
    ("api.exchange.coinbase.com", "api.pro.coinbase.com"),
    {
        f"/products/{SYMBOL}/candles/?": _candles,
        "/products/?": _products,
        "/currencies": lambda call: json_response([]),
        f"/time|/products/{SYMBOL}/ticker": None,
    },
)
