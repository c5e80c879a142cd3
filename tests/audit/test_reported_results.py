"""Which series of a script are its results. Each script runs in the sandbox, without the experiments."""

import numpy as np
import pandas as pd
import pytest

from backcheck.audit._program import Code
from backcheck.audit._script_run import NoBacktestError, run_script
from backcheck.audit.blame import Edit
from backcheck.audit.results import MAX_RESULTS
from backcheck.engine import Project, WholeScript
from backcheck.errors import InputError
from backcheck.guest.location import MAIN_FILE
from backcheck.market import Market
from backcheck.options import AuditOptions

pytestmark = pytest.mark.slow

PRELUDE = """import numpy as np, pandas as pd, yfinance as yf
def load(t): return yf.download(t, start="2020-01-01", multi_level_index=False)
def held(c, n): return (c > c.rolling(n).mean()).shift(1, fill_value=False) * 1.0
def rule(c, n): return held(c, n) * c.pct_change().fillna(0)
def total(r): return (1 + r).prod() - 1
df = load("AAA"); c = df.Close; m = c.pct_change().fillna(0)
"""
PLOTS = "import matplotlib.pyplot as plt\n"


@pytest.fixture(scope="module")
def closes(prices):
    tables = {
        symbol: pd.read_csv(prices / f"{symbol}_1d.csv", index_col=0) for symbol in ("AAA", "BBB", "CCC")
    }
    return pd.DataFrame({symbol: table.Close for symbol, table in tables.items()})


@pytest.fixture
def rule(closes):
    def returns(days, symbol="AAA"):
        close = closes[symbol]
        return (close > close.rolling(days).mean()).shift(1, fill_value=False) * close.pct_change().fillna(0)

    return returns


@pytest.fixture
def first_run(auditor, prices):
    def run(body, **options):
        code = PRELUDE + body
        script = WholeScript(auditor.engine, code, Market(str(prices)), project=Project.of(None))
        return run_script(Code(code), script, AuditOptions(**options))

    return run


def total(returns):
    return pytest.approx((1 + returns).prod() - 1, abs=1e-6)


def totals(headline):
    assert headline.doubt is None
    return {run.name: run.metrics.total_return for run in (headline, *headline.others)}


def test_a_loop_over_tickers_that_overwrites_its_variables(first_run, rule, closes):
    run = first_run("""for t in ["AAA", "BBB", "CCC"]:
    p = load(t).Close
    v = [1000.0]
    for r in rule(p, 20):
        v.append(v[-1] * (1 + r))
    print("---", t, "---")
    print(f"Son bakiye: {v[-1]:.2f}")
""")
    assert totals(run) == {symbol: total(rule(20, symbol)) for symbol in closes}
    for result in (run, *run.others):
        growth = closes[result.name].iloc[-1] / closes[result.name].iloc[0]
        assert result.scoring.stretch.buy_and_hold_metrics().total_return == pytest.approx(growth - 1)


def test_ideas_in_objects_and_a_long_table_are_each_a_result(first_run, rule):
    run = first_run("""class Idea:
    def __init__(self, n): self.r = rule(c, n)
print(f"Çabuk: %{100 * total(Idea(10).r):.2f}")
rows = pd.concat(pd.DataFrame({"t": t, "r": rule(load(t).Close, 30)}) for t in ("BBB", "CCC"))
rows["g"] = (1 + rows.r).groupby(rows.t).cumprod()
print(rows.groupby("t").g.last())
""")
    assert totals(run) == {
        "Çabuk": total(rule(10)),
        "BBB": total(rule(30, "BBB")),
        "CCC": total(rule(30, "CCC")),
    }


def test_the_net_result_is_the_headline_in_any_language(first_run, rule):
    run = first_run("""a = rule(c, 20); b = a - 0.001 * held(c, 20).diff().abs().fillna(0)
print(f"순수익 {total(b):.2%}")
print(f"총수익 {total(a):.2%}")
""")
    assert (list(totals(run)), run.others[0].metrics.total_return) == (["순수익", "총수익"], total(rule(20)))


def test_benchmarks_are_known_by_what_they_hold(first_run, rule):
    run = first_run("""p = pd.DataFrame({t: load(t).Close for t in ("AAA", "BBB", "CCC")})
q = p.pct_change().fillna(0)
print(f"a {total(rule(c, 20)):.2%}")
print(f"b {total(0.5 * m[100:600]):.2%}")
print(f"c {total(q @ [0.5, 0.3, 0.2]):.2%}")
d = (p / p.iloc[0]).mean(axis=1); print(f"d {d.iloc[-1] - 1:.2%}")
e = 9000 + 7 * p.BBB - 7 * p.BBB.iloc[0]; print(f"e {e.iloc[-1]:.2f}")
print(f"f {m.shift(-1).sum():.2%}")
""")
    assert (totals(run), run.traded) == ({"a": total(rule(20))}, (0,))


def test_a_portfolio_with_no_strategy_beside_it_is_the_result(first_run, closes):
    run = first_run("""b = load("BBB").Close.pct_change().fillna(0)
print(f"x {total(0.6 * m + 0.4 * b):.2%}")
print(f"y {total(m):.2%}")
""")
    assert totals(run) == {"x": total(closes.pct_change().fillna(0) @ [0.6, 0.4, 0])}


def test_an_asset_that_only_gives_a_signal_is_not_traded(first_run):
    run = first_run("""on = held(c, 20); b, d = (load(t).Close.pct_change().fillna(0) for t in ("BBB", "CCC"))
print(f"Return: {total(on * b + (1 - on) * d):.2%}")
""")
    assert (run.traded, run.scoring.stretch.bars.symbol) == ((1, 2), "BBB, CCC")


def test_parts_and_units_of_a_result_are_no_further_results(first_run, rule):
    run = first_run(f"""{PLOTS}r = rule(c, 20); e = 5000 * (1 + r).cumprod()
print(f"Return: {{total(r):.2%}}")
for year, part in r.groupby(r.index.year):
    print(f"{{year}} return: {{total(part):.2%}}")
print(f"Run again on the last part: {{total(rule(c[400:], 20)):.2%}}")
print(f"Sum of returns: {{r.sum():.2%}}, of gains: {{r[r > 0].sum():.2%}}")
for shown in (e - 5000, e - 5000 * c / c.iloc[0],
              np.log(e / 5000), e.resample("ME").last(), e[held(c, 20).diff() > 0], e[-100:]):
    plt.plot(shown)
""")
    assert totals(run) == {"Return": total(rule(20))}


def test_indicators_that_are_plotted_or_written_are_no_results(first_run, rule):
    run = first_run(f"""{PLOTS}r = rule(c, 20); e = (1 + r).cumprod(); up = m.clip(lower=0)
table = pd.DataFrame(dict(
    a=c.rolling(20).mean(), b=c.ewm(span=12).mean() - c.ewm(span=26).mean(), d=e / e.cummax() - 1,
    f=100 * up.ewm(span=14).mean() / m.abs().ewm(span=14).mean(),
    g=(c - c.rolling(30).mean()) / c.rolling(30).std(),
    h=c.pct_change(60).fillna(0), i=c / c.rolling(50).mean() - 1, j=m.rolling(20).std().fillna(0),
    k=held(c, 20),
    l=10 * held(c, 20) * c, n=5000 - 10 * (held(c, 20).diff().fillna(0) * c).cumsum(), o=up, p=m.shift(1),
    q=0.001 * held(c, 20).diff().abs().cumsum(), s=(np.sign(m) * df.Volume).cumsum(), u=e.pct_change(100),
))
table.to_csv("table.csv")
for column in table:
    plt.plot(table.index, table[column].to_numpy())
plt.plot(e, label="E")
""")
    assert totals(run) == {"E": total(rule(20))}


def test_a_script_with_only_indicators_is_no_backtest(first_run):
    with pytest.raises(NoBacktestError):
        first_run(f"{PLOTS}c.plot(); c.rolling(9).mean().plot(); (c / c.cummax() - 1).plot(); m.plot()")


@pytest.mark.parametrize(
    "shown",
    [
        PLOTS + "plt.plot(df.index, np.cumprod(1 + rule(c, 20).to_numpy())); plt.legend(['Mine'])",
        PLOTS + "np.log1p(rule(c, 20)).cumsum().plot(label='Mine'); np.log1p(m).cumsum().plot()",
        "import plotly.graph_objects as go\n"
        "go.Figure().add_scatter(x=df.index, y=(1 + rule(c, 20)).cumprod(), name='Mine').show()",
        "pd.DataFrame({'Mine': (1 + rule(c, 20)).cumprod(), 'Price': c}).to_csv('out.csv')",
    ],
)
def test_a_curve_that_is_only_plotted_or_written_counts(first_run, rule, shown):
    assert totals(first_run(shown)) == {"Mine": total(rule(20))}


def test_a_curve_that_is_given_to_a_tear_sheet_counts(first_run, rule):
    run = first_run("""import sys, types
library = sys.modules["quantstats"] = types.ModuleType("quantstats")
exec("def report(r): print('Profit factor', (1 + r[-50:]).prod())", vars(library))
import quantstats as qs
qs.report(rule(c, 20))
""")
    assert list(totals(run).values()) == [total(rule(20))]


def test_a_profit_in_money_with_no_capital_is_not_read_as_a_ruin(first_run, rule):
    run = first_run("x = (300 * held(c, 20) * c.diff()).cumsum()\nprint(round(x.iloc[-1], 2))")
    assert (run.others, run.equity, run.doubt) == ([], "x", None)
    assert 0.05 < run.metrics.max_drawdown < 1
    assert np.corrcoef(run.track.returns[2:], rule(20)[-len(run.track.returns) + 2 :])[0, 1] > 0.9


@pytest.mark.parametrize(
    "choice",
    [
        "best = max(t, key=t.get)\nprint(f'Chosen {best}: {t[best]:.2%}')",
        "print(pd.Series(t).sort_values(ascending=False).head(5).to_string())",
    ],
)
def test_the_trials_of_a_search_are_no_further_results(first_run, rule, choice):
    trials = "for n in t:\n    print(f'SMA {n}: {t[n]:.2%}')\n" if "best" in choice else ""
    run = first_run(f"t = {{n: total(rule(c, n)) for n in range(5, 60, 5)}}\n{trials}{choice}")
    best = max((rule(days) for days in range(5, 60, 5)), key=lambda returns: (1 + returns).prod())
    assert list(totals(run).values()) == [total(best)]


def test_a_training_period_is_named_and_not_judged(first_run, rule):
    run = first_run("""print(f"Eğitim: {total(rule(c, 10)[:400]):.2%}")
print(f"Deneme: {total(rule(c, 10)[400:]):.2%}")
""")
    assert (totals(run), "Eğitim" in run.untested[0]) == ({"Deneme": total(rule(10)[400:])}, True)


def test_ideas_beyond_the_limit_are_named_and_keep_the_audit_from_clearing(first_run):
    run = first_run(f"""for n in range({MAX_RESULTS + 2}):
    print(f"Idea {{chr(65 + n)}}: {{total(rule(c, 5 + 3 * n)):.3%}}")
""")
    assert (len(run.others), run.untested[0].count("Idea")) == (MAX_RESULTS - 1, 2)
    assert f"more than {MAX_RESULTS} results" in run.doubt


def test_an_account_that_keeps_only_a_balance_in_nested_objects(first_run, closes):
    run = first_run("""class Lot:
    def __init__(self, n): self.n, self.mark = n, 0.0
class Book:
    def __init__(self): self.cash, self.lots, self.paid = 5000.0, {}, []
    def worth(self): return self.cash + sum(lot.n * lot.mark for lot in self.lots.values())
book = Book()
def go():
    for day, p in c.items():
        if day.day in (2, 3, 4) and not book.lots:
            book.lots["A"] = Lot(10); book.cash -= 10 * p; book.paid.append((day, p)); print("Bought at", p)
        elif day.day > 20 and book.lots and day.year < 2022:
            book.cash += book.lots.pop("A").n * p
        for lot in book.lots.values(): lot.mark = p
go()
print("z", book.worth())
""")
    assert totals(run) == {"z": pytest.approx(run.printed.final_value / 5000 - 1)}
    assert run.metrics.exposure > 0.5


def test_a_global_balance_that_changes_only_on_exits(first_run):
    run = first_run("""b, entry, gains = 100, 0, []
def step(i):
    global b, entry
    if i % 20 == 3: entry = c.iloc[i]
    elif i % 20 == 12: b *= 0.999 * c.iloc[i] / entry; gains.append(100 * c.iloc[i] / entry - 100)
def main():
    for i in range(len(c)): step(i)
main()
for gain in sorted(gains): print(f"{gain:.2f}%")
print(f"total balance: {b:.2f}")
""")
    assert totals(run) == {"total balance": pytest.approx(run.printed.final_value / 100 - 1, abs=1e-4)}


def test_the_counter_of_a_script_that_crashes_is_no_result(first_run):
    run = first_run(
        "seen = []\nfor i in range(1, 300):\n    seen.append(i + 0.5); print('Value', i + 0.5)\n1 / 0"
    )
    assert (run.ran, run.metrics) == (False, None)


def test_an_edited_copy_gives_the_same_result(first_run, rule):
    body = 'print(f"One: {total(rule(c, 10)):.2%}")\nprint(f"Two: {total(rule(c, 40)):.2%}")\n'
    [first] = first_run(body).others
    edited = first.rerun_edited(Edit(MAIN_FILE, PRELUDE + body.replace("10", "15")))
    assert (edited.name, edited.metrics.total_return) == ("One", total(rule(15)))


def test_strategies_that_are_compared_by_sharpe_ratio_alone(first_run, rule):
    run = first_run("""for name, n in (("one", 10), ("two", 40), ("three", 90)):
    r = rule(c, n)
    print(f"{name}: Sharpe {r.mean() / r.std() * 252 ** 0.5:.2f}")
""")
    expected = {"one": rule(10), "two": rule(40), "three": rule(90)}
    assert totals(run) == {f"{name}: Sharpe": total(returns) for name, returns in expected.items()}


def test_a_single_timed_trade_is_no_benchmark(first_run, rule, closes):
    run = first_run("""print(f"a {total(rule(c, 20)):.2%}")
print(f"b {total(m * (np.arange(len(m)) >= 500)):.2%}")
""")
    assert totals(run) == {"a": total(rule(20)), "b": total(closes.AAA.pct_change()[500:])}


def test_a_capital_that_is_only_printed(first_run, rule):
    run = first_run("""k = float(round(c.iloc[0] * 7, 2))
print(f"Initial investment: {k}")
print(f"Final value: {k * (1 + total(rule(c, 20))):.2f}")
""")
    assert totals(run) == {"Final value": total(rule(20))}


def test_a_basket_and_a_monthly_rotation_trade_their_own_assets(first_run):
    pair = 'p = pd.DataFrame({t: load(t).Close for t in ("BBB", "CCC")})\n'
    assert first_run(pair + "(p / p.iloc[0]).mean(axis=1).plot()").traded == (1, 2)
    rotation = first_run(f"""{pair}q = p.resample("ME").last().pct_change()
print(f"{{total(q.BBB.where(q.index.month % 3 == 0, q.CCC)):.2%}}")
""")
    assert rotation.traded == (1, 2)


@pytest.mark.parametrize(
    ("code", "options"),
    [
        (PRELUDE + "print(f'{total(rule(c, 20)):.2%}')", {}),
        ("def strategy(df):\n    return (df.close > df.close.shift(5)) * 1.0\n", {"symbol": "AAA"}),
    ],
)
def test_benchmark_names_the_asset_to_compare_with(audit, closes, code, options):
    record = audit(code, benchmark="CCC", verdict_only=True, cuts=3 if options else None, **options)
    assert record.buy_and_hold.total_return == total(closes.CCC.pct_change())
    with pytest.raises(InputError, match="--benchmark names ZZZ"):
        audit(code, benchmark="ZZZ", **options)


@pytest.mark.parametrize("bars", [30, 100])
def test_a_few_breakout_trades_are_an_account_and_their_factors_and_drawdown_are_not(first_run, bars):
    run = first_run(f"""df = load("AAA").tail({bars})
entry = df.Open + 0.8 * (df.High - df.Low).shift(1)
df["factor"] = np.where(df.High > entry, df.Close / entry, 1)
df["account"] = df.factor.cumprod()
df["fall"] = (1 - df.account / df.account.cummax()) * 100
print(df.factor, df.account, df.fall, sep="\\n")
""")
    assert "account" in run.equity
    assert not run.others


def test_a_plotted_list_with_a_value_for_each_trade_gets_the_dates_of_its_loop(first_run, closes):
    run = first_run(f"""{PLOTS}w = [1000.0]
for i in range(10, len(c), 10):
    if i % 20 == 0: w.append(w[-1] * c.iloc[i] / c.iloc[i - 4])
plt.plot(w, label="W")
""")
    prices = closes.AAA.to_numpy()
    assert totals(run) == {"W": total(prices[20::20] / prices[16::20][: len(prices[20::20])] - 1)}


def test_an_account_that_never_trades_is_told_so(first_run):
    run = first_run("e = 2500 * (1 + 0 * m).cumprod()\nprint('Son', e.iloc[-1])")
    assert (run.metrics, run.findings[-1].name) == (None, "never_in_position")


@pytest.mark.parametrize(
    ("further", "words"),
    [
        ("print('AAA SMA 50/200 total return: 80.25%')", "no series that it keeps gives that figure"),
        (
            "if str(c.iloc[99:120].tolist()) == str(c.iloc[99:120].round(2).tolist()):\n"
            "    (1 + rule(c, 60)).cumprod().plot(label='Only on real prices')",
            "Only on real prices, which a later run did not give again",
        ),
    ],
)
def test_a_further_result_that_cannot_be_tested_keeps_the_audit_from_clearing(first_run, further, words):
    assert words in first_run(f"print(f'Total return: {{total(rule(c, 20)):.2%}}')\n{further}").doubt
