import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backcheck.audit import Metrics, claim_in, judge_claim, read_claim

CASES = [json.loads(line) for line in Path(__file__).with_name("claims.jsonl").read_text().splitlines()]
"""Model-written and model-labelled."""
HELD = Metrics(sharpe=1, total_return=0.2, annual_return=0.1, max_drawdown=0.3, volatility=0.2)


def misread(cases):
    def key(assertions):
        return {(each["metric"], each["op"], each["versus"]) for each in assertions}

    return [
        each["claim"]
        for each in cases
        if key(map(dict, read_claim(each["claim"]))) != key(each["assertions"])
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
    assert claim_in(prose) == "it wins."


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
        (None, {}, None),
    ],
)
def test_a_claim_is_scored_by_its_assertions(claim, changes, score):
    assert judge_claim(claim, HELD.model_copy(update=changes), HELD).score == score


@given(
    st.lists(
        st.sampled_from([word for each in CASES[:40] for word in each["claim"].split()] + list("-%.(,"))
    ).map(" ".join)
)
def test_any_jumble_of_claims_can_be_scored(claim):
    assert judge_claim(claim, HELD, HELD).score in (0, 0.5, 1)
