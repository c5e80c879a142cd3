import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import worlds

from backcheck.market import DAILY, Asset, Bars, Panel, Timeframe, read_bars


def asset(symbol, stamps, timeframe="1d"):
    closes = np.arange(len(stamps)) + 1.0
    frame = pd.DataFrame(
        dict.fromkeys(["open", "high", "low", "close", "volume"], closes), pd.DatetimeIndex(stamps)
    )
    return Asset(Bars(symbol, Timeframe.parse(timeframe), frame))


def times(*texts):
    return np.array(texts, "M8[us]")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("symbol", "timeframe", "stamp", "opens", "closes"),
    [
        ("SPY", "1d", "2024-03-08", "2024-03-08T14:30", "2024-03-08T21:00"),
        ("^GSPC", "1d", "2024-11-29", "2024-11-29T14:30", "2024-11-29T18:00"),
        ("7203.T", "1d", "2024-11-01", "2024-11-01T00:00", "2024-11-01T06:00"),
        ("7203.T", "1d", "2024-11-05", "2024-11-05T00:00", "2024-11-05T06:30"),
        ("^N225", "1d", "1990-01-10", "1990-01-10T00:00", "1990-01-10T06:00"),  # Before its calendar starts.
        ("BHP.AX", "1d", "2024-01-10", "2024-01-09T23:00", "2024-01-10T05:00"),
        ("SAP.DE", "1d", "2024-12-25", "2024-12-25T08:00", "2024-12-25T16:30"),  # A stray bar on a holiday.
        ("EURUSD=X", "1d", "2024-07-10", "2024-07-09T23:00", "2024-07-10T23:00"),
        ("ES=F", "1d", "2024-07-10", "2024-07-09T22:00", "2024-07-10T20:00"),
        ("ETH-USD", "1wk", "2024-03-25", "2024-03-25T00:00", "2024-04-01T00:00"),
        ("SPY", "1wk", "2024-03-25", "2024-03-25T13:30", "2024-03-28T20:00"),  # Good Friday is shut.
        ("SPY", "1wk", "2024-03-29", "2024-03-25T13:30", "2024-03-28T20:00"),
        ("SPY", "1mo", "2024-01-01", "2024-01-02T14:30", "2024-01-31T21:00"),
        ("SPY", "3mo", "2024-03-31", "2024-01-02T14:30", "2024-03-28T20:00"),
        ("SPY", "1h", "2024-03-08 15:30", "2024-03-08T20:30", "2024-03-08T21:00"),
    ],
)
def test_a_bar_has_its_true_instants(symbol, timeframe, stamp, opens, closes):
    [spans] = Panel((asset(symbol, [stamp], timeframe),)).clock.instants
    assert np.concatenate(spans).tolist() == times(opens, closes).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("symbol", "name", "written", "timezone", "close"),
    [
        ("BHP.AX", "miner.csv", "local", None, "2021-01-04T05:00"),
        ("^N225", "nikkei.parquet", "local", None, "2021-01-04T06:00"),
        ("^N225", "nikkei.csv", "naive", "Asia/Tokyo", "2021-01-04T06:00"),
        ("^N225", "nikkei.csv", "naive", None, None),
        ("^GDAXI", "DAX_1d.csv", "naive", None, None),  # It trades on 4 July, so it is no US ticker.
        ("USA", "spy_daily.csv", "naive", "Asia/Tokyo", "2021-01-04T21:00"),
        ("BTC-USD", "BTCUSDT.csv", "naive", None, "2021-01-05T00:00"),
    ],
)
def test_a_files_exchange_comes_from_its_stamps_or_the_option(
    tmp_path, symbol, name, written, timezone, close
):
    frame = worlds.bars(symbol) if written == "local" else worlds.bars(symbol).tz_localize(None)
    (frame.to_csv if name.endswith("csv") else frame.to_parquet)(tmp_path / name)
    [spans] = Panel((Asset.of(read_bars(tmp_path / name, timezone=timezone)),)).clock.instants
    assert (spans and str(spans.closes[0])[:16]) == close


DAYS = pd.bdate_range("2024-03-04", "2024-04-26").drop("2024-03-29")


@pytest.mark.parametrize("days_after_monday", [-1, 0, 4, 6])
def test_a_weekly_file_closes_with_its_last_day_whichever_day_stamps_it(days_after_monday):
    daily = asset("SPY", DAYS)
    daily.bars.frame["close"] = np.random.default_rng(0).uniform(1, 2, len(DAYS))
    weeks = Timeframe.parse("1wk").summarise(daily.bars.frame).shift(days_after_monday, "D")
    panel = Panel((daily, Asset(Bars("SPY", Timeframe.parse("1wk"), weeks))))
    assert [panel.label(step) for step in panel.steps(1)[2:4]] == ["2024-03-22", "2024-03-28"]


def test_stamps_name_the_same_bars_in_every_spelling():
    days = pd.bdate_range("2024-07-01", "2024-07-12")
    panel = Panel((asset("^GSPC", days.drop("2024-07-04")), asset("^N225", days)))
    for stamps in (days, days.tz_localize("Asia/Tokyo").tz_convert(None)):
        assert panel.steps_of(stamps.to_numpy("M8[us]")).tolist() == list(range(10))


def test_weekly_stamps_name_whole_weeks_only_if_the_script_saw_weekly_bars():
    daily, window = asset("SPY", DAYS), tuple(times("2024-03-04", "2024-03-20"))
    mondays = times("2024-03-04", "2024-03-11", "2024-03-18")

    def days_named(seen):
        panel = Panel((seen,))
        return [panel.label(step)[-2:] for step in panel.steps_of(mondays)]

    assert days_named(daily) == ["04", "11", "18"]
    assert days_named(daily.as_served({DAILY: window, Timeframe.parse("1wk"): window})) == ["08", "15", "20"]


def test_a_day_and_its_last_hour_close_together_even_if_the_hours_are_written_in_utc():
    hours = worlds.bars("USA", "1h").index
    for index in (hours.tz_localize(None), hours.tz_convert(None)):
        panel = Panel((asset("SPY", index, "1h"), asset("SPY", ["2022-10-24", "2022-10-25"])))
        assert panel.steps(1).tolist() == [6, 13]


@pytest.mark.slow
def test_one_exchange_needs_no_calendar():
    code = """import sys
from backcheck.market import Asset, Market, Panel
panel = Panel(tuple(Asset(Market().bars(symbol, None)) for symbol in ("AAA", "BBB")))
print(len(panel.clock_groups), panel.clock.unknown_symbols, panel.session_count == len(panel))
print("exchange_calendars" in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["1", "[]", "True", "False"]
