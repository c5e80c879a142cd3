"""Answers as version 5 of Bybit's API does."""

import time

from backcheck.engine.http.services._pairs import parse_pair
from backcheck.engine.http.services._service import Call, Service, as_text, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_LONG_INTERVALS = {"D": "1d", "W": "1wk", "M": "1mo"}


def _result(result: dict[str, object]) -> Response:
    return json_response({"retCode": 0, "retMsg": "OK", "result": result, "time": int(time.time() * 1000)})


def _klines(call: Call) -> Response:
    """Return the newest bar first. Bybit counts a page back from its end, unless it has only a start."""
    timeframe = Timeframe.parse(_LONG_INTERVALS.get(call["interval"], f"{call['interval']}m"))
    pair, count = parse_pair(call["symbol"]), call.count("limit", 200, 1000)
    start, end = call.epoch("start", 1000), call.epoch("end", 1000)
    if start is not None and end is None:
        bars = call.quotes.bars(pair, timeframe, start, first=count)
    else:
        bars = call.quotes.bars(pair, timeframe, start, end, last=count)
    rows = [
        as_text(bar.time * 1000, *bar.prices, bar.volume, bar.volume * bar.close) for bar in reversed(bars)
    ]
    return _result({"category": call.get("category", "linear"), "symbol": call["symbol"], "list": rows})


def _markets(call: Call) -> Response:
    category = call["category"]
    is_listed = category in ("spot", "linear") and call.get("status", "Trading") == "Trading"
    markets = [
        {
            "symbol": pair.base + pair.quote,
            "baseCoin": pair.base,
            "quoteCoin": pair.quote,
            "settleCoin": pair.quote,
            "contractType": "LinearPerpetual",
            "status": "Trading",
        }
        for pair in (call.quotes.pairs() if is_listed else [])
    ]
    return _result({"category": category, "list": markets, "nextPageCursor": ""})


SERVICE = Service(
    "Bybit",
    ("api.bybit.com",),
    {
        "/v5/market/kline": _klines,
        "/v5/market/instruments-info": _markets,
        "/v5/market/(time|tickers|funding/history)": None,
    },
    stubs={"/v5/asset/coin/query-info": {"retCode": 0, "retMsg": "OK", "result": {"rows": []}}},
)
