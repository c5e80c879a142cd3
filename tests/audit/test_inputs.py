"""A whole audit reaches the right verdict on programs that keep their prices in other formats than CSV."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from backcheck.market import Market

pytestmark = pytest.mark.slow

BARS = Market(start="2022-01-01", end="2023-01-01").bars("AAA", None).frame.rename_axis("date")
NOISE = pd.Series(np.random.default_rng(0).normal(size=len(BARS)), BARS.index)
RULE = """
position = ({signal}).astype(float).shift({lag}).fillna(0)
print(f"Total return: {{(1 + position * ({moves}).fillna(0)).prod() - 1:.2%}}")
"""
TREND = "df['close'] > df['close'].rolling(5).mean()"
READ_CSV = "df = pd.read_csv('a.csv', index_col=0, parse_dates=True)"


@pytest.fixture
def audited(audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(reading, *, signal=TREND, lag=1, moves="df['close'].pct_change()"):
        code = f"import pandas as pd\n{reading}{RULE.format(signal=signal, lag=lag, moves=moves)}"
        (tmp_path / "main.py").write_text(code)
        return audit(code, "main.py", tmp_path / "main.py", data=None, verdict_only=True)

    return run


def kinds(record):
    return [fault.kind for fault in record.faults]


def test_a_fault_is_found_through_a_database(audited):
    with closing(sqlite3.connect("a.db")) as database:
        BARS.to_sql("bars", database)
    reading = "import sqlite3\ndatabase = sqlite3.connect('a.db')\n"
    reading += "df = pd.read_sql('SELECT * FROM bars', database, 'date', parse_dates='date')"
    assert kinds(audited(reading, lag=0)) == ["same_bar"]


def test_a_fault_is_found_through_a_pickle_and_its_column_of_returns(audited):
    pd.to_pickle({"AAA": BARS.assign(r=BARS["close"].pct_change())}, "a.pkl")
    record = audited("df = pd.read_pickle('a.pkl')['AAA']", signal="df['r'] > 0", lag=0, moves="df['r']")
    assert kinds(record) == ["same_bar"]


def test_a_cache_that_the_program_writes_is_no_second_input(audited):
    BARS.to_json("a.json", date_format="iso")
    record = audited(f"pd.read_json('a.json').to_csv('a.csv')\n{READ_CSV}")
    assert (record.verdict, [served.asked for served in record.served]) == ("none_found", ["a.json"])


def test_look_ahead_is_found_in_a_series_that_is_no_price(audited):
    BARS.assign(mood=NOISE).to_csv("a.csv")
    record = audited(READ_CSV, signal="df['mood'] > 0", lag=-2)
    assert kinds(record) == ["lookahead"]
    assert "the timing of mood in a.csv" in record.untested


def test_returns_from_a_column_that_is_not_altered_are_not_cleared(audited):
    BARS.assign(earned=NOISE / 100).to_csv("a.csv")
    assert audited(READ_CSV, moves="df['earned']").verdict == "inconclusive"


def test_only_the_sample_that_a_program_names_is_an_input(audited):
    record = audited("from backtesting.test import BTCUSD\ndf = BTCUSD.rename(columns=str.lower)", lag=0)
    assert (kinds(record), [served.symbols for served in record.served]) == (["same_bar"], [["BTCUSD"]])
