"""Answers as Yahoo Finance does: its chart API, its CSV download and its history page.

Yahoo has withdrawn the last two, which Backtrader's feed and pandas-datareader still ask for. So no request
is passed on. Without `--data`, the bars come from Backcheck's own download and its cache.
"""

import json
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from backcheck.engine.http.services._service import (
    SYMBOL,
    Bar,
    Call,
    Service,
    csv_response,
    json_response,
    text_response,
)
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_CRUMB = "backcheck"
_OPENING = timedelta(hours=9, minutes=30)
_DAY_SECONDS = 86_400


def _timeframe(call: Call) -> Timeframe:
    return Timeframe.parse(call.get("interval", "1d"))


def _bars(call: Call) -> list[Bar]:
    """Return the bars from `period1` to before `period2`, or of the `range` that ends at the last bar."""
    symbol, timeframe = call["symbol"].upper(), _timeframe(call)
    start, end, period = call.epoch("period1"), call.epoch("period2"), call.get("range", "max")
    if start is not None and not timeframe.is_intraday:
        start -= start % _DAY_SECONDS
    if start is None and period != "max":
        last = pd.Timestamp(call.quotes.bars(symbol, timeframe, last=1)[0].time, unit="s")
        if period == "ytd":
            start = pd.Timestamp(last.year, 1, 1).timestamp()
        elif period.endswith("y"):
            start = (last - pd.DateOffset(years=int(period[:-1]))).timestamp() + 1
        else:
            start = (last - Timeframe.parse(period).span).timestamp() + 1
    return call.quotes.bars(symbol, timeframe, start, end and end - 1)


def _stamps(call: Call, bars: list[Bar]) -> list[int]:
    """Return each bar's time. Yahoo stamps a day in its exchange's morning, and a coin's at midnight."""
    timeframe = _timeframe(call)
    zone = call.quotes.zone(call["symbol"].upper(), timeframe)
    if timeframe.is_intraday or zone == "UTC":
        return [bar.time for bar in bars]
    return [int((bar.local_time + _OPENING).replace(tzinfo=ZoneInfo(zone)).timestamp()) for bar in bars]


def _chart(call: Call) -> Response:
    bars = _bars(call)
    stamps = _stamps(call, bars)
    quote = {name: [getattr(bar, name) for bar in bars] for name in ("open", "high", "low", "close")}
    quote["volume"] = [round(bar.volume) for bar in bars]
    dated = list(zip(stamps, bars, strict=True))
    events = {
        "dividends": {stamp: {"date": stamp, "amount": bar.dividend} for stamp, bar in dated if bar.dividend},
        "splits": {
            stamp: {"date": stamp, "numerator": bar.split, "denominator": 1}
            for stamp, bar in dated
            if bar.split
        },
    }
    zone = call.quotes.zone(call["symbol"].upper(), _timeframe(call))
    offset = pd.Timestamp(stamps[-1] if stamps else 0, unit="s", tz=zone).utcoffset() or timedelta()
    result = {
        "meta": {
            "symbol": call["symbol"].upper(),
            "exchangeTimezoneName": zone,
            "gmtoffset": int(offset.total_seconds()),
            "dataGranularity": call.get("interval", "1d"),
        },
        "timestamp": stamps,
        "events": {kind: dates for kind, dates in events.items() if dates},
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": [bar.adj_close for bar in bars]}]},
    }
    return json_response({"chart": {"result": [result], "error": None}})


def _download(call: Call) -> Response:
    bars = _bars(call)
    if call.get("events") == "div":
        dividends = [(bar.local_time.date(), bar.dividend) for bar in bars if bar.dividend]
        return csv_response(["Date", "Dividends"], dividends)
    rows = [(bar.local_time.date(), *bar.prices, bar.adj_close, round(bar.volume)) for bar in bars]
    return csv_response(["Date", "Open", "High", "Low", "Close", "Adj Close", "Volume"], rows)


def _history_page(call: Call) -> Response:
    """Return a page with the crumb that Backtrader looks for, and the bars that pandas-datareader reads."""
    stores: dict[str, object] = {"CrumbStore": {"crumb": _CRUMB}}
    if end := call.epoch("period2"):
        # pandas-datareader adds four hours to the end of the last day, which must not bring in the next day.
        call = replace(call, values={**call.values, "period2": str(end - end % _DAY_SECONDS)})
        prices: list[dict[str, object]] = []
        events: list[dict[str, object]] = []
        for bar in reversed(_bars(call)):
            ohlc = {"open": bar.open, "high": bar.high, "low": bar.low, "close": bar.close}
            prices.append({"date": bar.time, **ohlc, "volume": round(bar.volume), "adjclose": bar.adj_close})
            if bar.dividend:
                events.append({"date": bar.time, "type": "DIVIDEND", "amount": bar.dividend})
        stores["HistoricalPriceStore"] = {"prices": prices, "eventsData": events}
    data = json.dumps({"context": {"dispatcher": {"stores": stores}}})
    return text_response(
        f"<script>(function (root) {{\nroot.App.main = {data};\n}}(this));</script>", "text/html"
    )


SERVICE = Service(
    "Yahoo Finance",
    ("finance.yahoo.com", "query1.finance.yahoo.com", "query2.finance.yahoo.com", "fc.yahoo.com"),
    {
        f"/v[78]/finance/chart/{SYMBOL}": _chart,
        f"/v7/finance/download/{SYMBOL}": _download,
        f"/quote/{SYMBOL}/history/?": _history_page,
        "/|/v1/test/getcrumb": lambda call: text_response(_CRUMB),
    },
    is_always_local=True,
)
