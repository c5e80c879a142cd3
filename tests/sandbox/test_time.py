"""A time limit goes by the run's own time. Stopping its process stands in for a machine with no core free."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from samples import BUY_ONCE, TRADES, strategy

from backcheck.engine import Engine
from backcheck.errors import SandboxError

pytestmark = pytest.mark.slow

WORK = "import time\ndef work():\n    while time.process_time() < 0.5: pass\n"
IN_A_THREAD = "import threading\nthread = threading.Thread(target=work)\nthread.start()\nthread.join()"


@pytest.fixture(scope="module")
def brief():
    with Engine(jobs=1, timeout=1) as engine:
        yield engine


@pytest.fixture
def run(brief, bars):
    return lambda top: brief.run(strategy(BUY_ONCE, top=top), bars, cash=10_000, commission=0.001)


@pytest.fixture
def run_starved(brief, bars, run):
    """Keeps the run from any core for longer than the limit and its grace."""
    brief.run(TRADES, bars, cash=10_000, commission=0.001)
    [worker] = [each._process.pid for each in brief._workers._sandbox._workers]
    children = Path(f"/proc/{worker}/task/{worker}/children")

    def starved(top):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(run, top)
            time.sleep(0.1)
            while not (child := children.read_text().strip()):
                time.sleep(0.005)
            os.kill(int(child), signal.SIGSTOP)
            time.sleep(2.3)
            if not running.done():
                os.kill(int(child), signal.SIGCONT)
            return running.result()

    return starved


@pytest.mark.parametrize("call", ["work()", IN_A_THREAD], ids=["alone", "in a thread"])
def test_time_without_a_core_does_not_count(run_starved, call):
    result = run_starved(WORK + call)
    assert (result.failure, result.trades) == (None, 1)


def test_a_run_that_is_given_up_for_lack_of_a_core_has_no_score(run_starved, brief, monkeypatch):
    monkeypatch.setattr(brief, "_limits", replace(brief._limits, wall_seconds=0.4))
    with pytest.raises(SandboxError, match="too busy"):
        run_starved(WORK + "work()")


@pytest.mark.parametrize(
    "top",
    [
        "import time\nwhile True: time.sleep(0.005)",
        "import threading\nthreading.Thread(target=threading.Event().wait).start()\nthreading.Event().wait()",
        "import signal, time\nsignal.signal(signal.SIGALRM, signal.SIG_IGN)\ntime.sleep(1e6)",
        "import time\ntry: time.sleep(1e6)\nexcept BaseException: time.sleep(0.2)",
    ],
    ids=["naps", "threads", "no alarm", "caught alarm"],
)
def test_sleep_counts(run, top):
    assert run(top).failure.name == "timeout"
    assert run("import time; time.sleep(0.1)").failure is None


def test_a_child_that_was_made_ready_under_other_limits_is_not_used(run, brief, monkeypatch):
    code = "import resource; raise ValueError(resource.getrlimit(resource.RLIMIT_CPU)[0])"
    for seconds in (5, 9, 9, 5):
        monkeypatch.setattr(brief, "_limits", replace(brief._limits, seconds=seconds))
        assert run(code).failure.detail.startswith(f"ValueError: {seconds}")


def test_a_run_that_says_it_is_done_and_goes_on_is_ended_with_no_result(run):
    assert run("import os\nos.write(4, b'1')\nwhile True: pass").failure.name == "exited"
    assert run("import os\nos.close(4)\nwhile True: pass").failure.name == "timeout"
