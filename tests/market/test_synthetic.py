import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backcheck.market import Timeframe, synthetic_bars


def frame(timeframe="1d", seed=0, symbol="X"):
    return synthetic_bars(symbol, Timeframe.parse(timeframe), seed=seed).frame


@settings(max_examples=20)
@given(
    st.integers(),
    st.sampled_from(["1m", "5m", "1h", "4h", "1d", "1wk", "1mo"]),
    st.sampled_from(["X", "BTC-USD"]),
)
def test_bars_are_well_formed(seed, timeframe, symbol):
    bars = frame(timeframe, seed, symbol)
    assert (bars.high >= bars[["open", "close"]].max(axis=1)).all()
    assert (bars.low <= bars[["open", "close"]].min(axis=1)).all()
    assert (bars > 0).all().all()
    assert str(Timeframe.of_times(bars.index)) == timeframe


def test_the_seed_and_the_symbol_fix_the_bars():
    assert frame().equals(frame())
    assert not frame().equals(frame(seed=1))
    assert not frame().equals(frame(symbol="Y"))


@pytest.mark.parametrize("seed", range(5))
def test_daily_bars_have_a_real_markets_habits(seed):
    bars = frame(seed=seed)
    returns = np.log(bars.close).diff()
    assert 0.12 < returns.std() * 252**0.5 < 0.6
    assert returns.kurt() > 2
    assert returns.abs().autocorr() > 0.08 > abs(returns.autocorr())
    assert returns.abs().corr(bars.volume) > 0.4
    assert np.log(bars.open / bars.close.shift()).std() > 0.3 * returns.std()
    assert returns.rolling(40).std().max() > 2.5 * returns.rolling(40).std().min()


def test_intraday_bars_keep_the_session_and_are_busiest_at_the_open():
    bars = frame("5m")
    volume = bars.volume.groupby(bars.index.strftime("%H:%M")).mean()
    assert (volume.index[0], volume.index[-1], bars.index.day_of_week.max()) == ("09:30", "15:55", 4)
    assert pd.Timestamp("2025-12-25") not in bars.index.normalize()
    assert volume["09:30"] > volume["15:55"] > volume["12:30"]
