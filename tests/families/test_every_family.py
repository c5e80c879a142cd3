"""What holds for every registered family, one from outside the package among them."""

import ast
import csv
import json
import shlex
import sys
from pathlib import Path

import inspect_ai
import pyarrow.parquet as pq
import pytest
import sums  # noqa: F401 - it registers itself.
from corpus_rows import right_reply
from inspect_ai.model import get_model
from provider import MODEL
from samples import read_lines

import backcheck
from backcheck import rewards
from backcheck.benchmark import TaskFamily, Trainable, family_named, family_names
from backcheck.episodes import Episode, TrlEnvironment

OURS = [name for name in family_names() if name != "sums"]


def tool_user(messages):
    if messages[-1]["role"] == "tool":
        return f"No answer. {messages[-1]['content']}"
    return {"code": "import os; print('files:', sorted(os.listdir()))"}


@pytest.mark.parametrize("name", family_names())
@pytest.mark.slow
def test_models_with_tools_and_agents_are_evaluated_resumed_and_reported(name, provider, tmp_path):
    provider.models["model"] = tool_user
    agent = shlex.join([sys.executable, "-c", "print('No answer.')"])
    options = {"models": MODEL, "tools": True, "agent_cmd": agent, "limit": 1, "output": tmp_path / "run"}
    summary = backcheck.evaluate(name, **options)
    lines = {line["mode"]: line for line in read_lines(tmp_path / "run/results.jsonl")}
    assert {lines[mode]["suite"] for mode in ("tools", "agent")} == {name}
    assert not lines["tools"]["passed"]
    assert lines["tools"]["steps"][0]["output"].startswith("files: [")
    assert (lines["tools"]["usage"]["calls"], lines["agent"]["usage"]["calls"]) == (2, 1)
    if not lines["tools"]["unscored"]:  # A judge with no verdict is asked again.
        assert backcheck.evaluate(name, **options) == summary
        assert len(provider.requests) == 2
    again = backcheck.compare(tmp_path / "run", output=[tmp_path / "all.csv", tmp_path / "all.html"])
    assert again["leaderboard"] == summary["leaderboard"]
    with (tmp_path / "all.csv").open() as table:
        assert f"{MODEL} with tools" in [row["label"] for row in csv.DictReader(table)]
    assert f"{MODEL} with tools" in (tmp_path / "all.html").read_text()


@pytest.mark.parametrize("name", OURS)
@pytest.mark.slow
def test_it_is_an_inspect_task_whose_log_is_reported(name, provider, tmp_path):
    provider.models["model"] = lambda _: json.dumps(dict.fromkeys(("indicators", "logic", "specific"), False))
    [log] = inspect_ai.eval(
        f"backcheck/{name}",
        model=get_model(MODEL, memoize=False),
        task_args={"limit": 1, "date_order": "dmy", "system_prompt": "Be brief.", "prices": {MODEL: [1, 2]}},
        top_p=0.5,
        log_dir=str(tmp_path),
        display="none",
    )
    assert log.status == "success"
    assert provider.requests[0]["messages"][0]["content"].startswith("Be brief.")
    summary = backcheck.compare(tmp_path, output=tmp_path / "page.html")
    [row] = summary["leaderboard"]
    # Concordance has no single score.
    has_failed = row["failed_runs"] == 1 if name == "concordance" else row["value"] < 0.05
    assert (row["suite"], row["model"], has_failed, row["cost"]) == (name, MODEL, True, 0.0002)
    assert summary["runs"][0]["sent"][0]["settings"]["top_p"] == 0.5


@pytest.mark.parametrize("name", family_names(Trainable))
@pytest.mark.slow
def test_its_corpus_is_rewarded_and_played(name, tmp_path):
    backcheck.build_corpus(name, count=2, test_share=0, output=tmp_path, jobs=1)
    first, second = pq.read_table(tmp_path / "train-00000.parquet").to_pylist()
    assert first["prompt"] != second["prompt"]
    family = family_named(name)
    if name == "research":
        reply = family.reference(family.task_from_ground_truth(first["reward_model"]["ground_truth"]))
    else:
        reply = right_reply(first)
    assert first["extra_info"]["reference"] == (None if name in ("research", "quiz") else reply)
    completions = [reply, "I do not know."]
    columns = {name: [first[name]] * 2 for name in ("data_source", "reward_model")}
    if first["extra_info"]["episode_only"]:
        with pytest.raises(backcheck.InputError, match="are episodes"):
            rewards.reward([first["prompt"]] * 2, completions, **columns)
        with pytest.raises(backcheck.InputError, match="are episodes"):
            rewards.compute_score(first["data_source"], reply, first["reward_model"]["ground_truth"])
        columns["environments"] = [TrlEnvironment()] * 2
    right, wrong = rewards.reward([first["prompt"]] * 2, completions, **columns)
    assert (right > 0.6, wrong) == (True, 0)
    assert completions[0].startswith("```python\n") == ("```python" in str(first["prompt"]))
    episode = Episode(first)
    held = episode.call("python", "import os; print(', '.join(os.listdir()) or 'no files')")
    assert all(file in episode.note() for file in held.split(", "))
    assert episode.step({"content": completions[0]}) == []


@pytest.mark.parametrize("name", family_names(TaskFamily))
@pytest.mark.slow
def test_its_tasks_are_built_stored_and_graded(name, tmp_path):
    files = {"output": tmp_path / "tasks.jsonl", "solutions": tmp_path / "solutions.jsonl"}
    [task] = backcheck.build_tasks(kind=name, level=1, count=1, seed=3, **files)
    assert (task["kind"], task["level"]) == (name, 1)
    assert family_named(name).built(3, 0, 1).model_dump(mode="json") == task
    replies = [
        *read_lines(files["solutions"]),
        *({"task_id": task["id"], "response": each} for each in ("", "x = (")),
    ]
    right, *wrong = backcheck.grade(replies, tasks=files["output"])
    assert (right.passed, [(each.passed, each.reward) for each in wrong]) == (True, [(False, 0)] * 2)


def test_nothing_outside_the_families_tests_a_familys_name():
    source = Path(backcheck.__file__).parent
    found = [
        f"{path.name}:{node.lineno}"
        for path in source.rglob("*.py")
        # A migration describes the files of one past release, and so may name that release's families.
        if not any(path.is_relative_to(source / folder) for folder in ("families", "storage/migrations"))
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare | ast.MatchValue)
        and any(
            isinstance(each, ast.Constant) and each.value in set(OURS) - {"judge"} for each in ast.walk(node)
        )
    ]
    assert not found
