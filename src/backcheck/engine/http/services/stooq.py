"""Answers as Stooq's CSV download does, for pandas-datareader and `read_csv`."""

from backcheck.engine.http.services._pairs import try_pair
from backcheck.engine.http.services._service import Bar, Call, Service, csv_response
from backcheck.guest.http import Response
from backcheck.market import Timeframe

_INTERVALS = {"d": "1d", "w": "1wk", "m": "1mo", "q": "3mo"}
_YAHOO_SYMBOLS = {"^SPX": "^GSPC", "^NDQ": "^IXIC", "^NKX": "^N225", "^DAX": "^GDAXI"}


def _history(call: Call) -> Response:
    """Return prices that are adjusted for dividends, as Stooq's are."""
    symbol = call["s"].upper().removesuffix(".US")
    timeframe = Timeframe.parse(_INTERVALS[call.get("i", "d").lower()])
    asked = try_pair(symbol) or _YAHOO_SYMBOLS.get(symbol, symbol)
    bars = call.quotes.bars(asked, timeframe, call.date("d1"), call.date("d2"))
    return csv_response(["Date", "Open", "High", "Low", "Close", "Volume"], map(_row, bars))


def _row(bar: Bar) -> list[object]:
    factor = bar.adj_close / bar.close if bar.close else 1
    return [bar.local_time.date(), *(price * factor for price in bar.prices), round(bar.volume)]


SERVICE = Service("Stooq", ("stooq.com", "www.stooq.com", "stooq.pl"), {"/q/d/l/?": _history})
