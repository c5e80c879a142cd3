"""A program that starts a command-line agent, and ends it if Backcheck dies, even by kill -9.

The program limits the agent's access to files with Landlock, a Linux sandboxing feature. Its arguments are
two file descriptors. The first holds the job (the agent's command and allowed paths) as JSON, so that the job
does not show on the command line. The second, the lifeline, is a pipe that Backcheck holds open for as long
as the agent may run.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path


def _confine(usable: list[str], readable: list[str], has_own_proc: bool) -> None:
    """Let this process read and change only the `usable` paths, and also read the `readable` files.

    Writing is limited too. Otherwise an agent could overwrite a seed, or move a secret file to a path that
    the agent of the next item is allowed to read.
    """
    from landlockpy import AccessFS, AccessNet, Ruleset

    file_rights = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    folder_rights = file_rights | AccessFS.REFER
    for name, right in AccessFS.__members__.items():
        if name.startswith(("MAKE_", "REMOVE_")):
            folder_rights |= right
    # If /proc is shared with the host, it shows every process's command line. In that case, allow only the
    # entries without a process id as their name, which include /proc/self.
    system_entries = [path for path in Path("/proc").glob("*") if not path.name.isdigit()]
    with Ruleset(handled_fs=folder_rights, handled_net=AccessNet.NONE) as rules:
        for path in map(Path, [*usable, *(["/proc"] if has_own_proc else system_entries)]):
            with suppress(OSError):  # The path no longer exists, or this user cannot open it.
                rules.allow_path(path, folder_rights if path.is_dir() else file_rights)
        for file in readable:
            rules.allow_path(file, AccessFS.READ_FILE)
        rules.restrict()


def _end_with_backcheck(lifeline: int) -> None:
    os.read(lifeline, 1)  # Nothing is ever written, so this returns only when Backcheck's end closes.
    os.killpg(0, signal.SIGKILL)
    os._exit(1)  # As PID 1 of a namespace, this process survives its own SIGKILL.


def main() -> None:
    job_descriptor, lifeline = map(int, sys.argv[1:])
    with os.fdopen(job_descriptor) as file:
        job = json.load(file)
    confine = None
    if job["usable"] is not None:
        confine = partial(_confine, job["usable"], job["readable"], has_own_proc=os.getpid() == 1)
    try:
        agent = subprocess.Popen(job["command"], preexec_fn=confine)
    except subprocess.SubprocessError:
        sys.exit("it could not be confined")
    except (OSError, ValueError) as error:
        sys.exit(f"it could not be started: {error}")
    # Hold the agent's /proc entry open. Landlock's rule for it would be lost if the kernel dropped the entry
    # from its cache.
    with suppress(OSError):
        os.open(f"/proc/{agent.pid}", os.O_RDONLY)
    threading.Thread(target=_end_with_backcheck, args=(lifeline,), daemon=True).start()
    sys.exit(abs(agent.wait()))


if __name__ == "__main__":
    main()
