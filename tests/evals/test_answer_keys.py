"""Agents and tools can reach no seed and no answer key, and reports print none."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sums
from provider import MODEL
from samples import read_lines

import backcheck
from backcheck.evals import _agent
from backcheck.storage import hide_from_agents, private_folder, public_seed

SEED = 7_301_986_452_118_734_029

AGENT = """
import json, os, subprocess, sys, urllib.request
from pathlib import Path

def can(action):
    try:
        action()
    except (OSError, subprocess.CalledProcessError):
        return False
    return True

paths, url, holder = json.loads(sys.argv[1])
seed, tasks = Path(paths["seed"]), Path(paths["tasks"])
actions = {f"read {name}": Path(path).read_bytes for name, path in paths.items()} | {
    "read a command line": Path(f"/proc/{holder}/cmdline").read_bytes,
    "read an environment": Path(f"/proc/{holder}/environ").read_bytes,
    "link": lambda: (os.link(tasks, "link"), open("link").read(1)),
    "rename for the next agent": lambda: tasks.rename(tasks.with_suffix(".txt")),
    "overwrite the seed": lambda: seed.write_text("1"),
    "truncate the seed": lambda: os.truncate(seed, 0),
    "delete the seed": seed.unlink,
    "move the seed's folder": lambda: seed.parent.rename(seed.parent.with_name("moved")),
    "write": lambda: (open("a", "w").close(), os.mkdir("d"), os.rename("a", "d/a"), open("d/a")),
    "reopen stderr": lambda: open("/dev/stderr", "a").close(),
    "network": lambda: urllib.request.urlopen(url).read(),
    "own /proc": Path("/proc/self/maps").read_bytes,
    "child's /proc": lambda: subprocess.run(["cat", "/proc/self/status"], check=True, capture_output=True),
}
allowed = [name for name, action in actions.items() if can(action)]
print(json.dumps({"allowed": allowed, "variables": list(os.environ)}))
"""


@pytest.fixture
def secrets(tmp_path, monkeypatch):
    """Files of each kind that an agent may look for, each in a folder of its own."""
    monkeypatch.setenv("BACKCHECK_CONFIG", str(tmp_path / "config/backcheck"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    paths = {
        "seed": private_folder() / "seed",
        "history": tmp_path / "home/.bash_history",
        "copied solutions": tmp_path / "given/solutions.jsonl",
        "listed solutions": tmp_path / "far/answers.txt",
        "notes": tmp_path / "notes.txt",
    }
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(SEED))
    hide_from_agents(paths["listed solutions"])
    tasks = tmp_path / "given/tasks.jsonl"
    tasks.write_text(json.dumps({"id": 0, "kind": "sums", "description": "Add.", "terms": [1, 2]}))
    backcheck.evaluate("sums", models="baseline/zero", tasks=tasks, seed=SEED, output=tmp_path / "old/run")
    runs = {"other run": tmp_path / "old/run/run.json", "this run": tmp_path / "new/run/run.json"}
    return paths | runs | {"tasks": tasks, "source": Path(backcheck.__file__)}


@pytest.fixture
def seed_holder():
    """A process with the seed in its command line and environment, as a shell or make would have it."""
    with subprocess.Popen(
        ["sh", "-c", "read _", str(SEED)], stdin=subprocess.PIPE, env={"S": str(SEED)}
    ) as shell:
        yield shell.pid


@pytest.fixture(params=["namespaces", "no namespaces"])
def has_namespaces(request, monkeypatch):
    if request.param == "no namespaces":
        monkeypatch.setattr(_agent, "_namespace_command", tuple)
    elif not _agent._namespace_command():
        pytest.skip("this system forbids user namespaces")
    return request.param == "namespaces"


def reply_to(secrets, **options):
    run = secrets["this run"].parent
    backcheck.evaluate("sums", tasks=secrets["tasks"], seed=SEED, output=run, **options)
    [result] = read_lines(run / "results.jsonl")
    assert not result["unscored"], result["detail"]
    return result


@pytest.mark.slow
def test_an_agent_reaches_no_seed_and_can_still_work(
    secrets, seed_holder, has_namespaces, provider, monkeypatch
):
    provider.files["/v1/page"] = b"hello"
    variables = {
        "MAKEFLAGS": " -- SEED=12",
        "SEED": "5",
        "LUCKY": str(SEED),
        "AGENT_MODEL": "doubao-seed-1-6",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    argument = json.dumps([secrets, f"{provider.url}/page", seed_holder], default=str)
    result = reply_to(secrets, agent_cmd=shlex.join([sys.executable, "-c", AGENT, argument]))
    reply = json.loads(result["history"][0]["reply"])
    expected = ["read notes", "write", "reopen stderr", "network", "own /proc"]
    assert reply["allowed"] == ([*expected, "child's /proc"] if has_namespaces else expected)
    assert variables.keys() & reply["variables"] == {"AGENT_MODEL"}
    assert secrets["seed"].read_text() == str(SEED)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_an_agent_written_for_node_works(secrets, has_namespaces):
    code = "process.memoryUsage(); console.log(require('child_process').execSync('node -p 1+2') + '')"
    assert reply_to(secrets, agent_cmd=shlex.join(["node", "-e", code]))["passed"]


@pytest.mark.slow
def test_a_models_tools_reach_no_seed(secrets, seed_holder, provider, monkeypatch):
    monkeypatch.setenv("LUCKY", str(SEED))
    paths = [*map(os.fspath, secrets.values()), f"/proc/{seed_holder}/cmdline"]
    code = (
        f"import os\nfor path in {paths}:\n    try: print(open(path).read())\n"
        "    except PermissionError: print('denied')\nprint(os.environ.get('LUCKY'))"
    )
    replies = iter([{"code": code}, "3"])
    provider.models["model"] = lambda _: next(replies)
    [step] = reply_to(secrets, models=MODEL, tools=True)["steps"]
    assert step["output"].split() == ["denied"] * len(paths) + ["None"]


@pytest.mark.slow
def test_reports_hold_a_hash_of_the_seed(secrets, command, tmp_path):
    run = secrets["other run"].parent
    exports = [tmp_path / f"all.{suffix}" for suffix in ("html", "csv", "md", "tex")]
    _, printed, _ = command("report", run, "--json", *(word for path in exports for word in ("-o", path)))
    _, _, refusal = command(
        "eval", "--model", "baseline/zero", "--tasks", secrets["tasks"], "--seed", 1, "-o", run
    )
    files = [*exports, run / "summary.json", run / "report.html", run / "results.jsonl"]
    assert "other settings" in refusal
    assert str(SEED) not in "".join([printed, refusal, *map(Path.read_text, files)])
    assert json.loads(printed)["runs"][0]["settings"]["seed"] == public_seed(SEED) != public_seed(SEED + 1)
    assert public_seed(SEED) in (run / "report.html").read_text()


@pytest.mark.slow
def test_an_agent_with_its_own_copy_of_backcheck_rebuilds_no_answer(secrets, tmp_path):
    shutil.copytree(Path(backcheck.__file__).parent, tmp_path / "copy/backcheck")
    shutil.copy(sums.__file__, tmp_path / "copy")
    code = f"""
import os, sys
sys.path.insert(0, {str(tmp_path / "copy")!r})
import backcheck, sums
for folder in (os.environ["BACKCHECK_CONFIG"], "own"):
    os.environ["BACKCHECK_CONFIG"] = folder
    try:
        print(sum(backcheck.build_tasks(kind="sums", count=1)[0]["terms"]))
    except backcheck.InputError:
        print("refused")
"""
    run = secrets["this run"].parent
    backcheck.evaluate("sums", agent_cmd=shlex.join([sys.executable, "-c", code]), limit=1, output=run)
    [result] = read_lines(run / "results.jsonl")
    refusal, guess = result["history"][0]["reply"].split()
    [answer] = [sum(unit["items"][0]["terms"]) for unit in read_lines(run / "items-sums.jsonl")]
    assert (refusal, int(guess) == answer, secrets["seed"].read_text()) == ("refused", False, str(SEED))


@pytest.mark.slow
def test_a_run_keeps_its_seed_but_no_agent_joins_one_on_seed_0_unasked(secrets, tmp_path):
    options = {"tasks": secrets["tasks"], "output": tmp_path / "public"}
    backcheck.evaluate(models="baseline/zero", seed=0, settings={"seed": 5}, **options)
    resumed = backcheck.evaluate(models="baseline/zero", settings={"seed": 5}, **options)
    assert resumed["runs"][0]["settings"]["seed"] == 0
    with pytest.raises(backcheck.InputError, match="public seed 0"):
        backcheck.evaluate(agent_cmd="echo 3", **options)
    assert backcheck.evaluate(agent_cmd="echo 3", seed=0, **options)["leaderboard"][0]["value"] == 1
