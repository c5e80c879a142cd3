import json

import pytest
from provider import MODEL

import backcheck
from backcheck.families.quiz import Question, files_for
from backcheck.market import Market

pytestmark = pytest.mark.slow

SEED = 2**63 - 25


@pytest.fixture(scope="module")
def records():
    return backcheck.build_questions(count=2, seed=SEED, bars=120, templates=["net_pnl"], jobs=1)


def test_a_solver_sees_neither_the_seed_nor_its_markets_seed(records):
    for question in map(Question.model_validate, records):
        visible = json.dumps([question.id, question.question, files_for(question, Market())])
        assert str(SEED) not in question.model_dump_json() + visible
        assert str(question.setup.bars.seed) not in visible
    low_bits = backcheck.build_questions(count=2, seed=SEED % 2**62, bars=120, templates=["net_pnl"], jobs=1)
    assert low_bits != records


def test_no_gain_from_tools_is_reported_for_a_model_that_never_called_one(records, provider, tmp_path):
    provider.models["model"] = lambda messages: "<<< A >>>"
    summary = backcheck.evaluate("quiz", models=MODEL, questions=records, tool_gain=True, output=tmp_path)
    assert summary["tool_gains"] == []
    assert f"{MODEL} never called a tool, so no gain from tools is reported." in summary["warnings"]
