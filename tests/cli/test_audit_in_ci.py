"""The audit as CI and coding agents use it: SARIF, the pre-commit hook, Ray and the MCP tool."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest
import yaml
from mcp import Client, StdioServerParameters

import backcheck
from backcheck.cli import main
from backcheck.market import Market

pytestmark = pytest.mark.slow

MAIN = """import sys
import pandas as pd
from lib.books import earn
close = pd.read_csv("SPY_1d.csv", index_col=0, parse_dates=True)["close"]
signal = (close > close.rolling(int(sys.argv[1]) if sys.argv[1:] else 10).mean()) * 1.0
returns = earn(signal{delay}, close)
print(f"Total return: {{(1 + returns).prod() - 1:.2%}}")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/books.py").write_text("def earn(held, close):\n    return held * close.pct_change()\n")
    (tmp_path / "same bar.py").write_text(MAIN.format(delay=""))
    (tmp_path / "honest.py").write_text(MAIN.format(delay=".shift(1)"))
    Market(start="2023-01-01", end="2024-01-01").bars("SPY", None).frame.to_csv(tmp_path / "SPY_1d.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def status_of(*words):
    try:
        main(list(words))
    except SystemExit as ended:
        return ended.code or 0
    return 0


def sarif_results(path):
    [run] = json.loads(path.read_text())["runs"]
    assert {result["ruleId"] for result in run["results"]} <= {
        rule["id"] for rule in run["tool"]["driver"]["rules"]
    }
    places = (result["locations"][0]["physicalLocation"] for result in run["results"])
    return [
        (result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"])
        for result, place in zip(run["results"], places, strict=True)
    ]


def test_the_hooks_command_fails_on_a_fault_and_sarif_places_it_in_its_module(project):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    (project / "fails {0}.py").write_text(MAIN.format(delay=" / nothing"))
    assert status_of(*shlex.split(hook["entry"])[1:], *hook["args"], "--sarif", "out.sarif") == 1
    assert sarif_results(project / "out.sarif") == [
        ("problem", "fails%20%7B0%7D.py", 6),
        ("same_bar", "lib/books.py", 2),
    ]


def test_sarif_replaces_only_its_own_file_and_never_keeps_a_stale_one(project):
    (project / "notes.sarif").write_text("mine")
    assert status_of("audit", "honest.py", "--sarif", "notes.sarif") == 2
    assert (project / "notes.sarif").read_text() == "mine"
    assert status_of("audit", "honest.py", "--verdict-only", "--sarif", "out.sarif") == 0
    assert sarif_results(project / "out.sarif") == []
    assert status_of("audit", "absent.py", "--sarif", "out.sarif") == 2
    assert sarif_results(project / "out.sarif") == [("not_audited", "absent.py", 1)]


def test_a_folder_is_audited_on_ray(project):
    rows = backcheck.audit_files(".", ray=True, verdict_only=True, output="audits")
    assert [(row["file"], row.get("verdict")) for row in rows] == [
        ("honest.py", "none_found"),
        ("lib/books.py", None),
        ("same bar.py", "faulty"),
    ]
    assert len(list(project.glob("audits/*.html"))) == 2


def test_the_mcp_tool_takes_options_sends_progress_and_stops_when_cancelled(project):
    (project / "endless.py").write_text("while True: pass")
    messages = []

    async def on_progress(progress, total, message):
        messages.append((progress, message))

    async def session():
        server = StdioServerParameters(command=sys.executable, args=["-m", "backcheck", "mcp"], cwd=project)
        async with Client(server) as client:
            [tool] = (await client.list_tools()).tools
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.call_tool("audit", {"file": "endless.py"}), 3)
            # The audits take turns, so this one could not end if the endless one still ran.
            arguments = {"file": "honest.py", "args": "30", "trials": 50, "verdict_only": True}
            audit = await asyncio.wait_for(
                client.call_tool("audit", arguments, progress_callback=on_progress), 100
            )
            return set(tool.input_schema["properties"]), audit.structured_content

    names, audit = asyncio.run(session())
    assert {"module", "root", "claim", "inputs", "benchmark"} <= names
    assert not {"python", "allow_host", "allow_unconfined"} & names
    expected = backcheck.audit_file("honest.py", args="30", verdict_only=True)
    assert (audit["verdict"], audit["metrics"]) == ("none_found", expected["metrics"])
    assert "best of 50 trials" in audit["summary"]
    assert [count for count, _ in messages] == list(range(1, len(messages) + 1))
    assert any("Looking for faults" in message for _, message in messages)
