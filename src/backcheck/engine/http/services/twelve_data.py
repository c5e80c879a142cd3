"""Answers as the `time_series` of Twelve Data does. With `--data`, any API key will do."""

from backcheck.engine.http.services._pairs import parse_pair
from backcheck.engine.http.services._service import Call, Service, as_text, csv_response, json_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_FIELDS = ("datetime", "open", "high", "low", "close", "volume")
_DEFAULT_PAGE, _LARGEST_PAGE = 30, 5000


def _time_series(call: Call) -> Response:
    symbol, timeframe = call["symbol"].upper(), Timeframe.parse(call["interval"])
    start, end = call.date("start_date"), call.date("end_date")
    count = call.count("outputsize", _DEFAULT_PAGE if start is None else _LARGEST_PAGE, _LARGEST_PAGE)
    asked = parse_pair(symbol) if "/" in symbol else symbol
    bars = call.quotes.bars(asked, timeframe, start, end and end - 1, last=count)
    rows = [
        [bar.label(timeframe), *as_text(*bar.prices, round(bar.volume))]
        for bar in (bars if call.get("order").lower() == "asc" else reversed(bars))
    ]
    if call.get("format").lower() == "csv":
        return csv_response(_FIELDS, rows, call.get("delimiter", ";"))
    values = [dict(zip(_FIELDS, row, strict=True)) for row in rows]
    meta = {"symbol": symbol, "interval": call["interval"]}
    return json_response({"meta": meta, "values": values, "status": "ok"})


SERVICE = Service(
    "Twelve Data",
    ("api.twelvedata.com",),
    # The service's own client library first asks which indicators there are.
    {"/time_series": _time_series, "/technical_indicators": lambda call: json_response({"data": {}})},
)
