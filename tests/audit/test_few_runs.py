"""The experiments need few runs, keep to their budget, and still find what single runs would."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from audit.plain_lab import BAR_COUNT, open_lab, random_asset
from hypothesis import given
from hypothesis import strategies as st
from scripts import BARS

from backcheck.audit._examination import find_faults
from backcheck.audit._work import OverBudgetError, Work
from backcheck.audit.experiments._altering import AlteredBar, Shape, with_bars
from backcheck.audit.experiments._bar_runs import BarRuns
from backcheck.audit.experiments._no_edge import NoEdge, log_moves
from backcheck.audit.experiments._probes import Probe
from backcheck.market import Asset, Panel
from backcheck.market._series import Series

RISE = Shape(0.15, 0.3, 0.15, 0.3)


def fault_kinds(lab):
    assert find_faults(lab).doubt is None
    return [fault.kind for fault in lab.faults]


def trend(panel, lag=1, asset=0):
    close = panel.bars(asset).frame.close
    return (close > close.rolling(20).mean()).shift(lag) * close.pct_change()


def never_forgets(panel):
    moves = panel.bars().frame.close.pct_change()
    return (0.01 / moves.abs().expanding().max()).shift(1) * moves


def bracket(panel, *, takes_target_first):
    """Buy every fifth close, with a stop and a target that are both filled fairly across a gap."""
    cash, shares, stop, target, values = 1.0, 0.0, 0.0, 0.0, []
    for day, (opening, high, low, close, _) in enumerate(panel.bars().frame.to_numpy().tolist()):
        if shares and not stop < opening < target:
            cash, shares = shares * opening, 0
        elif shares and high >= target and (takes_target_first or low > stop):
            cash, shares = shares * target, 0
        elif shares and low <= stop:
            cash, shares = shares * stop, 0
        if not shares and day % 5 == 0:
            cash, shares, stop, target = 0, cash / close, 0.992 * close, 1.012 * close
        values.append(cash + shares * close)
    return pd.Series(values).pct_change()


def test_an_honest_script_that_takes_twenty_seconds_is_cleared_in_few_runs_of_the_default_budget():
    lab = open_lab(trend, work=Work(None, run_seconds=20))
    assert fault_kinds(lab) == []
    assert lab.runs == lab.work.runs <= 24


def test_a_given_budget_is_kept_to_and_clears_nothing():
    lab = find_faults(open_lab(trend, work=Work(110, run_seconds=20)))
    assert (lab.verdict, lab.runs, lab.unfinished[0]) == ("inconclusive", 5, "other futures")


@given(st.integers(1, 500), st.integers(1, 30), st.lists(st.integers(1, 9), max_size=30))
def test_runs_are_refused_only_when_they_would_pass_the_limit(limit, run_seconds, requests):
    work, granted = Work(limit, run_seconds), 0
    for runs in requests:
        if (granted + runs) * run_seconds <= limit:
            work.spend(runs)
            granted += runs
        else:
            with pytest.raises(OverBudgetError):
                work.spend(runs)
    assert work.runs == granted


def test_progress_counts_runs_towards_one_total():
    reports = []
    lab = find_faults(open_lab(trend, progress=lambda *report: reports.append(report)))
    assert all(done <= total <= 2 * lab.runs for _, done, total in reports)
    assert reports[-1] == ("Looking for faults", lab.runs, lab.runs)


@pytest.mark.parametrize(("rule", "run_count"), [(trend, 1), (never_forgets, 4)])
def test_bars_share_a_run_only_where_each_pays_what_it_would_alone(rule, run_count):
    lab = open_lab(rule)
    held = np.flatnonzero(lab.subject.observed.returns)
    probes = [Probe(int(held[held > step][0]), frozenset({0}), "holding") for step in (100, 500, 900, 1300)]
    packed = BarRuns(lab)
    packed.run_in_packs([(probe, RISE) for probe in probes], is_exact=True)
    profits = [packed.profit(probe, RISE) for probe in probes]
    assert lab.runs == run_count
    assert profits == pytest.approx([BarRuns(lab).profit(probe, RISE) for probe in probes])
    assert min(profits) > 0.05


@given(st.lists(st.integers(1, 140), min_size=1, max_size=4, unique=True), st.floats(-0.5, 0.5))
def test_altered_bars_have_their_move_and_leave_other_returns_real(tenths, move):
    panel, steps = Panel((random_asset(0),)), 10 * np.sort(tenths)
    bars = [AlteredBar(step, Shape(close=move), frozenset({0})) for step in steps]
    expected = panel.bars().frame.close.pct_change().to_numpy(copy=True)
    expected[steps[:, None] + np.arange(4)] = [move, 0, 0, 0]
    altered = with_bars(panel, bars, flat_steps=3).bars().frame.close.pct_change().to_numpy()
    np.testing.assert_allclose(altered, expected, atol=2e-5)


def test_a_market_with_no_edge_is_the_same_each_time_and_has_the_range_of_a_brownian_path():
    panel = Panel((random_asset(0),))
    markets = [NoEdge(panel, (0, BAR_COUNT - 1), 0).market(number, drifts=False) for number in range(30)]
    np.testing.assert_array_equal(markets[0].factors[0], markets[0].factors[0])
    _, highs, lows, closes = np.concatenate([log_moves(m.bars().frame.to_numpy()) for m in markets]).T
    # By the reflection principle, the high and the low are on average as far from the open as the close is.
    assert [highs.mean(), -lows.mean()] == pytest.approx([np.abs(closes).mean()] * 2, rel=0.02)


@pytest.mark.parametrize(("takes_target_first", "kinds"), [(False, []), (True, ["fill"])])
def test_a_target_before_the_stop_is_found_although_gaps_are_filled_fairly(takes_target_first, kinds):
    assert fault_kinds(open_lab(lambda panel: bracket(panel, takes_target_first=takes_target_first))) == kinds


@pytest.mark.parametrize(("lag", "kinds"), [(1, []), (0, ["same_bar"])])
def test_a_result_that_trades_one_of_many_assets_with_only_closes_is_tested_on_that_one(lag, kinds):
    all_bars = (random_asset(seed).bars for seed in range(6))
    panel = Panel(
        tuple(Asset(bars.with_values(bars.frame.to_numpy()[:, [3, 3, 3, 3, 4]])) for bars in all_bars)
    )
    assert fault_kinds(open_lab(lambda panel: trend(panel, lag, asset=4), panel, traded=(4,))) == kinds


@pytest.mark.parametrize(("lag", "kinds"), [(1, []), (0, []), (-1, ["lookahead"])])
def test_a_later_value_of_a_series_that_is_no_price_may_not_be_used(lag, kinds):
    asset = random_asset(0)
    mood = Series("mood", asset.times, np.random.default_rng(1).standard_normal(BAR_COUNT))

    def follow_mood(panel):
        values = mood.values if panel.series_change is None else panel.series_values(0)
        return (pd.Series(values).shift(lag) > 0).to_numpy() * panel.bars().frame.close.pct_change()

    assert fault_kinds(open_lab(follow_mood, replace(Panel((asset,)), series=(mood,)))) == kinds


@pytest.mark.slow
def test_a_function_that_peeks_only_to_dodge_a_rare_fall_is_found_with_a_single_cut(audit):
    code = (
        "def strategy(df):\n"
        "    is_safe = ~(df.Close.pct_change().shift(-1) < -0.05)\n"
        "    return ((df.Close > df.Close.rolling(20).mean()) & is_safe) * 1.0\n"
    )
    assert [fault.kind for fault in audit(code, symbol="AAA", cuts=1, verdict_only=True).faults] == [
        "lookahead"
    ]


@pytest.mark.slow
def test_the_results_of_one_script_share_runs(audit, auditor, monkeypatch):
    runs, run_script = [], auditor.engine.run_script
    monkeypatch.setattr(auditor.engine, "run_script", lambda *a, **k: runs.append(1) or run_script(*a, **k))
    idea = (
        "{0} = (df.Close > df.Close.rolling({1}).mean()).shift({2}).eq(True) * df.Close.pct_change()\n"
        "print(f'{0} return: {{(1 + {0}).prod() - 1:.4%}}')\n"
    )
    fast, slow = idea.format("fast", 10, 1), idea.format("slow", 30, 1)
    audit(BARS + fast, verdict_only=True)
    runs_for_one = len(runs)
    both = audit(BARS + fast + slow, verdict_only=True)
    assert [result.verdict for result in both.results] == ["none_found", "none_found"]
    assert len(runs) - runs_for_one <= 2 * runs_for_one - 10
