"""The price services as they are answered from --data. Nothing here may open a connection."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backcheck.engine._project import Project
from backcheck.engine._serving import Serving
from backcheck.engine.http import UnrecordedError, Web, services
from backcheck.engine.http._fetching import Fetcher
from backcheck.guest.script.job import Job
from backcheck.market import Market, UnservedError

OHLC = ["Open", "High", "Low", "Close"]
BINANCE = "https://api.binance.com/api/v3/klines?symbol=BTCUSDT"
MARCH_1, MARCH_3 = (int(pd.Timestamp(day).timestamp()) for day in ("2023-03-01", "2023-03-03"))


@pytest.fixture(scope="module", autouse=True)
def no_connections():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fetcher, "_send", lambda *_: pytest.fail("A request was sent."))
        yield


def made_up(times):
    close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(times)).cumsum())
    columns = {"Open": close * 0.999, "High": close * 1.01, "Low": close * 0.98, "Close": close, "Volume": 10}
    return pd.DataFrame(columns, times.rename("Date")).round(4)


HOURS = made_up(pd.date_range("2023-01-02", "2023-03-03 23:00", freq="h", tz="UTC"))
SUMS = {"Open": "first", "High": "max", "Low": "min", "Close": "last"}
STOCK = made_up(pd.bdate_range("2023-01-02", "2023-03-03"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    HOURS.to_csv(folder / "BTC-USD_1h.csv")
    STOCK.to_csv(folder / "ACME_1d.csv")
    return folder


class Script:
    def __init__(self, folder):
        market = Market(folder)
        self.serving = Serving(Job("", "script.py", {}, []), market, Project())
        self.web = Web(self.serving, market, "", [])

    def ask(self, url, panel=None, repeats=1):
        return self.web.answer(json.dumps(["GET", url, [], False, repeats]), panel)

    def json(self, url, panel=None):
        return json.loads(self.ask(url, panel).response.body)


@pytest.fixture(scope="module")
def script(folder):
    return Script(folder)


def by_name(rows, *names):
    return [[row[name] for name in names] for row in rows]


# Each URL asks for the first three days of March. Its function gives open, high, low and close, oldest first.
COINS = {
    f"{BINANCE}&interval=1d&startTime={MARCH_1}000": lambda rows: [row[1:5] for row in rows],
    "https://api.bithumb.com/public/candlestick/BTC_KRW/24h": lambda page: by_name(
        page["data"][-3:], 1, 3, 4, 2
    ),
    "https://api.bybit.com/v5/market/kline?symbol=BTCUSDT&interval=D&limit=3": (
        lambda page: [row[1:5] for row in page["result"]["list"][::-1]]
    ),
    "https://api.exchange.coinbase.com/products/BTC-USD/candles?granularity=86400&start=2023-03-01": (
        lambda rows: by_name(rows[::-1], 3, 2, 1, 4)
    ),
    f"https://api.kraken.com/0/public/OHLC?pair=XBTUSD&interval=1440&since={MARCH_1 - 86400}": (
        lambda page: [row[1:5] for row in page["result"]["XXBTZUSD"]]
    ),
    "https://www.okx.com/api/v5/market/candles?instId=BTC-USDT-SWAP&bar=1Dutc&limit=3": (
        lambda page: [row[1:5] for row in page["data"][::-1]]
    ),
    "https://api.upbit.com/v1/candles/days?market=KRW-BTC&count=3&to=2023-03-04 00:00:00": (
        lambda rows: by_name(rows[::-1], "opening_price", "high_price", "low_price", "trade_price")
    ),
    "https://min-api.cryptocompare.com/data/v2/histoday?fsym=BTC&tsym=USD&limit=2": (
        lambda page: by_name(page["Data"]["Data"], "open", "high", "low", "close")
    ),
}
STOCKS = {
    "https://data.nasdaq.com/api/v3/datasets/WIKI/ACME/data?order=asc&start_date=2023-03-01": (
        lambda page: [row[1:5] for row in page["dataset_data"]["data"]]
    ),
    "https://api.twelvedata.com/time_series?symbol=ACME&interval=1day&outputsize=3": (
        lambda page: by_name(page["values"][::-1], "open", "high", "low", "close")
    ),
    "https://www.alphavantage.co/query?function=TIME_SERIES_DAILY&symbol=ACME": (
        lambda page: [list(day.values())[:4] for day in page["Time Series (Daily)"].values()][2::-1]
    ),
    f"https://query1.finance.yahoo.com/v8/finance/chart/ACME?period1={MARCH_1}&period2={MARCH_3 + 86400}": (
        lambda page: pd.DataFrame(page["chart"]["result"][0]["indicators"]["quote"][0]).iloc[:, :4]
    ),
}


@pytest.mark.parametrize("url", [*COINS, *STOCKS])
def test_each_service_gives_the_bars_in_its_own_layout(script, url):
    days = HOURS.resample("D").agg(SUMS) if url in COINS else STOCK[OHLC]
    bars = (COINS | STOCKS)[url](script.json(url))
    assert np.array(bars, float).tolist() == days.loc["2023-03-01":].to_numpy().tolist()


@pytest.mark.parametrize(
    "url",
    [
        "http://stooq.com/q/d/l/?s=acme.us&i=d&d1=20230301&d2=20230302",
        f"https://query1.finance.yahoo.com/v7/finance/download/ACME?period1={MARCH_1}&period2={MARCH_3}",
    ],
)
def test_a_csv_download_holds_the_days_asked_for(script, url):
    frame = pd.read_csv(io.BytesIO(script.ask(url).response.body), index_col="Date")
    assert list(frame.index) == ["2023-03-01", "2023-03-02"]
    assert frame[OHLC].to_numpy().tolist() == STOCK.loc["2023-03-01":"2023-03-02", OHLC].to_numpy().tolist()


def test_coingecko_gives_closes(script):
    page = script.json("https://api.coingecko.com/api/v3/coins/bitcoin/market_chart?vs_currency=usd&days=2")
    assert page["prices"][-1] == [MARCH_3 * 1000, HOURS.Close.iloc[-1]]
    assert len(page["prices"]) == 3


@settings(max_examples=15)
@given(st.sampled_from([("1h", "h"), ("4h", "4h"), ("1w", "W-MON"), ("1M", "MS")]), st.integers(40, 1500))
def test_pages_of_any_size_join_up_to_the_whole_history(script, interval, limit):
    rows, start = [], 0
    while page := script.json(f"{BINANCE}&interval={interval[0]}&limit={limit}&startTime={start}"):
        assert len(page) <= min(limit, 1000)
        rows, start = rows + page, page[-1][6] + 1
    bars = HOURS.resample(interval[1], label="left", closed="left").agg(SUMS)
    assert [row[0] for row in rows] == bars.index.as_unit("ms").asi8.tolist()
    assert [list(map(float, row[1:5])) for row in rows] == bars.to_numpy().tolist()


def test_a_later_run_gets_altered_bars_of_any_window_but_no_new_symbol(folder):
    script = Script(folder)
    script.serving.inventory.account(script.ask(f"{BINANCE}&interval=1h").windows)
    panel = script.serving.inventory.panel
    doubled = panel.altered([np.full((len(HOURS), 5), 2.0)])
    assert float(script.json(f"{BINANCE}&interval=1h&limit=7", doubled)[-1][4]) == 2 * HOURS.Close.iloc[-1]
    assert len(script.json(f"{BINANCE}&interval=1h&startTime=0", panel.cut(9))) == 10
    for url in ("https://stooq.com/q/d/l/?s=acme", "https://prices.example/ACME_1d.csv"):
        with pytest.raises(UnrecordedError):
            script.ask(url, doubled)


def test_what_the_data_cannot_answer_is_explained(folder):
    script = Script(folder)
    with pytest.raises(UnservedError, match=r"ETH-USD_1h\.csv"):
        script.ask("https://api.binance.com/api/v3/klines?symbol=ETHUSDT&interval=1h")
    with pytest.raises(UnservedError, match=r"UNRATE\.csv"):
        script.ask("https://fred.stlouisfed.org/graph/fredgraph.csv?id=UNRATE")
    with pytest.raises(UnservedError, match="more than the limit of 1,000 times"):
        script.ask(f"{BINANCE}&interval=1h", repeats=1001)
    for url, reason in {
        BINANCE: "it needs a valid 'interval'",
        f"{BINANCE}&interval=1h&startTime=inf": "cannot answer it",
        "https://fapi.binance.com/fapi/v1/fundingRate": "Without --data, it goes to Binance",
        "https://api.binance.com/api/v3/account": "no account can be reached",
        "https://api.upbit.com/v1/candles/days?market=KRW-BTC": "in KRW, and was given BTC-USD, in dollars",
        f"{BINANCE}&interval=1h&startTime=1900000000000": "has bars only from 2023-01-02 to 2023-03-03",
    }.items():
        assert reason in " ".join(script.ask(url).remarks)


def test_the_docs_list_exactly_the_hosts_that_may_be_asked():
    rows = (Path(__file__).parents[2] / "docs/http.md").read_text().splitlines()
    for service in services.SERVICES:
        [row] = [row for row in rows if row.startswith(f"| {service.name} |")]
        assert row.split("|")[2].replace("`", "").strip().split(", ") == list(service.hosts)


@pytest.mark.parametrize("url", [*COINS, *STOCKS, "https://stooq.com/q/d/l/?s=acme"])
def test_what_a_real_service_would_send_is_read_as_bars_and_altered(script, url):
    """Without --data, a body of each layout comes from the service itself, and is then an input."""
    whole_url = re.sub(r"&(start\w*|since|period1)=[^&]+", "", url.replace("period1=", "&period1="))
    whole_url = re.sub(r"(limit|count|outputsize)=\d+", r"\1=200", whole_url)
    days = HOURS.resample("D").agg(SUMS) if url in COINS else STOCK[OHLC]
    serving = Serving(Job("", "script.py", {}, []), Market(None), Project())
    serving.admit("page", script.ask(whole_url).response.body, source="server", name="server/bars")
    serving.inventory.account({"page": None})
    [asset] = serving.inventory.panel.assets
    assert asset.values[:, :4].tolist() == days.to_numpy().tolist()
    assert asset.dates.tolist() == days.index.tz_localize(None).tolist()
    assert not serving.inventory.panel.series or url in COINS
    if read := (COINS | STOCKS).get(url):
        doubled = serving.inventory.panel.altered([np.full((len(days), 5), 2.0)])
        bars = np.array(read(json.loads(serving.altered(doubled, "content", "page"))), float)
        assert bars[-3:] == pytest.approx(2 * days.to_numpy()[-3:])
