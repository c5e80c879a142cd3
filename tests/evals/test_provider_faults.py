"""What a provider does wrong is never the model's score, and what it was sent is on record."""

import json

import anyio
import inspect_ai
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.solver import generate
from provider import HANG, JUDGE, MODEL, opinion
from samples import TRADES, read_lines, tasks, write_lines

import backcheck
from backcheck.evals import _guard

FAULTS = [
    ((400, {"code": "content_filter"}), "content filter"),
    ((400, {"code": "context_length_exceeded"}), "context length"),
    ((TRADES, "content_filter"), "content filter"),
    ((TRADES, "error"), "'error'"),
    (("", "insufficient_system_resource"), "insufficient_system_resource"),
    (("import backt", "never_seen_before"), "never_seen_before"),
    (500, "500"),
    (429, "429"),
]


def by_task(answers):
    return lambda messages: answers[
        int(messages[1]["content"].partition("Task number ")[2].partition(".")[0])
    ]


@pytest.fixture
def evaluate(provider, tmp_path):
    def run(count=1, **options):
        given = {"models": MODEL, "tasks": tasks(count), "output": tmp_path / "run", "max_retries": 0}
        return backcheck.evaluate(**given | options), read_lines(tmp_path / "run/results.jsonl")

    return run


@pytest.mark.slow
def test_each_fault_is_unscored_with_its_reason_after_one_request_and_is_retried(
    provider, evaluate, tmp_path
):
    provider.models["model"] = by_task([answer for answer, _ in FAULTS])
    _, results = evaluate(len(FAULTS))
    assert len(provider.requests) == len(FAULTS)
    for result, (_, reason) in zip(results, FAULTS, strict=True):
        assert (result["unscored"], result["compiled"], result["passed"]) == (True, None, None)
        assert reason in result["detail"]
    [log] = (tmp_path / "run/logs").glob("*.eval")
    assert "loopback-secret-key" not in read_eval_log(log).model_dump_json() + json.dumps(results)
    provider.models["model"] = lambda _: TRADES
    assert all(result["traded"] for result in evaluate(len(FAULTS))[1])


@pytest.mark.slow
def test_other_servers_words_for_a_whole_or_a_cut_reply_are_scored(provider, evaluate):
    whole = [(TRADES, reason) for reason in (None, "eos_token", "end_turn", "STOP")]
    provider.models["model"] = by_task([*whole, ("import (", "MAX_TOKENS"), ("import (", "model_length")])
    _, results = evaluate(6)
    assert [(each["unscored"], each["failure"]) for each in results] == [
        *[(False, None)] * 4,
        *[(False, "cut_off")] * 2,
    ]


@pytest.mark.slow
def test_a_malformed_tool_call_is_the_models_failure(provider, evaluate):
    reasons = [
        "MALFORMED_FUNCTION_CALL",
        "function_call_filter: MALFORMED_FUNCTION_CALL",
        "malformed_tool_use",
    ]
    provider.models["model"] = by_task([("", reason) for reason in reasons])
    _, results = evaluate(len(reasons))
    assert [(result["unscored"], result["compiled"]) for result in results] == [(False, False)] * 3


@pytest.mark.slow
def test_thinking_that_only_the_total_counts_is_spent_from_the_budget(provider, evaluate):
    provider.models["model"] = lambda _: "No code."
    provider.usage["total_tokens"] = 5150
    _, results = evaluate(3, token_budget=5000)
    [usage] = [result["usage"] for result in results if not result["unscored"]]
    assert [usage[f"{kind}_tokens"] for kind in ("input", "output", "reasoning")] == [100, 5050, 5000]
    assert len(provider.requests) == 1


@pytest.mark.slow
def test_a_calls_seconds_are_those_of_its_request_alone(provider, evaluate, tmp_path):
    provider.models["model"] = lambda _: "No code."
    _, results = evaluate(2, max_connections=1)
    [log] = map(read_eval_log, (tmp_path / "run/logs").glob("*.eval"))
    requests = [event.call for sample in log.samples for event in sample.events if event.event == "model"]
    assert [result["usage"]["seconds"] for result in results] == [request.time for request in requests]


@pytest.mark.slow
def test_bedrocks_sdk_does_not_retry(provider, evaluate, monkeypatch):
    pytest.importorskip("aiobotocore")
    variables = {
        "BEDROCK_BASE_URL": provider.url,
        "AWS_ACCESS_KEY_ID": "loopback",
        "AWS_SECRET_ACCESS_KEY": "loopback",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    provider.models["model"] = lambda _: 500
    _, [result] = evaluate(models="bedrock/model")
    assert (result["unscored"], len(provider.requests)) == (True, 1)


def test_the_start_of_vllms_server_is_outside_the_limit_on_a_call(provider, monkeypatch):
    provider.models["model"] = lambda _: "Ready."
    model = get_model("vllm/model", base_url=provider.url, memoize=False)
    resolve, limits = model.api._resolve_server_off_loop, []

    async def start():
        limits.append(anyio.current_effective_deadline())
        await resolve()

    monkeypatch.setattr(model.api, "_resolve_server_off_loop", start)
    assert anyio.run(_guard.guard_requests(model).generate, "Hello.").completion == "Ready."
    assert [limit == float("inf") for limit in limits] == [True, False]


@pytest.mark.parametrize("batch", [True, False])
def test_a_batch_has_no_limit_on_time(batch):
    async def generate(*_):
        return ModelOutput.from_content("model", str(anyio.current_effective_deadline()))

    model = get_model("mockllm/model", config=GenerateConfig(batch=batch), memoize=False)
    model.api.__class__ = type("Reporting", (type(model.api),), {"generate": generate})
    assert (anyio.run(_guard.guard_requests(model).generate, "Hello.").completion == "inf") == batch


@pytest.mark.slow
def test_filtered_prompts_do_not_keep_later_ones_from_being_asked(provider, evaluate):
    provider.models["model"] = by_task([FAULTS[0][0]] * 13 + [TRADES])
    assert evaluate(14, max_connections=1)[1][-1]["traded"]


@pytest.mark.slow
def test_a_filtered_quiz_question_is_not_wrong(provider, evaluate):
    provider.models["model"] = lambda _: FAULTS[0][0]
    _, results = evaluate(suites="quiz", tasks=None, limit=1, jobs=1)
    assert [each["outcome"] for each in results if each["model"] == MODEL] == ["unscored"]


@pytest.mark.slow
def test_a_fault_under_a_users_own_solver_is_unscored(provider, tmp_path):
    provider.models["model"] = lambda _: ("import backt", "error")
    [log] = inspect_ai.eval(
        "backcheck/codegen",
        task_args={"tasks": str(write_lines(tmp_path / "tasks.jsonl", tasks(1)))},
        model=get_model(MODEL, memoize=False),  # Inspect would remember an earlier test's port.
        solver=generate(),
        log_dir=str(tmp_path),
        display="none",
        ctl_server=False,
    )
    assert log.samples[0].scores["stages"].metadata["unscored"]


@pytest.mark.parametrize("silent", ["model", "judge"])
@pytest.mark.slow
def test_a_call_that_hangs_is_unscored_until_a_resume(provider, command, tmp_path, silent):
    working = {"model": lambda _: TRADES, "judge": lambda _: opinion()}
    provider.models.update(working | {silent: lambda _: HANG})
    given = write_lines(tmp_path / "tasks.jsonl", tasks(1))
    arguments = ["eval", "--model", MODEL, "--judge", JUDGE, "--tasks", given, "-o", tmp_path / "run"]
    status, _, errors = command(*arguments, "--call-timeout", 3)
    assert (status, len(provider.calls(silent))) == (0, 1)
    assert "no answer in 3 s" in errors
    assert read_lines(tmp_path / "run/results.jsonl")[0]["unscored"]
    provider.models.update(working)
    command(*arguments)
    assert read_lines(tmp_path / "run/results.jsonl")[0]["passed"]


@pytest.mark.slow
def test_settings_are_recorded_as_sent_and_outlast_a_resume(provider, evaluate, monkeypatch):
    monkeypatch.setenv("TOGETHER_BASE_URL", provider.url)
    monkeypatch.setenv("TOGETHER_API_KEY", "loopback-secret-key")
    provider.models.update({"model": lambda _: TRADES, "capped": lambda _: TRADES})
    for _ in range(2):
        summary, _ = evaluate(models=[MODEL, "together/capped"])
        sent = {each["model"]: each for each in summary["runs"][0]["sent"]}
        assert [sent[MODEL][name] for name in ("temperature", "has_seed", "max_tokens")] == [0.1, True, None]
        assert sent["together/capped"]["max_tokens"] == provider.calls("capped")[0]["max_tokens"] == 2048
        [remark] = [each for each in summary["warnings"] if "by default" in each]
        assert remark.startswith("together/capped: its provider ends replies at 2,048 tokens")
    assert len(provider.requests) == 2


@pytest.mark.slow
def test_dropped_settings_and_a_servers_own_cap_are_said(provider, evaluate, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "loopback-secret-key")
    provider.models.update({"gpt-5": lambda _: TRADES, "model": lambda _: ("import (", "length")})
    summary, _ = evaluate(models=[MODEL, "openai/gpt-5"], temperature=0.7)
    assert not {"temperature", "seed"} & provider.calls("gpt-5")[0].keys()
    [sent] = [each for each in summary["runs"][0]["sent"] if each["model"] == "openai/gpt-5"]
    assert (sent["temperature"], sent["has_seed"]) == (None, False)
    warnings = " ".join(summary["warnings"])
    assert "openai/gpt-5 was sent no temperature and no seed" in warnings
    assert f"{MODEL}: its provider ends replies at 50 tokens" in warnings
