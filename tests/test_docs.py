import ast
import json
import re
import shlex
import shutil
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args

import pytest
from provider import MODEL

import backcheck
from backcheck.cli._main import _COMMANDS
from backcheck.engine import FailureName
from backcheck.families.quiz import TEMPLATES
from backcheck.market import Market

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
SMALL = {"--count": "3", "--attempts": "1", "--epochs": "1", "--turns": "1"}


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("backcheck ")]


# The measurements' commands repeat those of the other pages.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(DOCS.glob("*.md")))
    if commands_in(page) and page.name != "measurements.md"
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_run_in_order_at_a_small_size(page, command, provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    provider.models["model"] = lambda messages: "A"
    shutil.copytree(ROOT / "examples", "examples")
    Path("prices").mkdir()
    for name in ("SPY.csv", "prices/AAPL_1d.csv", "prices/SPY_1d.csv"):
        Market(start="2022-06-01", end="2024-01-01").bars("SPY", None).frame.to_csv(name)
    Path("replies.jsonl").write_text('{"task_id": "rsi-dip", "response": "No."}')
    if "-o tasks.jsonl" not in page.read_text():
        Path("tasks.jsonl").write_text('{"id": "rsi-dip", "description": "Buy dips.", "symbol": "AAPL"}')
    for words in commands_in(page):
        words = [
            MODEL if word.startswith("openai/") else SMALL.get(before, word)
            for before, word in zip(["", *words], words, strict=False)
        ]
        if words[:2] == ["data", "fetch"]:  # It would reach Yahoo, so only its options are checked.
            words.append("--help")
        if words[0] == "audit":  # tests/audit has the examples' verdicts, which take much longer.
            words += ["--budget", "3", "--json"]
        status, output, errors = command(
            *words, *["--limit", "1"] * (words[0] == "eval"), *["--json"] * ("review" in words)
        )
        if words[0] == "audit":
            assert status in (0, 1), errors
            record = json.loads(output)
            audits = [audit for audit in record.get("audits", [record]) if "skipped" not in audit]
            assert {(audit["ran"], audit["traded"]) for audit in audits} == {(True, True)}, output
        else:
            assert status == 0, errors


@pytest.mark.parametrize("script", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda script: script.name)
def test_a_benchmark_imports_only_names_that_exist(script):
    for node in ast.walk(ast.parse(script.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("backcheck"):
            for alias in node.names:
                assert resolve_name(f"{node.module}.{alias.name}") is not None


@pytest.mark.parametrize("example", _COMMANDS)
def test_every_commands_help_has_an_example_with_its_own_options(command, example):
    status, output, _ = command(*example.split(), "--help")
    assert (status, f"backcheck {example}" in output) == (0, True)


@pytest.mark.slow
def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [example] = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    exec(example, {})
    assert (tmp_path / "leaderboard.html").exists()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("grading.md", [*get_args(FailureName), *backcheck.Verdict.model_fields]),
        ("quiz.md", TEMPLATES),
        ("python.md", set(backcheck.__all__) - {"__version__"}),
    ],
)
def test_every_name_is_documented(page, names):
    assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == []
