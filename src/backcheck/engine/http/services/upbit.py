"""Answers as Upbit's quotation API does, for pyupbit and plain requests."""

from datetime import UTC, datetime, timedelta

from backcheck.engine.http.services._service import Bar, Call, Pair, Service, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_KOREAN_OFFSET = timedelta(hours=9)
# pyupbit fails on an answer that does not say how many more requests may be made.
_REMAINING = ("Remaining-Req", "group=candles; min=600; sec=9")


def _candles(call: Call) -> Response:
    """Return the bars before the time `to`, newest first."""
    quote, base = call["market"].upper().split("-")
    timeframe = Timeframe.parse(call.get("unit") or f"{call['minutes']}m")
    before = call.date("to")
    count = call.count("count", 1, 200)
    bars = call.quotes.bars(Pair(base, quote), timeframe, None, before and before - 0.001, last=count)
    return json_response([_candle(call["market"], bar) for bar in reversed(bars)], _REMAINING)


def _candle(market: str, bar: Bar) -> dict[str, object]:
    opening = datetime.fromtimestamp(bar.time, UTC).replace(tzinfo=None)
    return {
        "market": market,
        "candle_date_time_utc": opening.isoformat(),
        "candle_date_time_kst": (opening + _KOREAN_OFFSET).isoformat(),
        "opening_price": bar.open,
        "high_price": bar.high,
        "low_price": bar.low,
        "trade_price": bar.close,
        "timestamp": bar.time * 1000,
        "candle_acc_trade_price": bar.volume * bar.close,
        "candle_acc_trade_volume": bar.volume,
    }


def _markets(call: Call) -> Response:
    coins = dict.fromkeys(pair.base for pair in call.quotes.pairs())
    markets = [{"market": f"KRW-{coin}", "korean_name": coin, "english_name": coin} for coin in coins]
    return json_response(markets, _REMAINING)


SERVICE = Service(
    "Upbit",
    ("api.upbit.com",),
    {
        r"/v1/candles/(minutes/(?P<minutes>\d+)|(?P<unit>days|weeks|months))": _candles,
        "/v1/market/all": _markets,
        "/v1/ticker": None,
    },
)
