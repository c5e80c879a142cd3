import json
import subprocess
import sys

import pytest
from samples import TRADES, write_lines


@pytest.fixture(autouse=True)
def answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "unknown.jsonl", [{"task_id": "\x1b[2J", "response": TRADES}])
    return write_lines(tmp_path / "answers.jsonl", [{"task_id": "rsi-dip", "response": TRADES}])


def test_help_loads_nothing_heavy():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "backcheck", "eval", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--turns" in loaded.stdout
    assert not [name for name in ("pandas", "inspect_ai", "backtrader") if name in loaded.stderr]


def test_verdicts_go_to_standard_output(command):
    status, output, _ = command("grade", "answers.jsonl", "--tasks", "examples")
    contract = "format task_id compiled ran traded trades final_value causal faithful failure detail reward"
    assert status == 0
    assert set(contract.split()) <= set(json.loads(output))


@pytest.mark.slow
@pytest.mark.parametrize(
    "models",
    [
        "--model baseline/idle baseline/forger codegen",
        "--model=baseline/idle,baseline/forger",
        "--model baseline/idle --model baseline/forger",
    ],
)
def test_several_models_can_be_named_in_any_usual_way(command, models):
    status, output, _ = command("eval", *models.split(), "--tasks", "examples", "--limit", 1, "-o", "run")
    assert status == 0
    assert [line.split()[0] for line in output.splitlines() if "not run" in line] == [
        "baseline/idle",
        "baseline/forger",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("grade absent.jsonl --tasks examples", "Cannot read absent.jsonl"),
        ("grade unknown.jsonl --tasks examples", "line 1: there is no task"),
        ("grade answers.jsonl --tasks examples -o answers.jsonl", "also an input"),
        ("grade answers.jsonl --tasks examples -o .", "is a folder"),
        ("grade answers.jsonl --tasks examples -o answers.jsonl/inside", "Cannot use"),
        ("grade answers.jsonl --tasks examples --jobs 0", "jobs must be"),
        ("grade answers.jsonl --tasks examples --timeout nan", "timeout must be"),
        ("grade answers.jsonl --tasks examples --start soon", "not a date"),
        ("grade answers.jsonl --tasks examples --start 2024-02-01 --end 2024-01-01", "before the end"),
        ("grade answers.jsonl --tasks examples --timezone Mars", "not a time zone"),
        ("grade answers.jsonl --tasks examples --data .", "no files named"),
        ("tasks build --count 0", "count must be"),
        ("tasks build --count 1 -o same --mutants same", "a file of their own"),
        ("eval judge --tasks examples -o run", "measured on generated tasks"),
        ("eval --model baseline/reference --tasks examples -o run", "needs generated tasks"),
        ("eval --tasks examples --judge baseline/accept baseline/reject -o run", "one judge"),
        ("eval chess -o run", "no family named"),
        ("eval --model gpt -o run", "PROVIDER/NAME"),
        ("eval --model baseline/idle --price 3 -o run", "MODEL=IN,OUT"),
        ("eval --model baseline/idle -o answers.jsonl", "needs a folder"),
        ("report .", "not a run's folder"),
    ],
)
def test_bad_input_gets_a_clear_error_and_loses_nothing(command, answers, arguments, cause):
    before = answers.read_bytes()
    status, output, errors = command(*arguments.split())
    assert (status, output, answers.read_bytes()) == (2, "", before)
    assert cause in errors
    assert "\x1b" not in errors
