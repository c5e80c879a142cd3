"""Answers as version 5 of OKX's API does."""

from backcheck.engine.http.services._service import Call, Pair, Service, as_text, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe


def _data(rows: object) -> Response:
    return json_response({"code": "0", "msg": "", "data": rows})


def _candles(call: Call) -> Response:
    """Return the newest bar first. OKX pages backwards, so `after` is the later of the two bounds."""
    base, quote, *_ = call["instId"].upper().split("-")
    timeframe = Timeframe.parse(call.get("bar", "1m").removesuffix("utc").replace("M", "mo"))
    earliest, latest = call.epoch("before", 1000), call.epoch("after", 1000)
    start, end = earliest and earliest + 0.001, latest and latest - 0.001
    bars = call.quotes.bars(Pair(base, quote), timeframe, start, end, last=call.count("limit", 100, 300))
    # The volume comes in contracts, in coins and in money. The last field says that the bar has closed.
    return _data(
        [
            as_text(bar.time * 1000, *bar.prices, bar.volume, bar.volume, bar.volume * bar.close, 1)
            for bar in reversed(bars)
        ]
    )


def _markets(call: Call) -> Response:
    kind = call["instType"]
    markets = []
    for base, quote in call.quotes.pairs():
        name = f"{base}-{quote}"
        market = {"instType": kind, "instId": name, "baseCcy": base, "quoteCcy": quote, "state": "live"}
        if kind == "SPOT":
            markets.append(market)
        elif kind == "SWAP":
            markets.append(market | {"instId": f"{name}-SWAP", "uly": name, "settleCcy": quote, "ctVal": "1"})
    return _data(markets)


SERVICE = Service(
    "OKX",
    ("www.okx.com", "okx.com"),
    {
        "/api/v5/market/(history-)?candles": _candles,
        "/api/v5/public/instruments": _markets,
        "/api/v5/(public/(time|funding-rate-history)|market/tickers?)": None,
    },
    stubs={"/api/v5/asset/currencies": {"code": "0", "msg": "", "data": []}},
)
