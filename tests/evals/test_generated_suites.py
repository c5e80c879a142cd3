import json

import inspect_ai
import pytest
from provider import JUDGE, MODEL, opinion
from samples import read_lines

import backcheck
from backcheck.benchmark import load_tasks, tasks_hash

pytestmark = pytest.mark.slow


def test_a_model_repairs_from_the_practice_market_and_no_judge_is_called(provider, generated, tmp_path):
    replies = [read_lines(generated / name)[0]["response"] for name in ("mutants.jsonl", "solutions.jsonl")]
    provider.models["model"] = lambda messages: replies[len(messages) > 2]
    summary = backcheck.evaluate(models=MODEL, judge=JUDGE, limit=1, turns=3, output=tmp_path)
    [result] = read_lines(tmp_path / "results.jsonl")
    assert (result["faithful"], result["passed"], result["turns"], len(provider.requests)) == (
        True,
        True,
        2,
        2,
    )
    assert "fills stage (wrong_fills)" in provider.requests[-1]["messages"][-1]["content"]
    assert (summary["models"][0]["success_by_turn"], summary["warnings"]) == ([0, 1, 1], [])
    first = load_tasks(read_lines(generated / "tasks.jsonl")[:1])
    assert tasks_hash(first.values()) in (tmp_path / "report.html").read_text()
    [task] = first.values()
    assert not [
        market for market in task.answer_key.hidden if str(market.seed) in json.dumps(provider.requests)
    ]


def test_generated_tasks_are_inspects_default_too(tmp_path):
    [log] = inspect_ai.eval(
        "backcheck/codegen",
        model="baseline/reference",
        task_args={"limit": 1, "seed": None},
        log_dir=str(tmp_path),
        display="none",
    )
    assert log.samples[0].scores["stages"].value == {"compiled": 1, "ran": 1, "traded": 1, "passed": 1}


def test_judges_that_accept_or_reject_everything_get_the_known_rates(provider, generated, command, tmp_path):
    provider.models.update(yes=lambda _: opinion(), no=lambda _: opinion(False))
    judges = ["openai-api/loop/yes", "baseline/accept", "openai-api/loop/no", "baseline/reject"]
    arguments = [
        "eval",
        "judge",
        "--judge",
        *judges,
        "--tasks",
        generated / "tasks.jsonl",
        "--limit",
        8,
        "-o",
        tmp_path,
    ]
    status, output, _ = command(*arguments, "--json")
    found = {judge["model"]: judge for judge in json.loads(output)["judges"]}
    rates = [
        (found[name]["false_accepts"]["value"], found[name]["false_rejects"]["value"]) for name in judges
    ]
    assert (status, rates) == (0, [(1, 0), (1, 0), (0, 1), (0, 1)])
    lines = read_lines(tmp_path / "results.jsonl")
    assert {(line["suite"], line["faithful"] == (line["mutation"] is None)) for line in lines} == {
        ("judge", True)
    }
    assert set(found[judges[0]]["false_accepts_by_mutation"]) == {line["mutation"] for line in lines} - {None}
    assert json.loads(command("report", tmp_path, "--json")[1])["judges"] == list(found.values())
    assert "False accepts by kind" in (tmp_path / "report.html").read_text()


def test_a_judges_nonsense_is_unscored_and_retried_alone(provider, generated, tmp_path):
    replies = iter(["Hm.", *[opinion()] * 4])
    provider.models["judge"] = lambda _: next(replies)
    options = {"tasks": generated / "tasks.jsonl", "limit": 4, "output": tmp_path}
    assert [backcheck.evaluate("judge", models=JUDGE, **options)["judges"][0]["unscored"] for _ in "ab"] == [
        1,
        0,
    ]
    assert len(provider.requests) == 5
    both = backcheck.evaluate("codegen", models="baseline/idle", **options)
    assert [[each["model"] for each in both[name]] for name in ("judges", "models")] == [
        [JUDGE],
        ["baseline/idle"],
    ]


def test_both_suites_share_a_run(generated, tmp_path):
    options = {"tasks": generated / "tasks.jsonl", "limit": 2, "output": tmp_path}
    backcheck.evaluate(["codegen", "judge"], models="baseline/template", judge="baseline/accept", **options)
    lines = [
        (line["suite"], line["model"], line["passed"]) for line in read_lines(tmp_path / "results.jsonl")
    ]
    assert lines == [
        *[("codegen", "baseline/template", False)] * 2,
        ("judge", "baseline/accept", True),
        ("judge", "baseline/accept", False),
    ]
