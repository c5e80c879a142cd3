"""Answers as Kraken's public spot API does."""

import re

from backcheck.engine.http.services._pairs import parse_pair
from backcheck.engine.http.services._service import Call, Service, as_text, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_PAGE = 720  # Kraken keeps only this many of the latest bars, whatever `since` is.
_OWN_CODES = {"XBT": "BTC", "XDG": "DOGE"}
# Kraken's oldest markets have a long name, such as XXBTZUSD for XBTUSD, and its answers use that name.
_OLD_MARKET = re.compile(r"X?(XBT|ETH|LTC|XRP|XLM|XMR|ZEC|ETC)Z?(USD|EUR)")
_WEEK_MINUTES = "10080"


def _result(result: object) -> Response:
    return json_response({"error": [], "result": result})


def _market_name(symbol: str) -> str:
    old = _OLD_MARKET.fullmatch(symbol.replace("BTC", "XBT"))
    return f"X{old[1]}Z{old[2]}" if old else symbol


def _ohlc(call: Call) -> Response:
    symbol, minutes = call["pair"].upper(), call.get("interval", "1")
    old = _OLD_MARKET.fullmatch(symbol)
    pair = parse_pair(old[1] + old[2] if old else symbol)
    pair = pair._replace(base=_OWN_CODES.get(pair.base, pair.base))
    timeframe = Timeframe.parse("1wk" if minutes == _WEEK_MINUTES else f"{minutes}m")
    since = call.epoch("since")
    bars = call.quotes.bars(pair, timeframe, since and since + 1, last=_PAGE)
    # After the close come the mean price, for which the close stands in, the volume and a count of trades.
    rows = [[bar.time, *as_text(*bar.prices, bar.close, bar.volume), 0] for bar in bars]
    return _result({_market_name(symbol): rows, "last": bars[-1].time if bars else int(since or 0)})


def _markets(call: Call) -> Response:
    markets = {
        _market_name(base + quote): {
            "altname": base + quote,
            "base": base,
            "quote": quote,
            "status": "online",
        }
        for base, quote in call.quotes.pairs()
    }
    return _result(markets)


SERVICE = Service(
    "Kraken",
    ("api.kraken.com",),
    {
        "/0/public/OHLC": _ohlc,
        "/0/public/AssetPairs": _markets,
        "/0/public/Assets": lambda call: _result({}),
        "/0/public/(Time|Ticker)": None,
    },
)
