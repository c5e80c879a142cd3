import json
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from random import Random

import pytest

import backcheck
from backcheck.families.quiz import (
    STRATEGIES,
    TEMPLATES,
    _checker,
    _groups,
    build_block,
    check,
    files_for,
    make_recipe,
)
from backcheck.families.quiz._groups import Pool
from backcheck.families.quiz._prompt import question_text
from backcheck.families.quiz._setup import Ask, Labels
from backcheck.families.quiz._shortcuts import shortcut_choice
from backcheck.market import Market, Timeframe
from backcheck.options import QuestionOptions


def recipe_for(market, **options):
    return make_recipe(QuestionOptions(**options), market)


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    path = tmp_path_factory.mktemp("prices") / "ACME_1d.csv"
    Market(start="2020-01-01", end="2023-01-01").bars("ACME", Timeframe.parse("1d")).frame.to_csv(path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_template_is_built_and_verified_for_every_strategy(strategy, inline):
    recipe = recipe_for(Market(), seed=1, strategies=[strategy], all_templates=True, inline_bars=inline)
    questions = build_block(recipe, 0)
    assert [each.type for each in questions] == list(TEMPLATES)
    assert len(questions) == 33
    assert {len(set(each.options)) for each in questions} == {4}
    assert {check(each, Market()).kind for each in questions} == {"right"}


@pytest.mark.slow
def test_a_seed_fixes_the_file_whatever_the_count_and_the_jobs(tmp_path):
    few = backcheck.build_questions(count=7, seed=3, bars=200, jobs=1)
    many = backcheck.build_questions(count=39, seed=3, bars=200, jobs=2, output=tmp_path / "q.jsonl")
    assert many[:7] == few != backcheck.build_questions(count=7, seed=4, bars=200)
    assert Counter(each["difficulty"] for each in many) == {"easy": 13, "medium": 13, "hard": 13}
    assert {each["strategy_name"] for each in many} == set(STRATEGIES)
    assert [path.name for path in tmp_path.iterdir()] == ["q.jsonl"]


def test_every_sibling_has_the_same_prompt_and_each_is_asked_as_often():
    recipe = recipe_for(Market(), seed=0, bars=200, templates=["net_pnl"])
    setup = build_block(recipe, 0)[0].setup
    texts = {
        question_text(
            setup.scenario,
            setup.ask,
            each.bars,
            label=Labels(each.bars, dated=False),
            inline=False,
            wording=0,
        )
        for each in islice(recipe.markets.siblings(Random(0)), 4)
    }
    assert len(texts) == 1
    pool = Pool(setup.scenario, recipe.markets, ["net_pnl"], Random(0))
    groups = [pool.group("net_pnl", Random(seed)) for seed in range(400)]
    for counts in (
        Counter(each.sibling.seed for each in groups),
        Counter(each.right_option for each in groups),
    ):
        assert len(counts) == 4
        assert all(70 < count < 130 for count in counts.values())


@pytest.mark.slow
def test_the_published_tells_do_no_better_than_chance():
    recipe = recipe_for(Market(), seed=5, bars=200, all_templates=True)
    questions = [each for block in range(12) for each in build_block(recipe, block)]
    right = sum(
        "ABCD"[shortcut_choice(each.stem, each.options, Random(0))] == each.letter for each in questions
    )
    assert 0.18 < right / len(questions) < 0.32


@pytest.mark.slow
def test_real_bars_are_masked_and_verified_against_their_file(prices):
    market = Market(prices)
    questions = build_block(recipe_for(market, seed=0, all_templates=True), 0)
    for question in questions:
        shown = question.question + files_for(question, market)["bars.csv"]
        assert not re.search(r"ACME|\d{4}-\d\d-\d\d", shown)
        assert not question.guessable
        assert check(question, market).kind == "right"
    assert len({each.setup.bars.start for each in questions}) >= 4


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.slow
def test_named_questions_keep_the_symbol_and_dates_and_are_guessable(prices, inline):
    market = Market(prices, start="2021-01-01", end="2022-06-01")
    questions = build_block(recipe_for(market, seed=0, named=True, all_templates=True, inline_bars=inline), 0)
    assert all(each.guessable and "of ACME, from 202" in each.question for each in questions)
    assert {check(each, Market(prices)).kind for each in questions} == {"right"}
    if not inline:
        assert questions[0].value == f"${market.bars('ACME', None).frame['close'].iloc[0]:.2f}"
        assert (questions[0].config["start_date"], questions[0].config["end_date"]) == (
            "2021-01-04",
            "2022-06-01",
        )


def test_the_account_and_parameters_are_the_users():
    recipe = recipe_for(
        Market(), seed=0, bars=200, cash=1234.5, commission=0.0025, strategies=["SMA-crossover"],
        parameters={"pfast": 3, "pslow": 11}, templates=["max_shares"], free_response=True,
    )  # fmt: skip
    question = build_block(recipe, 0)[0]
    first_close = float(files_for(question, Market())["bars.csv"].splitlines()[1].split(",")[4])
    assert "$1234.5 in cash" in question.question
    assert "commission of 0.25%" in question.question
    assert "starting with bar 12 " in question.question
    assert question.options == []
    assert int(question.answer) == int(1234.5 / (first_close * 1.0025))


def test_one_disagreement_costs_only_its_question(monkeypatch, caplog):
    right, wrong = _groups.Checker.net_pnl, [(1.0,)]
    monkeypatch.setattr(_groups.Checker, "net_pnl", lambda *given: wrong.pop() if wrong else right(*given))
    assert len(build_block(recipe_for(Market(), seed=0, bars=200, templates=["net_pnl"]), 0)) == 3
    assert "the checker $1.00. That question is left out" in caplog.text


@pytest.mark.parametrize(
    ("closes", "template", "is_near_tie"),
    [
        ([10.1, 10.1, 10.1, 9], "win_rate", True),
        ([10.1, 10.2, 10.2, 9], "win_rate", False),
        ([10.1, 10.4, 20.1, 20.4], "best_trade_day", True),
        ([10.1, 10.4, 10.4, 10.1], "peak_portfolio_date", True),
        ([10.1, 10.4, 10.4, 10.1], "net_pnl", False),
    ],
)
def test_sums_of_money_that_are_equal_but_for_rounding_are_not_asked_about(
    monkeypatch, closes, template, is_near_tie
):
    """Buys and sells by turns, at each close."""
    setup = build_block(recipe_for(Market(), seed=0, bars=200, commission=0), 0)[0].setup
    bars, first = setup.bars.load(Market(), ""), 150
    values = bars.frame.to_numpy().copy()
    values[first : first + 4, 3] = closes
    run = _groups.Checker(setup.scenario, bars).run
    fills = [
        run.fills[0]._replace(bar=first + turn, size=7 * (-1) ** turn, price=price)
        for turn, price in enumerate(closes)
    ]
    monkeypatch.setattr(_checker, "simulate", lambda *_, **__: replace(run, fills=fills))
    checker = _groups.Checker(setup.scenario, bars.with_values(values))
    assert checker.is_near_tie(Ask(template=template)) == is_near_tie


def test_a_build_stops_if_the_checker_disagrees_with_backtrader(monkeypatch):
    monkeypatch.setattr(_groups.Checker, "net_pnl", lambda self, ask: (1.0,))
    with pytest.raises(backcheck.BackcheckError, match="and the checker"):
        build_block(recipe_for(Market(), seed=0, bars=200, templates=["net_pnl"]), 0)


@pytest.mark.slow
def test_a_template_whose_answers_never_vary_gives_way(tmp_path, command):
    bars = Market(start="2020-01-01", end="2021-01-01").bars("FX", None)
    replace(bars, frame=bars.frame.assign(volume=0.0)).frame.to_csv(tmp_path / "FX.csv")
    status, output, errors = command(
        "quiz", "build", "--count", 2, "--data", tmp_path / "FX.csv", "--template", "volume,sma"
    )
    assert (status, [json.loads(line)["type"] for line in output.splitlines()]) == (0, ["sma", "sma"])
    assert "could not always be found for volume" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--template", "sharpe"], "no template named 'sharpe'"),
        (["--tier", "easy", "--template", "net_pnl"], "None of those templates"),
        (["--count", 0], "from 1 to 100,000"),
        (["--cash", "nan"], "The cash must be"),
        (["--commission", 0.1], "such as 0.001 for 0.1%"),
        (["--bars", 5], "number of bars must be"),
        (["--param", "pfast"], "NAME=NUMBER"),
        (["--param", "pfast=2.5"], "whole number"),
        (["--symbol", "AAPL"], "out of --data"),
        pytest.param(["--count", 1, "--cash", 1, "--bars", 20], "does not trade", marks=pytest.mark.slow),
    ],
)
def test_what_cannot_be_built_is_refused_with_its_cause(command, arguments, message):
    status, _, errors = command("quiz", "build", *arguments)
    assert status == 2
    assert message in errors
