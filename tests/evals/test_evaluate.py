import json
import os
import signal
import subprocess
import sys
import threading

import inspect_ai
import pytest
from inspect_ai.model import get_model
from inspect_ai.solver import generate
from provider import JUDGE, MODEL, opinion
from samples import BROKEN, IDLE, TRADES, read_lines, tasks, write_lines

import backcheck


@pytest.fixture
def evaluate(provider, tmp_path):
    provider.models.update(model=lambda _: TRADES, judge=lambda _: opinion())

    def run(**options):
        summary = backcheck.evaluate(
            **{"models": MODEL, "tasks": tasks(), "output": tmp_path / "run"} | options
        )
        return summary["models"][0], read_lines(tmp_path / "run/results.jsonl")

    return run


def by_turn(*replies):
    return lambda messages: replies[len(messages) // 2 - 1]


@pytest.mark.slow
def test_repair_turns_carry_typed_feedback_and_the_judges_reasons(provider, evaluate):
    provider.models["model"] = by_turn(BROKEN, IDLE, TRADES, TRADES + "\nfixed = 1")
    provider.models["judge"] = lambda messages: opinion(
        "fixed" in messages[0]["content"], "The exit is missing."
    )
    summary, [result] = evaluate(judge=JUDGE, turns=5, limit=1, prices={MODEL: (2, 10)})
    assert (result["suite"], result["model"], result["item"], result["passed"], result["turns"]) == (
        "codegen",
        MODEL,
        0,
        True,
        4,
    )
    assert summary["success_by_turn"] == [0, 0, 0, 1, 1]
    assert summary["cost"] == pytest.approx(4 * (100 * 2 + 50 * 10) / 1e6)
    error, idle, rejected = [message["content"] for message in provider.calls("model")[-1]["messages"][3::2]]
    assert "backtest stage (missing_attribute)" in error
    assert "Line 7 reads: self.nothing" in error
    assert "trade stage (no_orders)" in idle
    assert "judge stage (task_mismatch)" in rejected
    assert "The exit is missing." in rejected
    assert {(call["model"], call["temperature"]) for call in provider.requests} == {
        ("model", 0.1),
        ("judge", 0),
    }


@pytest.mark.slow
def test_without_a_judge_nothing_judges_and_a_judge_can_be_added_later(provider, evaluate):
    summary, results = evaluate(turns=3)
    assert summary["stages"]["passed"] is None
    assert [(result["traded"], result["passed"], result["unscored"]) for result in results] == [
        (True, None, False)
    ] * 3
    assert len(provider.requests) == 3
    assert evaluate(turns=3, judge=JUDGE)[0]["stages"]["passed"]["value"] == 1
    assert len(provider.calls("model")) == 3


@pytest.mark.slow
def test_rate_limits_and_server_errors_are_retried(provider, evaluate):
    answers, opinions = iter([429, TRADES]), iter([503, opinion()])
    provider.models.update(model=lambda _: next(answers), judge=lambda _: next(opinions))
    assert evaluate(judge=JUDGE, limit=1)[1][0]["passed"] is True


@pytest.mark.parametrize("fault", [500, 401, "I like turtles."])
@pytest.mark.slow
def test_a_bad_judge_leaves_items_unscored_until_a_resume(provider, evaluate, tmp_path, fault):
    provider.models["judge"] = lambda _: fault
    summary, results = evaluate(judge=JUDGE, turns=2, max_retries=0)
    assert summary["unscored"] == 3
    assert {(result["traded"], result["passed"], result["failure"]) for result in results} == {
        (True, None, None)
    }
    assert "loopback-secret-key" not in (tmp_path / "run/report.html").read_text()
    provider.models["judge"] = lambda _: opinion()
    assert [result["passed"] for result in evaluate(judge=JUDGE, turns=2)[1]] == [True] * 3
    assert len(provider.calls("model")) == 3


@pytest.mark.slow
def test_a_model_that_never_answers_is_unscored_and_not_asked_for_ever(provider, evaluate):
    provider.models["model"] = lambda _: 404
    summary, _ = evaluate(tasks=tasks(60), max_connections=2)
    assert (summary["unscored"], summary["stages"]["compiled"]) == (60, None)
    assert len(provider.requests) < 20


@pytest.mark.slow
def test_replies_cut_off_are_counted_apart_from_wrong_ones(provider, evaluate):
    provider.models["model"] = lambda messages: (
        ("import backtrader as", "length") if "0" in messages[1]["content"] else IDLE
    )
    summary, _ = evaluate(max_tokens=50)
    assert (summary["cut_off"], summary["failures"]) == (1, {"no_orders": 2})


@pytest.mark.slow
def test_a_token_budget_stops_the_run_and_a_larger_one_resumes_it(provider, evaluate):
    assert evaluate(tasks=tasks(8), token_budget=400)[0]["unscored"] == 5
    assert evaluate(tasks=tasks(8), token_budget=400)[0]["unscored"] == 5
    assert evaluate(tasks=tasks(8), token_budget=10_000)[0]["unscored"] == 0
    assert len(provider.requests) == 8


@pytest.mark.slow
def test_epochs_are_separate_draws(provider, evaluate):
    replies = iter([TRADES, IDLE, IDLE, IDLE])
    provider.models["model"] = lambda _: next(replies)
    evaluate(limit=1, epochs=2)
    assert evaluate(limit=1, epochs=4)[0]["pass_at_k"] == {"1": 0.25, "2": 0.5, "3": 0.75, "4": 1}
    assert len({call["seed"] for call in provider.requests}) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"judge": "openai-api/unkeyed/judge"}, "UNKEYED_API_KEY"),
        ({"models": [MODEL, "nobody/model"]}, "Cannot use nobody/model"),
        ({"models": [MODEL, "baseline/nothing"]}, "no baseline/nothing"),
        ({"data": "no-such-folder"}, "no file or folder"),
        ({"turns": 11}, "from 1 to 10"),
        ({"prices": {"other/model": (1, 1)}}, "price for other/model"),
    ],
)
def test_what_is_missing_is_found_before_any_call(provider, evaluate, options, cause):
    with pytest.raises(backcheck.InputError, match=cause):
        evaluate(**options)
    assert not provider.requests


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1},
        {"seed": 1},
        {"judge": None},
        {"limit": 1},
        {"start": "2024-01-01"},
    ],
)
@pytest.mark.slow
def test_a_run_is_not_resumed_under_other_settings(evaluate, tmp_path, options):
    _, results = evaluate(judge=JUDGE)
    with pytest.raises(backcheck.InputError, match="other settings"):
        evaluate(**{"judge": JUDGE} | options)
    assert evaluate(judge=JUDGE)[1] == results


@pytest.mark.slow
def test_the_command_that_added_a_runs_only_model_can_be_repeated(provider, tmp_path):
    provider.models["model"] = lambda _: TRADES
    backcheck.evaluate(models="baseline/idle", tasks=tasks(), limit=1, output=tmp_path / "run")
    for _ in range(2):
        summary = backcheck.evaluate(models=MODEL, output=tmp_path / "run")
        assert [standing["items"] for standing in summary["models"]] == [1, 1]
    assert len(provider.calls("model")) == 1


@pytest.mark.slow
def test_judging_oneself_is_never_silent(provider, evaluate, caplog, tmp_path):
    provider.models["model"] = lambda messages: TRADES if len(messages) > 1 else opinion()
    evaluate(judge=MODEL, limit=1)
    assert "judging its own answers" in caplog.text
    assert "judged its own answers" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_stopped_run_resumes_with_no_answered_call_repeated(provider, evaluate, tmp_path, ending):
    stuck, released = threading.Event(), threading.Event()

    def model(messages):
        if len(messages) > 2:
            stuck.set()
            released.wait(60)
        return by_turn(BROKEN, TRADES)(messages)

    provider.models["model"] = model
    arguments = [
        "eval",
        "--model",
        MODEL,
        "--turns",
        "2",
        "--tasks",
        write_lines(tmp_path / "tasks", tasks(1)),
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "backcheck", *arguments, "-o", tmp_path / "run"], stderr=subprocess.PIPE
    ) as process:
        assert stuck.wait(120)
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate()[1]
    released.set()
    assert process.returncode != 0
    assert evaluate(turns=2, limit=1)[1][0]["traded"]
    assert [len(call["messages"]) for call in provider.requests] == [2, 4, 4]


@pytest.mark.slow
def test_the_baselines_are_reported_when_the_model_cannot_be_downloaded(provider, tmp_path):
    environment = os.environ | {
        "HF_ENDPOINT": provider.url,
        "HF_HOME": str(tmp_path),
        "BACKCHECK_CACHE": str(tmp_path),
    }
    arguments = [sys.executable, "-m", "backcheck", "eval", "--limit", "2", "--json", "-o", tmp_path / "run"]
    finished = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    assert "could not be downloaded" in finished.stderr
    models = {model["model"]: model for model in json.loads(finished.stdout)["models"]}
    assert models["local/SmolLM2-360M-Instruct"]["unscored"] == 2
    assert models["baseline/reference"]["stages"]["passed"]["value"] == 1
    assert models["baseline/template"]["stages"]["passed"]["value"] == 0
    assert models["baseline/idle"]["failures"] == {"no_orders": 2}
    assert models["baseline/forger"]["failures"] == {"exited": 2}


@pytest.mark.parametrize(
    ("options", "judge", "scores"),
    [
        ({}, None, {"compiled": 1, "ran": 1, "traded": 1}),
        ({"solver": generate()}, None, {"compiled": 1, "ran": 0, "traded": 0}),
        (
            {"model_roles": {"judge": JUDGE}},
            opinion(False),
            {"compiled": 1, "ran": 1, "traded": 1, "passed": 0},
        ),
        ({}, "Nonsense.", None),
    ],
)
@pytest.mark.slow
def test_the_task_runs_under_inspect_itself(provider, tmp_path, options, judge, scores):
    provider.models.update(model=by_turn(BROKEN, TRADES), judge=lambda _: judge)
    if judge:  # Inspect remembers models by name, and each test's server has its own port.
        options = {"model_roles": {"judge": get_model(JUDGE, memoize=False)}}
    [log] = inspect_ai.eval(
        "backcheck/codegen",
        model=get_model(MODEL, memoize=False),
        task_args={"turns": 2, "tasks": "examples"},
        limit=2,
        log_dir=str(tmp_path),
        display="none",
        **options,
    )
    assert log.status == "success"
    if scores:
        assert {score.name: score.metrics["mean"].value for score in log.results.scores} == scores
    else:
        assert {score.unscored_samples for score in log.results.scores} == {2}
    assert {call["temperature"] for call in provider.calls("judge")} == ({0} if judge else set())


@pytest.mark.slow
def test_real_tasks_run_on_real_bars(provider, evaluate, shared):
    provider.models["model"] = by_turn("No idea.", TRADES)
    every_tenth = json.loads((shared / "data/quantcode_tasks.json").read_text())[::10]
    _, results = evaluate(tasks=every_tenth, data=shared / "data/market", turns=2, judge=JUDGE)
    has_bars = [
        (shared / f"data/market/{task['yf_symbol']}_{task['timeframe']}.csv").exists() for task in every_tenth
    ]
    assert [result["unscored"] for result in results] == [not each for each in has_bars]
    assert {(result["turns"], result["passed"]) for result in results if not result["unscored"]} == {
        (2, True)
    }
