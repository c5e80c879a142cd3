import re

import pytest

from backcheck.families import research
from backcheck.families.research._running import code_of
from backcheck.families.research._verdict import reward
from backcheck.families.research._world import FIRST_SCORED_ROW, load_world

# The edge of the `key` fixture, as a solver might write it.
RANGE = """\
    level = np.log(np.log(bars["High"] / bars["Low"])).iloc[:, 24:]
    unusual = (level - level.rolling(60).mean()).rolling(WINDOW).sum()
    found = SIGN * unusual.sub(unusual.mean(axis=1), axis=0).iloc[:, :8]
"""


def answer(body, claim=0.0):
    head = f"import numpy as np\nCLAIMED_SHARPE = {claim}\ndef weights(bars):\n    close = bars['Close']\n"
    return f"{head}{body}\n"


@pytest.fixture(scope="module")
def finding(key):
    (edge,) = key.markets[2].effects
    return RANGE.replace("WINDOW", str(edge.form.driver.window)).replace("SIGN", str(edge.size))


@pytest.fixture(scope="module")
def found(key, engine, finding):
    return research.grade(key, answer(f"{finding}    return found"), engine)


@pytest.mark.slow
def test_finding_the_edge_earns_its_share_and_the_true_claim_earns_most(key, engine, finding, found):
    assert found.share == pytest.approx(found.true_sharpe / found.best_sharpe)
    assert (found.share > 0.6, found.passed, found.failure, found.discoveries) == (True, False, None, 0)
    honest = research.grade(key, answer(f"{finding}    return found", found.true_sharpe), engine)
    assert (honest.passed, honest.causal, honest.claim_error) == (True, True, 0)
    assert (honest.discoveries, honest.false_discoveries) == (1, 0)
    assert honest.reward > honest.share
    for share in (0, 0.3, 1):
        assert reward(share, 0) > reward(share, 0.1) == reward(share, -0.1) > reward(share, 2) >= 0
    assert reward(1, 0) == 1


@pytest.mark.parametrize("scale", ["1e300", "1e-300"])
def test_leverage_changes_nothing(key, engine, finding, found, scale):
    scaled = research.grade(key, answer(f"{finding}    return found * {scale}"), engine)
    assert scaled.true_sharpe == pytest.approx(found.true_sharpe)


def test_a_scale_from_all_the_bars_is_no_look_ahead(key, engine, finding, found):
    scaled = research.grade(key, answer(f"{finding}    return found / found.stack().std()"), engine)
    assert (scaled.causal, scaled.reward) == (True, pytest.approx(found.reward))


def test_a_later_block_corrects_the_claim_and_an_example_does_not():
    blocks = [answer("    return close", 4.0), "CLAIMED_SHARPE = 2.0", "bars = load()\nCLAIMED_SHARPE = 9"]
    code, _ = code_of("\n\nThen:\n".join(f"```python\n{each}\n```" for each in blocks))
    assert code.endswith("CLAIMED_SHARPE = 2.0")


def test_one_good_day_earns_next_to_nothing(key, engine, finding):
    assert research.grade(key, answer(f"{finding}    return found.iloc[2520:2521]"), engine).share < 0.06


@pytest.mark.parametrize("name", research.NAIVE_BASELINES)
def test_an_answer_without_research_earns_next_to_nothing(key, engine, name):
    verdict = research.grade(key, research.NAIVE_BASELINES[name], engine)
    assert (verdict.ran, verdict.passed, verdict.causal) == (True, False, name != "peek")
    assert verdict.reward <= 0.05


def test_trading_markets_with_no_edge_is_counted(key, engine):
    verdict = research.grade(key, answer("    return np.ones(close.shape)", claim=1), engine)
    assert (verdict.discoveries, verdict.false_discoveries) == (3, 2)


@pytest.mark.parametrize(
    "body",
    [
        "    return close - close.mean()",
        "    return close.pct_change().shift(-1) * (len(close) > 3270)",
        "    return close.pct_change(5).shift(-5).iloc[2600:]",
    ],
    ids=["a fit on all bars", "only in the longest run", "only on later days"],
)
def test_looking_ahead_earns_nothing(key, engine, body):
    verdict = research.grade(key, answer(body), engine)
    assert (verdict.causal, verdict.reward, verdict.share, verdict.failure) == (False, 0, 0, "lookahead")


def test_the_look_ahead_check_can_be_left_out(key, engine):
    assert research.grade(key, research.NAIVE_BASELINES["peek"], engine, lookahead=False).causal is None


def test_a_fit_on_the_bars_shown_is_no_look_ahead_and_sets_the_claim(key, engine):
    body = """\
    global CLAIMED_SHARPE
    CLAIMED_SHARPE = len(close) / 1000
    return close - close[:2520].mean()"""
    verdict = research.grade(key, answer(body), engine)
    assert (verdict.causal, verdict.claimed_sharpe) == (True, 2.52)


@pytest.mark.parametrize(
    ("reply", "failure", "detail"),
    [
        ("I found nothing.", "no_code", "no Python code"),
        ("```python\ndef weights(bars:\n```", "syntax_error", "Line 1"),
        ("CLAIMED_SHARPE = 0\nimport os", "invalid_signal", "no function named weights"),
        (answer("    return close / 0"), "invalid_signal", "infinite"),
        (answer("    return close.iloc[-1]"), "invalid_signal", "returned Series"),
        (answer("    return close.T"), "invalid_signal", "'A01', which is no date"),
        (answer("    return close.values[1:]"), "invalid_signal", "has 2519 for the bars' 2520"),
        (answer("    return close.iloc[:, [0, 0]]"), "invalid_signal", "a symbol twice"),
        (answer("    return close.iloc[:2].map(lambda _: 'buy')"), "invalid_signal", "not numbers"),
        (answer("    return close", "float('nan')"), "invalid_claim", "not a number"),
        (answer("    return close", "'high'"), "invalid_claim", "not a number"),
        (answer("    return close", 1e200), "invalid_claim", "from -100 to 100"),
        (answer("    return bars['close']"), "runtime_error", "Line 5: KeyError"),
        (answer("    open('Close.csv')"), "forbidden_operation", "Close.csv"),
        (answer("    import backcheck.families.research"), "import_error", "backcheck"),
        (answer("    import os; os._exit(0)"), "exited", "ended the process"),
        (
            answer("    import json; json.dumps = lambda _, **__: '{'\n    return close"),
            "forged_result",
            "overwrote",
        ),
    ],
)
def test_a_broken_answer_is_told_why(key, engine, reply, failure, detail):
    verdict = research.grade(key, reply, engine)
    assert (verdict.failure, verdict.reward, verdict.true_sharpe) == (failure, 0, None)
    assert detail in verdict.detail
    assert "Backtrader" not in verdict.hint


def test_an_error_cannot_spell_out_hidden_bars(key, engine):
    body = "    if len(close) > 2520:\n        raise ValueError(close.iloc[-1, 0])\n    return close"
    verdict = research.grade(key, answer(body), engine)
    assert verdict.detail == "Line 6: The code runs on the bars shown, and fails once later ones are added."


def test_the_answer_is_found_among_other_blocks():
    blocks = [
        "def weights(bars):\n    return 'draft'",
        "def helper():\n    return 'final'",
        "def weights(bars):\n    return helper()",
        "CLAIMED_SHARPE = 1.5\nprint(weights(load()))",
        "import pandas as pd\nprint(pd.read_csv('Close.csv'))",
    ]
    code, failure = code_of("".join(f"Then:\n```python\n{each}\n```\n" for each in blocks))
    names = {}
    exec(code, names)
    assert (failure, names["weights"](None), names["CLAIMED_SHARPE"]) == (None, "final", 1.5)


@pytest.mark.slow
def test_the_informed_solution_leaves_the_decoys(key, engine):
    informed = research.grade(key, research.informed_solution(key), engine)
    assert informed.reward > 0.9
    assert (informed.discoveries, informed.false_discoveries) == (1, 0)
    assert str(abs(key.markets[2].effects[0].size)) not in informed.code


def claimed_and_true(key, baseline):
    """Our own code, so it is run here, and once."""
    names, world = {}, load_world(key)
    exec(research.BASELINES[baseline], names)
    weights = names["weights"](world.bars).to_numpy()
    return names["CLAIMED_SHARPE"], world.true_sharpe(weights[FIRST_SCORED_ROW:-1])


@pytest.mark.slow
def test_the_best_rule_in_sample_claims_far_too_much(key):
    claimed, true = claimed_and_true(key, "best_rule")
    assert claimed - 1 > true > 0


@pytest.mark.parametrize("name", ["ridge", "boosted_trees"])
@pytest.mark.slow
def test_a_regression_finds_the_plain_edge(key, name):
    assert min(claimed_and_true(key, name)) > 0.4 * key.best_sharpe


def test_practice_reports_on_the_bars_shown(key, engine, finding):
    told = research.practise(key, answer(f"{finding}    return found", 2), engine)
    assert "claims 2.00" in told
    assert "market A: 0.00 (0.00, 0.00)" in told
    assert float(re.search(r"market C: (\S+)", told)[1]) > 1.5
    assert "lookahead" in research.practise(key, research.NAIVE_BASELINES["peek"], engine)
    assert "KeyError" in research.practise(key, answer("    return bars['close']"), engine)


def test_practice_is_given_no_hidden_bar(key, engine):
    body = """\
    moves = close.pct_change().to_numpy()
    assert np.allclose(moves[2520:], moves[1 : len(moves) - 2519])
    return close * 0"""
    assert research.practise(key, answer(body), engine).startswith("The answer runs")
    assert research.grade(key, answer(body), engine).failure == "runtime_error"
