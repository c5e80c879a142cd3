"""Run as a program: starts an agent, and ends its whole process group if Backcheck dies, even by kill -9."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

if __name__ == "__main__":
    try:
        agent = subprocess.Popen(sys.argv[2:])
    except OSError as error:
        sys.exit(f"it could not be started: {error}")
    while os.getppid() == int(sys.argv[1]):
        with suppress(subprocess.TimeoutExpired):
            sys.exit(abs(agent.wait(0.2)))
    os.killpg(0, signal.SIGKILL)
