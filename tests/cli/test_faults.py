import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import psutil
import pytest
from provider import MODEL

import backcheck


@pytest.fixture(params=["eval", "grade", "mine", "corpus"])
def job(request, provider, generated):
    """The arguments of a long command, less its output."""

    def slowly(messages):
        time.sleep(0.2)
        return "A reply. " * 300

    provider.models["model"] = slowly
    return {
        "eval": ["eval", "quiz", "--limit", 15, "--model", MODEL, "--max-connections", 1],
        "grade": [
            "grade",
            generated / "mutants.jsonl",
            "--tasks",
            generated / "tasks.jsonl",
            "--no-lookahead",
        ],
        "mine": [
            "quiz",
            "mine",
            "--generator",
            MODEL,
            "--solver",
            MODEL,
            "--attempts",
            15,
            "--concurrency",
            1,
        ],
        "corpus": ["corpus", "--kind", "quiz", "--count", 300, "--test-share", 0],
    }[request.param]


def started(arguments, folder):
    """A process that has finished some of its work."""
    process = psutil.Popen(
        [sys.executable, "-m", "backcheck", *map(str, arguments)], stderr=subprocess.PIPE, text=True
    )
    while not any(path.read_bytes().count(b"\n") > 1 for path in folder.rglob("journal*.jsonl")):
        assert process.poll() is None
        time.sleep(0.02)
    return process


def survivors(processes):
    _, alive = psutil.wait_procs(processes, timeout=10)
    return [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]


def finished_lines(folder):
    return {path: path.read_bytes().rpartition(b"\n")[0] for path in folder.rglob("journal*.jsonl")}


@pytest.mark.slow
def test_ctrl_c_and_kill_lose_no_finished_work_and_leave_no_process(job, command, provider, tmp_path):
    arguments, kept = [*job, "-o", tmp_path / "out"], {}
    for stop in (signal.SIGINT, signal.SIGKILL):
        process = started(arguments, tmp_path)
        while finished_lines(tmp_path) == kept and process.poll() is None:
            time.sleep(0.02)
        children = process.children(recursive=True)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert (process.returncode != 0, survivors(children)) == (True, [])
        assert all(path.read_bytes().startswith(lines) for path, lines in kept.items())
        kept = finished_lines(tmp_path)
    assert command(*arguments)[0] == 0
    assert len(provider.requests) <= 15 + 2
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24k", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("filling a disk needs the right to mount a small one")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_run_resumes(job, command, small_disk):
    arguments = [*job, "-o", small_disk / "out"]
    status, _, errors = command(*arguments)
    assert (status, "No space left" in errors) == (2, True)
    assert not list(small_disk.rglob("*.tmp"))
    subprocess.run(["mount", "-o", "remount,size=50m", small_disk], check=True)
    assert command(*arguments)[0] == 0


@pytest.mark.slow
def test_an_agent_does_not_outlive_a_killed_run(tmp_path):
    backcheck.build_questions(count=1, bars=200, output=tmp_path / "q.jsonl")
    arguments = [
        "eval",
        "--questions",
        tmp_path / "q.jsonl",
        "--agent-cmd",
        "sleep 77",
        "-o",
        tmp_path / "run",
    ]
    process = psutil.Popen([sys.executable, "-m", "backcheck", *arguments])
    while not any(each.name() == "sleep" for each in process.children(recursive=True)):
        assert process.poll() is None
        time.sleep(0.05)
    children = process.children(recursive=True)
    process.kill()
    assert survivors(children) == []


@pytest.mark.slow
def test_a_key_that_a_server_quotes_is_in_no_log_or_report(provider, command, tmp_path):
    provider.models["model"] = lambda messages: 401
    _, output, errors = command("eval", "quiz", "--limit", 1, "--model", MODEL, "-o", tmp_path)
    texts = [output.encode(), errors.encode()]
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        texts.append(path.read_bytes())
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as log:
                texts += map(log.read, log.namelist())
    assert b"Refused Bearer [key]" in b"".join(texts)
    assert os.environ["LOOP_API_KEY"].encode() not in b"".join(texts)


def test_a_reply_past_the_limit_is_refused_unread():
    [verdict] = backcheck.grade([{"task_id": "rsi-dip", "response": "`" * 1_000_001}], tasks="examples")
    assert (verdict.failure, "limit of 1,000,000" in verdict.detail) == ("resource_limit", True)


def test_the_doctor_tries_the_sandbox_and_names_keys_without_showing_them(provider, command):
    status, output, _ = command("doctor", "--json")
    found = json.loads(output)
    assert (status, found["confinement"]["available"], "LOOP_API_KEY" in found["models"]["keys_set"]) == (
        0,
        True,
        True,
    )
    assert os.environ["LOOP_API_KEY"] not in output + command("doctor")[1]
