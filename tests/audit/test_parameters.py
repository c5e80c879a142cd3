"""Typed-in parameters are found, moved, and ranked among their neighbours."""

import numpy as np
import pandas as pd
import pytest

from backcheck.audit.blame import Sources
from backcheck.audit.parameters._constants import find_constants
from backcheck.audit.parameters._peaks import find_lone_peaks, neighbour_values
from backcheck.options import AuditOptions
from backcheck.report import write_audit_html

CROSSOVER = """import pandas as pd
{settings}
close = pd.read_csv("AAA_1d.csv", index_col=0, parse_dates=True)["Close"]
held = (close.rolling(FAST).mean() > close.rolling(SLOW).mean()).shift(1, fill_value=False)
equity = (1 + SIZE * held * close.pct_change().fillna(0)).cumprod()
print(f"Total return: {{equity.iloc[-1] - 1:.4%}}")
"""


@pytest.fixture(autouse=True)
def without_experiments(monkeypatch):
    """Leave out the experiments, which take most of an audit's runs."""
    monkeypatch.setattr("backcheck.audit._examination.EXPERIMENTS", [])
    monkeypatch.setattr("backcheck.audit._audited_result.measure_chance", lambda lab: None)


def crossover_sharpe(prices, fast, slow):
    close = pd.read_csv(prices / "AAA_1d.csv")["Close"]
    held = (close.rolling(fast).mean() > close.rolling(slow).mean()).shift(1, fill_value=False)
    returns = (held * close.pct_change())[1:]
    return returns.mean() / returns.std() * 252**0.5


def constants_of(code, configs=None):
    return find_constants(Sources({"": code}, result_names=frozenset({"equity"})), configs or {})


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("FAST, SLOW = 10, 52\nUNUSED = 7\nequity = cross(FAST, SLOW)", {"FAST": 10, "SLOW": 52}),
        (
            "p.add_argument('-w', '--look-back', default=20)\nequity = f(p.parse().look_back)",
            {"look_back": 20},
        ),
        (
            "class S:\n params = (('period', 15), ('idle', 9))\n edge = -0.5\n"
            " def next(self):\n  self.buy(self.p.period, self.edge)\nequity = run(S)",
            {"period": 15, "edge": -0.5},
        ),
        ("def run(n):\n equity = x.rolling(n).mean()\nrun(30)\nshow(40)", {"run(30)": 30}),
        ("for x in xs:\n if x.rsi > 70:\n  continue\n equity.append(x)", {"x.rsi > 70": 70}),
        ("equity = x.rolling(252).mean() * 100 / sqrt(252) + x.shift(1).iloc[3] ** 2", {"rolling(252)": 252}),
        ("CAPITAL = 500\nfeeRate = 0.002\nequity = f(CAPITAL, feeRate, 25000, x * 1.0005)", {}),
        ("total = 50\ntotal += x\nequity = round(total, 4)\nequity.plot(figsize=(12, 6), lw=3)", {}),
    ],
)
def test_constants_that_can_shape_the_positions_are_found(code, expected):
    assert {constant.name: constant.sign * constant.size for constant in constants_of(code)} == expected


def test_a_number_that_is_typed_twice_moves_everywhere_at_once():
    code = "for i in range({0}, n):\n equity += x[i - {0} : i].mean() + x.iloc[i, 20] + (rsi < 20)"
    window = next(constant for constant in constants_of(code.format(20)) if not constant.is_threshold)
    assert window.edit({"": code.format(20)}, 26).text == code.format(26)


@pytest.mark.parametrize(
    "text", ['{{"é": 1, "window": {}, "idle": 3}}', "idle: 3\r\nwindow: {}  # bars\r\n", "[a]\nwindow = {}"]
)
def test_settings_are_edited_in_place(text):
    configs = {"settings": text.format(20)}
    [window] = constants_of("equity = f(config['window'])", configs)
    assert window.edit(configs, 26).text == text.format(26)


def test_neighbours_are_distinct_and_keep_their_type():
    rng = np.random.default_rng(0)
    for value in [*range(2, 300), *map(float, np.round(10 ** rng.uniform(-3, 3, 300), 4))]:
        values = neighbour_values(value)
        assert len({value, *values}) == len(values) + 1
        assert 0 < min(values) < value < max(values)
        assert {type(neighbour) for neighbour in values} == {type(value)}


def test_bounded_values_stay_inside_their_bounds():
    assert sorted(neighbour_values(0.94)) == [0.91, 0.922, 0.931, 0.948, 0.954, 0.96]
    assert sorted(neighbour_values(80, is_threshold=True)) == [70, 74, 77, 83, 85, 87]


def test_a_lone_peak_is_rare_unless_it_was_searched_for():
    rng = np.random.default_rng(0)
    at_random, at_best = [], []
    for _ in range(200):
        returns = rng.normal(0.1, 1, 300) + rng.normal(0, 0.5, (100, 300))
        for rates, chosen in ((at_random, 0), (at_best, returns.mean(axis=1).argmax())):
            others = np.delete(returns, chosen, axis=0)
            rates.append(any(find_lone_peaks(returns[chosen], [others[:6], others[6:12]])))
    assert np.mean(at_random) < 0.06
    assert np.mean(at_best) > 0.6


@pytest.mark.slow
def test_a_project_has_its_settings_and_modules_moved(auditor, prices, tmp_path):
    (tmp_path / "settings.json").write_text('{"fast": 10}')
    (tmp_path / "rules.py").write_text("SIZE = 0.5\nSLOW = 40\n")
    settings = 'import json\nfrom rules import *\nFAST = json.load(open("settings.json"))["fast"]'
    (path := tmp_path / "main.py").write_text(CROSSOVER.format(settings=settings))
    audit, exhibits = auditor.audit(path.read_text(), "main.py", AuditOptions(data=str(prices)), path=path)
    fast, slow = audit.parameters
    assert (fast.name, fast.file, fast.line, fast.value) == ("fast", "settings.json", 1, 10)
    assert (slow.name, slow.file, slow.line, slow.value) == ("SLOW", "rules.py", 2, 40)
    sharpes = [crossover_sharpe(prices, neighbour.value, 40) for neighbour in fast.neighbours]
    assert [neighbour.sharpe for neighbour in fast.neighbours] == pytest.approx(sharpes, abs=0.003)
    assert fast.rank == 1 + sum(sharpe > crossover_sharpe(prices, 10, 40) for sharpe in sharpes)
    assert fast.sharpe == pytest.approx(audit.metrics.sharpe)
    write_audit_html(tmp_path / "page.html", "main.py", audit, exhibits)
    assert "SLOW, line 2" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_a_lone_peak_is_in_the_summary_and_is_no_fault(audit, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, 500)
    moves = noise + 0.7 * np.append(np.zeros(7), noise[:-7])  # Only a lag of 7 bars predicts anything.
    days = pd.bdate_range("2020-01-01", periods=500, name="Date")
    closes = 100 * np.cumprod(1 + moves)
    bars = pd.DataFrame(dict.fromkeys(["Open", "High", "Low", "Close", "Volume"], closes), days)
    bars.to_csv(tmp_path / "AAA_1d.csv")
    code = "def strategy(df):\n    return (df.Close.pct_change().shift(6) > 0).astype(float)\n"
    report = audit(code, data=str(tmp_path))
    assert report.verdict == "none_found", report.summary
    [lag] = report.parameters
    assert (lag.name, lag.line, lag.rank, lag.is_lone_peak) == ("shift(6)", 2, 1, True)
    assert "lone peak at the 6 on line 2" in report.summary
    assert not report.has_problem


@pytest.mark.slow
def test_constants_beyond_the_runs_are_named(audit, monkeypatch):
    monkeypatch.setattr("backcheck.audit.parameters._moving._RUNS", 2)
    code = """import backtrader as bt
class Cross(bt.Strategy):
    params = dict(fast=10, slow=40)
    def __init__(self):
        self.gap = bt.ind.SMA(period=self.p.fast) - bt.ind.SMA(period=self.p.slow)
    def next(self):
        self.order_target_size(target=int(self.gap[0] > 0))
"""
    report = audit(code, symbol="AAA")
    [fast] = report.parameters
    assert [neighbour.value for neighbour in fast.neighbours] == [8, 13]
    [note] = [finding for finding in report.findings if finding.name == "not_moved"]
    assert note.message.endswith(": slow.")
