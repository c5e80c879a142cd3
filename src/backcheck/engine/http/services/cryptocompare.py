"""Answers as CryptoCompare's history of days, hours and minutes does."""

from backcheck.engine.http.services._service import Call, Pair, Service, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe


def _history(call: Call) -> Response:
    """Return the bars up to the time `toTs`. The service gives one bar more than `limit`."""
    pair = Pair(call["fsym"].upper(), call["tsym"].upper())
    timeframe = Timeframe.parse(f"{call.get('aggregate', '1')} {call['unit']}")
    count = None if call.get("allData").lower() == "true" else call.count("limit", 30, 2000) + 1
    bars = call.quotes.bars(pair, timeframe, None, call.epoch("toTs"), last=count)
    rows = [
        {"time": bar.time, "high": bar.high, "low": bar.low, "open": bar.open}
        | {"volumefrom": bar.volume, "volumeto": bar.volume * bar.close, "close": bar.close}
        for bar in bars
    ]
    window = {"TimeFrom": bars[0].time, "TimeTo": bars[-1].time} if bars else {}
    page = {**window, "Data": rows}
    return json_response({"Response": "Success", **({"Data": page} if call.get("v2") else page)})


SERVICE = Service(
    "CryptoCompare",
    ("min-api.cryptocompare.com",),
    {"/data/(?P<v2>v2/)?histo(?P<unit>day|hour|minute)": _history},
)
