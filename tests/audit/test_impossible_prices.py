"""A result is faulty if it rests on an impossible price, and only then."""

import numpy as np
import pytest

from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._impossible_prices import EXPERIMENT
from backcheck.audit.experiments._lab import Lab
from backcheck.market import Asset, Panel, Window, read_bars

PRICES = ["open", "high", "low", "close"]
DAY = "2024-03-13"


class InProcess(Subject):
    """A strategy that is a function from bars to returns."""

    seconds = 0
    jobs = 1

    def __init__(self, strategy, bars):
        self.strategy = strategy
        self.panel = Panel((Asset(bars),))
        [self.observed] = self.observe([self.panel])

    def observe(self, panels, seed=0):
        returns = [self.strategy(panel.bars().frame).fillna(0).to_numpy() for panel in panels]
        return [Observation(np.arange(len(run)), run) for run in returns]


def holds(frame):
    return frame["close"].pct_change()


def buys_dips(frame):
    return (holds(frame) < -0.01).shift(fill_value=False) * holds(frame)


def starts_in_may(frame):
    return holds(frame).where(frame.index.month >= 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "columns", "rows", "factor", "window", "is_faulty"),
    [
        (buys_dips, ["close"], [DAY], 0.01, Window(), True),
        (holds, ["close"], [DAY], 100, Window(), True),  # The total is right, and the drawdown is 99%.
        (holds, PRICES, slice(DAY, None), 0.01, Window(), True),
        (holds, PRICES, slice(DAY, None), 0.2, Window(), False),
        (holds, ["open"], [DAY], 0, Window(), False),
        (holds, ["close"], [DAY], 100, Window.of("2024-04-01", None), False),
        (holds, ["close"], [DAY], 100, Window.of(None, DAY), False),
        (starts_in_may, ["close"], [DAY], 0.01, Window(), False),
        (starts_in_may, PRICES, slice(DAY, None), 0.01, Window(), False),
    ],
)
def test_only_a_result_that_rests_on_the_price_is_faulty(
    bars, tmp_path, strategy, columns, rows, factor, window, is_faulty
):
    frame = bars.frame.copy()
    frame.loc[rows, columns] *= factor
    frame.to_csv(tmp_path / "X.csv")
    spoiled = read_bars(tmp_path / "X.csv")
    lab = Lab(
        InProcess(strategy, spoiled), Budget(), Scoring(np.arange(len(bars)), BarWindow.of(spoiled, window))
    )
    EXPERIMENT.run(lab)
    assert [(fault.kind, fault.bar) for fault in lab.faults] == ([("prices", DAY)] if is_faulty else [])
    assert lab.doubt is None
    if rows == [DAY] and window.end is None:
        assert lab.corrected_panel.bars().frame.to_numpy() == pytest.approx(bars.frame.to_numpy(), rel=0.05)


FUNCTION = "def strategy(df):\n    return df.Close.pct_change() < -0.01\n"
CLASS = """\
import backtrader as bt
class BuysOnce(bt.Strategy):
    def next(self):
        if len(self) == 49:
            self.buy()
"""
RESULT = """
equity = (1 + returns.fillna(0)).cumprod()
print(f"Total return: {equity.iloc[-1] - 1:.2%}")
"""
READS_FILE = (
    "import pandas as pd\n"
    'df = pd.read_csv("X_1d.csv", index_col=0, parse_dates=True, sep=";", decimal=",", encoding="utf-16")\n'
    "returns = (df.Open < df.Close.shift()) * (df.Close / df.Open - 1)" + RESULT
)
DOWNLOADS = (
    'import yfinance as yf\nmoves = yf.Ticker("X").history(period="max")["Close"].pct_change()\n'
    "returns = (moves < -0.01).shift(fill_value=False) * moves" + RESULT
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "column", "factor"),
    [(FUNCTION, "Close", 0), (CLASS, "Open", 0), (READS_FILE, "Open", 0), (DOWNLOADS, "Close", 0.01)],
    ids=["function", "class", "file", "yfinance"],
)
def test_each_form_is_run_again_on_the_corrected_price(audit, bars, tmp_path, code, column, factor):
    frame = bars.frame.rename(columns=str.title)
    frame.loc[DAY, column] *= factor
    frame.to_csv(tmp_path / "X_1d.csv", sep=";", decimal=",", encoding="utf-16")
    result = audit(code, data=str(tmp_path))
    [fault] = result.faults
    assert (result.verdict, fault.kind, fault.bar) == ("faulty", "prices", DAY)
    assert f"{column} is {frame.loc[DAY, column]:.10g} on {DAY} (line 51)" in fault.evidence
