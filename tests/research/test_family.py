import json

import pyarrow.parquet as pq
import pytest
from provider import MODEL

import backcheck
from backcheck import rewards
from backcheck.families import research

HOLD = "```python\nCLAIMED_SHARPE = 1\ndef weights(bars):\n    return bars['Close'] * 0 + 1\n```"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("research")
    files = {"output": folder / "tasks.jsonl", "solutions": folder / "solutions.jsonl"}
    backcheck.build_tasks(kind="research", count=2, jobs=1, **files)
    return files


def test_built_tasks_hold_no_bars_and_their_solutions_are_graded(built):
    tasks = [json.loads(line) for line in built["output"].read_text().splitlines()]
    assert [(task["kind"], task["level"]) for task in tasks] == [("research", 1), ("research", 2)]
    assert built["output"].stat().st_size < 15_000
    solution = json.loads(built["solutions"].read_text().splitlines()[0])
    [verdict] = backcheck.grade([solution], tasks=built["output"], jobs=1, lookahead=False)
    assert (verdict.passed, verdict.causal, verdict.task_id) == (True, None, tasks[0]["id"])
    assert verdict.best_sharpe == tasks[0]["answer_key"]["best_sharpe"]


def test_a_model_explores_the_files_is_told_only_of_faults_and_is_reported(
    built, provider, command, tmp_path
):
    explore = "```python\nimport pandas as pd\nprint(pd.read_csv('Close.csv', index_col=0).shape)\n```"
    replies = [explore, HOLD.replace("Close", "close"), HOLD]
    provider.models["model"] = lambda messages: replies[
        2 if "KeyError" in messages[-1]["content"] else int("(2520, 36)" in messages[-1]["content"])
    ]
    options = ["--tasks", built["output"], "--tools", "--turns", 3, "--jobs", 1, "-o", tmp_path]
    status, output, _ = command("eval", "research", "--model", MODEL, *options)
    assert (status, "Claimed" in output) == (0, True)
    results = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(each["turns"], each["passed"], each["claimed_sharpe"]) for each in results] == [
        (2, False, 1)
    ] * 2
    assert "true Sharpe ratio is" not in json.dumps(provider.requests)

    [standing] = json.loads((tmp_path / "summary.json").read_text())["research"]
    assert standing["false_discoveries"] == sum(each["false_discoveries"] for each in results) >= 2
    assert standing["claim_error"] == pytest.approx(sum(1 - each["true_sharpe"] for each in results) / 2)
    assert list(standing["share_by_level"]) == ["1", "2"]
    page = (tmp_path / "report.html").read_text()
    assert "Claimed against true Sharpe ratio" in page
    assert page.count("<svg") >= 2
    assert "not judged" not in page


def test_a_corpus_of_one_level_is_rewarded(tmp_path):
    backcheck.build_corpus("research", count=1, level=1, seed=1, test_share=0, output=tmp_path, jobs=1)
    [row] = pq.read_table(next(tmp_path.glob("train-*"))).to_pylist()
    assert row["prompt"] == [{"role": "user", "content": research.task_text(1)}]
    completions = [row["extra_info"]["reference"], "No edge."]
    columns = {name: [row[name]] * 2 for name in ("data_source", "reward_model")}
    informed, nothing = rewards.reward([], completions, **columns)
    assert (informed > 0.6, nothing) == (True, 0)
