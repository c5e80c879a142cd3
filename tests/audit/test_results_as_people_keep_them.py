"""Results that are no dated equity curve: lists of trades, lists without dates, and bare balances."""

import numpy as np
import pandas as pd
import pytest

from backcheck.audit._program import Code
from backcheck.audit._script_run import NoBacktestError, run_script
from backcheck.engine import Project, WholeScript
from backcheck.market import Market
from backcheck.options import AuditOptions

pytestmark = pytest.mark.slow

PRELUDE = """import numpy as np, pandas as pd, yfinance as yf
df = yf.download("AAA", start="2020-01-01", multi_level_index=False); close = df.Close
df["mean"] = close.rolling(20).mean(); long = (close > df["mean"]).astype(int)
returns = long.shift(fill_value=0) * close.pct_change().fillna(0)
"""
TRADE_LOOP = """del returns
entry, gains = 0, []
for day in df.index:
    if long[day] and not entry: entry = close[day]
    elif entry and not long[day]: gains.append(close[day] / entry - 1); entry = 0
"""


@pytest.fixture(scope="module")
def close(prices):
    return pd.read_csv(prices / "AAA_1d.csv", index_col=0, parse_dates=True).Close


@pytest.fixture(scope="module")
def long(close):
    return (close > close.rolling(20).mean()).astype(int)


@pytest.fixture(scope="module")
def returns(close, long):
    return long.shift(fill_value=0) * close.pct_change().fillna(0)


@pytest.fixture(scope="module")
def trades(close, long):
    """The return of each closed trade, on the day of its exit."""
    exits = close[long.diff() == -1]
    return exits / close[long.diff() == 1].to_numpy()[: len(exits)] - 1


@pytest.fixture
def first_run_of(auditor, prices):
    def run(body):
        code = PRELUDE + body
        script = WholeScript(auditor.engine, code, Market(str(prices)), project=Project.of(None))
        return run_script(Code(code), script, AuditOptions())

    return run


@pytest.fixture
def sole_result(first_run_of):
    def run(body):
        first_run = first_run_of(body)
        assert (first_run.doubt, first_run.others) == (None, [])
        return first_run

    return run


def assert_earns(first_run, expected):
    """Assert that a result has these returns, each on its own day."""
    observed, expected = first_run.subject.observed, expected[expected != 0]
    is_active = np.abs(observed.returns) > 1e-12
    assert list(first_run.subject.panel.stamps[observed.steps[is_active]]) == list(expected.index)
    assert observed.returns[is_active] == pytest.approx(expected.to_numpy(), abs=1e-6)


@pytest.mark.parametrize(
    "shown",
    [
        "print('Total return', (1 + pd.DataFrame({'in': buys, 'out': sells, 'r': gains}).r).prod() - 1)",
        "print('Wins', sum(gain > 0 for gain in gains), 'Max return', max(gains))",
    ],
)
def test_trades_without_dates_are_dated_by_their_prices(sole_result, trades, shown):
    body = """del returns
sells = close[long.diff() == -1].tolist(); buys = close[long.diff() == 1].tolist()[:len(sells)]
gains = [sell / buy - 1 for buy, sell in zip(buys, sells)]
"""
    assert_earns(sole_result(body + shown), trades)


def test_trades_of_which_only_the_mean_is_printed(sole_result, trades):
    assert_earns(sole_result(TRADE_LOOP + "print('Average trade', np.mean(gains))"), trades)


def test_an_average_that_has_risen_by_a_printed_count_is_no_result(sole_result, trades):
    body = """count = round(df["mean"].iloc[-1] - df["mean"].dropna().iloc[0])
print(f"Total return over {count} trades: {np.prod(np.add(gains, 1)) - 1:.2%}")"""
    assert_earns(sole_result(TRADE_LOOP + body), trades)


@pytest.mark.parametrize("bars", ["0:600", "600:750", "30:-10"])
def test_a_list_without_dates_is_put_on_the_bars_whose_moves_it_earns(sole_result, returns, bars):
    body = f"equity = list(1000 * (1 + returns.to_numpy()[{bars}]).cumprod()); print('Final', equity[-1])"
    assert_earns(sole_result(body), returns.iloc[slice(*map(int, bars.split(":")))])


def test_a_balance_in_a_loop_over_plain_numbers_that_ends_with_return(sole_result, returns):
    body = """del returns
def backtest(cash=1000.0, shares=0.0, left=len(df)):
    for price, signal in zip(close.to_numpy(), long.to_numpy()):
        if signal and not shares: cash, shares = 0.0, cash / price
        elif shares and not signal: cash, shares = shares * price, 0.0
        if not (left := left - 1): return cash + shares * price
print("Final value", backtest())"""
    assert_earns(sole_result(body), returns)


def test_a_mean_return_times_252_reports_its_series(sole_result, returns):
    first_run = sole_result("print(f'Annual return: {returns.mean() * 252:.3%}')")
    assert_earns(first_run, returns)
    assert first_run.printed.annual_return == pytest.approx(returns.mean() * 252, abs=1e-5)


def test_a_closed_profit_beside_the_whole_profit_is_no_further_result(sole_result):
    body = """del returns
import matplotlib.pyplot as plt
plt.style.use("seaborn")
whole = (10 * long.shift() * close.diff()).fillna(0).cumsum()
closed = whole.where(long.diff() == -1).ffill().fillna(0)
plt.plot(whole, label="whole"); plt.plot(closed[:-40], label="closed")"""
    assert sole_result(body).name == "whole"


def test_a_curve_that_is_added_to_a_plotly_figure(sole_result, returns):
    pytest.importorskip("plotly")
    body = """import plotly.graph_objects as go
figure = go.Figure()
figure.add_trace(go.Scatter(x=df.index, y=df["mean"]))
figure.add_trace(go.Scatter(x=df.index, y=(1 + returns).cumprod()))"""
    assert_earns(sole_result(body), returns)


def test_a_rerun_does_not_wait_for_a_tear_sheet(auditor, prices, tmp_path, returns):
    (tmp_path / "empyrical.py").write_text("")
    body = """import empyrical
library = "def report(r): print(f'Total return {(1 + r).prod() - 1:.3%}'); raise SystemExit('drawn')"
exec(library, vars(empyrical))
empyrical.report(
    returns)"""
    (entry := tmp_path / "main.py").write_text(PRELUDE + body)
    script = WholeScript(auditor.engine, PRELUDE + body, Market(str(prices)), project=Project.of(entry))
    first_run = run_script(Code(PRELUDE + body), script, AuditOptions())
    assert_earns(first_run, returns)
    assert first_run.equity == "returns"
    assert script.run(script.panel, [first_run.subject._target]).raised is None


def test_a_plotted_curve_of_the_last_few_weeks_that_ends_in_a_position(sole_result, close):
    body = """del returns
held = np.arange(70) % 35 > 20
(1 + held * close.pct_change()[-70:]).cumprod().plot()"""
    assert_earns(sole_result(body), (np.arange(70) % 35 > 20) * close.pct_change()[-70:])


def test_a_printed_ratio_that_keeps_coming_back_to_one_is_no_result(sole_result, returns):
    body = """gap = close / close.ewm(span=4).mean() - 1
gap.iloc[300] += 40 * gap.std()
ratio = 1 + gap / gap.std() / 500
print("Skew factor:", ratio.iloc[-1]); print(f"Total return {(1 + returns).prod() - 1:.3%}")"""
    assert_earns(sole_result(body), returns)


LOTS = """del returns
cash, lots = 100_000.0, []
for day, price in close.items():
    for paid, shares in lots.copy():
        if abs(price / paid - 1) > 0.05: cash += shares * price; lots.remove((paid, shares))
    if long[day]: shares = {}; cash -= shares * price; lots.append((price, shares))
cash += sum(shares for _, shares in lots) * price
print("Final cash", cash)"""


def test_equal_lots_in_a_list_are_valued_with_the_cash(sole_result):
    assert sole_result(LOTS.format(10)).equity.startswith("cash + lots * close")


def test_cash_that_buys_several_lots_in_a_row_is_no_result(first_run_of):
    assert "swings up and down as cash does" in first_run_of(LOTS.format("3 + day.day % 5")).doubt


def test_an_object_that_is_reset_for_a_second_backtest_gives_both(first_run_of):
    first_run = first_run_of("""del returns
class Account:
    def run(self, days):
        self.cash, self.shares = 1000.0, 0.0
        for day, is_long in (close > close.rolling(days).mean()).items():
            wanted = 2.0 if is_long or day == close.index[-1] else 0.0
            self.cash -= (wanted - self.shares) * close[day]; self.shares = wanted
        self.cash += 0.99 * self.shares * close[day]
        print(f"Final balance {self.cash:.2f}")
account = Account(); account.run(20); account.run(60)""")
    results = [first_run, *first_run.others]
    assert (first_run.doubt, len({result.printed.final_value for result in results})) == (None, 2)
    for result in results:
        assert 1000 * (1 + result.metrics.total_return) == pytest.approx(result.printed.final_value, abs=0.01)


def test_a_peak_and_a_deepest_fall_in_a_written_table_are_no_results(sole_result, returns):
    body = """book = (1000 * (1 + returns).cumprod()).to_frame("balance")
book["peak"] = 100 * ((close / close.iloc[0]).cummax() - 1)
book["deepest"] = (100 * (close / close.cummax() - 1)).cummin()
book.to_csv("book.csv"); print("Final value", book.balance.iloc[-1])"""
    assert_earns(sole_result(body), returns)


def test_a_printed_count_of_shares_is_no_result(sole_result, returns):
    body = """shares = 7500 / close.iloc[::150]
print(f"Total return {(1 + returns).prod() - 1:.2%}"); print(f"Value in shares {shares.iloc[-1]:.3f}")"""
    assert_earns(sole_result(body), returns)


def test_a_model_that_is_always_long_is_a_backtest(sole_result, close):
    body = "del returns; (1 + close.pct_change()[500:]).cumprod().plot()"
    assert_earns(sole_result(body), close.pct_change()[500:])


def test_the_best_of_a_search_that_sums_a_table_is_the_result(sole_result, close):
    body = """del returns; totals = {}; moves = np.log(close).diff().fillna(0)
for window in range(5, 50):
    held = (close > close.rolling(window).mean()).shift(fill_value=False)
    totals[window] = np.exp(pd.DataFrame({"market": moves, "own": held * moves}).sum())["own"]
print("Best return", max(totals.values()))"""
    trials = [
        (close > close.rolling(n).mean()).shift(fill_value=False) * close.pct_change() for n in range(5, 50)
    ]
    assert_earns(sole_result(body), max(trials, key=lambda trial: (1 + trial).prod()).fillna(0))


def test_a_rerun_builds_no_plotly_figure_that_the_result_is_not_read_from(sole_result, returns):
    body = """import plotly.graph_objects as go
figure = go.Figure(go.Figure(go.Scatter(y=close)).data + go.Figure().data); figure.update_layout(title="AAA")
print("Total return", (1 + returns).prod() - 1)
if isinstance(figure.data, tuple): raise SystemExit("drawn")"""
    subject = sole_result(body).subject
    report = subject._script.run(subject.panel, [subject._target._replace(is_printed_once=False)])
    assert (report.raised, report.results[0].values[-1]) == (None, pytest.approx((1 + returns).prod()))


@pytest.mark.parametrize(
    ("count", "bar"), [(100, "row + 100"), (100, "row + 99"), (30, "row + 30"), (100, "row")]
)
def test_closed_trades_are_dated_by_the_bars_that_the_loop_reads(sole_result, close, long, count, bar):
    body = f"""del returns
balance, entry = 100.0, 0.0
for row in range(len(df) - {count}):
    if long.iloc[{bar}] and not entry: entry = close.iloc[{bar}]
    elif entry and not long.iloc[{bar}]: balance *= close.iloc[{bar}] / entry; entry = 0.0
print("Final balance", balance)"""
    observed = sole_result(body).subject.observed
    read = long.iloc[eval(bar, {"row": np.arange(len(long) - count)})]
    assert list(close.index[observed.steps[observed.returns != 0]]) == list(read.index[read.diff() == -1])


def test_a_plotted_sum_of_trades_is_dated_by_the_loop_that_lists_them(sole_result, trades):
    body = "import matplotlib.pyplot as plt; plt.plot(np.cumsum(gains))"
    observed = sole_result(TRADE_LOOP + body).subject.observed
    assert (len(observed.steps), observed.over(0, 10**6)) == (len(trades), pytest.approx(trades.sum()))


def test_a_monthly_momentum_is_not_taken_for_a_result_that_is_shown_nowhere(first_run_of):
    body = "del returns; momentum = close.iloc[::21].pct_change(4)"
    with pytest.raises(NoBacktestError):
        first_run_of(body)


def test_profits_that_are_listed_out_of_order_are_added_up_by_their_dates(sole_result, trades):
    body = """del returns
exits = close[long.diff() == -1]
profits = 1000 * (exits / close[long.diff() == 1].to_numpy()[:len(exits)] - 1)
profits = pd.concat([profits[1::2], profits[::2]]); print("Total profit", profits.sum())"""
    balance = 1 + trades.cumsum()
    assert_earns(sole_result(body), balance / balance.shift(fill_value=1) - 1)


def test_a_list_that_two_loops_fill_is_not_dated_by_the_second(first_run_of):
    loop = """for row in range(1, len(df) - 5):
    if long.iloc[row] - long.iloc[row - 1] == {0}: gains.append({0} * (close.iloc[row + 5] - close.iloc[row]))
"""
    body = f"del returns; gains = []\n{loop.format(1)}{loop.format(-1)}print('Total profit', sum(gains))"
    assert "no dates" in first_run_of(body).doubt
