"""Real yfinance, down to its HTTP client, which is replaced. Nothing here reaches Yahoo."""

import json
import os
from types import SimpleNamespace

import pandas as pd
import pytest
import yfinance
from curl_cffi.requests.exceptions import ConnectionError as Offline
from stand_in import served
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
        answer=chart(["2024-03-07 09:30", "2024-03-08 09:30", "2024-03-11 09:30"]), asked=[], status=200
    )

    def get(self, url, params=None, **_):
        state.asked.append(params)
        if isinstance(state.answer, Exception):
            raise state.answer
        text = state.answer if isinstance(state.answer, str) else json.dumps(state.answer)
        return SimpleNamespace(text=text, status_code=state.status, json=lambda: json.loads(text))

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


def refusal(section, code, description):
    return {section: {"result": None, "error": {"code": code, "description": description}}}


@pytest.mark.parametrize(
    ("status", "answer", "message"),
    [
        (500, refusal("chart", "Internal Server Error", "oops"), "HTTP 500: Internal Server Error: oops"),
        (401, refusal("finance", "Unauthorized", "Invalid Crumb"), "HTTP 401: Unauthorized: Invalid Crumb"),
        (422, refusal("chart", "Unprocessable Entity", "1m data not available"), "HTTP 422.*not available"),
        (502, "<html>Bad Gateway</html>", "HTTP 502"),
        (200, refusal("chart", "Internal Server Error", None), "Internal Server Error"),
    ],
)
def test_an_error_reply_is_told_as_one(yahoo, tmp_path, status, answer, message):
    yahoo.status, yahoo.answer = status, answer
    with pytest.raises(backcheck.InputError, match=message):
        Market("yahoo").bars("ACME", None)
    assert not list(tmp_path.rglob("*.parquet"))


DAYS = [f"{day.date()} 09:30" for day in pd.bdate_range("2024-03-04", "2024-03-29")]


def with_bad_row(column, value):
    answer = chart(DAYS)
    indicators = answer["chart"]["result"][0]["indicators"]
    (indicators["quote"][0] | indicators["adjclose"][0])[column][2] = value
    return answer


@pytest.mark.parametrize(
    ("column", "value", "plain"),
    [
        ("close", None, 19),
        ("open", None, 19),
        ("close", 0, 19),
        ("high", 90, 19),
        ("adjclose", -5, 20),
        ("adjclose", None, 20),
        ("adjclose", "Infinity", 20),
    ],
)
def test_a_bad_row_is_left_out_and_flagged(yahoo, tmp_path, monkeypatch, column, value, plain):
    yahoo.answer = with_bad_row(column, value)
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path / "cache"))
    [cached] = backcheck.fetch_data("ACME")
    pd.read_parquet(cached).to_parquet(cached)  # Its place in the cache is enough.
    [own] = backcheck.fetch_data("ACME", output=tmp_path / "own")
    for data, path in (("yahoo", cached), (own.parent, own)):
        counts = [len(Market(data, adjusted=each).bars("ACME", None)) for each in (False, True)]
        assert counts == [plain, 19]
        assert "2024-03-06" in backcheck.check_data(path)["warnings"][0]


APRIL = [f"{day.date()} 09:30" for day in pd.bdate_range("2024-04-01", "2024-04-30")]


def cache_march(yahoo, fetched):
    """Cache the bars of March 2024. With no date, the file is one that an earlier release wrote just now."""
    yahoo.answer = chart(DAYS)
    [path] = backcheck.fetch_data("ACME")
    if fetched is None:
        pd.read_parquet(path).to_parquet(path)
    elif fetched != "now":
        os.utime(path, (0, pd.Timestamp(fetched, tz=ZONE).timestamp()))
    yahoo.answer = chart(DAYS + APRIL)


@pytest.mark.parametrize(
    ("fetched", "end", "count"),
    [
        ("2024-03-30", "2024-04-01", 20),  # Only a weekend is missing.
        ("2024-03-30", "2024-04-03", 22),
        ("2024-03-30", None, 42),
        (None, "2024-03-29", 19),
        (None, "2024-05-01", 42),
        ("2024-06-01", "2024-05-01", 20),  # The download was later, so the symbol had stopped trading.
        ("now", None, 20),
    ],
)
def test_a_cache_is_renewed_if_it_was_fetched_before_the_window_ends(yahoo, fetched, end, count):
    cache_march(yahoo, fetched)
    assert len(Market("yahoo", end=end).bars("ACME", None)) == count


@pytest.mark.parametrize(
    ("answer", "reason"), [(Offline("no route"), "no route"), (NOT_FOUND, "no longer has")]
)
def test_a_cache_that_ends_early_and_cannot_be_renewed_stops_the_command(yahoo, tmp_path, answer, reason):
    cache_march(yahoo, "2024-03-30")
    yahoo.answer = answer
    with pytest.raises(backcheck.InputError, match=f"end on 2024-03-29.*{reason}.*give --data {tmp_path}"):
        Market("yahoo", end="2024-05-01").bars("ACME", None)
    assert len(Market(tmp_path / "yahoo").bars("ACME", None)) == 20


def test_a_symbol_that_was_already_delisted_keeps_its_cache(yahoo):
    cache_march(yahoo, "2024-06-01")
    yahoo.answer = NOT_FOUND
    assert len(Market("yahoo").bars("ACME", None)) == 20


@pytest.mark.parametrize(
    ("end", "last_day"), [("2024-03-29", "2024-03-28"), ("2024-04-20", "2024-04-19"), (None, "2024-04-30")]
)
def test_a_scripts_request_renews_the_cache_only_if_it_reaches_further(yahoo, end, last_day):
    cache_march(yahoo, "2024-03-30")
    yahoo.asked.clear()
    frame, _ = served(lambda yf: yf.download("ACME", start="2024-03-04", end=end), Market("yahoo"))
    assert (str(frame.index[-1].date()), bool(yahoo.asked)) == (last_day, last_day > "2024-03-29")
