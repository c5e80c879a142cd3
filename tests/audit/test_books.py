import numpy as np
import pytest
from audit.books_lab import Program, keep, market
from audit.books_programs import FAULTY, HONEST, loop, trade_list

from backcheck.audit._work import Work

TREND = "p = trend.shift(1).fillna(0)\n"


def total_of(code, panel):
    return np.prod(1 + Program(code, panel).observed.returns) - 1


@pytest.mark.parametrize("name", HONEST)
def test_right_bookkeeping_is_reconciled_and_shows_its_cost(name):
    code, cost_bps, assets = HONEST[name]
    kept = keep(code, market(1, assets))
    assert (kept.causes, kept.lab.not_testable) == ([], [])
    assert kept.total == pytest.approx(kept.own_total)
    assert kept.books.trading.cost_bps == pytest.approx(cost_bps, rel=0.06, abs=0.05)


@pytest.mark.parametrize("name", FAULTY)
def test_wrong_bookkeeping_is_named_placed_and_taken_out(name):
    code, cause, line, twin, assets = FAULTY[name]
    panel = market(1, assets)
    kept = keep(code, panel)
    [fault] = kept.lab.faults
    assert (fault.kind, fault.cause, fault.line) == ("accounting", cause, line or fault.line)
    assert f"{kept.own_total:,.1%} in all" in fault.evidence
    if twin:
        earned = fault.remedy.observed.over(0, len(panel))
        assert 1 + earned == pytest.approx(1 + total_of(twin, panel), rel=0.015)
        assert f"earn {earned:,.1%}" in fault.evidence


@pytest.mark.parametrize("seed", range(8))
def test_the_figures_of_trading_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    size, cost, lag, assets = rng.uniform(0.2, 3), rng.uniform(0, 0.003), rng.integers(2, 30), seed % 3 + 1
    # No variable holds the weights, so they must be measured.
    weights = f"(np.sign(closes.diff({lag})) * {size / assets}).shift(1).fillna(0)"
    code = f"returns = ({weights} * moves).sum(axis=1) - {weights}.diff().abs().sum(axis=1) * {cost}"
    panel = market(seed, assets, volatility=0.015)
    known = Program(f"{code}\nw, r = {weights}, moves.fillna(0)", panel).variables
    w, moves = known["w"], known["r"]
    traded, gross = w.diff().abs().sum(axis=1), (w * moves).sum(axis=1)
    delayed = (w.shift(1) * moves).sum(axis=1) - cost * traded.shift(1).fillna(0)
    kept = keep(code, panel)
    trading = kept.books.trading
    assert trading.max_exposure == pytest.approx(size, rel=1e-3)
    assert trading.turnover == pytest.approx(traded.mean() * 252, rel=0.03)
    assert trading.cost_bps == pytest.approx(cost * 1e4, rel=0.02)
    assert trading.break_even_bps == pytest.approx(max(gross.sum(), 0) / traded.sum() * 1e4, rel=0.03)
    assert trading.delayed_sharpe == pytest.approx(delayed.mean() / delayed.std() * 252**0.5, abs=0.03)
    assert kept.books.sharpe_at(0) == pytest.approx(gross.mean() / gross.std() * 252**0.5, abs=0.02)
    assert kept.lab.work.runs <= assets + 3


def test_many_assets_cost_one_run():
    kept = keep(HONEST["mean of many timed assets"][0], market(0, assets=100, bars=200))
    assert kept.books.trading.max_exposure == pytest.approx(1)
    assert kept.lab.work.runs == 1


@pytest.mark.parametrize(
    ("prices", "causes"),
    [
        ("adjusted.pct_change() + dividends / c.shift(1)", ["dividends"]),
        ("(adjusted + dividends) / adjusted.shift(1) - 1", ["dividends"]),
        ("m + dividends / c.shift(1)", []),
        ("m + 0.85 * dividends / c.shift(1)", []),
        ("adjusted.pct_change()", []),
        ("m", []),
    ],
)
def test_dividends_may_be_counted_once_or_not_at_all(prices, causes):
    panel, held = market(3, volatility=0.012, dividend=0.01), "(trend.shift(1) > 0)"
    kept = keep(f"returns = {held} * ({prices})", panel)
    assert kept.causes == causes
    expected = total_of(f"returns = {held} * adjusted.pct_change()", panel) if causes else kept.own_total
    assert kept.total == pytest.approx(expected, abs=0.002)


def test_each_of_two_mistakes_is_a_fault():
    panel = market(1)
    kept = keep(TREND + "returns = (1 + m) ** p * np.exp(p.diff().abs() * 0.001) - 1", panel)
    assert kept.causes == ["reciprocal", "rebate"]
    assert kept.total == pytest.approx(
        total_of(TREND + "returns = p * m - p.diff().abs() * 0.001", panel), abs=0.01
    )


@pytest.mark.parametrize(("volatility", "causes"), [(0.012, []), (0.04, ["reciprocal"])])
def test_a_short_as_minus_the_log_return_is_a_fault_only_if_far_off(volatility, causes):
    code = TREND + "equity = np.exp((p * np.log(c).diff()).cumsum())"
    assert keep(code, market(0, volatility=volatility)).causes == causes


@pytest.mark.parametrize(
    "code",
    [
        "returns = np.sign(m) * m - 0.001 * np.sign(m).diff().abs()",
        "returns = np.sign(c.shift(-5) - c).shift(1) * m",
        "returns = (m * 10).clip(-1, 1) * m",
        TREND + "returns = (p * m).clip(lower=-0.02)",
        TREND + "returns = (p * m).clip(upper=0.04)",
        TREND + "returns = (1 + p * m).resample('W-FRI').prod() - 1",
        "returns = (1 - m).resample('ME').prod() - 1",
        "returns = (trend.shift(1) > 0) * (0.004 - (m - 0.02).clip(lower=0) + m)",
    ],
)
def test_other_faults_and_other_payoffs_are_not_called_bookkeeping(code):
    assert keep(code, market(2)).causes == []


def test_a_quick_profit_target_is_not_an_overlap():
    code = loop("""
        if shares and H[i] >= entry * 1.01:
            cash, shares = shares * entry * 1.01, 0
        elif not shares and T[i - 1] > 0:
            cash, shares, entry = 0, cash / O[i], O[i]
    """)
    assert [keep(code, market(seed, bars=70, volatility=0.04)).causes for seed in range(10, 14)] == [[]] * 4


@pytest.mark.parametrize("stop", [0.03, 0.004])
def test_trades_that_end_at_a_fixed_stop_are_not_rebated(stop):
    code = trade_list(f"max(C[exit] / O[entry] - 1, -{stop})")
    assert [keep(code, market(seed, bars=400, volatility=0.02)).causes for seed in (12, 14)] == [[], []]


def test_positions_that_cannot_be_recovered_are_said_to_be_untested():
    kept = keep("returns = trend.shift(1) * ((h + l) / 2).pct_change()", market())
    assert kept.books is None
    assert kept.lab.not_testable == [
        "its bookkeeping and its costs, since its positions could not be recovered"
    ]


def test_a_spent_budget_leaves_the_books_untested():
    kept = keep(TREND + "returns = 0.5 * p * m", market(), work=Work(limit=0.5, run_seconds=1))
    assert kept.books is None
    assert "budget" in kept.lab.not_testable[0]


def test_tied_prices_keep_their_signal():
    panel = market(0, volatility=0.0001, frequency="h")
    assert (panel.bars().frame["close"].diff() == 0).mean() > 0.1
    kept = keep("returns = -np.sign(m).shift(1) * m", panel)
    assert (kept.causes, kept.books.trading.cost_bps) == ([], 0)
    assert kept.books.trading.max_exposure == pytest.approx(1, abs=0.001)


DRIFT = (
    "r = (trend.shift(1) > 0) * m.fillna(0) * 0.5\nr = r + 0.0008\nreturns = r\ne = (1 + r).cumprod()\nn = 1"
)
MONTHS, YEARS = (f"((1 + r).resample('{period}').prod() - 1)" for period in ("ME", "YE"))


@pytest.mark.parametrize(
    ("metric", "formula"),
    [
        ("sharpe", "r.mean() / r.std() * 252**0.5"),
        ("sharpe", "(r.mean() * 252 - 0.05) / (r.std() * 252**0.5)"),
        ("sharpe", "r.mean() / r.std() * 365**0.5"),
        ("sharpe", "r.mean() / r.std()"),
        ("sharpe", "np.log1p(r).mean() / np.log1p(r).std(ddof=0) * 250**0.5"),
        ("sharpe", "(e.iloc[-1] ** (252 / len(e)) - 1) / (r.std() * 252**0.5)"),
        ("sharpe", f"{MONTHS}.mean() / {MONTHS}.std() * 12**0.5"),
        ("sharpe", f"({YEARS} - 0.01).mean() / {YEARS}.std(ddof=0)"),
        ("annual_return", "e.iloc[-1] ** (252 / len(e)) - 1"),
        ("annual_return", "e.iloc[-1] ** (365.25 / (e.index[-1] - e.index[0]).days) - 1"),
        ("annual_return", "r.mean() * 252"),
        ("annual_return", "(1 + r.mean()) ** 252 - 1"),
        ("annual_return", "(e.iloc[-1] - 1) / 3"),
        ("annual_return", f"{YEARS}.mean()"),
        ("max_drawdown", "(1 - e / e.cummax()).max()"),
        ("max_drawdown", "(r.cumsum().cummax() - r.cumsum()).max()"),
        ("max_drawdown", "(e.cummax() - e).max()"),
        ("max_drawdown", "(1 - e.resample('ME').last() / e.resample('ME').last().cummax()).max()"),
    ],
)
def test_a_figure_by_any_usual_convention_is_accepted(metric, formula):
    for seed in range(2):
        assert keep(DRIFT, market(seed, volatility=0.015), **{metric: formula}).causes == []


@pytest.mark.parametrize(
    ("metric", "formula", "words"),
    [
        ("sharpe", "r.mean() / r.std() * 252", "not by their square root"),
        ("sharpe", "r.mean() / r.std() * (252 * 24) ** 0.5", "bars in a year"),
        ("sharpe", "(r.mean() - 0.02) / r.std() * 252**0.5", "No usual convention"),
        ("annual_return", "e.iloc[-1] - 1", "No usual convention"),
        ("max_drawdown", "1 - e.min() / e.max()", "No usual convention"),
    ],
)
def test_a_figure_that_no_convention_gives_is_a_fault(metric, formula, words):
    kept = keep(DRIFT, market(0, volatility=0.015), **{metric: formula})
    [fault] = kept.lab.faults
    assert (fault.kind, fault.cause) == ("accounting", metric)
    assert words in fault.evidence
    assert fault.line == 6
    assert fault.remedy.observed.over(0, 750) == pytest.approx(kept.own_total)


@pytest.mark.parametrize(("count", "causes"), [(52, []), (252, ["sharpe"])])
def test_weekly_returns_have_fifty_two_bars_in_a_year(count, causes):
    code = "w = c.resample('W-FRI').last().pct_change()\nreturns = np.sign(w).shift(1) * w + 0.002"
    formula = f"returns.mean() / returns.std() * {count}**0.5"
    assert keep(code, market(1, volatility=0.015), sharpe=formula).causes == causes


@pytest.mark.parametrize(("count", "causes"), [("365 * 24", []), ("252 * 6.5", []), ("252", ["sharpe"])])
def test_hourly_returns_are_not_annualised_as_days(count, causes):
    formula = f"r.mean() / r.std() * ({count}) ** 0.5"
    assert keep(DRIFT, market(0, volatility=0.015, frequency="h"), sharpe=formula).causes == causes


def test_fixed_weights_need_no_run():
    kept = keep("returns = moves @ np.linspace(-0.02, 0.06, 40)", market(0, assets=40, bars=200))
    assert kept.books.trading.max_exposure == pytest.approx(np.abs(np.linspace(-0.02, 0.06, 40)).sum())
    assert kept.lab.work.runs == 0


def test_a_fraction_with_a_percent_sign_is_only_a_warning():
    kept = keep(DRIFT, market(0, volatility=0.015), max_drawdown="(1 - e / e.cummax()).max() / 100")
    assert kept.causes == []
    assert "percentage with a fraction" in kept.lab.remarks["misprinted_max_drawdown"].message


@pytest.mark.parametrize(
    ("gain", "causes", "cost_bps"),
    [
        ("c / entry - 1 - fee", [], 5),
        ("c / entry - 1 + fee", ["rebate"], 5),
        ("c / (entry * (1 + fee)) - 1", [], None),
    ],
)
def test_a_breakout_that_is_bought_inside_the_bar(gain, causes, cost_bps):
    code = f"fee, entry = 0.001, o + 0.5 * (c - l).shift(1)\nreturns = ({gain}).where(h > entry, 0)"
    kept = keep(code, market())
    trading = kept.books.trading
    assert (kept.causes, trading.cost_bps) == (causes, pytest.approx(cost_bps, abs=0.05))
    assert (trading.max_exposure, trading.delayed_sharpe) == (1, None)
    assert trading.turnover == pytest.approx(2 * 252 * (kept.books.returns != 0).mean(), rel=0.01)


def test_a_figure_of_a_part_of_the_period_is_not_judged():
    assert keep(DRIFT, market(), label="in sample sharpe", sharpe="9.0").causes == []
