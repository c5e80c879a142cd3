"""Answers as Binance's spot and futures markets do, for ccxt, python-binance and plain requests."""

import time

import pandas as pd

from backcheck.engine.http.services._pairs import parse_pair
from backcheck.engine.http.services._service import Bar, Call, Pair, Service, as_text, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_DEFAULT_PAGE = 500
_LARGEST_PAGE = {"api": 1000, "fapi": 1500}
_STEP = "0.00000001"
_FILTERS = [
    {"filterType": "PRICE_FILTER", "minPrice": _STEP, "maxPrice": "1000000000", "tickSize": _STEP},
    {"filterType": "LOT_SIZE", "minQty": _STEP, "maxQty": "1000000000", "stepSize": _STEP},
]


def _klines(call: Call) -> Response:
    timeframe = Timeframe.parse(call["interval"].replace("M", "mo"))
    start, end = call.epoch("startTime", 1000), call.epoch("endTime", 1000)
    count = call.count("limit", _DEFAULT_PAGE, _LARGEST_PAGE[call["api"]])
    pair = parse_pair(call.get("pair") or call["symbol"])
    if start is None:
        bars = call.quotes.bars(pair, timeframe, None, end, last=count)
    else:
        bars = call.quotes.bars(pair, timeframe, start, end, first=count)
    return json_response([_kline(bar, timeframe) for bar in bars])


def _kline(bar: Bar, timeframe: Timeframe) -> list[object]:
    """Return a bar's twelve fields. A price file counts no trades, and half its volume counts as buying."""
    if timeframe.unit == "months":
        end = (pd.Timestamp(bar.time, unit="s") + timeframe.span).timestamp()
    else:
        end = bar.time + timeframe.minutes * 60
    turnover = bar.volume * bar.close
    return [
        bar.time * 1000,
        *as_text(*bar.prices, bar.volume),
        int(end) * 1000 - 1,
        *as_text(turnover),
        0,
        *as_text(bar.volume / 2, turnover / 2),
        "0",
    ]


def _market(pair: Pair) -> dict[str, object]:
    return {
        "symbol": pair.base + pair.quote,
        "status": "TRADING",
        "baseAsset": pair.base,
        "quoteAsset": pair.quote,
        "baseAssetPrecision": 8,
        "quotePrecision": 8,
        "isSpotTradingAllowed": True,
        "permissions": ["SPOT"],
        "filters": _FILTERS,
    }


def _spot_markets(call: Call) -> Response:
    return json_response({"timezone": "UTC", "symbols": list(map(_market, call.quotes.pairs()))})


def _futures_markets(call: Call) -> Response:
    markets = [
        _market(pair) | {"contractType": "PERPETUAL", "marginAsset": pair.quote}
        for pair in call.quotes.pairs()
        if pair.quote in ("USDT", "USDC")
    ]
    return json_response({"timezone": "UTC", "symbols": markets})


SERVICE = Service(
    "Binance",
    (
        *(f"api{number}.binance.com" for number in ("", 1, 2, 3, 4)),
        "api.binance.us",
        "data-api.binance.vision",
        "fapi.binance.com",
        "dapi.binance.com",
    ),
    {
        r"/(?P<api>api|fapi)/v[13]/(klines|uiKlines|continuousKlines)": _klines,
        r"/api/v[13]/exchangeInfo": _spot_markets,
        r"/fapi/v1/exchangeInfo": _futures_markets,
        r"/dapi/v1/exchangeInfo": lambda call: json_response({"timezone": "UTC", "symbols": []}),
        r"/[fd]?api/v[13]/ping": lambda call: json_response({}),
        r"/[fd]?api/v[13]/time": lambda call: json_response({"serverTime": int(time.time() * 1000)}),
        r"/[fd]?api/v[123]/ticker/(price|24hr)": None,
        r"/[fd]api/v1/(klines|fundingRate|markPriceKlines|indexPriceKlines)": None,
    },
    stubs={
        "/sapi/v1/capital/config/getall": [],
        "/sapi/v1/margin/allPairs": [],
        "/sapi/v1/margin/isolated/allPairs": [],
    },
)
