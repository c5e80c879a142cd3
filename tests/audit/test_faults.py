import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scripts
from scripts import BARS, TOTAL, finding, printed_return, searched, stopped, vectorised

from backcheck.audit.experiments._no_edge import NoEdge

pytestmark = pytest.mark.slow

BENCHMARK = runpy.run_path(Path(__file__).parents[2] / "benchmarks/chance.py")
CENTRED = "df.Close < df.Close.rolling(11, center=True).mean()"
ROTATION = """import yfinance as yf
monthly = yf.download("AAA BBB CCC", start="2020-01-01")["Close"].resample("ME").last().pct_change().dropna()
weights = monthly.rank(axis=1) == 3
returns = (weights{} * monthly).sum(axis=1)
"""
BRACKET = f"""{BARS}won = df.High >= df.Open * 1.01
lost = df.Low <= df.Open * 0.99
trade = pd.Series(np.select([won, lost], [0.01, -0.01], df.Close / df.Open - 1), df.index)
returns = trade * (df.Close > df.Close.rolling(10).mean()).shift(1, fill_value=False)
"""
DAY_TRADE = BARS + "go = {}\nreturns = go * (df.Close / df.Open - 1 - 0.0005)\n"


@pytest.mark.parametrize(
    ("write", "framework"),
    [
        (vectorised, "pandas"),
        (scripts.backtrader, "backtrader"),
        (scripts.backtesting, "backtesting.py"),
        (scripts.vectorbt, "vectorbt"),
    ],
)
def test_each_framework_is_scored_on_its_own_curve_and_its_leak_is_found(audit, write, framework):
    honest, leaky = audit(write()), audit(write(CENTRED))
    assert (honest.form, honest.framework, honest.verdict) == ("script", framework, "none_found")
    assert honest.metrics.total_return == pytest.approx(printed_return(honest), abs=1e-6)
    assert honest.chance.markets >= 12
    assert [(each.kind, each.line) for each in leaky.faults] == [("lookahead", 3)]
    assert "center=False" in leaky.mend.diff


@pytest.mark.parametrize(
    ("code", "kind", "line"),
    [
        (vectorised(held="signal"), "same_bar", 4),
        (vectorised("df.Close < df.Close.quantile(0.7)"), "lookahead", 3),
        (vectorised("0.005 / df.Close.pct_change().ewm(span=15).std()", "signal"), "same_bar", 4),
        (ROTATION.format("") + TOTAL, "same_bar", 4),
        (
            DAY_TRADE.format("(df.Open < df.Close.shift()) & (df.Volume < df.Volume.shift())") + TOTAL,
            "same_bar",
            3,
        ),
        (stopped("stop"), "fill", 9),
        (BRACKET + TOTAL, "fill", 5),
        (searched('["2021":]'), "hindsight", 7),
    ],
)
def test_a_fault_is_named_with_its_line(audit, code, kind, line):
    found = audit(code)
    assert (found.verdict, [(each.kind, each.line) for each in found.faults]) == ("faulty", [(kind, line)])
    assert f"line {line}" in found.summary


@pytest.mark.parametrize(
    "code",
    [
        vectorised().replace(
            "signal.shift(1) * df.Close.pct_change()", "signal * df.Close.pct_change().shift(-1)"
        ),
        vectorised() + "df['z'] = df.Close / df.Close.mean()\ndf.z.plot()\n",
        vectorised("0.005 / df.Close.pct_change().ewm(span=15).std()"),
        ROTATION.format(".shift(1, fill_value=False)") + TOTAL,
        DAY_TRADE.format("df.Close.shift(1) < df.Close.shift(3)") + TOTAL,
        stopped("min(stop, o[t])"),
        searched('[:"2020"]'),
    ],
)
def test_what_only_looks_like_a_fault_is_cleared(audit, code):
    found = audit(code, verdict_only=True)
    assert (found.verdict, found.has_problem) == ("none_found", False)


def test_naming_the_winner_of_a_search_does_not_hide_the_hindsight(audit):
    code = f"""{BARS}scores = {{}}
for n in range(3, 90, 8):
    held = (df.Close > df.Close.rolling(n).mean()).shift(1, fill_value=False)
    scores[n] = (1 + held * df.Close.pct_change()).prod() - 1
best = max(scores, key=scores.get)
print(f"Total return: {{scores[best]:.4%}}")
"""
    found = audit(code, equity=audit(code, budget=1).equity)
    assert [each.kind for each in found.faults] == ["hindsight"]


def test_a_fix_has_the_figures_of_the_right_script(audit, prices):
    close = pd.read_csv(prices / "AAA_1d.csv")["Close"]
    right = (1 + (close > close.rolling(20).mean()).shift(1) * close.pct_change()).prod() - 1
    found = audit(vectorised(held="signal"))
    assert found.mend.metrics.total_return == pytest.approx(right)
    assert found.chance.mean_sharpe > 2
    assert "min(stop, o[t])" in audit(stopped("stop")).mend.diff


def test_unseeded_randomness_does_not_hide_a_leak(audit):
    forest = """from sklearn.ensemble import RandomForestClassifier
X = pd.concat([df.Close.pct_change(k) for k in (1, 2, 5)], axis=1).fillna(0).values
signal = pd.Series(RandomForestClassifier(5).fit(X, df.Close.shift(-1) > df.Close).predict(X), df.index) * 1.0
"""
    found = audit(
        f"{BARS}{forest}returns = signal.shift(1) * df.Close.pct_change()\n{TOTAL}", verdict_only=True
    )
    assert [(each.kind, each.line) for each in found.faults] == [("lookahead", 5)]
    assert finding(found, "random").level == "warning"
    function = (
        "import pandas as pd\ndef strategy(df):\n    " + forest.replace("\n", "\n    ") + "return signal"
    )
    assert audit(function, symbol="AAA", verdict_only=True).verdict == "faulty"


@pytest.mark.parametrize(("held", "verdict"), [("df.signal", "faulty"), ("df.signal.shift(1)", "none_found")])
def test_a_function_that_computes_its_own_returns_is_judged_on_them(audit, prices, held, verdict):
    df = pd.read_csv(prices / "AAA_1d.csv")
    df["signal"] = (df.Close > df.Close.ewm(span=20).mean()) * 1
    code = "def strategy(df):\n    df['signal'] = (df.Close > df.Close.ewm(span=20).mean()) * 1\n"
    found = audit(
        f"{code}    df['strategy_returns'] = {held} * df.Close.pct_change()\n    return df", symbol="AAA"
    )
    assert (found.form, found.verdict) == ("function", verdict)
    assert found.metrics.total_return == pytest.approx((1 + eval(held) * df.Close.pct_change()).prod() - 1)


def test_ruin_and_bars_that_hit_both_stop_and_target_are_told(audit):
    assert (
        finding(
            audit("def strategy(df):\n    return df.Close * 0 + 90", symbol="AAA", cuts=3), "ruined"
        ).level
        == "problem"
    )
    bracket = scripts.backtesting().replace(
        "self.buy()", "self.buy(sl=0.99 * self.data.Close[-1], tp=1.003 * self.data.Close[-1])"
    )
    assert "both the stop and the target" in finding(audit(bracket), "stop_and_target").message


def test_markets_with_no_edge_are_martingales_with_the_real_volatility():
    panel = BENCHMARK["market"](0, 4, drift=0.3)
    markets = NoEdge(panel, (0, len(panel) - 1), 0)
    bars = np.array([markets.market(each, drifts=False).bars().frame.to_numpy() for each in range(100)])
    real, moves = panel.assets[0].values[:, 3], bars[:, 1:, 3] / bars[:, :-1, 3] - 1
    assert abs(moves.mean()) < 3 * moves.std() / np.sqrt(moves.size)
    assert moves.std() == pytest.approx(np.diff(np.log(real)).std(), rel=0.05)
    assert (bars[..., 1] >= bars[..., [0, 3]].max(axis=-1) - 1e-9).all()
    assert (bars[..., 2] <= bars[..., [0, 3]].min(axis=-1) + 1e-9).all()


def test_holding_a_rising_asset_is_no_skill_and_a_planted_edge_is():
    share = BENCHMARK["share_significant"]
    assert share([BENCHMARK["mostly_long"], BENCHMARK["trend"]], 40, years=2, drifts=(0.4,)) <= 0.125
    assert share([BENCHMARK["follow_yesterday"]], 5, years=8, edge=BENCHMARK["EDGE"]) >= 0.8
