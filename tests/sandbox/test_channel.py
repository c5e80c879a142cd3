"""A run puts questions to the host, and runs of one request share the work before their fork point."""

import time

import pytest

from backcheck.sandbox import Limits, Sandbox

HEAD = """
import os, signal, threading
from backcheck.sandbox import _fork_point
from backcheck.sandbox._channel import ask_host
def fork_point(): _fork_point.fork_point(lambda: True)
"""


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox("builtins:eval") as running:
        yield running


def request(code):
    """The code leaves its result in `result`."""
    return f"exec({HEAD + code!r}, names := {{}}) or repr(names['result']).encode()".encode()


@pytest.fixture
def three_runs(sandbox):
    """Return the results of three runs, and the questions that were asked during shared work."""

    def run(code):
        shared = []

        def answer_shared(question):
            shared.append(question)
            return b"shared"

        outcomes = [
            sandbox.run(
                request(code), Limits(), answerer=lambda _, own=own: own, template_answerer=answer_shared
            )
            for own in (b"1", b"2", b"3")
        ]
        assert not any(outcome.stop for outcome in outcomes), outcomes
        return [eval(outcome.result) for outcome in outcomes], shared

    return run


def test_long_messages_arrive_whole(sandbox):
    code = "question = os.urandom(3_000_000)\nresult = [ask_host(question) == question[::-1], ask_host(b'')]"
    assert eval(sandbox.run(request(code), Limits(), answerer=lambda text: text[::-1]).result) == [True, b""]


@pytest.mark.slow
def test_waiting_for_the_host_is_not_the_runs_time(sandbox):
    outcome = sandbox.run(
        request("result = ask_host(b'')"), Limits(seconds=0.5), answerer=lambda _: time.sleep(1) or b"late"
    )
    assert eval(outcome.result) == b"late"


def test_an_error_of_the_host_ends_the_run_and_is_raised(sandbox):
    code = "while True:\n    try: ask_host(b'')\n    except BaseException: pass"
    with pytest.raises(ZeroDivisionError):
        sandbox.run(request(code), Limits(), answerer=lambda _: 1 / 0)
    assert sandbox.run(request("result = 1"), Limits()).result == b"1"


def test_the_work_before_the_fork_point_is_done_once_and_runs_leave_nothing(three_runs):
    code = """
seen = [ask_host(b"setup")]
os.mkdir("logs")
os.chdir("logs")
log = open("log", "wb", 0)
log.write(b"start ")
fork_point()
seen.append(ask_host(b"prices"))
log.write(seen[-1])
open(seen[-1], "w").close()
result = seen, open("log").read(), sorted(os.listdir())
"""
    results, shared = three_runs(code)
    assert shared == [b"setup"]
    assert results == [([b"shared", own.encode()], f"start {own}", [own, "log"]) for own in "123"]


@pytest.mark.parametrize(
    "setup",
    [
        "threading.Thread(target=threading.Event().wait, daemon=True).start(); fork_point()",
        "kept = open('database', 'w+'); fork_point()",
        "pass",
        # These skip the run's own checks, so only the worker's remain.
        "_fork_point._scratch and _fork_point._fork_for_each_run()",
        "_fork_point._open_files = list; threading.Thread(target=signal.pause).start(); fork_point()",
        "import ctypes; f = open('f', 'w+'); f.write('x'); f.flush();"
        "ctypes.CDLL(None).mmap(0, 1, 1, 2, f.fileno(), 0); f.close(); fork_point()",
    ],
)
def test_a_process_that_is_not_isolated_is_no_template(three_runs, setup):
    results, _ = three_runs(f"first = ask_host(b'setup')\n{setup}\nresult = first")
    assert results == [b"1", b"2", b"3"]


def test_neither_a_template_nor_its_copy_may_start_a_process(three_runs):
    code = """
def forks():
    try:
        return os.fork() or os._exit(0)
    except PermissionError:
        return False
before = forks(), ask_host(b"")
fork_point()
result = *before, forks()
"""
    assert three_runs(code)[0] == [(False, b"shared", False)] * 3
