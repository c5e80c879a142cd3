import base64

import numpy as np
import pandas as pd
import pytest

from backcheck.engine._clock_shift import ClockShifts
from backcheck.engine._whole_script_report import Result
from backcheck.market import Asset, Bars, Market, Panel, Timeframe

BARS = Market(start="2024-01-01", end="2024-02-01").bars("BTC-USD", Timeframe.parse("1h"))
PANEL = Panel((Asset(BARS),))
CLOSE = BARS.frame["close"]
IS_LONG = (CLOSE.rolling(20).mean() < CLOSE) * 1.0
RETURNS = {
    "own bar": IS_LONG.shift(1) * CLOSE.pct_change(),
    "next bar": IS_LONG * CLOSE.pct_change().shift(-1),
    "open to open": IS_LONG.shift(2) * BARS.frame["open"].pct_change(),
}


def hours_undone(returns, hours):
    """Date the returns some hours later, and return by how many hours they are moved back."""
    times = (returns.index + pd.Timedelta(hours=hours)).to_numpy("M8[us]")
    curve = (1 + returns.fillna(0)).cumprod().to_numpy()
    result = Result(curve=base64.b64encode(curve.tobytes()), times=base64.b64encode(times.tobytes()))
    undone = np.frombuffer(ClockShifts().undo("result", result, PANEL).times, "M8[us]")
    [shift] = set((times - undone) / np.timedelta64(1, "h"))
    return shift


@pytest.mark.parametrize("hours", [0, 1, 5.5, 9, -5])
@pytest.mark.parametrize("kind", RETURNS)
def test_a_result_on_another_clock_is_put_back_on_its_bars(kind, hours):
    # Dated one bar later, the next bar's return is on the bar that earns it.
    assert hours_undone(RETURNS[kind], hours) == (0 if (kind, hours) == ("next bar", 1) else hours)


def test_a_result_that_ends_early_is_placed_by_its_returns_alone():
    assert hours_undone(RETURNS["own bar"][:400], 8) == 8
    assert hours_undone(RETURNS["next bar"][:400], 0) == hours_undone(RETURNS["next bar"][:-1], 0) == 0


def test_returns_that_no_bars_explain_are_left_alone():
    assert hours_undone(pd.Series(np.random.default_rng(0).normal(0, 0.01, len(CLOSE)), CLOSE.index), 9) == 0


def test_a_part_of_a_file_with_no_zone_and_no_close_keeps_its_own_times():
    times = pd.date_range("2021-01-04", "2021-02-01", freq="h")
    frame = pd.DataFrame(100.0, times, ["open", "high", "low", "close", "volume"])
    panel = Panel((Asset(Bars("X", Timeframe.parse("1h"), frame)),))
    assert panel.steps_of(times[200:300].to_numpy("M8[us]")).tolist() == list(range(200, 300))
