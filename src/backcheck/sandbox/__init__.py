"""Runs Python under limits, in a fresh confined process each time. It knows nothing of trading.

`_pool` is the host's side. `_worker` and the modules that it imports run in the worker processes, which
confine and watch each run. Like the guest, they must work on Python 3.10 without the host's libraries.
"""

from backcheck.sandbox._confinement import paths_open_to_agents
from backcheck.sandbox._limits import MEGABYTE, Limits, Stop
from backcheck.sandbox._pool import Closable, Outcome, Preload, Sandbox, resolve_python

__all__ = [
    "MEGABYTE",
    "Closable",
    "Limits",
    "Outcome",
    "Preload",
    "Sandbox",
    "Stop",
    "paths_open_to_agents",
    "resolve_python",
]
