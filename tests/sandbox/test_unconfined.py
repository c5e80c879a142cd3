"""Systems that cannot confine code, such as macOS and gVisor, and Windows, where nothing runs."""

import json
import subprocess
import sys
from pathlib import Path

import inspect_ai
import pytest
from samples import TRADES, read_lines, tasks, write_lines
from scripts import vectorised

import backcheck
from backcheck import rewards
from backcheck.engine import _shared
from backcheck.sandbox import _pool

SETTING = "BACKCHECK_ALLOW_UNCONFINED"
STORED = Path(__file__).parents[1] / "release_1"
KEY = json.dumps(read_lines(STORED / "tasks.jsonl")[0]["answer_key"])
SOLUTION = read_lines(STORED / "solutions.jsonl")[0]["response"]
ANSWERS = [{"task_id": 0, "response": TRADES}]

# In a mount namespace of its own, so that only this process and its children lose /proc.
WITHOUT_PROC = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /proc && exec "$@"', "sh"]
WITHOUT_LANDLOCK = f"""
import errno, os, sys, seccompy
calls = seccompy.Filter()
calls.errno("landlock_create_ruleset", errno.ENOSYS)
calls.load()

from backcheck import SandboxError
from backcheck.cli import main
from backcheck.rewards import compute_score

script, solution, key = sys.argv[1:]
try:
    compute_score("backcheck/codegen", solution, key)
except SandboxError as error:
    print(error)
os.environ["{SETTING}"] = "1"
print(compute_score("backcheck/codegen", solution, key))
main(["audit", script, "--start", "2024-01-01", "--end", "2024-06-01", "--json", "--jobs", "1"])
"""
ON_WINDOWS = """
import os, sys, numpy, pandas, pydantic, typer, filelock, platformdirs, subprocess
sys.platform = "win32"
sys.modules.update(resource=None, fcntl=None, termios=None)
del os.fork, os.register_at_fork, os.killpg
from backcheck.cli import main
main(["audit", "strategy.py"])
"""


@pytest.fixture
def unconfinable(monkeypatch, tmp_path):
    monkeypatch.setattr(_pool, "confinement_obstacle", lambda: "confinement needs Linux, and this is Darwin")
    monkeypatch.setattr(_shared, "_engines", {})
    monkeypatch.delenv(SETTING, raising=False)
    monkeypatch.chdir(tmp_path)
    Path("script.py").write_text(vectorised())
    write_lines(Path("answers.jsonl"), ANSWERS)
    write_lines(Path("tasks.jsonl"), tasks(1))


@pytest.mark.parametrize(
    "words",
    [
        "audit script.py --data synthetic",
        "grade answers.jsonl --tasks tasks.jsonl",
        "eval codegen --tasks tasks.jsonl --model baseline/idle -o run",
        "mcp",
    ],
)
def test_a_command_says_what_to_set(unconfinable, command, words):
    status, _, errors = command(*words.split())
    assert (status, f"{SETTING}=1" in errors, "--allow-unconfined" in errors) == (2, True, True)


@pytest.mark.parametrize(
    "call",
    [
        lambda: backcheck.audit_file("script.py", data="synthetic"),
        lambda: backcheck.grade(ANSWERS, tasks=tasks(1)),
        lambda: rewards.reward(
            [""], [SOLUTION], data_source=["backcheck/codegen"], reward_model=[{"ground_truth": KEY}]
        ),
    ],
    ids=["audit_file", "grade", "reward"],
)
def test_a_function_says_what_to_set(unconfinable, call):
    with pytest.raises(backcheck.SandboxError, match=f"Darwin.*{SETTING}=1"):
        call()


@pytest.mark.slow
def test_an_inspect_task_says_what_to_set_and_then_works(unconfinable, monkeypatch):
    options = {"model": "baseline/template", "task_args": {"tasks": "tasks.jsonl"}, "display": "none"}
    with pytest.raises(backcheck.SandboxError, match=f"{SETTING}=1"):
        inspect_ai.eval("backcheck/codegen", **options)
    monkeypatch.setenv(SETTING, "1")
    [log] = inspect_ai.eval("backcheck/codegen", **options)
    assert log.samples[0].scores["stages"].value["ran"] == 1


@pytest.mark.slow
def test_with_landlock_and_proc_hidden_a_reward_and_an_audit_work_once_allowed(monkeypatch, tmp_path):
    if subprocess.run([*WITHOUT_PROC, "true"], capture_output=True).returncode:
        pytest.skip("hiding /proc needs the right to make a mount namespace")
    monkeypatch.delenv(SETTING, raising=False)
    (script := tmp_path / "peeks.py").write_text("def strategy(df):\n    return df.Close.diff(-1) < 0\n")
    arguments = [*WITHOUT_PROC, sys.executable, "-c", WITHOUT_LANDLOCK, script, SOLUTION, KEY]
    run = subprocess.run(arguments, capture_output=True, text=True)
    assert (run.stderr.count("UNCONFINED"), "Traceback" in run.stderr) == (1, False), run.stderr
    refusal, reward, audit = run.stdout.split("\n", 2)
    assert ("no Landlock" in refusal, f"{SETTING}=1" in refusal, reward) == (True, True, "1.0")
    assert [(each["kind"], each["line"]) for each in json.loads(audit)["faults"]] == [("lookahead", 2)]


@pytest.mark.slow
def test_windows_gets_a_message_and_no_traceback():
    run = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n"), "WSL 2" in run.stderr) == (2, 1, True), run.stderr
