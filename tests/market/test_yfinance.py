"""The stand-in for yfinance against the real library, whose HTTP client is replaced by a made-up Yahoo."""

import datetime
import json
import re
import sys
import time
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yfinance
from stand_in import served
from yfinance.data import YfData

from backcheck.market import Market

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.slow]

# Each symbol's zone, kind, price hint, and the hours at which its intraday bars open.
LISTINGS = {
    "ACME": ("America/New_York", "EQUITY", 2, np.arange(9.5, 16)),
    "FUND": ("America/New_York", "ETF", 2, np.arange(9.5, 16)),
    "1234.T": ("Asia/Tokyo", "EQUITY", 2, np.arange(9, 15)),
    "EURUSD=X": ("Europe/London", "CURRENCY", 4, np.arange(24)),
    "BTC-USD": ("UTC", "CRYPTOCURRENCY", 2, np.arange(24)),
}
DIVIDENDS, SPLITS = {"2023-03-08": 0.004, "2023-09-06": 0.75}, {"2023-06-12": 4}
SUMS = {"open": "first", "high": "max", "low": "min", "close": "last", "adjclose": "last", "volume": "sum"}


@cache
def bars(symbol, is_intraday):
    """Daily bars of 2023, or hourly ones of the days around a change of clocks."""
    zone, _, _, hours = LISTINGS[symbol]
    days = pd.date_range(*(("2023-10-30", "2023-11-10") if is_intraday else ("2022-11-01", "2023-11-10")))
    if symbol != "BTC-USD":
        holiday = "2023-05-03" if symbol == "1234.T" else "2023-07-04"
        days = days[(days.day_of_week < 5) & (days != holiday)]
    offsets = pd.to_timedelta(hours if is_intraday else hours[:1], unit="h").to_numpy()
    times = pd.DatetimeIndex((days.to_numpy()[:, None] + offsets).ravel()).tz_localize(zone)
    random = np.random.default_rng(len(symbol))
    close = 50 * np.exp(random.normal(0, 0.01, len(times)).cumsum())
    frame = pd.DataFrame(
        {"open": close * 0.999, "high": close * 1.01, "low": close * 0.98, "close": close}, times
    )
    frame["volume"], frame["adjclose"] = random.integers(1, 10**6, len(times)), close
    for day, amount in DIVIDENDS.items() if symbol in ("ACME", "FUND") and not is_intraday else ():
        is_before = times < pd.Timestamp(day, tz=zone)
        frame.loc[is_before, "adjclose"] *= 1 - amount / close[is_before][-1]
    return frame


def in_range(frame, params):
    """Yahoo's own reading of a request, with the last bar standing for today."""
    times, last = frame.index, frame.index[-1]
    if "range" not in params:
        seconds = times.as_unit("s").asi8
        return frame[(seconds >= params["period1"]) & (seconds < params["period2"])]
    if params["range"] == "ytd":
        return frame[times.year == last.year]
    if not (parts := re.fullmatch(r"(\d+)(d|wk|mo|y)", params["range"])):
        return frame
    if parts[2] == "d":
        return frame[times.normalize().isin(times.normalize().unique()[-int(parts[1]) :])]
    unit = {"wk": "weeks", "mo": "months", "y": "years"}[parts[2]]
    return frame[times > last - pd.DateOffset(**{unit: int(parts[1])})]


def chart(symbol, params):
    interval = params["interval"]
    not_found = {"result": None, "error": {"code": "Not Found", "description": "No data found"}}
    if symbol not in LISTINGS:
        return not_found
    zone, kind, hint, hours = LISTINGS[symbol]
    frame = bars(symbol, interval[-1] in "mh")
    if interval == "4h":
        elapsed = (frame.index.hour + frame.index.minute / 60 - hours[0]) % 4
        frame = frame.groupby(frame.index - pd.to_timedelta(elapsed, unit="h")).agg(SUMS)
    if (frame := in_range(frame, params)).empty:
        return not_found
    stamps = {str(stamp.date()): int(stamp.timestamp()) for stamp in frame.index}
    events = {}
    if symbol in ("ACME", "FUND") and interval[-1] not in "mh":
        paid, split = (
            {stamps[day]: size for day, size in days.items() if day in stamps} for days in (DIVIDENDS, SPLITS)
        )
        events["dividends"] = {date: {"date": date, "amount": size} for date, size in paid.items()}
        events["splits"] = {
            date: {"date": date, "numerator": size, "denominator": 1} for date, size in split.items()
        }
        events = {kind: dates for kind, dates in events.items() if dates}
    if rule := {"1wk": "W-MON", "1mo": "MS", "3mo": "3MS"}.get(interval):
        frame = frame.resample(rule, label="left", closed="left").agg(SUMS)
    meta = {"currency": "USD", "instrumentType": kind, "exchangeTimezoneName": zone, "priceHint": hint}
    meta["validRanges"] = ["1d", "5d", "1mo", "3mo", "6mo", "1y", "2y", "5y", "10y", "ytd", "max"]
    columns = frame.to_dict("list")
    indicators = {"adjclose": [{"adjclose": columns.pop("adjclose")}], "quote": [columns]}
    times = frame.index.as_unit("s").asi8.tolist()
    return {
        "result": [{"meta": meta, "timestamp": times, "events": events, "indicators": indicators}],
        "error": None,
    }


@pytest.fixture(scope="module", autouse=True)
def made_up_yahoo(tmp_path_factory):
    def get(self, url, params=None, **_):
        text = json.dumps({"chart": chart(url.rpartition("/")[2], params)})
        return SimpleNamespace(text=text, status_code=200, json=lambda: json.loads(text))

    zones = SimpleNamespace(lookup=lambda symbol: LISTINGS.get(symbol, ["UTC"])[0], store=lambda *_: None)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("get", "cache_get", "post", "get_raw_json"):
            patch.setattr(YfData, name, get)
        patch.setattr(yfinance.cache, "get_tz_cache", lambda: zones)
        # yfinance reads the clock to tell how far back "max" reaches.
        today = SimpleNamespace(**vars(time) | {"time": pd.Timestamp("2023-11-12").timestamp})
        patch.setattr(yfinance.scrapers.history, "_time", today)
        patch.setenv("BACKCHECK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def market():
    return Market("yahoo")


def assert_same(call, market):
    try:
        real = call(yfinance)
    except ValueError as error:
        with pytest.raises(ValueError, match=re.escape(str(error)[:20])):
            served(call, market)
        return
    ours = served(call, market)[0]
    if real.columns.names[0] == "Ticker":  # The real library orders these by a set.
        ours, real = (frame.sort_index(axis=1, level=0, sort_remaining=False) for frame in (ours, real))
    pd.testing.assert_frame_equal(
        ours, real, check_freq=real.columns.nlevels == 1, check_index_type=len(real) > 0, rtol=1e-9
    )


WINDOWS = [
    {},
    *({"period": period} for period in ("1d", "5d", "60d", "2wk", "6mo", "1Y", "ytd", "max", "week")),
    {"start": "2023-02-15"},
    {"end": "2023-07-01"},
    {"start": "2023-02-15", "end": "2023-09-20"},
    {"start": "2023-06-01", "period": "30d"},
    {"end": "2023-11-08", "period": "3mo"},
    {"end": "2023-11-08", "period": "max"},
    {"start": "2023-02-15", "end": "2023-09-20", "period": "1y"},
    {"start": np.int64(1_690_000_000), "end": 1_699_400_000},
    {"start": datetime.date(2023, 3, 1), "end": np.datetime64("2023-11-03")},
    {"start": pd.Timestamp("2023-10-31", tz="Asia/Tokyo"), "end": datetime.datetime(2023, 11, 7)},
    {"start": "2019-01-01", "end": "2019-02-01"},
    {"start": "01/02/2023"},
]
OPTIONS = [
    {},
    {"auto_adjust": False},
    {"auto_adjust": False, "back_adjust": True},
    {"rounding": True, "actions": True},
    {"actions": False},
]
INTERVALS = ["1d", "1wk", "1mo", "3mo", "1h", "60m", "4h"]


def drawn(count, *choices):
    """Return `count` combinations in which every choice occurs."""
    random = np.random.default_rng(count)
    columns = [[options[row % len(options)] for row in random.permutation(count)] for options in choices]
    return list(zip(*columns, strict=True))


HISTORIES = [("ACME", window, "1d", {}) for window in WINDOWS] + [
    *(("FUND", {"start": "2023-02-15"}, interval, {"auto_adjust": False}) for interval in INTERVALS),
    *(("EURUSD=X", {"period": "ytd"}, "1d", options) for options in OPTIONS),
    *(("ACME", {"period": "ytd"}, "1d", options) for options in OPTIONS),
    *drawn(44, [*LISTINGS, "NONE"], WINDOWS, INTERVALS, OPTIONS),
]


@pytest.mark.parametrize(("symbol", "window", "interval", "options"), HISTORIES)
def test_history_is_the_real_librarys(market, symbol, window, interval, options):
    assert_same(lambda yf: yf.Ticker(symbol).history(interval=interval, **window, **options), market)


TICKERS = ["acme", ["FUND", "ACME"], "ACME, 1234.T", ("BTC-USD", "EURUSD=X", "FUND"), "ACME NONE"]
SHAPES = [{}, {"group_by": "ticker"}, {"multi_level_index": False}, {"ignore_tz": False}, {"ignore_tz": True}]


@pytest.mark.parametrize("arguments", drawn(35, TICKERS, WINDOWS, INTERVALS, OPTIONS, SHAPES))
def test_download_is_the_real_librarys(market, arguments):
    tickers, window, interval, options, shape = arguments
    assert_same(lambda yf: yf.download(tickers, interval=interval, **window, **options, **shape), market)


@pytest.mark.parametrize(
    "call",
    [
        lambda yf: yf.Tickers("ACME FUND").history(None, "1d", "2023-03-01", "2023-04-01"),
        lambda yf: yf.Tickers(["ACME"]).download("3mo", "1wk", group_by="ticker", auto_adjust=False),
        lambda yf: yf.ticker.Ticker("ACME").history(
            "max", "1d", "2023-03-01", None, False, False, False, True
        ),
        lambda yf: yf.multi.download(
            "ACME", "2023-03-01", "2023-07-01", True, False, None, "column", False, True
        ),
    ],
)
def test_positional_arguments_and_submodules_are_the_real_librarys(market, call):
    assert_same(call, market)


def test_the_package_describes_itself_as_the_real_one_does(market):
    def describe(yf):
        errors = [name for name in vars(yfinance.exceptions) if name.startswith("YF")]
        bases = {name: getattr(yf.exceptions, name).__base__.__name__ for name in errors}
        return yf.__author__, yf.__version__, yf.version.version, bases

    assert served(describe, market)[0] == describe(yfinance)


@pytest.mark.parametrize(
    ("version", "first_column", "zone", "days"),
    [
        ("0.2.40", "Open", None, 268),
        ("0.2.47", "Adj Close", "UTC", 268),
        ("0.2.50", ("Adj Close", "ACME"), None, 268),
        ("0.2.63", ("Close", "ACME"), None, 268),
        ("0.2.66", ("Close", "ACME"), None, 23),
    ],
)
def test_older_releases_keep_their_defaults(market, version, first_column, zone, days):
    frame = served(lambda yf: yf.download("ACME"), market, version)[0]
    assert (frame.columns[0], frame.index.tz and str(frame.index.tz), len(frame)) == (
        first_column,
        zone,
        days,
    )


def test_a_plain_file_gives_small_dividends_and_four_hour_bars_and_admits_to_no_splits(tmp_path):
    for name, is_intraday in (("1d", False), ("1h", True)):
        frame = bars("ACME", is_intraday).rename(columns={"adjclose": "Adj Close"}).rename_axis("Date")
        frame.astype({"close": "f4", "Adj Close": "f4"}).to_csv(tmp_path / f"ACME_{name}.csv")
    history, remarks = served(
        lambda yf: yf.Ticker("ACME").history("max"), Market(tmp_path), code="Stock Splits"
    )
    paid = history["Dividends"][history["Dividends"] > 0]
    assert {str(day.date()): amount for day, amount in paid.items()} == pytest.approx(DIVIDENDS, rel=0.01)
    assert "Stock Splits, which the prices of ACME lack" in remarks[0]

    def four_hours(yf):
        return yf.download("ACME", period="5d", interval="4h").round(3)

    assert_same(four_hours, Market(tmp_path))


@pytest.mark.parametrize("name", ["dividends", "splits"])
def test_corporate_actions_are_the_real_librarys(market, name):
    real = getattr(yfinance.Ticker("ACME"), name)
    ours = served(lambda yf: getattr(yf.Ticker("ACME"), name), market)[0]
    assert ours.name == real.name
    assert dict(zip(ours.index.date, ours, strict=True)) == dict(zip(real.index.date, real, strict=True))


def test_facts_that_prices_do_not_tell_are_missing_and_remarked_on(market):
    def facts(yf):
        ticker = yf.Ticker("ACME")
        return ticker.fast_info.last_price, ticker.info["shortName"], ticker.info.get("trailingPE", 15)

    answers, remarks = served(facts, market)
    assert answers == (bars("ACME", False)["close"].iloc[-1], "ACME", 15)
    assert "info has no 'trailingPE'" in remarks[0]


def test_pdr_override_reroutes_pandas_datareader_with_the_defaults_of_its_time(market, monkeypatch):
    data = SimpleNamespace(DataReader=lambda name, data_source: f"{name} from {data_source}")
    monkeypatch.setitem(sys.modules, "pandas_datareader.data", data)
    served(lambda yf: yf.pdr_override(), market)
    frame = data.get_data_yahoo("ACME", "2023-03-01", "2023-03-04")
    assert (list(frame), len(frame)) == (["Open", "High", "Low", "Close", "Adj Close", "Volume"], 3)
    assert data.DataReader("ACME", "2023-03-01", "2023-03-04").equals(frame)
    assert data.DataReader("GDP", "fred") == "GDP from fred"
