"""Ranking and payments, on series and printed text that live in the test's own process."""

import base64

import numpy as np
import pandas as pd
import pytest

from backcheck.audit._track import signal_track
from backcheck.audit.results import find_payments, rank
from backcheck.engine import Result, Survey
from backcheck.guest.location import Location
from backcheck.guest.script._printed import read_figures
from backcheck.guest.script._series import Series
from backcheck.guest.script._summaries import Fetcher, Surveyor, time_weighted
from backcheck.guest.script._variables import Variables
from backcheck.guest.script.reference import Part, Reference
from backcheck.market import Asset, Market, Panel

BARS = Market(start="2020-01-01", end="2022-01-01").bars("AAA", None)
CLOSE = BARS.frame["close"]
MOVES = CLOSE.pct_change().fillna(0)
CAPITALS = [10_000.0]


def returns_of(days):
    return (CLOSE.rolling(days).mean() < CLOSE).shift(1, fill_value=False) * MOVES


def total(returns):
    return (1 + returns).prod() - 1


FAST, SLOW = returns_of(10), returns_of(50)


def figures_in(text):
    return list(read_figures([(Location("", line), row) for line, row in enumerate(text.split("\n"), 1)]))


def ranked(text, equity=None, **variables):
    """Rank a script that ends with those variables and has printed that text."""
    series = Surveyor(CAPITALS, [CLOSE.to_numpy()]).survey(Variables(variables, [], set()).series())
    return rank(Survey(figures=figures_in(text), series=series), CAPITALS, equity)


@pytest.mark.parametrize(
    ("series", "form", "unit"),
    [
        (FAST, "compounded", 1),
        (100 * FAST, "compounded", 100),
        (np.log1p(FAST), "log", 1),
        (10_000 * (1 + FAST).cumprod(), "level", 10_000),
        (10_000 * ((1 + FAST).cumprod() - 1), "cumulative", 10_000),
    ],
)
def test_a_series_is_read_in_the_way_that_gives_the_printed_total(series, form, unit):
    ranking = ranked(f"Total return: {total(FAST):.3%}", decoy=SLOW, x=series)
    assert (str(ranking.best.reference), ranking.target.form, ranking.target.unit) == ("x", form, unit)
    assert ranking.best.summary.total == pytest.approx(total(FAST))
    assert (ranking.is_tied, ranking.unexplained, ranking.target.is_printed_once) == (False, None, True)


@pytest.mark.parametrize(
    ("headline", "side"),
    [
        ("Strategy return", "Benchmark return"),
        ("Out-of-sample return", "In-sample return"),
        ("Net return", "Gross return"),
        ("Best return", "Return"),
    ],
)
def test_the_words_at_a_figure_outweigh_being_printed_last(headline, side):
    ranking = ranked(f"{headline}: {total(FAST):.3%}\n{side}: {total(SLOW):.3%}", a=FAST, b=SLOW)
    assert (str(ranking.best.reference), ranking.is_tied) == ("a", False)
    assert [str(match.reference) for match in ranking.others] == ["b"]


def test_two_results_that_are_printed_alike_are_tied():
    ranking = ranked(f"Return: {total(FAST):.3%}\nReturn: {total(SLOW):.3%}", a=FAST, b=SLOW)
    assert (str(ranking.best.reference), ranking.is_tied) == ("b", True)


def test_a_series_that_only_holds_the_asset_loses_whatever_its_label():
    ranking = ranked(f"Return: {total(FAST):.3%}\nStrategy return: {total(MOVES):.3%}", a=FAST, equity_=MOVES)
    assert (str(ranking.best.reference), ranking.others) == ("a", [])


def test_a_total_that_no_series_gives_is_unexplained():
    ranking = ranked("Total return: 123.45%", wealth=(1 + FAST).cumprod())
    assert (ranking.unexplained, ranking.best.printed) == ("Total return: 123.45%", None)


def test_a_printed_indicator_is_no_result():
    average = CLOSE.rolling(20).mean()
    assert ranked(f"Final value: {average.iloc[-1]:.4f}", df=pd.DataFrame({"SMA_20": average})).best is None


@pytest.mark.parametrize("equity", ["books['slow']['x']", "x"])
def test_equity_takes_a_listed_name_or_a_column(equity):
    books = {"fast": pd.DataFrame({"y": FAST}), "slow": pd.DataFrame({"x": SLOW})}
    ranking = ranked(f"Total return: {total(FAST):.3%}", equity, books=books)
    assert ranking.target.reference.path == (Part("name", "books"), Part("key", "slow"), Part("key", "x"))


def test_a_name_that_reads_like_a_description_is_still_found_again():
    variables = Variables({"books": {"a in f(), call 2": FAST, "b": SLOW}}, [], set())
    target = ranked(f"Return: {total(FAST):.3%}", books={"a in f(), call 2": FAST}).target
    [series] = variables.series(target.reference)
    assert np.array_equal(series.values, FAST)


def test_another_run_follows_a_search_to_its_new_winner():
    trials = {10: FAST, 50: SLOW}
    target = ranked(f"Best return: {total(FAST):.3%}", trials=trials).target
    variables = Variables({"trials": trials}, [], set())
    fetcher = Fetcher(target, CAPITALS, figures_in(f"Best return: {total(SLOW):.3%}"))
    [old_winner] = variables.series(target.reference)
    assert fetcher.confirmed(old_winner) is None
    assert Result(**fetcher.best(old_winner, variables.series())).values[-1] == pytest.approx(1 + total(SLOW))


@pytest.mark.parametrize(
    ("reference", "text"),
    [
        (
            Reference("run", (Part("column", "5"),), occurrence=2, framework="vectorbt"),
            "run 2 of vectorbt, column 5",
        ),
        (Reference("variable", (Part("name", "x"),), "f", occurrence=3), "x in f(), call 3"),
        (Reference("product", location=Location("lib.py", 4)), "what line 4 of lib.py compounds"),
        (
            Reference("account", (Part("name", "cash"),), "", Location("", 3), shares=(Part("name", "n"),)),
            "cash + n * close, over the loop on line 3",
        ),
    ],
)
def test_a_reference_is_shown_in_words(reference, text):
    assert str(reference) == text


def test_a_survey_of_a_huge_search_is_bounded(monkeypatch):
    monkeypatch.setattr("backcheck.guest.script._summaries._MAX_ENTRIES", 50)
    variables = Variables({"trials": [FAST * (1 + number / 100) for number in range(200)]}, [], set())
    records = Surveyor([], []).survey(variables.series())
    assert 50 <= sum(len(record.references) + len(record.summaries) for record in records) < 70


def test_a_return_that_is_weighted_by_time_ignores_payments():
    account = np.array([1.1, 2.1 * 0.5, 1.05 - 0.5])
    assert time_weighted(account, np.array([0, 1, 0]), np.array([0, 0, -0.5])) == pytest.approx(
        [1.1, 0.55, 0.55]
    )


def test_a_listed_framework_run_does_not_count_its_deposits():
    run = Series(Reference("run"), np.array([110.0, 210, 231]), lambda: None, start=100, payments={1: 100})
    [summary] = Surveyor([], []).survey([run])[0].summaries
    assert (summary.total, summary.earned) == pytest.approx((1.31, 0.21))


def payments_of(change, numbers=(20, 40, 100, 500, 10_000)):
    """Test an account that follows a moving average, pays 0.1% a trade, and gains `change` on each bar."""

    def fetch(panel):
        close = panel.bars().frame["close"]
        held = (close > close.rolling(20).mean()).shift(1, fill_value=False) * 1.0
        returns = (held * close.pct_change() - 0.001 * held.diff().abs()).fillna(0)
        is_new_month = np.diff(close.index.month, prepend=close.index.month[0]) != 0
        value, values = 10_000, []
        for bar_return, price, is_first in zip(returns, close, is_new_month, strict=True):
            value *= 1 + bar_return
            value += change(value, price, is_first)
            values.append(value / 10_000)
        arrays = {"curve": np.array(values), "times": close.index.to_numpy().astype("M8[us]")}
        return Result(
            start=10_000, **{name: base64.b64encode(array.tobytes()) for name, array in arrays.items()}
        )

    return find_payments(fetch, Panel((Asset(BARS),)), numbers, uses_plain_prices=False)


def test_monthly_deposits_are_told_exactly():
    deposits = payments_of(lambda value, price, is_first: 500 * is_first).deposits
    assert [amount for _, amount in deposits] == [500] * 23
    assert str(np.datetime64(deposits[0][0], "us"))[:10] == "2020-02-03"


@pytest.mark.parametrize(
    "change",
    [
        lambda value, price, is_first: 1000 / 12 * is_first,
        lambda value, price, is_first: 7,
        lambda value, price, is_first: 5 * price * is_first,
        lambda value, price, is_first: -35 * is_first,
        lambda value, price, is_first: -0.04 * value * is_first,
    ],
)
def test_other_payments_are_noticed(change):
    assert payments_of(change).deposits == ()


@pytest.mark.parametrize(
    "change",
    [
        lambda value, price, is_first: 0,
        lambda value, price, is_first: value * 0.05 / 252,
        lambda value, price, is_first: value * 0.048 / 12 * is_first,
        lambda value, price, is_first: 10_000 * 0.05 / 252,
        lambda value, price, is_first: -10 * is_first,
        lambda value, price, is_first: -value * 0.02 / 12 * is_first,
    ],
)
def test_interest_and_fees_are_no_payments(change):
    assert payments_of(change) is None


def test_a_functions_trade_pays_for_its_exit():
    bars = BARS.with_values(np.outer([100, 100, 100.15, 100, *[100] * (len(BARS) - 4)], np.ones(5)))
    signal = np.zeros(len(bars))
    signal[1] = 1
    [trade] = signal_track(signal, bars, 0.001).trades
    assert np.expm1(trade.gains.sum()) == pytest.approx(0.0015 - 0.002)
