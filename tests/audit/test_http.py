"""Audits of scripts that get their prices over HTTP, from --data or from servers on loopback."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from web_server import WebServer

from backcheck.audit._program import Code
from backcheck.audit._script_run import run_script
from backcheck.engine import WholeScript
from backcheck.engine._project import Project
from backcheck.engine.http import services
from backcheck.engine.http._fetching import Fetcher
from backcheck.errors import InputError
from backcheck.market import Market
from backcheck.options import AuditOptions

pytestmark = pytest.mark.slow

PAGED = """
import time, uuid
import pandas as pd, requests
rows, start = [], 0
query = dict(symbol="AAAUSDT", interval="1d", endTime=int(time.time() * 1000), apikey="HUSH".lower())
while page := requests.get("{url}/api/v3/klines", dict(query, startTime=start, nonce=uuid.uuid4())).json():
    rows += page
    start = page[-1][0] + 1
close = pd.Series([float(row[4]) for row in rows], pd.to_datetime([row[0] for row in rows], unit="ms"))
"""
RULE = """
signal = (close > close.rolling(20).mean()) * 1.0
returns = signal.shift({lag}) * close.pct_change()
print(f"Total return: {{(1 + returns).prod() - 1:.2%}}")
"""


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    send = Fetcher._send

    def send_to_loopback(fetcher, request, pause):
        assert request.url.host == "127.0.0.1"
        return send(fetcher, request, pause)

    monkeypatch.setattr(Fetcher, "_send", send_to_loopback)


@pytest.fixture(scope="module")
def frame(prices):
    return pd.read_csv(prices / "AAA_1d.csv", index_col=0, parse_dates=True)


@pytest.fixture
def server(frame):
    rows = [[int(day.timestamp()) * 1000, *map(str, bar)] for day, bar in frame.iterrows()]

    def klines(query):
        return json.dumps([row for row in rows if row[0] >= int(query["startTime"])][:300])

    with WebServer(**{"api/v3/klines": klines}, hello=lambda query: f"hello {query['name']}") as running:
        yield running


def total(close, lag):
    return (1 + ((close > close.rolling(20).mean()) * 1.0).shift(lag) * close.pct_change()).prod() - 1


def output(auditor, code, data=None, allowed=()):
    script = WholeScript(auditor.engine, code, Market(data), project=Project(), allowed_hosts=allowed)
    report = script.survey(60)
    assert report.raised is None
    return report.output.splitlines()


def test_pages_from_an_allowed_server_are_fetched_once_and_audited_as_one_asset(audit, server, frame):
    code = PAGED.format(url=server.url) + RULE.format(lag=1)
    record = audit(code, data=None, allow_host=[server.host], verdict_only=True)
    assert (record.verdict, record.symbols) == ("none_found", ["AAAUSDT"])
    assert record.metrics.total_return == pytest.approx(total(frame.Close, 1))
    assert len(server.requests) == 4
    assert "hush" not in record.model_dump_json()


def test_a_fault_is_found_in_the_replayed_pages_of_a_listed_service(audit, server, monkeypatch):
    monkeypatch.setattr(services, "SERVICES", [replace(services.binance.SERVICE, hosts=(server.host,))])
    record = audit(PAGED.format(url=server.url) + RULE.format(lag=0), data=None, verdict_only=True)
    assert [fault.kind for fault in record.faults] == ["same_bar"]
    assert len(server.requests) == 4


def test_with_data_a_service_is_not_asked_and_its_bars_are_altered(audit, server, frame, monkeypatch):
    monkeypatch.setattr(services, "SERVICES", [replace(services.binance.SERVICE, hosts=(server.host,))])
    record = audit(PAGED.format(url=server.url) + RULE.format(lag=-1), verdict_only=True)
    assert [fault.kind for fault in record.faults] == ["lookahead"]
    assert record.metrics.total_return == pytest.approx(total(frame.Close, -1))
    assert not server.requests


def test_a_swallowed_refusal_names_the_host_and_the_flag(audit, server):
    code = f"""
import requests
def download():
    try:
        return requests.get("{server.url}/hello?apikey=hush").json()
    except Exception:
        return None
print(download()["close"])
"""
    with pytest.raises(InputError, match=f"--allow-host {server.host}") as refusal:
        audit(code)
    assert "hush" not in str(refusal.value)
    assert not server.requests


def test_every_client_can_get_and_none_can_post(auditor, server, prices):
    code = f"""
import asyncio, http.client
from urllib.request import Request, urlopen
import aiohttp, curl_cffi.requests, httpx, pandas as pd, requests
url = "{server.url}/hello?name="
pd.read_csv("https://prices.example/AAA_1d.csv")

def plain(method, name):
    connection = http.client.HTTPConnection("{server.host}")
    connection.request(method, "/hello?name=" + name)
    return connection.getresponse().read().decode()

async def with_aiohttp(method):
    async with aiohttp.ClientSession() as session, session.request(method, url + "aiohttp") as reply:
        return await reply.text()

async def with_httpx(method):
    async with httpx.AsyncClient() as client:
        return (await client.request(method, url + "async")).text

for call in [
    lambda method: plain(method, "plain"),
    lambda method: urlopen(Request(url + "urllib", method=method)).read().decode(),
    lambda method: requests.request(method, url + "requests", proxies={{"http": "http://proxy.example"}}).text,
    lambda method: httpx.request(method, url + "httpx").text,
    lambda method: curl_cffi.requests.request(method, url + "curl").text,
    lambda method: asyncio.run(with_aiohttp(method)),
    lambda method: asyncio.run(with_httpx(method)),
]:
    try:
        call("POST")
    except Exception as error:
        print(call("GET"), "A POST request" in str(error))
"""
    names = ["plain", "urllib", "requests", "httpx", "curl", "aiohttp", "async"]
    assert output(auditor, code, prices, [server.host]) == [f"hello {name} True" for name in names]
    assert [request.method for request in server.requests] == ["GET"] * len(names)


def test_backtraders_yahoo_feed_and_csv_urls_are_answered_from_data(auditor, frame, tmp_path):
    frame.to_csv(tmp_path / "AAA_1d.csv")
    (tmp_path / "UNRATE.csv").write_text("observation_date,UNRATE\n2020-01-01,3.6\n2020-02-01,3.5\n")
    code = """
from datetime import datetime
import backtrader as bt, pandas as pd
cerebro = bt.Cerebro()
feed = bt.feeds.YahooFinanceData(dataname="AAA", fromdate=datetime(2021, 1, 1), todate=datetime(2021, 2, 1))
cerebro.adddata(feed)
cerebro.run()
print(len(feed), feed.close[0])
print(pd.read_csv("https://prices.example/daily/AAA_1d.csv?raw=true").Close.iloc[-1])
print(pd.read_csv("https://fred.stlouisfed.org/graph/fredgraph.csv?id=UNRATE").UNRATE.tolist())
"""
    january = frame.Close.loc["2021-01"]
    expected = [f"{len(january)} {january.iloc[-1]}", str(frame.Close.iloc[-1]), "[3.6, 3.5]"]
    assert output(auditor, code, tmp_path) == expected


def test_ccxt_loads_markets_and_bars_from_data(auditor, frame, tmp_path):
    pytest.importorskip("ccxt")
    frame.to_csv(tmp_path / "BTC-USD_1d.csv")
    code = """
import ccxt
for name in ("binance", "bybit", "coinbaseexchange", "kraken", "okx"):
    exchange = getattr(ccxt, name)({"apiKey": "KEY", "secret": "SECRET"})
    print(exchange.fetch_ohlcv("BTC/USDT", "1d", limit=5)[-1][4])
"""
    assert output(auditor, code, tmp_path) == [str(frame.Close.iloc[-1])] * 5


def test_hours_that_a_service_gives_in_korean_time_are_scored_on_their_own_bars(auditor):
    code = """
import pandas as pd, requests
rows = requests.get("https://api.upbit.com/v1/candles/minutes/60?market=KRW-BTC&count=200").json()[::-1]
close = pd.Series({pd.Timestamp(row["candle_date_time_kst"]): row["trade_price"] for row in rows})
""" + RULE.format(lag=1)
    script = WholeScript(auditor.engine, code, Market("synthetic"), project=Project())
    subject = run_script(Code(code), script, AuditOptions()).subject
    assert (
        subject.observed.steps.tolist() == list(range(len(subject.panel)))[-199:]
    )  # The first has no return.
