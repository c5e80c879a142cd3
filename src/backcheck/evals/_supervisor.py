"""Run as a program: starts an agent, and ends its whole process group if Backcheck dies, even by kill -9.

Its arguments are Backcheck's process id, a Landlock ruleset's descriptor or "-", and the agent's command.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress

_PR_SET_NO_NEW_PRIVS, _LANDLOCK_RESTRICT_SELF = 38, 446

if __name__ == "__main__":
    if sys.argv[2] != "-":
        libc = ctypes.CDLL(None)
        if libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.syscall(
            _LANDLOCK_RESTRICT_SELF, int(sys.argv[2]), 0
        ):
            sys.exit("it could not be confined")
    try:
        agent = subprocess.Popen(sys.argv[3:])
    except OSError as error:
        sys.exit(f"it could not be started: {error}")
    while os.getppid() == int(sys.argv[1]):
        with suppress(subprocess.TimeoutExpired):
            sys.exit(abs(agent.wait(0.2)))
    os.killpg(0, signal.SIGKILL)
