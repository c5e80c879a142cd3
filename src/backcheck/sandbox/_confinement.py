"""Confines sandboxed code on Linux. Landlock limits the files it can open, and seccomp its system calls.

Landlock and seccomp are features of the kernel. Neither needs root or user namespaces, which containers and
some distributions do not allow.

A worker is a long-lived process that forks one child for each run of sandboxed code. Each worker has a
temporary folder, called its scratch folder. A run may write files only in that folder.
"""

import ctypes
import os
import platform
import signal
import site
import socket
import sys
import sysconfig
import tempfile
import zoneinfo
from collections.abc import Iterable, Iterator
from pathlib import Path

from backcheck.sandbox._limits import PR_SET_PDEATHSIG

SCRATCH_PREFIX = "backcheck-"
_SYSTEM_FILES = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/dev/urandom",
)


def confinement_obstacle() -> str | None:
    """Return why this system cannot confine code, or None if it can."""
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
    """The sandbox's rules. A worker builds them once, and each forked child applies them with `enter`."""

    def __init__(self, scratch: Path) -> None:
        from landlockpy import AccessFS, Ruleset

        from backcheck.sandbox._syscalls import syscall_filter

        write = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
        create_and_remove = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
        self._file_rules = Ruleset()
        self._file_rules.allow_path(
            scratch, AccessFS.READ_FILE | AccessFS.READ_DIR | write | create_and_remove | AccessFS.REFER
        )
        self._file_rules.allow_path(os.devnull, AccessFS.READ_FILE | write)
        hidden = _backcheck_folders()
        for root in {path.resolve() for path in _installation_paths() if path.exists()}:
            if root.is_dir():
                self._file_rules.allow_path(root, AccessFS.READ_DIR)
            for path in _subtrees_without(root, hidden):
                self._file_rules.allow_path(path, AccessFS.READ_FILE)
        self._syscall_filter = syscall_filter()
        self._libc = ctypes.CDLL(None)

    def enter(self, worker_pid: int, template_channel: socket.socket | None = None) -> None:
        """Confine this process irreversibly, and have it killed when its worker ends.

        A template may fork whenever the worker allows it. The descriptor through which the worker does so is
        sent over `template_channel`.
        """
        self._libc.prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        if os.getppid() != worker_pid:
            raise ProcessLookupError("the worker has gone")
        self._file_rules.restrict()
        self._file_rules.close()
        if template_channel is None:
            self._syscall_filter.load()
            return
        from backcheck.sandbox._syscalls import fork_filter, syscall_filter

        with fork_filter().load() as listener:  # type: ignore[union-attr]
            socket.send_fds(template_channel, [b"1"], [listener.fileno()])
        syscall_filter(may_fork=True).load()


def paths_open_to_agents(secrets: Iterable[Path]) -> list[Path] | None:
    """Return the paths that an external coding agent may use, or None if this system cannot confine it.

    They cover everything but `secrets`, Backcheck's source, the sandbox's scratch folders and `/proc`.
    """
    if confinement_obstacle():
        return None
    sources = _backcheck_folders()
    git_folders = [source.parents[1] / ".git" for source in sources if source.parent.name == "src"]
    temporary = Path(tempfile.gettempdir())
    # Scratch folders that are created later must be hidden too. So also hide a made-up path in the temporary
    # folder. The temporary folder is then never allowed as a whole, and only its present entries are allowed.
    scratch = [*temporary.glob(f"{SCRATCH_PREFIX}*"), temporary / SCRATCH_PREFIX]
    hidden = {path.resolve() for path in (*secrets, *sources, *git_folders, *scratch, Path("/proc"))}
    return list(_subtrees_without(Path("/"), hidden))


def _site_folders() -> list[Path]:
    on_path = [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return [*on_path, *map(Path, site.getsitepackages([sys.prefix, sys.base_prefix]))]


def _installation_paths() -> list[Path]:
    """List Python, its packages and the libraries that they load, but not projects installed as editable."""
    python = [
        Path(sysconfig.get_path("stdlib")),
        *(Path(root, "lib") for root in (sys.prefix, sys.base_prefix)),
    ]
    return [*python, *map(Path, (*_SYSTEM_FILES, *zoneinfo.TZPATH)), *_site_folders()]


def _backcheck_folders() -> set[Path]:
    """Return every importable copy of Backcheck. Its source could reveal the answers to benchmark tasks."""
    copies = [Path(__file__).parents[1], *(folder / "backcheck" for folder in _site_folders())]
    return {copy.resolve() for copy in copies if copy.exists()}


def _subtrees_without(root: Path, hidden: set[Path]) -> Iterator[Path]:
    """Yield the largest subtrees of `root` that contain no hidden path.

    Landlock has only allow rules, so the way to hide a path is to allow everything around it.
    """
    if not hidden.isdisjoint([root, *root.parents]):
        return
    hidden_below: dict[Path, set[Path]] = {}
    for path in hidden:
        if path.is_relative_to(root):
            hidden_below.setdefault(root / path.parts[len(root.parts)], set()).add(path)
    if not hidden_below:
        yield root
        return
    # If a folder cannot be listed, such as /home on a shared machine, only the entries that lead to a hidden
    # path are known. Descend into those.
    entries = root.iterdir() if os.access(root, os.R_OK | os.X_OK) and root.is_dir() else hidden_below
    for entry in entries:
        if entry in hidden_below:
            yield from _subtrees_without(entry, hidden_below[entry])
        elif not entry.is_symlink():  # Skip links, since allowing a link would allow its target.
            yield entry
