"""Starts the interpreters that become workers. This module runs in the host, Backcheck's main process."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import IO

# The program that a worker starts with. It imports the modules that its arguments name, and then waits for
# settings. A worker may be a user's own Python, so the program loads Backcheck and the confinement libraries
# by their paths. It replaces `backcheck` and `backcheck.sandbox` with empty packages, because their
# `__init__` files import libraries that only the host has.
_BOOTSTRAP = """
import sys
sys.path[:] = filter(None, sys.path)
import contextlib, importlib.util, json, os, site, socket, types
for name in sys.argv[1:]:
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
with socket.socket(fileno=os.dup(0)) as host:
    length = int.from_bytes(host.recv(8, socket.MSG_WAITALL), "little")
    setup = json.loads(host.recv(length, socket.MSG_WAITALL))
os.environ.update(setup["variables"])
for folder in setup["user_sites"]:
    site.addsitedir(folder)
sys.path[:0] = [path for path in setup["paths"] if path not in sys.path]
for name, folder in setup["empty_packages"].items():
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
for name, file in setup["libraries"].items():
    spec = importlib.util.spec_from_file_location(name, file)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
from backcheck.sandbox._worker import serve
serve(setup["handler"], setup["required"], setup["modules"], setup["confined"])
"""
_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "Agg",
    "TQDM_DISABLE": "1",
    # One thread per run: parallel runs already fill the cores, and thread pools do not survive a fork.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",
    # These allocators reserve address space by the gigabyte, which the memory limit would count.
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # Keep freed memory for reuse. Getting it back from the kernel takes page faults, which are slow in a VM.
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(8 * 2**20),
}

_spares: list["Interpreter"] = []


class Interpreter:
    """A fresh Python that inherits no memory, variables or files. `python` is None for this process's own."""

    def __init__(self, python: str | None, modules: Collection[str] = ()) -> None:
        self.modules = set(modules)
        """What it imports before it knows its settings."""
        command = [python] if python else [sys.executable, "-s"]
        environment = _ENVIRONMENT | {"TMPDIR": tempfile.gettempdir()}
        if "LD_LIBRARY_PATH" in os.environ:  # Some builds of Python cannot start without it.
            environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        self.control, worker_end = socket.socketpair()
        self.stderr_file = memory_file()
        with worker_end:
            self.process = subprocess.Popen(
                [*command, "-c", _BOOTSTRAP, *modules],
                stdin=worker_end.fileno(),
                stdout=self.stderr_file,
                stderr=self.stderr_file,
                env=environment,
                cwd="/",
                start_new_session=True,
            )


def take_interpreter(python: str | None, modules: Collection[str]) -> Interpreter:
    """Return a spare interpreter that has imported nothing but some of `modules`, or else start one."""
    with suppress(IndexError):
        if python is None and _spares[-1].modules.issubset(modules):
            return _spares.pop()
    return Interpreter(python)


@contextmanager
def spare_interpreters(count: int, modules: Collection[str]) -> Iterator[None]:
    """Start interpreters for the next workers now, so that they import `modules` while the host loads."""
    _spares.extend(Interpreter(None, modules) for _ in range(count))
    try:
        yield
    finally:
        while _spares:
            spare = _spares.pop()
            with spare.control, spare.stderr_file, spare.process:
                spare.process.kill()


def memory_file() -> IO[bytes]:
    """Return a temporary file, in memory if possible, so that a full disk is not blamed on the code."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("backcheck"), "w+b")
    return tempfile.TemporaryFile()
