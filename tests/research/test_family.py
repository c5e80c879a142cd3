import json

import pyarrow.parquet as pq
import pytest
from provider import MODEL

import backcheck
from backcheck.families import research
from backcheck.families.research._charts import levels_chart
from backcheck.stats.rates import Rate

HOLD = "```python\nCLAIMED_SHARPE = 1\ndef weights(bars):\n    return bars['Close'] * 0 + 1\n```"


@pytest.mark.slow
def test_a_model_explores_the_files_is_told_only_of_faults_and_is_reported(provider, command, tmp_path):
    explore = "```python\nimport pandas as pd\nprint(pd.read_csv('Close.csv', index_col=0).shape)\n```"
    replies = [explore, HOLD.replace("Close", "close"), HOLD]
    provider.models["model"] = lambda messages: replies[
        2 if "KeyError" in messages[-1]["content"] else int("(2520, 36)" in messages[-1]["content"])
    ]
    options = ["--limit", 1, "--tools", "--turns", 3, "--jobs", 1, "-o", tmp_path]
    status, output, _ = command("eval", "research", "--model", MODEL, *options)
    assert (status, "Claimed" in output) == (0, True)
    result = json.loads((tmp_path / "results.jsonl").read_text())
    assert (result["turns"], result["passed"], result["claimed_sharpe"]) == (2, False, 1)
    assert "true Sharpe ratio is" not in json.dumps(provider.requests)

    [standing] = json.loads((tmp_path / "summary.json").read_text())["research"]
    assert standing["false_discoveries"] == result["false_discoveries"] >= 1
    assert standing["claim_error"] == pytest.approx(1 - result["true_sharpe"])
    assert list(standing["share_by_level"]) == ["1"]
    page = (tmp_path / "report.html").read_text()
    assert "Claimed against true Sharpe ratio" in page
    assert "<svg" in page
    assert "not judged" not in page


def test_shares_are_drawn_once_there_are_two_levels():
    half = Rate(value=0.5, low=0.4, high=0.6, tasks=9)
    assert levels_chart({"a model": {"1": half}}) is None
    assert "a model" in levels_chart({"a model": {"1": half}, "another": {"5": half}})


@pytest.mark.slow
def test_a_corpus_is_of_one_level_and_is_refused_for_a_model_without_tools(provider, tmp_path):
    backcheck.build_corpus("research", count=2, level=1, test_share=0, output=tmp_path, jobs=1)
    rows = pq.read_table(next(tmp_path.glob("train-*"))).to_pylist()
    assert [row["prompt"] for row in rows] == [
        [{"role": "user", "content": research.task_text(1, is_episode=True)}]
    ] * 2
    assert len({market for row in rows for market in row["extra_info"]["markets"]}) == 6
    with pytest.raises(backcheck.InputError, match=r"are episodes.*--tools"):
        backcheck.evaluate(tasks=next(tmp_path.glob("train-*")), models=MODEL, output=tmp_path / "run")
    assert not provider.requests


@pytest.mark.slow
def test_a_solver_sees_no_seed_and_every_bit_of_a_large_one_counts():
    seed = 2**63 - 25
    task = research.RESEARCH.generate(seed, 0, 1, "test")
    visible = json.dumps([task.id, task.description, research.public_files(task.answer_key)])
    assert not any(str(market.seed) in visible for market in task.answer_key.markets)
    assert str(seed) not in task.model_dump_json() + visible
    assert research.generate_key(seed % 2**62, 0, 1) != task.answer_key
