"""Matching, attribution and payments, on series and printed text that live in the test's own process."""

import base64

import numpy as np
import pandas as pd
import pytest

from backcheck.audit._track import signal_track
from backcheck.audit.results import Attributor, Evidence, Shortlist, find_payments
from backcheck.audit.results._reruns import flatten
from backcheck.engine import Result, Survey
from backcheck.guest.location import Location
from backcheck.guest.prices import Assets
from backcheck.guest.script._fetching import Fetcher
from backcheck.guest.script._printed import read_figures
from backcheck.guest.script._series import Series
from backcheck.guest.script._summaries import Surveyor, time_weighted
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
    """Read some output. Each line is printed by its own statement, unless the text is a table."""
    is_table = ":" not in text
    rows = [(Location("", 1 if is_table else line), row) for line, row in enumerate(text.split("\n"), 1)]
    return list(read_figures(rows))


def variables_of(values):
    return Variables(values, Assets(lambda *_: 0), set())


def listed(text, equity=None, **variables):
    """Shortlist the series of a script that ends with those variables and has printed that text."""
    figures = figures_in(text)
    surveyor = Surveyor(CAPITALS, [CLOSE.to_numpy()], figures, lambda _: None, keeps_all=bool(equity))
    survey = Survey(figures=figures, series=surveyor.survey(variables_of(variables).series()))
    return Shortlist(survey, CAPITALS, ["AAA"], equity)


def names(matches):
    return [str(match.reference) for match in matches]


def sharpe(returns):
    return returns.mean() / returns.std() * 252**0.5


@pytest.mark.parametrize("label", ["Total return", "Toplam getiri", "총 수익률", "r"])
@pytest.mark.parametrize(
    ("series", "form", "unit"),
    [
        (FAST, "compounded", 1),
        (100 * FAST, "compounded", 100),
        (np.log1p(FAST), "log", 1),
        (np.log1p(FAST).cumsum(), "log_cumulative", 1),
        (10_000 * (1 + FAST).cumprod(), "level", 10_000),
        (10_000 * ((1 + FAST).cumprod() - 1), "cumulative", 10_000),
    ],
)
def test_a_series_is_read_in_the_way_that_gives_the_printed_total(series, form, unit, label):
    shortlist = listed(f"{label}: {total(FAST):.3%}", decoy=SLOW, x=series)
    [match] = shortlist.reported
    target = shortlist.target(match)
    assert (str(target.reference), target.form, target.unit) == ("x", form, unit)
    assert match.summary.total == pytest.approx(total(FAST))
    assert (match.evidence, shortlist.unexplained(), target.is_printed_once) == (Evidence.STATED, [], True)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Getiri: %12.5", [(12.5, True)]),
        ("Getiri: -%12.5", [(-12.5, True)]),
        ("收益率12.5%", [(12.5, True)]),
        ("잔고 1,234,567원", [(1_234_567, False)]),
        ("Son bakiye 10500.25TL", [(10500.25, False)]),
        ("Sharpe (rf = 2%): 0.81", [(0.81, False)]),
        ("SMA20 20day 60/40 1.5% 2.5%", [(1.5, True), (2.5, True)]),
    ],
)
def test_numbers_are_read_in_any_language(text, values):
    assert [(figure.value, figure.is_percent) for figure in figures_in(text)] == values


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
    shortlist = listed(f"{headline}: {total(FAST):.3%}\n{side}: {total(SLOW):.3%}", a=FAST, b=SLOW)
    assert names(shortlist.reported) == ["a", "b"]


def test_a_series_that_only_holds_the_asset_is_known_whatever_its_label():
    nearly_always = MOVES.mask(np.arange(len(MOVES)) % 100 == 50, 0)
    text = f"Return: {total(nearly_always):.3%}\nStrategy return: {total(MOVES[90:]):.3%}"
    shortlist = listed(text, a=nearly_always, equity_=MOVES[90:])
    assert {str(match.reference): match.summary.only_holds for match in shortlist.reported} == {
        "a": False,
        "equity_": True,
    }


def test_a_total_that_no_series_gives_is_unexplained():
    shortlist = listed("Total return: 123.45%", wealth=(1 + FAST).cumprod())
    assert [labelled.figure.text for labelled in shortlist.unexplained()] == ["Total return: 123.45%"]
    assert (shortlist.reported, names(shortlist.unreported)) == ([], ["wealth"])


def test_a_printed_indicator_or_counter_is_no_result():
    average = 3 * CLOSE.rolling(20).mean()
    text = f"SMA: {average.iloc[-1]:.4f}\nFinal value: {len(CLOSE)}"
    assert listed(text, a=average, count=list(range(1, len(CLOSE) + 1))).reported == []


@pytest.mark.parametrize("seed", range(5))
def test_a_log_of_trades_matches_no_trial_by_chance(seed):
    trials = {days: (1 + returns_of(days)).cumprod() for days in range(5, 60)}
    gains = np.random.default_rng(seed).normal(0, 0.2, 80)
    log = [(Location("", 1), f"Profit: {gain:.1%}") for gain in gains]
    figures = list(read_figures([*log, (Location("", 2), f"Total return: {total(FAST):.3%}")]))
    series = Surveyor(CAPITALS, [CLOSE.to_numpy()], figures, lambda _: None).survey(
        variables_of({"t": trials}).series()
    )
    assert names(Shortlist(Survey(figures=figures, series=series), CAPITALS).reported) == ["t[10]"]


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("Rentabilidade: 17,94 %", [("rentabilidade", 17.94)]),
        ("Saldo: R$ 11.794,10", [("saldo r", 11794.1)]),
        ("Final value: 11,794", [("final value", 11794)]),
        ("Windows: 5,20,60", [("windows", 5), ("", 20), ("", 60)]),
        ("2026-01-02 09:30:00,883 INFO NAV: 1.25", [("info nav", 1.25)]),
    ],
)
def test_a_comma_is_a_decimal_point_only_where_it_cannot_be_anything_else(text, figures):
    assert [(figure.label, figure.value) for figure in figures_in(text)] == figures


@pytest.mark.parametrize("equity", ["books['slow']['x']", "x"])
def test_equity_takes_a_listed_name_or_a_column(equity):
    books = {"fast": pd.DataFrame({"y": FAST}), "slow": pd.DataFrame({"x": SLOW})}
    [match] = listed(f"Total return: {total(FAST):.3%}", equity, books=books).matches
    assert match.reference.path == (Part("name", "books"), Part("key", "slow"), Part("key", "x"))


def test_a_name_that_reads_like_a_description_is_still_found_again():
    variables = variables_of({"books": {"a in f(), call 2": FAST, "b": SLOW}})
    [match] = listed(f"Return: {total(FAST):.3%}", books={"a in f(), call 2": FAST}).reported
    [series] = variables.series(match.reference)
    assert np.array_equal(series.values, FAST)


def test_another_run_follows_a_search_to_its_new_winner():
    trials = {10: FAST, 50: SLOW}
    shortlist = listed(f"Best return: {total(FAST):.3%}", trials=trials)
    target = shortlist.target(shortlist.reported[0])
    variables = variables_of({"trials": trials})
    fetcher = Fetcher(target, CAPITALS, figures_in(f"Best return: {total(SLOW):.3%}"))
    [old_winner] = variables.series(target.reference)
    assert fetcher.confirmed(old_winner) is None
    assert Result(**fetcher.best(old_winner, variables.series())).values[-1] == pytest.approx(1 + total(SLOW))


def printed_of(text, **variables):
    """Return the figures that are attributed to each series that does not merely hold the asset."""
    shortlist = listed(text, **variables)
    results = [match for match in shortlist.reported if not match.summary.only_holds]
    attributor = Attributor(shortlist, results)
    return {
        str(match.reference): attributor.printed(match).model_dump(exclude_none=True) for match in results
    }


def test_a_wrong_figure_is_attributed_and_a_benchmarks_or_a_years_is_not():
    text = (
        f"Return: {total(FAST):.2%}\nSharpe: 41.50\nSortino: 2.22\nSharpe 2020: 3.33\nCAGR: 77.7%\n"
        f"Max drawdown: -99.0%\nFinal value: {10_000 * (1 + total(FAST)):.2f}\n"
        f"AAA Sharpe: 9.99\nOther Sharpe: {sharpe(MOVES):.2f}\nBuy and hold max drawdown: 55.5%"
    )
    assert printed_of(text, a=FAST, b=CLOSE / CLOSE.iloc[0]) == {
        "a": {
            "return": round(total(FAST), 4),
            "sharpe": 41.5,
            "annual_return": 0.777,
            "max_drawdown": 0.99,
            "final_value": round(10_000 * (1 + total(FAST)), 2),
        }
    }


@pytest.mark.parametrize("layout", ["rows", "columns", "blocks"])
def test_wrong_figures_are_shared_out_by_their_place(layout):
    table = pd.DataFrame(
        {"Total return": [total(FAST), total(MOVES), total(SLOW)], "Sharpe": [11.1, 22.2, 33.3]},
        pd.Index(["Quick", "Plain", "Calm"], name="Idea"),
    ).round(4)
    blocks = [f"{name}\nTotal return: {row.iloc[0]}\nSharpe: {row.iloc[1]}" for name, row in table.iterrows()]
    text = {"rows": table.to_string(), "columns": table.T.to_string(), "blocks": "\n".join(blocks)}[layout]
    printed = printed_of(text, a=FAST, b=SLOW, c=MOVES)
    assert {name: figures["sharpe"] for name, figures in printed.items()} == {"a": 11.1, "b": 33.3}


def test_a_wrong_figure_that_may_be_either_results_is_neithers():
    printed = printed_of(
        f"A return: {total(FAST):.2%}\nB return: {total(SLOW):.2%}\nSharpe: 7.77", a=FAST, b=SLOW
    )
    assert ["sharpe" in figures for figures in printed.values()] == [False, False]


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
    variables = variables_of({"trials": [FAST * (1 + number / 100) for number in range(200)]})
    records = Surveyor([], [], [], lambda _: None).survey(variables.series())
    assert 50 <= sum(len(record.references) + len(record.summaries) for record in records) < 70


def test_a_return_that_is_weighted_by_time_ignores_payments():
    account = np.array([1.1, 2.1 * 0.5, 1.05 - 0.5])
    assert time_weighted(account, np.array([0, 1, 0]), np.array([0, 0, -0.5])) == pytest.approx(
        [1.1, 0.55, 0.55]
    )


def test_a_listed_framework_run_does_not_count_its_deposits():
    run = Series(Reference("run"), np.array([110.0, 210, 231]), lambda: None, start=100, payments={1: 100})
    [summary] = Surveyor([], [], [], lambda _: None).survey([run])[0].summaries
    assert (summary.total, summary.earned) == pytest.approx((1.31, 0.21))


def payments_of(change, numbers=(20, 40, 100, 500, 10_000)):
    """Test an account that follows a moving average, pays 0.1% a trade, and gains `change` on each bar."""

    panel = Panel((Asset(BARS),))

    def fetch(number):
        close = flatten(panel, number, plain=False).bars().frame["close"]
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

    return find_payments(fetch, panel, numbers, uses_plain_prices=False)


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
