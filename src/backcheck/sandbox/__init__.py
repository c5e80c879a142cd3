"""Runs Python under limits, in a fresh confined process each time. Nothing here is about trading.

The host is the process that asks for a run, and `_pool` and `_worker_handle` hold its code. A worker is a
long-lived process that forks, confines and watches one child for each run. `_worker` and the modules that it
imports run in a worker. A worker may be a user's own Python, so those modules must work on Python 3.10
without Backcheck's dependencies.
"""

from backcheck.sandbox._confinement import paths_open_to_agents
from backcheck.sandbox._interpreters import spare_interpreters
from backcheck.sandbox._limits import MEGABYTE, Limits, Stop
from backcheck.sandbox._pool import Closable, Sandbox, resolve_python
from backcheck.sandbox._worker_handle import Answerer, Outcome, Preload

__all__ = [
    "MEGABYTE",
    "Answerer",
    "Closable",
    "Limits",
    "Outcome",
    "Preload",
    "Sandbox",
    "Stop",
    "paths_open_to_agents",
    "resolve_python",
    "spare_interpreters",
]
