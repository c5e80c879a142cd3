"""Fixes and pins, on programs that run in the test's own process."""

import ast
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from backcheck.audit._editing import apply_splices, renamed, replaced, with_call
from backcheck.audit._faults import Fault
from backcheck.audit.blame import Sources, pin_edits, propose_fixes, propose_pins
from backcheck.guest import pins
from backcheck.guest.location import MAIN_FILE, Location

pytestmark = pytest.mark.filterwarnings("ignore")

HEAD = "import numpy as np, pandas as pd; close = df.Close; x = close.to_numpy()\n"
ROWS = 160


def bars(seed, until=ROWS):
    """Return bars that are the same for all seeds before the row `until`."""
    shocks = np.random.default_rng(0).normal(size=(ROWS, 3))
    shocks[until:] = 3 * np.random.default_rng(seed).normal(size=(ROWS - until, 3))
    close = 100 * np.exp(0.01 * shocks[:, 0].cumsum())
    opens = close * np.exp(0.01 * shocks[:, 1])
    columns = {
        "Open": opens,
        "High": np.maximum(opens, close) * 1.004,
        "Low": np.minimum(opens, close) * 0.996,
    }
    columns |= {"Close": close, "Volume": 1000 * np.exp(shocks[:, 2])}
    return pd.DataFrame(columns, pd.bdate_range("2021-01-04", periods=ROWS))


def value_of(code, df, name):
    namespace = {"df": df}
    exec(code, namespace)
    return namespace[name]


def first_fix_that_runs(code, kind, line, name, cause=""):
    sources = Sources({MAIN_FILE: code}, result_names=frozenset({name}))
    for proposal in islice(propose_fixes(sources, Fault(kind=kind, line=line, evidence="", cause=cause)), 8):
        with suppress(AttributeError, TypeError, ValueError, KeyError):
            value_of(proposal.edit.text, bars(0), name)
            return proposal.edit.text
    pytest.fail("No fix runs.")


def leaks(code):
    for until in (61, 83, 104, 127):
        real = np.asarray(value_of(code, bars(0), "signal"), float)[:until]
        for seed in (1, 2, 3):
            altered = np.asarray(value_of(code, bars(seed, until), "signal"), float)[:until]
            if not np.allclose(real, altered, equal_nan=True):
                return True
    return False


@pytest.mark.parametrize(
    "body",
    [
        "signal = close.rolling(9, center=True).mean()",
        "signal = close.shift(-1) > close",
        "signal = np.where(close.shift(-3) / close > 1, 1, -1)",
        "signal = close.pct_change().shift(periods=-2)",
        "signal = close.pct_change(-2)",
        "signal = np.roll(x, -2)",
        "signal = (close - close.mean()) / close.std()",
        "signal = (close - close.min()) / (close.max() - close.rolling(5).min())",
        "signal = (x - np.mean(x)) / np.nanstd(x)",
        "signal = x - np.percentile(x, 80)",
        "signal = close.rank(pct=True)",
        "signal = close - close.quantile(0.3) + close.shift(-1).diff()",
        "signal = close.iloc[::10].reindex(close.index).bfill()",
        "signal = close.iloc[::10].reindex(close.index, method='bfill')",
        "signal = close.iloc[::10].reindex(close.index).interpolate(method='time')",
        "signal = close.resample('MS').last().reindex(close.index, method='ffill')",
        "signal = close.resample('10D').mean().reindex(close.index, method='ffill')",
        "signal = close.resample('W', label='left').last().reindex(close.index, method='ffill')",
        "signal = close.groupby(close.index.month).transform('max')",
        "signal = close.groupby(close.index.month).transform('last')",
        "signal = np.convolve(x, np.ones(7) / 7, mode='same')",
        "signal = np.gradient(x)",
        "from scipy.signal import savgol_filter; signal = savgol_filter(x, window_length=11, polyorder=2)",
        "from scipy.ndimage import gaussian_filter1d; signal = gaussian_filter1d(x, sigma=2)",
        "from scipy import signal as s; signal = s.filtfilt(*s.butter(2, 0.2), x)",
        "signal = [x[i + 1] / x[i] for i in range(len(x) - 1)][2:]; signal = [0, 0, *signal]",
        "signal = [x[max(i - 4, 0) : i + 5].mean() for i in range(len(x))]",
    ],
)
def test_a_fix_removes_the_leak_and_leaves_a_signal(body):
    code = HEAD + body.replace("; ", "\n")
    line = next(number for number, text in enumerate(code.split("\n"), 1) if text.startswith("signal"))
    fixed = first_fix_that_runs(code, "lookahead", line, "signal")
    assert leaks(code)
    assert not leaks(fixed)
    assert np.nanstd(np.asarray(value_of(fixed, bars(0), "signal"), float)[40:]) > 0


@pytest.mark.parametrize(
    "body",
    ["col.shift(-1) / col", "(col - col.mean()) / col.std()", "col.rolling_mean(9, center=True)"],
)
def test_a_fix_removes_a_leak_in_polars(body):
    pytest.importorskip("polars")
    expression = body.replace("col", "pl.col('x')")
    code = f"{HEAD}import polars as pl\nsignal = pl.DataFrame({{'x': x}}).select({expression}).to_series()\n"
    assert leaks(code)
    assert not leaks(first_fix_that_runs(code, "lookahead", 3, "signal"))


ABOVE = "go = close > close.rolling(5).mean(); move = close.pct_change().fillna(0)\n"


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("returns = go * move", 3),
        ("returns = (close > close.rolling(5).mean()) * close.pct_change().fillna(0)", 3),
        ("returns = move.mul(go)", 3),
        ("size = 1\nreturns = size * go * move", 4),
        (
            "returns = [0]\nfor i in range(1, len(x)):\n    if go.iloc[i]:\n        held = 1\n    else:\n"
            "        held = 0\n    returns.append(held * move.iloc[i])",
            9,
        ),
        ("held, ret = go.to_numpy(), move.to_numpy()\nreturns = held * ret", 4),
        ("returns = [0]\nfor i in range(1, len(x)):\n    returns.append(go.iloc[i] * move.iloc[i])", 5),
        (
            "returns = np.zeros(len(x))\nfor i in range(1, len(x)):\n    if go.iloc[i]:\n"
            "        returns[i] = move.iloc[i]",
            5,
        ),
    ],
)
def test_a_position_is_delayed_by_one_bar(body, line):
    close = bars(0).Close
    right = (close > close.rolling(5).mean()).shift(1, fill_value=False) * close.pct_change().fillna(0)
    fixed = first_fix_that_runs(HEAD + ABOVE + body, "same_bar", line, "returns")
    np.testing.assert_allclose(np.asarray(value_of(fixed, bars(0), "returns"), float), right)


def test_a_position_in_a_long_table_is_delayed_within_its_own_asset():
    code = f"""{HEAD}long = pd.DataFrame({{"name": np.tile(["a", "b"], 80), "w": x}})
long["ret"] = long.groupby("name")["w"].pct_change()
returns = long["w"] * long["ret"]
"""
    prices = bars(0).Close.to_numpy()
    returns = value_of(first_fix_that_runs(code, "same_bar", 4, "returns"), bars(0), "returns")
    np.testing.assert_allclose(returns[2:], prices[2:] - prices[:-2])


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("price = np.where(df.Low <= stop, stop, close)", 3),
        ("low_px, open_px = df.Low, df.Open\nprice = np.where(low_px <= stop, stop, close)", 4),
        ("dayLow = df['Low'].to_numpy()\nprice = np.where(dayLow <= stop, stop, close)", 4),
        ("hit = df['Low'] <= stop\nprice = np.where(hit, stop, close)", 4),
        (
            "lows, price = df.Low.values, x.copy()\nfor i in range(len(x)):\n"
            "    if stop.iloc[i] >= df.Low.iloc[i]:\n        price[i] = stop.iloc[i]",
            6,
        ),
    ],
)
def test_a_stop_is_filled_at_an_open_beyond_it(body, line):
    df = bars(0)
    stop = 0.995 * df.Close.shift()
    code = f"{HEAD}stop = 0.995 * close.shift()\n{body}"
    price = value_of(first_fix_that_runs(code, "fill", line, "price", "gap"), df, "price")
    np.testing.assert_allclose(price, np.where(df.Low <= stop, np.minimum(stop, df.Open), df.Close))


def test_the_stop_wins_on_a_bar_that_also_reaches_the_target():
    code = f"{HEAD}pay = np.select([df.High > df.Open, df.Low < df.Open], [1, -1], 0)"
    assert (value_of(first_fix_that_runs(code, "fill", 2, "pay", "target_first"), bars(0), "pay") == -1).all()


def test_splices_nest_and_count_columns_in_bytes():
    code = "name = 'é' + a.mean(\n    -1)\n"
    operation = ast.parse(code).body[0].value
    call = operation.right
    splices = with_call(operation, ".x()") + renamed(call.func, "sum") + replaced(call.args[0], "0")
    assert apply_splices(code, splices) == "name = ('é' + a.sum(\n    0)).x()\n"


@pytest.fixture
def fresh_pins(monkeypatch):
    monkeypatch.setattr(pins, "_recorded", {})
    monkeypatch.setattr(pins, "_visits", type(pins._visits)())


# The short window scores best on the first 50 bars, and the long one on all bars.
SCORES = "scores = pd.Series({5: 100, 20: len(x), 9: 1})\n"


@pytest.mark.usefixtures("fresh_pins")
@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("best = max(scores.index, key=scores.get)", 3),
        ("best = min((-score, n) for n, score in scores.items())[1]", 3),
        ("best = sorted(scores.index, key=scores.get, reverse=True)[0]", 3),
        ("best = scores.idxmax()", 3),
        ("best = scores.nlargest(1).index[0]", 3),
        ("best = scores.index[np.argmax(scores)]", 3),
        ("best = scores.sort_values(ascending=False).index[0]", 3),
        ("best = scores.index[scores > 99][-1]", 3),
        (
            "table = scores.to_frame('s')\ntable.sort_values('s', ascending=False, inplace=True)\n"
            "best = table.index[0]",
            4,
        ),
        ("order = list(scores.index)\norder.sort(key=scores.get)\nbest = order[-1]", 4),
        ("top = 0\nfor n, score in scores.items():\n    if score > top:\n        best, top = n, score", 5),
    ],
)
def test_a_choice_that_is_recorded_on_early_bars_is_imposed_on_all_bars(body, line):
    code = HEAD + SCORES + body
    sources = Sources({MAIN_FILE: code})
    pin = next(propose_pins(sources, Location(MAIN_FILE, line)))
    [recorder] = pin_edits(sources, [pin], {})
    assert (value_of(recorder.text, bars(0)[:50], "best"), value_of(code, bars(0), "best")) == (5, 20)
    [imposer] = pin_edits(sources, [pin], pins.recordings())
    assert value_of(imposer.text, bars(0), "best") == 5


@pytest.mark.usefixtures("fresh_pins")
def test_a_decision_on_each_bar_cannot_be_pinned():
    sources = Sources({MAIN_FILE: f"{HEAD}for price in x:\n    if price > 100:\n        last = price"})
    [pin] = propose_pins(sources, Location(MAIN_FILE, 3))
    value_of(pin_edits(sources, [pin], {})[0].text, bars(0)[:50], "x")
    with pytest.raises(ValueError, match="as the bars go by"):
        value_of(pin_edits(sources, [pin], pins.recordings())[0].text, bars(0), "x")


@pytest.mark.usefixtures("fresh_pins")
def test_a_pinned_scaler_is_fitted_on_early_bars_and_a_series_cannot_be_pinned():
    code = f"{HEAD}from sklearn.preprocessing import MinMaxScaler\nz = MinMaxScaler().fit_transform(df)"
    sources, df = Sources({MAIN_FILE: code}), bars(0)
    fit, whole_value = propose_pins(sources, Location(MAIN_FILE, 3))
    value_of(pin_edits(sources, [fit], {})[0].text, df[:50], "z")
    scaled = value_of(pin_edits(sources, [fit], pins.recordings())[0].text, df, "z")
    np.testing.assert_allclose(scaled, (df - df[:50].min()) / (df[:50].max() - df[:50].min()))
    value_of(pin_edits(sources, [whole_value], {})[0].text, df[:50], "z")
    with pytest.raises(ValueError, match="a row for each bar"):
        value_of(pin_edits(sources, [whole_value], pins.recordings())[0].text, df, "z")
