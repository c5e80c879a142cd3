"""Real yfinance, down to its HTTP client, which is replaced. Nothing here reaches Yahoo."""

import json
from types import SimpleNamespace

import pandas as pd
import pytest
import yfinance
from curl_cffi.requests.exceptions import ConnectionError as Offline
from yfinance.data import YfData
from yfinance.exceptions import YFRateLimitError

import backcheck
from backcheck.errors import UnscoredError
from backcheck.market import Market, Timeframe

ZONE = "America/New_York"
NOT_FOUND = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data found"}}}


def chart(times, close=100.0):
    stamps = [int(pd.Timestamp(each, tz=ZONE).timestamp()) for each in times]
    quote = {
        name: [close + row for row in range(len(times))]
        for name in ("open", "high", "low", "close", "volume")
    }
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": ZONE,
        "validRanges": ["1d", "max"],
        "priceHint": 2,
    }
    indicators = {"quote": [quote], "adjclose": [{"adjclose": [each / 2 for each in quote["close"]]}]}
    return {
        "chart": {"result": [{"meta": meta, "timestamp": stamps, "indicators": indicators}], "error": None}
    }


@pytest.fixture
def yahoo(monkeypatch, tmp_path):
    state = SimpleNamespace(
        answer=chart(["2024-03-07 09:30", "2024-03-08 09:30", "2024-03-11 09:30"]), asked=[]
    )

    def get(self, url, params=None, **_):
        state.asked.append(params)
        if isinstance(state.answer, Exception):
            raise state.answer
        text = json.dumps(state.answer)
        return SimpleNamespace(text=text, status_code=200, json=lambda: json.loads(text))

    for name in ("get", "cache_get", "post"):
        monkeypatch.setattr(YfData, name, get)
    monkeypatch.setattr(YfData, "get_raw_json", lambda *arguments, **options: {})
    monkeypatch.setattr(
        yfinance.cache, "get_tz_cache", lambda: SimpleNamespace(lookup=lambda _: None, store=lambda *_: None)
    )
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path))
    return state


def test_prices_stand_unless_a_paper_adjusts_them_and_the_cache_pins_them(yahoo):
    bars = Market("yahoo").bars("acme", None)
    assert ([bars.label(row) for row in (0, 2)], bars.frame["close"].tolist()) == (
        ["2024-03-07", "2024-03-11"],
        [100, 101, 102],
    )
    yahoo.answer = Offline("no route")
    assert Market("yahoo").bars("ACME", None).fingerprint == bars.fingerprint
    assert Market("yahoo").adjusted_if_yahoo().bars("ACME", None).frame["open"].tolist() == [50, 50.5, 51]


def test_intraday_bars_keep_the_exchanges_clock_and_a_refresh_keeps_the_old_ones(yahoo, command, tmp_path):
    forming = str(pd.Timestamp.now(ZONE).floor("min").tz_localize(None))
    yahoo.answer = chart(
        ["2024-03-08 09:30", "2024-03-08 10:30", "2024-03-11 09:30", "2024-03-11 10:30", forming]
    )
    assert command("data", "fetch", "ACME", "--timeframe", "1h")[0] == 0
    assert (yahoo.asked[-1]["period2"] - yahoo.asked[-1]["period1"]) / 86_400 == pytest.approx(730, abs=1)
    first = Market("yahoo").bars("ACME", Timeframe.parse("1h"))
    assert [first.label(row)[-5:] for row in range(len(first))] == ["09:30", "10:30"] * 2
    yahoo.answer = chart(["2024-03-11 09:30", "2024-03-11 10:30"])
    backcheck.fetch_data("ACME", timeframe="1h", refresh=True)
    assert len(Market("yahoo").bars("ACME", Timeframe.parse("1h"))) == 2
    [earlier] = (tmp_path / "yahoo").glob("fetched-*")
    assert Market(earlier).bars("ACME", Timeframe.parse("1h")).fingerprint == first.fingerprint


@pytest.mark.parametrize(
    ("answer", "symbol", "timeframe", "error", "message"),
    [
        (Offline("no route"), "ACME", "1d", backcheck.InputError, "give --data a folder"),
        (YFRateLimitError(), "ACME", "1d", backcheck.InputError, "limiting requests"),
        (NOT_FOUND, "ACME", "1d", UnscoredError, "no 1d bars of ACME"),
        (chart([]), "ACME", "1d", UnscoredError, "no 1d bars of ACME"),
        (None, "../A", "1d", UnscoredError, "not a Yahoo symbol"),
        (None, "ACME", "7m", UnscoredError, "no 7m bars"),
    ],
)
def test_a_failure_is_named_and_nothing_is_cached(yahoo, tmp_path, answer, symbol, timeframe, error, message):
    yahoo.answer = answer
    with pytest.raises(error, match=message):
        Market("yahoo").bars(symbol, Timeframe.parse(timeframe))
    assert not list(tmp_path.rglob("*.parquet"))
