"""Answers as Bithumb's public API does, for pybithumb and plain requests."""

from backcheck.engine.http.services._service import Call, Pair, Service, as_text, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_SUCCESS = "0000"


def _candles(call: Call) -> Response:
    """Return all the bars, oldest first. The close comes before the high."""
    timeframe = Timeframe.parse(call["interval"].replace("24h", "1d"))
    bars = call.quotes.bars(Pair(call["base"].upper(), call["quote"].upper()), timeframe)
    rows = [[bar.time * 1000, *as_text(bar.open, bar.close, bar.high, bar.low, bar.volume)] for bar in bars]
    return json_response({"status": _SUCCESS, "data": rows})


def _markets(call: Call) -> Response:
    """List the coins, as pybithumb's `get_tickers` needs. Their latest prices are left out."""
    return json_response({"status": _SUCCESS, "data": {pair.base: {} for pair in call.quotes.pairs()}})


SERVICE = Service(
    "Bithumb",
    ("api.bithumb.com",),
    {
        r"/public/candlestick/(?P<base>[A-Za-z0-9]+)_(?P<quote>[A-Za-z]+)/(?P<interval>\d+[mh])": _candles,
        "/public/ticker/ALL(_KRW)?": _markets,
    },
)
