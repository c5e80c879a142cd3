"""Seconds, tool calls and errors are recorded as a server really gave them."""

import time

import inspect_ai
import pytest
from inspect_ai.model import get_model
from inspect_ai.solver import generate
from provider import MODEL
from samples import read_lines, tasks, write_lines

import backcheck

LLAMA_CPP_OVERFLOW = {
    "code": 400,
    "type": "exceed_context_size_error",
    "message": "request (1546 tokens) exceeds the available context size (768 tokens), try increasing it",
}


@pytest.fixture
def evaluate(provider, tmp_path):
    def run(count=1, **options):
        given = {"models": MODEL, "tasks": tasks(count), "output": tmp_path / "run", "max_retries": 0}
        backcheck.evaluate(**given | options)
        return read_lines(tmp_path / "run/results.jsonl")

    return run


@pytest.mark.slow
def test_calls_that_wait_for_one_connection_are_not_charged_for_the_wait(provider, evaluate):
    arrivals, replies = [], []

    def answer(_):
        arrivals.append(time.monotonic())
        time.sleep(0.2)
        replies.append(time.monotonic())
        return "No code."

    provider.models["model"] = answer
    seconds = [result["usage"]["seconds"] for result in evaluate(5, max_connections=1)]
    assert min(seconds) >= 0.2
    # However slow the machine is, a call is sent after the reply before it, and ends before the next arrives.
    assert all(seconds[call] <= arrivals[call + 1] - replies[call - 1] for call in (1, 2, 3))


@pytest.mark.slow
def test_a_servers_own_timings_replace_the_time_in_its_queue_also_under_inspect(provider, evaluate, tmp_path):
    provider.models["model"] = lambda _: "No code."
    provider.fields = {"timings": {"prompt_ms": 1500, "predicted_ms": 3500.0}}
    assert [result["usage"]["seconds"] for result in evaluate(2)] == [5, 5]
    [log] = inspect_ai.eval(
        "backcheck/codegen",
        task_args={"tasks": str(write_lines(tmp_path / "tasks.jsonl", tasks(1)))},
        model=get_model(MODEL, memoize=False),  # Inspect would remember an earlier test's port.
        solver=[generate(), generate()],
        log_dir=str(tmp_path / "logs"),
        display="none",
        ctl_server=False,
    )
    [model] = backcheck.compare([log.location])["models"]
    assert [model["usage"][name] for name in ("calls", "seconds", "output_tokens")] == [2, 10, 100]


@pytest.mark.slow
def test_tool_calls_are_counted_whether_or_not_they_can_be_run(provider, evaluate):
    def answer(messages):
        number = int(messages[1]["content"].partition("Task number ")[2].partition(".")[0])
        calls = [[], [{"code": "6 * 7"}, {"tool": "browser", "code": ""}]][number]
        made = sum(message["role"] == "tool" for message in messages)
        return calls[made] if made < len(calls) else "No code."

    provider.models["model"] = answer
    results = evaluate(2, tools=True)
    assert [(result["tool_calls"], len(result["steps"])) for result in results] == [(0, 0), (2, 1)]
    assert "use print" in results[1]["steps"][0]["output"]


@pytest.mark.slow
def test_prompts_too_long_for_llama_cpp_are_named_and_do_not_end_the_models_run(provider, evaluate):
    provider.models["model"] = lambda messages: (
        "No code." if "Task number 13." in messages[1]["content"] else (400, LLAMA_CPP_OVERFLOW)
    )
    *refused, answered = evaluate(14, max_connections=1)
    assert all("over the model's context length" in result["detail"] for result in refused)
    assert not answered["unscored"]
    # Adding another entrant keeps the unscored results, with their reasons.
    kept = [result for result in evaluate(14, models="baseline/forger") if result["model"] == MODEL]
    assert kept == [*refused, answered]
