import json
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backcheck.audit import Metrics
from backcheck.audit.claims import check_claim, claim_prompt, find_claim, read_claim, with_judges_reading

CASES = [json.loads(line) for line in Path(__file__).with_name("claims.jsonl").read_text().splitlines()]
"""Model-written and model-labelled."""
HELD = Metrics(sharpe=1, total_return=0.2, annual_return=0.1, max_drawdown=0.3, volatility=0.2)


def misread(cases):
    def key(assertions):
        return {(each["metric"], each["op"], each["versus"]) for each in assertions}

    return [
        each["claim"]
        for each in cases
        if key(map(dict, read_claim(each["claim"]).assertions)) != key(each["assertions"])
    ]


def test_claims_are_read_as_labelled():
    assert misread(CASES) == []


def test_the_shared_claims_are_read_as_labelled(shared):
    assert misread(map(json.loads, (shared / "cases/claims.jsonl").read_text().splitlines())) == []


@pytest.mark.parametrize(
    "prose",
    [
        "Rules.\nClaimed edge: it wins.\n\nMore.",
        "- **Claimed Edge:** it wins.\n**Risk:** none",
        "**Claimed edge**: it\nwins.",
        "### 5. Claimed edge\n\nit wins.\n## Code",
    ],
)
def test_the_claim_is_found_in_the_prose(prose):
    assert find_claim(prose) == "it wins."


@pytest.mark.parametrize(
    ("claim", "changes", "score"),
    [
        ("It beats buy-and-hold.", {"sharpe": 1.1, "total_return": 0.3}, 1),
        ("It beats buy-and-hold.", {"sharpe": 1.1}, 0),
        ("It beats buy-and-hold.", {"sharpe": 1 + 1e-13, "total_return": 0.2 + 1e-13}, 0),
        ("Drawdown is no worse than buy-and-hold's.", {}, 1),
        ("Its drawdown is lower than buy-and-hold's.", {"max_drawdown": 0, "exposure": 0}, 0),
        ("Most trades win.", {}, 0.5),
        ("It follows trends.", {}, 0.5),
        ("Sharpe ratio of about 1.2", {"sharpe": 1.1}, 1),
        ("Sharpe ratio of about 1.2", {"sharpe": 1.05}, 0),
        ("Sharpe ratio of about 1.2", {"sharpe": 1.4}, 0),
        ("A Sortino ratio above 9 and a positive return.", {}, 0.5),
        ("A Sortino ratio above 9 and a positive return.", {"total_return": -0.1}, 0),
        (None, {}, None),
    ],
)
def test_a_claim_is_scored_by_its_assertions(claim, changes, score):
    assert check_claim(claim, HELD.model_copy(update=changes), HELD).score == score


@pytest.mark.slow
@given(
    st.lists(
        st.sampled_from([word for each in CASES[:40] for word in each["claim"].split()] + list("-%.(,"))
    ).map(" ".join)
)
def test_any_jumble_of_claims_is_scored_by_what_was_read_in_it(text):
    figures = {"sharpe": 1, "return": 0.2, "annual_return": 0.1, "max_drawdown": 0.3, "volatility": 0.2}
    claim = check_claim(text, HELD, HELD)
    outcomes = []
    for assertion in claim.assertions:
        if (value := figures.get(assertion.metric)) is not None:
            gap = 0 if assertion.versus == "buy_and_hold" else value - assertion.versus
            slack = max(abs(value - gap) / 10, 0.1 if assertion.metric == "sharpe" else 0.01) + 1e-9
            truths = {">": gap > 0, ">=": gap >= 0, "<": gap < 0, "<=": gap <= 0, "~": abs(gap) <= slack}
            outcomes.append(truths[assertion.op])
    assert (claim.score == 0) == (False in outcomes)
    assert (claim.score == 1) == (set(outcomes) == {True} and not claim.unread)
    assert all(sentence in text for sentence in claim.unread)
    idle = check_claim(text, HELD.model_copy(update={"exposure": 0}), HELD)
    assert idle.score == (0 if claim.assertions else 0.5)


def window(first, last):
    return datetime.fromisoformat(first), datetime.fromisoformat(last)


@pytest.mark.parametrize(
    ("claim", "first", "last"),
    [
        ("It returns more than 10% over 3 years.", "2020-01-02", "2022-12-30"),
        ("Over the three-year test, it returns more than 10%.", "2020-03-02", "2023-02-28"),
        ("It returns more than 5% in a year.", "2020-01-02", "2020-12-31"),
        ("Over 6 months it returns more than 10%.", "2020-01-02", "2020-06-30"),
        ("It returns more than 10% in 2022.", "2022-01-03", "2022-12-30"),
        ("It returns more than 10% since 2020.", "2020-01-02", "2021-06-30"),
        ("It returns more than 10% through 2022.", "2020-05-01", "2022-12-30"),
        ("It returns more than 10% over 2021-2022.", "2021-01-04", "2022-12-30"),
        ("It returns more than 10% between 2020 and 2022.", "2020-01-02", "2022-12-30"),
        ("From March 2020 to June 2022, it returns more than 10%.", "2020-03-02", "2022-06-30"),
        ("It returns more than 10% between March 2020 and June 2022.", "2020-03-02", "2022-06-30"),
        ("It returns more than 10% (2020-2022).", "2020-01-02", "2022-12-30"),
    ],
)
def test_a_claim_about_a_period_is_tested_on_that_window_alone(claim, first, last):
    assert check_claim(claim, HELD, HELD, window=window(first, last)).score == 1
    for other in (window("2019-01-02", "2023-12-29"), window("2021-02-01", "2021-04-30"), None):
        unread = check_claim(claim, HELD, HELD, window=other)
        assert (unread.checks, unread.unread, unread.for_judge, unread.score) == ([], [claim], [], 0.5)


@pytest.mark.parametrize(
    "period",
    [
        "in 2020 and 2022", "in its first year", "in recent years", "last year", "in May", "in the 2010s",
        "after 2020", "over a decade", "over 3 to 5 years", "over 1 to 3 years", "in 90 days", "last quarter",
    ],
)  # fmt: skip
def test_a_vague_or_partial_period_is_unread(period):
    for claim in (f"It returns more than 10% {period}.", f"{period} it returns more than 10%."):
        assert check_claim(claim, HELD, HELD, window=window("2020-01-02", "2022-12-30")).checks == []


@pytest.mark.parametrize(
    "claim",
    [
        "It returns more than 5% a year.",
        "It returns more than 5% per year over the test period.",
        "The 200-day rule should return more than 5%.",
        "Buying above the 10-month average should return more than 5%.",
    ],
)
def test_a_rate_or_a_look_back_is_no_period(claim):
    assert check_claim(claim, HELD, HELD, window=window("2020-01-02", "2022-12-30")).score == 1


def test_a_judge_cannot_clear_a_claim_about_another_period():
    claim = check_claim("It is profitable in 2008. A stop pins the drawdown below 40%.", HELD, HELD)
    assert claim.for_judge == ["A stop pins the drawdown below 40%."]
    stated = {"assertions": [{"metric": "max_drawdown", "op": "<", "versus": 0.4}], "complete": True}
    judged = with_judges_reading(claim, json.dumps(stated), claim_prompt(claim.for_judge, None), HELD, HELD)
    assert (judged.unread, judged.score) == (["It is profitable in 2008."], 0.5)


def read(claim, symbol="SPY"):
    found = read_claim(claim, symbol)
    return {(each.metric, each.op, each.versus) for each in found.assertions}, bool(found.unread)


@pytest.mark.parametrize(
    "device",
    ["A 3% trailing stop holds", "A stop-loss of 2% keeps", "Stops at 3% keep", "Risking 1% a trade keeps"],
)
def test_a_figure_in_the_subject_is_no_bound(device):
    assert read(f"{device} the drawdown below 12%.") == ({("max_drawdown", "<", 0.12)}, False)


@pytest.mark.parametrize(
    "disowned",
    [
        "Instead of seeking to beat the market,",
        "Rather than trying to outperform buy-and-hold,",
        "Far from beating the market,",
        "Unlike strategies that beat the market,",
        "It makes no attempt to beat the market;",
        "Forget beating the market:",
        "It abandons any hope of outperforming the index, and",
        "Other strategies aim to beat the market, but",
        "It is a myth that this rule beats buy-and-hold, yet",
        "It does not seek to be profitable and beat the market, though",
        "Beating the market is not the goal, so",
    ],
)
def test_a_disowned_aim_is_not_asserted(disowned):
    assert read(f"{disowned} it targets a drawdown under 10%.")[0] == {("max_drawdown", "<", 0.1)}


@pytest.mark.parametrize(
    "claim",
    [
        "It beats buy-and-hold in bear markets.",
        "In bear markets, it beats buy-and-hold.",
        "It beats buy-and-hold, but only in bear markets.",
        "If volatility stays low, it should beat buy-and-hold.",
        "Monthly returns should exceed 2%.",
        "Drawdown per trade stays below 2%.",
        "It beats buy-and-hold by 5% a year.",
        "It has half the drawdown of buy-and-hold.",
        "It beats QQQ.",
        "Buy-and-hold has a Sharpe ratio of 0.6.",
        "A Sharpe ratio above 2 is unrealistic.",
        "Non-goals: beating the market, a Sharpe above 2.",
        "Sharpe ratio 0.3 higher than buy-and-hold",
        "It returns 4% more than the market.",
        "Reduces drawdown by 30%",
        "It lifts the Sharpe ratio and increases returns by at least 5%.",
        "Average drawdown below 5%",
        "Profitable every year",
        "It makes money in most years.",
        "Most trades lose.",
        "It never loses more than 5% on a trade.",
        "It doubles your money.",
        "In bull markets only.",
    ],
)
def test_what_is_not_certain_is_unread(claim):
    assert read(claim) == (set(), True)


@given(st.sampled_from([each for each in CASES if each["assertions"]]), st.sampled_from(["blorps", "wugly"]))
def test_an_unknown_word_after_a_claim_never_changes_it_in_silence(case, word):
    plain, (changed, is_unread) = read(case["claim"], None)[0], read(f"{case['claim'][:-1]} {word}.", None)
    assert changed == plain or (changed < plain and is_unread)


def test_a_judge_reads_what_is_unread_and_the_backtest_decides():
    claim = check_claim("A stop pins the drawdown below 12%. It is profitable.", HELD, HELD)
    assert (claim.unread, claim.score) == (["A stop pins the drawdown below 12%."], 0.5)
    prompt = claim_prompt(claim.unread, "SPY")

    def judged(versus, complete):
        stated = {"metric": "max_drawdown", "op": "<", "versus": versus}
        reply = json.dumps({"assertions": [stated], "complete": complete})
        return with_judges_reading(claim, reply, prompt, HELD, HELD)

    assert [each.read_by for each in judged(0.12, True).checks] == ["rules", "judge"]
    assert [judged(0.12, True).score, judged(0.4, True).score, judged(0.4, False).score] == [0, 1, 0.5]
