import json
import shlex
import sys
from pathlib import Path

import pytest
import solver
from provider import MODEL

import backcheck

SOLVER = Path(solver.__file__)


@pytest.fixture(scope="module", params=[False, True], ids=["options", "free"])
def questions(request):
    return backcheck.build_questions(
        all_templates=True,
        templates=solver.TEMPLATES,
        strategies="sma_crossover",
        free_response=request.param,
    )


@pytest.fixture(scope="module")
def few():
    return backcheck.build_questions(count=3, bars=200)


def program(prompt):
    return SOLVER.read_text().partition("if __name__")[0] + f"print(solve({prompt!r}))"


def tool_user(messages):
    if messages[-1]["role"] == "tool":
        return f"It printed {messages[-1]['content']}"
    prompt = messages[0]["content"]
    return {"code": program(prompt)} if "tool `python`" in prompt else "I cannot know."


def rows(summary):
    return {each["label"]: each for each in summary["quiz"]}


def lines(folder, model):
    found = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return [line for line in found if line["model"] == model]


def agent(tmp_path, code):
    (tmp_path / "agent.py").write_text(code)
    return shlex.join([sys.executable, str(tmp_path / "agent.py")])


@pytest.mark.slow
def test_a_model_that_runs_code_on_the_bars_is_always_right(provider, questions, tmp_path):
    provider.models["model"] = tool_user
    summary = backcheck.evaluate("quiz", models=MODEL, questions=questions, tool_gain=True, output=tmp_path)
    found = rows(summary)
    assert (found[f"{MODEL} with tools"]["right"], found[f"{MODEL} with tools"]["programs_run"]) == (6, 6)
    assert (found[MODEL]["unparsed"], found[MODEL]["wrong"], found[MODEL]["is_leak_check"]) == (6, 0, True)
    assert summary["tool_gains"][0]["difference"]["value"] == 1
    assert found["baseline/reference"]["right"] == 6
    assert found["baseline/random"]["items"] == found["baseline/shortcuts"]["items"] == 6
    assert backcheck.compare(tmp_path)["quiz"] == summary["quiz"]


@pytest.mark.parametrize("extra", ["", " {prompt}"], ids=["stdin", "argument"])
@pytest.mark.slow
def test_an_agent_that_reads_the_folder_is_always_right(questions, tmp_path, monkeypatch, extra):
    monkeypatch.chdir(SOLVER.parent)
    command = f"{shlex.quote(sys.executable)} solver.py{extra}"
    summary = backcheck.evaluate(questions=questions, agent_cmd=command, output=tmp_path)
    assert rows(summary)["agent/solver.py"]["right"] == 6


@pytest.mark.slow
def test_a_program_in_a_fenced_block_is_run_and_the_folder_holds_only_the_bars(provider, few, tmp_path):
    provider.models["model"] = lambda messages: (
        "```python\nimport os\nprint(os.listdir())\n1/0\n```" if len(messages) == 1 else "A"
    )
    backcheck.evaluate("quiz", models=MODEL, questions=few, tools=True, limit=1, output=tmp_path)
    [[step]] = [line["steps"] for line in lines(tmp_path, MODEL)]
    assert step["output"].startswith("['bars.csv']\nTraceback")
    assert step["output"].endswith("ZeroDivisionError: division by zero")


@pytest.mark.slow
def test_a_model_that_never_stops_calling_is_stopped(provider, few, tmp_path):
    provider.models["model"] = lambda messages: {"program": "1"}
    summary = backcheck.evaluate("quiz", models=MODEL, questions=few, tools=True, limit=1, output=tmp_path)
    assert (rows(summary)[f"{MODEL} with tools"]["unparsed"], len(provider.requests)) == (1, 13)


@pytest.mark.slow
def test_each_question_and_epoch_has_a_conversation_and_failed_calls_are_retried(provider, few, tmp_path):
    provider.models["model"] = lambda messages: (
        400 if messages[0]["content"] == few[0]["question"] else "<b>x</b> <<< A >>>"
    )
    options = {"models": MODEL, "questions": few, "epochs": 2, "output": tmp_path}
    first = rows(backcheck.evaluate("quiz", **options))[MODEL]
    assert (first["unscored"], first["right"] + first["wrong"], first["accuracy"]["tasks"]) == (2, 4, 2)
    assert {(len(request["messages"]), "tools" in request) for request in provider.requests} == {(1, False)}
    provider.models["model"], provider.requests[:] = lambda messages: "A", []
    assert rows(backcheck.evaluate("quiz", **options))[MODEL]["unscored"] == 0
    assert len(provider.requests) == 2
    assert "&lt;b&gt;x" in (tmp_path / "report.html").read_text()
    assert {MODEL, f"{MODEL} with tools"} <= set(rows(backcheck.evaluate("quiz", tools=True, **options)))


@pytest.mark.slow
def test_an_agent_gets_a_fresh_folder_with_no_key_and_no_shell(few, tmp_path):
    code = "import os, sys; print(sorted(os.listdir()), sys.argv[1:]); open('left', 'w')"
    backcheck.evaluate(
        questions=few, agent_cmd=agent(tmp_path, code) + " $HOME ; ls", output=tmp_path / "run"
    )
    replies = {line["reply"].strip() for line in lines(tmp_path / "run", "agent/agent.py")}
    assert replies == {"['bars.csv', 'question.txt'] ['$HOME', ';', 'ls']"}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import time; time.sleep(60)", "longer than the limit of 2 s"),
        ("exit('not logged in')", "not logged in"),
    ],
)
@pytest.mark.slow
def test_an_agent_that_fails_or_overruns_is_unscored(few, tmp_path, code, reason):
    backcheck.evaluate(
        questions=few[:1], agent_cmd=agent(tmp_path, code), agent_timeout=2, output=tmp_path / "run"
    )
    [line] = lines(tmp_path / "run", "agent/agent.py")
    assert line["passed"] is None
    assert reason in line["detail"]


@pytest.mark.slow
def test_a_report_on_the_published_set_says_that_it_leaks(shared, command, tmp_path):
    arguments = ["eval", "quiz", "--questions", shared / "data/quiz_published_30.jsonl", "-o", tmp_path]
    status, output, errors = command(
        *arguments, "--model", "baseline/shortcuts", "--data", shared / "data/market"
    )
    assert status == 0
    assert "The questions leak: baseline/shortcuts" in errors
    assert "read it from the key" not in errors
    assert "baseline/random" in output
    assert all(line["passed"] for line in lines(tmp_path, "baseline/reference"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quiz", "--agent-cmd", "no-such-agent -p"], "'no-such-agent' was not found"),
        (["quiz", "--agent-cmd", "sh 'a"], "cannot be read"),
        (["codegen", "--questions", "q.jsonl"], "--questions is for the quiz"),
        (["quiz", "--model", "baseline/idle"], "There is no baseline/idle in quiz"),
    ],
)
def test_bad_options_are_refused(command, tmp_path, arguments, message):
    status, _, errors = command("eval", *arguments, "-o", tmp_path)
    assert status == 2
    assert message in errors
