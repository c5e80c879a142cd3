"""Confinement on Linux: Landlock decides which files a run can open, seccomp everything else.

Neither needs root or user namespaces, which containers and some distributions withhold.
"""

import ctypes
import os
import platform
import signal
import site
import sys
import sysconfig
import tempfile
import zoneinfo
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = "backcheck-"
_PR_SET_PDEATHSIG = 1
_SYSTEM_FILES = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/dev/urandom",
)


def obstacle() -> str | None:
    """Why this system cannot confine code, or None if it can."""
    if sys.platform != "linux":
        return f"confinement needs Linux, and this is {platform.system()}"
    import landlockpy
    import seccompy

    if platform.machine() not in ("x86_64", "aarch64"):
        return f"confinement needs an x86-64 or ARM64 processor, and this is {platform.machine()}"
    try:
        if not seccompy.supported():
            return "this kernel has no seccomp"
        if not landlockpy.supported():
            return "this kernel has no Landlock (it needs Linux 5.13 or later, with Landlock enabled)"
    except OSError as error:
        return f"this system refuses Landlock or seccomp ({error.strerror})"
    return None


class Confinement:
    """Rules built once in a worker, and entered by each of its children."""

    def __init__(self, scratch: Path) -> None:
        from landlockpy import AccessFS, Ruleset

        from backcheck.sandbox._syscalls import syscall_filter

        read, listing = AccessFS.READ_FILE, AccessFS.READ_DIR
        write = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
        arrange = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
        self._files = Ruleset()
        self._files.allow_path(scratch, read | listing | write | arrange | AccessFS.REFER)
        self._files.allow_path(os.devnull, read | write)
        hidden = _backcheck_folders()
        for root in {path.resolve() for path in _installation() if path.exists()}:
            if root.is_dir():
                self._files.allow_path(root, listing)
            for path in _all_but(root, hidden):
                self._files.allow_path(path, read)
        self._calls = syscall_filter()
        self._libc = ctypes.CDLL(None)

    def enter(self, worker: int) -> None:
        """Confine this process for good, and tie its life to the worker's."""
        self._libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        if os.getppid() != worker:
            raise ProcessLookupError("the worker has gone")
        self._files.restrict()
        self._files.close()
        self._calls.load()


@contextmanager
def reading_rules(secrets: Iterable[Path], exceptions: Iterable[Path]) -> Iterator[int | None]:
    """A Landlock ruleset's descriptor, under which a program can read all but these, Backcheck's own code
    and what the sandbox's runs write. Nothing else is limited. None where this system cannot confine code.
    """
    if obstacle():
        yield None
        return
    from landlockpy import AccessFS, AccessNet, Ruleset

    own, temporary = _backcheck_folders(), Path(tempfile.gettempdir())
    histories = [each.parents[1] / ".git" for each in own if each.parent.name == "src"]
    # The last stands for the folders of workers that have yet to start.
    scratch = [*temporary.glob(f"{SCRATCH_PREFIX}*"), temporary / SCRATCH_PREFIX]
    hidden = {path.resolve() for path in (*secrets, *own, *histories, *scratch)}
    with Ruleset(handled_fs=AccessFS.READ_FILE | AccessFS.REFER, handled_net=AccessNet.NONE) as rules:
        rules.allow_path("/", AccessFS.REFER)  # Landlock still refuses a move that would lay a file open.
        for path in (*_all_but(Path("/"), hidden), *exceptions):
            with suppress(OSError):  # It has gone, or is closed to this user anyway.
                rules.allow_path(path, AccessFS.READ_FILE)
        yield rules.fileno()


def _site_folders() -> list[Path]:
    named = [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return [*named, *map(Path, site.getsitepackages([sys.prefix, sys.base_prefix]))]


def _installation() -> list[Path]:
    """Python, its packages and the libraries that they load. Not projects installed as editable."""
    python = [
        Path(sysconfig.get_path("stdlib")),
        *(Path(root, "lib") for root in (sys.prefix, sys.base_prefix)),
    ]
    return [*python, *map(Path, (*_SYSTEM_FILES, *zoneinfo.TZPATH)), *_site_folders()]


def _backcheck_folders() -> set[Path]:
    """Every copy of Backcheck in reach: it holds the code that makes tasks, markets and answers."""
    copies = [Path(__file__).parents[1], *(folder / "backcheck" for folder in _site_folders())]
    return {copy.resolve() for copy in copies if copy.exists()}


def _all_but(path: Path, hidden: set[Path]) -> Iterator[Path]:
    """The largest subtrees of `path` that hold nothing hidden, since Landlock can only allow."""
    if any(path.is_relative_to(folder) for folder in hidden):
        return
    if not any(folder.is_relative_to(path) for folder in hidden):
        yield path
        return
    hidden = {folder for folder in hidden if folder.is_relative_to(path)}
    for entry in path.iterdir() if os.access(path, os.R_OK) else ():
        if not entry.is_symlink():  # A link opens only if its target is allowed in its own right.
            yield from _all_but(entry, hidden)
