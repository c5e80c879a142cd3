"""Answers as the `TIME_SERIES` functions of Alpha Vantage do. With `--data`, any API key will do."""

from backcheck.engine.http.services._service import Bar, Call, Service, as_text, csv_response, json_response
from backcheck.guest.http import Response
from backcheck.market import DAILY, Timeframe

_COMPACT_SIZE = 100
_FIELDS = ("open", "high", "low", "close", "volume")
_ADJUSTED_FIELDS = (*_FIELDS[:4], "adjusted close", "volume", "dividend amount", "split coefficient")


def _query(call: Call) -> Response:
    """Return daily or intraday bars, newest first."""
    function = call["function"].upper()
    if function == "TIME_SERIES_INTRADAY":
        timeframe, title = Timeframe.parse(call["interval"]), call["interval"]
    elif function in ("TIME_SERIES_DAILY", "TIME_SERIES_DAILY_ADJUSTED"):
        timeframe, title = DAILY, "Daily"
    else:
        raise ValueError(f"its function {function:.40} gives no daily or intraday bars")
    is_adjusted = function.endswith("ADJUSTED")
    fields = _ADJUSTED_FIELDS if is_adjusted else _FIELDS
    count = None if call.get("outputsize") == "full" else _COMPACT_SIZE
    rows = {
        bar.label(timeframe): _numbers(bar, is_adjusted)
        for bar in reversed(call.quotes.bars(call["symbol"].upper(), timeframe, last=count))
    }
    if call.get("datatype") == "csv":
        header = ["timestamp", *(field.replace(" ", "_") for field in fields)]
        return csv_response(header, ([stamp, *numbers] for stamp, numbers in rows.items()))
    names = [f"{position}. {field}" for position, field in enumerate(fields, 1)]
    series = {stamp: dict(zip(names, numbers, strict=True)) for stamp, numbers in rows.items()}
    meta = {"1. Information": function, "2. Symbol": call["symbol"], "3. Last Refreshed": next(iter(rows))}
    return json_response({"Meta Data": meta, f"Time Series ({title})": series})


def _numbers(bar: Bar, is_adjusted: bool) -> list[str]:
    if is_adjusted:
        return as_text(*bar.prices, bar.adj_close, round(bar.volume), bar.dividend, bar.split or 1.0)
    return as_text(*bar.prices, round(bar.volume))


SERVICE = Service("Alpha Vantage", ("www.alphavantage.co", "alphavantage.co"), {"/query/?": _query})
