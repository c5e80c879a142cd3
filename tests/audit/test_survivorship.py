"""A strategy that keeps only the assets whose bars last is caught, placed and restated."""

import ast

import pandas as pd
import pytest

from backcheck.audit.blame import Sources, propose_unfiltered
from backcheck.audit.experiments._survivorship import EXPERIMENT
from backcheck.market import Market

SURVIVORS = ["AAA", "BBB", "CCC"]
BAR_COUNTS = {"AAA": None, "BBB": None, "CCC": None, "OLD": 330, "GONE": 420}
LOAD = """import pandas as pd
bars = {{name: pd.read_csv(f"{{name}}_1d.csv", index_col=0, parse_dates=True) for name in {names}}}
"""
WIDE = 'prices = pd.DataFrame({name: table["Close"] for name, table in bars.items()})\n'
BASKET = """returns = prices.pct_change(fill_method=None)
held = (prices > prices.rolling(10).mean()).shift(1, fill_value=False)
equity = (1 + (returns * held).mean(axis=1).fillna(0)).cumprod()
print(f"Total return: {equity.iloc[-1] - 1:.4%}")
"""
LONG = """rows = pd.concat(bars, names=["name", "day"]).reset_index()
{}
prices = rows.pivot(index="day", columns="name", values="Close")
"""


@pytest.fixture(scope="module")
def universe(tmp_path_factory):
    """A folder with two years of three assets, and two more whose bars end early."""
    folder = tmp_path_factory.mktemp("universe")
    for symbol, count in BAR_COUNTS.items():
        frame = Market(start="2020-01-01", end="2022-01-01").bars(symbol, None).frame.loc["2020":]
        frame[:count].rename(columns=str.title).rename_axis("Date").to_csv(folder / f"{symbol}_1d.csv")
    return folder


@pytest.fixture
def alone(monkeypatch):
    """Leave out the other experiments, which take most of an audit's runs."""
    monkeypatch.setattr("backcheck.audit._examination.EXPERIMENTS", [EXPERIMENT])
    monkeypatch.setattr("backcheck.audit._audited_result.measure_chance", lambda lab: None)


def basket_return(folder, names):
    tables = {name: pd.read_csv(folder / f"{name}_1d.csv", index_col=0) for name in names}
    prices = pd.DataFrame({name: table["Close"] for name, table in tables.items()})
    held = (prices > prices.rolling(10).mean()).shift(1, fill_value=False)
    return (1 + ((prices / prices.shift() - 1) * held).mean(axis=1).fillna(0)).prod() - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("selection", "line", "is_confirmed"),
    [
        (WIDE + "prices = prices.dropna(axis=1)\n", 4, True),
        ("bars = {name: table for name, table in bars.items() if len(table) >= 500}\n" + WIDE, 3, True),
        (LONG.format("rows = rows[rows.name.isin(rows[rows.day == rows.day.max()].name)]"), 4, True),
        (WIDE + "prices = prices.dropna(axis=1, thresh=0.9 * len(prices)).dropna(axis=1)\n", 4, False),
    ],
    ids=["columns", "length", "last_row", "two_filters"],
)
def test_dropped_assets_are_put_back(audit, alone, universe, selection, line, is_confirmed):
    report = audit(LOAD.format(names=list(BAR_COUNTS)) + selection + BASKET, data=str(universe))
    [fault] = report.faults
    assert (fault.kind, fault.line, fault.is_confirmed) == ("hindsight", line, is_confirmed)
    assert "OLD, GONE end early" in fault.evidence
    assert report.metrics.total_return == pytest.approx(basket_return(universe, SURVIVORS))
    assert report.restated.total_return == pytest.approx(basket_return(universe, BAR_COUNTS))
    assert [step.method for step in report.restated.steps] == ["full_universe"]


@pytest.mark.slow
def test_a_filter_is_caught_although_every_asset_survives(audit, universe):
    code = f"""import yfinance as yf
prices = yf.download({SURVIVORS}, start="2020-01-01", end="2022-01-01")["Close"]
coverage = prices.notna().mean()
prices = prices.loc[:, coverage > 0.9]
"""
    [fault] = audit(code + BASKET, data=str(universe), verdict_only=True).faults
    assert (fault.kind, fault.line, fault.is_confirmed) == ("hindsight", 4, True)
    assert "No asset in these prices ends early" in fault.evidence


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "selection"),
    [
        (list(BAR_COUNTS), WIDE),
        (SURVIVORS, WIDE + "prices = prices.dropna()\nprices = prices[int(len(prices) * 0.7):]\n"),
        (SURVIVORS, "bars = {name: rows[int(len(rows) * 0.7):] for name, rows in bars.items()}\n" + WIDE),
        (SURVIVORS, "bars = {name: rows for name, rows in bars.items() if len(rows) > 252}\n" + WIDE),
        (SURVIVORS, WIDE + "assert prices.notna().all().all()\n"),
    ],
    ids=["basket", "split_table", "split_assets", "warm_up", "fails"],
)
def test_an_honest_basket_is_cleared(audit, alone, universe, names, selection):
    report = audit(LOAD.format(names=names) + selection + BASKET, data=str(universe), verdict_only=True)
    assert report.verdict == "none_found"
    assert any("survivorship" in phrase for phrase in report.untested) == ("assert" in selection)


@pytest.mark.parametrize(
    "selection",
    [
        "prices = prices.dropna(axis='columns',\n    thresh=3)",
        "prices = prices.T.dropna().T",
        "prices = prices.loc[:, prices.notna().all()]",
        "prices = prices.loc[:, ~prices.isna().any()]",
        "prices = prices.loc[:, prices.isna().sum() == 0]",
        "prices = prices.loc[:, prices.iloc[-1].notna()]",
        "prices = prices[prices.iloc[-1].dropna().index]",
        "prices = prices[[name for name in prices if prices[name].last_valid_index() == prices.index[-1]]]",
        "counts = prices.count()\nprices = prices[counts[counts >= counts.max()].index]",
    ],
)
def test_some_edit_switches_each_filter_off(selection):
    def columns_after(code):
        scope = {"prices": pd.DataFrame({"alive": [1, 2, 3], "gone": [1, 2, None]})}
        exec(code, scope)
        return list(scope["prices"])

    edits = [edit.text for _, edit in propose_unfiltered(Sources({"": selection}))]
    assert columns_after(selection) == ["alive"]
    assert ["alive", "gone"] in map(columns_after, edits)
    assert all(ast.parse(text).body[-1].end_lineno == selection.count("\n") + 1 for text in edits)
