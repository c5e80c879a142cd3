"""Answers as the time series of Quandl do, which is now called Nasdaq Data Link."""

from backcheck.engine.http.services._service import Bar, Call, Service, json_response
from backcheck.guest.http import Response
from backcheck.market import DAILY

_PRICES = ["Open", "High", "Low", "Close", "Volume"]
# The databases of US stocks, with the columns that follow their plain prices.
_STOCK_COLUMNS = {
    "WIKI": ["Ex-Dividend", "Split Ratio", *(f"Adj. {name}" for name in _PRICES)],
    "EOD": ["Dividend", "Split", *(f"Adj_{name}" for name in _PRICES)],
}


def _data(call: Call) -> Response:
    """Return daily bars. WIKI/AAPL is the symbol AAPL, and NSE/TCS is NSE-TCS."""
    if any(map(call.get, ("collapse", "transform", "column_index", "limit", "rows"))):
        raise ValueError("only whole daily bars are served")
    database, code = call["database"].upper(), call["code"].upper()
    symbol = code if database in _STOCK_COLUMNS else f"{database}-{code}"
    titles = ["Date", *_PRICES, *_STOCK_COLUMNS.get(database, [])]
    bars = call.quotes.bars(symbol, DAILY, call.date("start_date"), call.date("end_date"))
    rows = [_row(bar)[: len(titles)] for bar in (bars if call.get("order") == "asc" else reversed(bars))]
    return json_response({"dataset_data": {"column_names": titles, "data": rows}})


def _row(bar: Bar) -> list[object]:
    adjusted = [price * (bar.adj_close / bar.close) if bar.close else price for price in bar.prices]
    return [bar.label(DAILY), *bar.prices, bar.volume, bar.dividend, bar.split or 1, *adjusted, bar.volume]


SERVICE = Service(
    "Quandl",
    ("data.nasdaq.com", "www.quandl.com"),
    {r"/api/v3/datasets/(?P<database>[A-Za-z0-9_]+)/(?P<code>[A-Za-z0-9_]+)/data(\.json)?": _data},
)
