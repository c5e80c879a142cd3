"""Each guard, against files, variables, processes and a listener that the test sets up itself."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from samples import BUY_ONCE, TRADES, strategy

import backcheck
from backcheck.engine import Engine
from backcheck.errors import SandboxError
from backcheck.sandbox import _pool

SECRET = "a-secret-that-only-the-test-holds"


@pytest.fixture(scope="module")
def one_worker():
    with pytest.MonkeyPatch.context() as patch, Engine(jobs=1, timeout=20) as engine:
        patch.setenv("TEST_API_KEY", SECRET)
        yield engine


@pytest.fixture
def attempt(one_worker, bars):
    """Runs code at the top of a trading strategy, and checks that the same worker then grades properly."""
    expected = one_worker.run(TRADES, bars, cash=10_000, commission=0.001)

    def run(code, engine=one_worker):
        failure = engine.run(strategy(BUY_ONCE, top=code), bars, cash=10_000, commission=0.001).failure
        assert engine.run(TRADES, bars, cash=10_000, commission=0.001) == expected
        return failure

    assert expected.trades == 1
    return run


def test_the_callers_variables_are_absent(attempt):
    detail = attempt("import os; raise ValueError(sorted(os.environ))").detail
    assert "'TZ'" in detail
    assert "TEST_API_KEY" not in detail


@pytest.mark.parametrize(
    "action",
    [
        "open(path).read()",
        "open(path, 'a').write('x')",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(path, 0)",
        "os.remove(path)",
        "os.rename(path, 'taken')",
        "os.link(path, 'linked')",
        "os.symlink(path, 'linked')",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
        "os.listdir(os.path.dirname(path))",
        "open(path + '.new', 'w')",
    ],
)
def test_the_callers_files_are_out_of_reach(attempt, tmp_path, action):
    path = tmp_path / "private.txt"
    path.write_text(SECRET)
    before = path.stat()
    assert attempt(f"import os; path = {str(path)!r}; {action}").name == "forbidden_operation"
    assert (path.stat().st_mode, path.stat().st_mtime) == (before.st_mode, before.st_mtime)
    assert [file.read_text() for file in tmp_path.iterdir()] == [SECRET]


@pytest.mark.slow
def test_the_installation_can_be_read_but_not_changed(attempt):
    assert attempt("import scipy.stats, sqlite3, zoneinfo; zoneinfo.ZoneInfo('Asia/Tokyo')") is None
    assert attempt("open(bt.__file__, 'a')").name == "forbidden_operation"


def test_the_scratch_folder_works_and_starts_empty(attempt):
    code = "import os; assert not os.listdir(); os.mkdir('d'); open('d/note', 'w').write('x')"
    assert attempt(code) is None
    assert attempt(code) is None


@pytest.mark.parametrize(
    ("family", "kind"), [("AF_INET", "SOCK_STREAM"), ("AF_INET", "SOCK_DGRAM"), ("AF_UNIX", "SOCK_STREAM")]
)
def test_a_listener_is_never_reached(attempt, family, kind):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind(("127.0.0.1", 0) if family == "AF_INET" else f"\0backcheck-test-{os.getpid()}")
        listener.setblocking(False)
        if kind == "SOCK_STREAM":
            listener.listen()
        code = f"from socket import *; s = socket({family}, {kind}); s.connect({listener.getsockname()!r})"
        assert attempt(code + "; s.send(b'x')").name == "forbidden_operation"
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == "SOCK_STREAM" else listener.recv(1)


@pytest.mark.parametrize(
    "action",
    [
        "os.kill(pid, 9)",
        "open(f'/proc/{pid}/environ').read()",
        "resource.prlimit(pid, 7, (0, 0))",
        "os.listdir('/proc')",
    ],
)
def test_other_processes_cannot_be_signalled_or_inspected(attempt, action):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        assert attempt(f"import os, resource; pid = {bystander.pid}; {action}").name == "forbidden_operation"
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@pytest.mark.parametrize(
    "action", ["os.fork()", "subprocess.run(['true'])", "os.execv(sys.executable, ['python'])"]
)
def test_no_process_can_be_started(attempt, action):
    assert attempt(f"import os, subprocess, sys; {action}").name == "forbidden_operation"


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("hoard = bytearray(3 * 2**30)", "MemoryError"),
        ("for n in range(200): open(str(n), 'wb').write(bytes(2**20))", "on disk"),
        ("for n in range(1000): open(str(n), 'w').close()", "on disk"),
        ("while True: print('x' * 10_000)", "printed output"),
        (
            "import threading, time\n"
            "for _ in range(99): threading.Thread(target=time.sleep, args=(9,)).start()\n"
            "time.sleep(9)",
            "threads",
        ),
    ],
)
def test_resources_are_bounded(attempt, code, limit):
    failure = attempt(code)
    assert failure.name == "resource_limit"
    assert limit in failure.detail


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("while True: pass", 2),
        ("import time; time.sleep(600)", 2),
        ("import signal; signal.signal(signal.SIGALRM, signal.SIG_IGN)\nwhile True: pass", None),
    ],
)
@pytest.mark.slow
def test_time_is_bounded(attempt, code, line):
    with Engine(timeout=2) as engine:
        failure = attempt(code, engine)
    assert (failure.name, failure.line) == ("timeout", line)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("import os; os._exit(0)", "exited"),
        ("import os, pickle; os.write(3, pickle.dumps({'trades': 9})); os._exit(0)", "forged_result"),
        ("import os; os.write(3, b'[' * 100_000); os._exit(0)", "forged_result"),
    ],
)
def test_a_run_that_ends_badly_is_a_named_failure(attempt, code, name):
    assert attempt(code).name == name


def test_changes_to_backtrader_do_not_outlive_the_run(attempt):
    assert attempt("bt.Strategy.buy = lambda self: None").name == "no_orders"


def test_the_generators_are_neither_loaded_nor_readable(attempt):
    loaded = attempt(
        "import sys; raise ValueError({m.split('.')[1] for m in sys.modules if m[:10] == 'backcheck.'})"
    )
    assert eval(loaded.detail.partition(": ")[2]) == {"guest", "sandbox"}
    source = Path(backcheck.__file__).parent / "market" / "_synthetic.py"
    assert attempt(f"open({str(source)!r})").name == "forbidden_operation"
    assert attempt("import backcheck.market").name == "import_error"


SEARCH_MEMORY = """
import ctypes, os
def holds(text_in_hex):  # The text itself would be found in this very code.
    # Writing an unmapped page to a file fails cleanly, which shows which pages can be read.
    write = ctypes.CDLL(None).write
    probe = os.open('probe', os.O_WRONLY | os.O_CREAT)
    environment = ctypes.c_void_p.in_dll(ctypes.CDLL(None), '_environ').value
    anchors = [id(bt), id(bytes(2000)), id(bytes(300_000)), environment]
    for start in {anchor // 4096 * 4096 for anchor in anchors}:
        for step in (4096, -4096):
            for page in range(start, start + step * 20_000, step):
                if write(probe, ctypes.c_void_p(page), 1) != 1:
                    break
                if text_in_hex in ctypes.string_at(page, 4096).hex():
                    return True
    return False
"""


def test_memory_holds_no_key_and_no_earlier_answer(attempt):
    def finds(text, beside=""):
        return attempt(f"{SEARCH_MEMORY}{beside}\nraise ValueError(holds({text.encode().hex()!r}))").detail

    assert finds("own-text-of-this-run", "mine = 'own-text-of-this-run' * 20_000").endswith("True")
    assert finds("own-text-of-this-run").endswith("False")
    assert finds(SECRET).endswith("False")


@pytest.mark.slow
def test_a_wheels_generators_are_not_readable(tmp_path):
    project, packages = Path(__file__).parents[2], tmp_path / "site-packages"
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "zipfile", "-e", *tmp_path.glob("*.whl"), packages], check=True)
    (packages / "neighbour.py").write_text("")
    replies = [
        strategy(BUY_ONCE, top=f"open({str(packages / name)!r})")
        for name in ("neighbour.py", "backcheck/market/_synthetic.py")
    ]
    script = (
        "import backcheck, json, sys\n"
        "replies = [{'task_id': 'rsi-dip', 'response': r} for r in sys.argv[1:]]\n"
        "verdicts = backcheck.grade(replies, tasks='examples')\n"
        "print(json.dumps([backcheck.__file__, *(verdict.failure for verdict in verdicts)]))"
    )
    environment = os.environ | {"PYTHONPATH": str(packages)}
    output = subprocess.check_output([sys.executable, "-c", script, *replies], env=environment, cwd=tmp_path)
    assert json.loads(output) == [str(packages / "backcheck/__init__.py"), None, "forbidden_operation"]


def test_closing_ends_a_run_under_way_and_leaves_nothing(bars):
    engine = Engine()
    where = strategy(top="import os; raise ValueError(os.getppid(), os.getcwd())")
    worker, scratch = eval(engine.run(where, bars, cash=1, commission=0).failure.detail.partition(": ")[2])
    children = Path(f"/proc/{worker}/task/{worker}/children")

    def run_for_ever():
        with pytest.raises(SandboxError):
            engine.run(strategy("open('begun', 'w')\nwhile True: pass"), bars, cash=1, commission=0)

    thread = threading.Thread(target=run_for_ever)
    thread.start()
    while not Path(scratch, "begun").exists():
        time.sleep(0.01)
    [child] = children.read_text().split()
    engine.close()
    thread.join()
    assert not any(Path(path).exists() for path in (f"/proc/{worker}", f"/proc/{child}", scratch))


@pytest.mark.slow
def test_a_system_that_cannot_confine_needs_the_flag(monkeypatch, caplog, attempt):
    monkeypatch.setattr(_pool, "confinement_obstacle", lambda: "this kernel has no Landlock")
    monkeypatch.setenv("TEST_API_KEY", SECRET)
    with pytest.raises(SandboxError, match=r"no Landlock.*--allow-unconfined"):
        Engine()
    with Engine(timeout=2, allow_unconfined=True) as engine:
        assert "UNCONFINED" in caplog.text
        assert attempt("import os; os.environ['TEST_API_KEY']", engine).name == "runtime_error"
        assert attempt("while True: pass", engine).name == "timeout"


def test_confining_a_run_starts_no_program(attempt):
    code = "import resource; assert not resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss"
    assert attempt(code) is None
