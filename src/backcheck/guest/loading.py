"""Loads untrusted code inside the sandbox, limits its time, and describes the errors that it raises."""

import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from backcheck.guest.location import MAIN_FILE, error_location
from backcheck.guest.request import MAX_MESSAGE, STRATEGY_FILE, Helpers
from backcheck.guest.seeding import fix_randomness

# Inside the sandbox, `backcheck/sandbox/__init__.py` is not run, so this must come from the private module.
from backcheck.sandbox._clock import own_seconds

_CODING_LINE = re.compile(r"^[ \t]*#.*coding[:=].*", re.MULTILINE)
_MIN_ALARM_SECONDS = 0.02
"""The least time between two alarms, so that they do not come ever faster as the deadline nears."""


class OutOfTime(BaseException):
    """Ends a run just before the sandbox would kill it, so that the report can name the line being run."""


def compile_strategy(code: Any) -> CodeType:
    """Compile source text or a syntax tree under the file name that marks untrusted code."""
    result: CodeType = compile(code, STRATEGY_FILE, "exec", dont_inherit=True)
    return result


def load_module(code: CodeType, helpers: Helpers | None = None, **names: object) -> dict[str, Any]:
    """Run the code as a module named "strategy", with `names` predefined, and return its globals."""
    if helpers and helpers.texts:
        _provide(helpers)
    module = sys.modules["strategy"] = ModuleType("strategy")  # Backtrader's metaclasses need this.
    vars(module).update(names)
    exec(code, vars(module))
    return vars(module)


def _provide(helpers: Helpers) -> None:
    """Make the helper modules importable, and forget those that an earlier backtest loaded."""
    root = Path(os.environ["TMPDIR"], "project")
    if not root.exists():
        for file, text in helpers.texts.items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            # The text is decoded already, so its coding line no longer holds.
            (root / file).write_text(_CODING_LINE.sub("#", text, count=1))
        sys.path[:0] = [str(root / folder) for folder in helpers.import_path]
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if isinstance(module, ModuleType) else "").startswith(f"{root}/"):
            del sys.modules[name]


@contextmanager
def time_limit(seconds: float, seed: int) -> Iterator[None]:
    """Seed all randomness, and raise `OutOfTime` in the block once it has used up `seconds`.

    Time spent computing or sleeping counts towards the limit. Time spent waiting for a free core does not.
    """
    fix_randomness(seed)
    # scikit-learn uses threadpoolctl, which would try to read /proc. The sandbox forbids that.
    if threadpoolctl := sys.modules.get("threadpoolctl"):
        vars(threadpoolctl)["_HAS_PROCFS"] = False
    deadline = own_seconds() + seconds
    is_running = True

    def stop_if_due(signal_number: int, frame: FrameType | None) -> None:
        """Raise `OutOfTime` if the time is used up, or else set the alarm again.

        The alarm counts wall time, so on a busy machine it rings before the run has used up its own time.
        """
        if not is_running:
            return
        if (seconds_left := deadline - own_seconds()) <= 0:
            raise OutOfTime
        signal.setitimer(signal.ITIMER_REAL, max(seconds_left, _MIN_ALARM_SECONDS))

    signal.signal(signal.SIGALRM, stop_if_due)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        is_running = False
        signal.setitimer(signal.ITIMER_REAL, 0)


def discard_output() -> None:
    """Discard what is printed from now on.

    Several backtests may share one process, and together they could exceed its limit on output.
    """
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def strategy_line(frame: FrameType | None) -> int | None:
    """Return the line of the strategy that `frame` is running, or was called from."""
    while frame is not None and frame.f_code.co_filename != STRATEGY_FILE:
        frame = frame.f_back
    return (frame.f_lineno or None) if frame else None


def describe_error(error: BaseException) -> dict[str, Any]:
    """Describe `error` with the fields of `Raised`, the pydantic model that the host validates."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    file, line = error_location(error) or (MAIN_FILE, _indicator_source_line(frames))
    message = ""
    with suppress(Exception):  # An exception's own __str__ can fail.
        message = str(error)[:MAX_MESSAGE].encode(errors="replace").decode()
    return {
        "type": type(error).__name__[:MAX_MESSAGE],
        "message": message,
        "file": file,
        "line": line,
        "is_in_numba": any(map(_is_numba_code, frames)),
        "raised_in": frames[-1].f_code.co_name[:MAX_MESSAGE],
    }


def _is_numba_code(frame: FrameType) -> bool:
    return frame.f_code.co_name.endswith("_nb") or "/numba/" in frame.f_code.co_filename


def _indicator_source_line(frames: list[FrameType]) -> int | None:
    """Return the source line that created the Backtrader indicator in which an error was raised.

    Indicators are computed after the strategy's `__init__` has returned, so no frame of the strategy is on
    the stack. `backtrader/run.py` therefore stores the line on each indicator as `_built_at_line`.
    """
    for frame in reversed(frames):
        with suppress(TypeError, KeyError):
            if line := vars(frame.f_locals["self"])["_built_at_line"]:
                return int(line)
    return None
