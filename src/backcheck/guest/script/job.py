"""Defines the plain data that the host (the process outside the sandbox) sends in to run a user's script.

The script cannot reach the network or the user's files. It asks the host for them during the run, through
`Requests`.
"""

import json
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from backcheck.guest.late_imports import import_ahead
from backcheck.guest.prices import Assets
from backcheck.guest.script.survey import Target
from backcheck.sandbox._channel import ask_host
from backcheck.sandbox._fork_point import fork_point

Floats: TypeAlias = npt.NDArray[np.float64]
_MAX_REMARK_LENGTH = 400
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls", ".feather", ".pkl", ".pickle"),
    *(".db", ".sqlite", ".sqlite3", ".csv.gz", ".csv.zip"),
)


class Entry(NamedTuple):
    """What a program may learn about a file or folder without opening it."""

    is_folder: bool
    size: int
    modified: float


@dataclass
class Job:
    """What stays the same in every run of one script."""

    code: str
    name: str
    """The main file's path from the working folder."""
    modules: dict[str, str]
    """The text of each module that the audit has edited, by its path from the project's root."""
    inputs: list[str]
    """The answers to the script's calls of `input()`."""
    calls_strategy: bool = False
    """True if the code defines `strategy(df)`, which is then called on the first asset."""
    arguments: list[str] = field(default_factory=list)
    folder: str = "/a/b/c/script"
    """The working folder. Text with no file gets this one, which is deep enough for "../../data"."""
    import_path: list[str] = field(default_factory=list)
    """The folder to search for modules before the installed libraries, and then those to search after."""
    module: str | None = None
    """The main file's full name, if it runs as `python -m` would run it."""
    now: float = field(default_factory=time.time)
    """The time at which every run seems to start."""
    skips_drawing: bool = True
    """Whether reruns skip charts and tear sheets. It is False if the script turns out to need them."""
    late_imports: list[str] | None = None
    """The libraries' modules that a rerun imports beyond its worker's, or None before the first rerun."""
    with_adj_close: bool = False
    """True if the `df` that is passed to `strategy` has an Adj Close column."""
    capitals: list[float] = field(default_factory=list)
    """The round amounts of money that appear in the code. Any of them may be the starting capital."""


@dataclass(frozen=True)
class Variation:
    """What differs from one run of a script to the next."""

    seconds: float
    """The time limit."""
    seed: int = 0
    targets: tuple[Target, ...] = ()
    """The series to report as results. With none, the run is a survey: it summarises every series."""
    expression: str | None = None
    """The expression that the user gave as `--equity`, which a survey tries to evaluate."""
    follows_loops: bool = False
    """True if a survey should also record how variables change inside loops, to rebuild an equity curve."""
    lists_positions: bool = False
    """True if a run with targets should also report each variable that may hold the positions."""
    noted: tuple[int, int, int, int] | None = None
    """If set, the run hashes what each statement assigns for the early bars (see `guest/notes.py`).

    The early bars are those up to a cut-off time. The tuple is (cut-off time in microseconds, number of later
    bars, minimum rows, maximum rows). The last two bound the length of a series that has a row for each bar.
    """


class Interruption(BaseException):
    """Ends a script early. A script that catches it merely runs for longer."""


@dataclass
class Requests:
    """What the script has asked for in this run."""

    job: Job
    send: Callable[[bytes], bytes] = ask_host
    """Takes a question to the host, and returns the pickled answer."""
    used: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    """Each ticker and file that was read.

    A file maps to None. A ticker maps to the times of the first and the last bar that the script received, in
    microseconds. If it received no bars, the ticker maps to the empty range (0, -1).
    """
    tickers: dict[str, int | None] = field(default_factory=dict)
    """The answer to each call of `ticker` so far."""

    def ask(self, kind: str, name: str, payload: bytes = b"") -> Any:
        """Return the host's answer, which is the same in every run. `kind` says what `name` names."""
        question = json.dumps([False, kind, name]).encode() + b"\n" + payload
        return pickle.loads(self._recorded.get(question) or self.send(question))

    @cached_property
    def _recorded(self) -> dict[bytes, bytes]:
        """The host's short answers to earlier runs, by their questions."""
        recorded: dict[bytes, bytes] = pickle.loads(self.send(json.dumps([False, "recorded", ""]).encode()))
        return recorded

    def ask_altered(self, kind: str, name: str) -> Any:
        """Return the host's answer for this run alone, such as the multipliers of an asset's prices.

        Runs are alike until their first such question, so the work before it is done once for all of them.
        """
        fork_point(partial(import_ahead, self.job.late_imports or []))
        return pickle.loads(self.send(json.dumps([True, kind, name]).encode()))

    def remark(self, text: str) -> None:
        """Tell the user what the script asked for and did not get.

        The host is told at once, since it may end the run over a later request that this one explains.
        """
        self.ask("remark", text[:_MAX_REMARK_LENGTH].encode(errors="replace").decode())

    @cached_property
    def assets(self) -> Assets:
        return Assets(self.ask_altered)

    def use(self, key: str) -> None:
        """Record that the script has read a file or an HTTP reply."""
        if key not in self.used:
            self.used[key] = None
            self.assets.refresh()

    def ticker(self, key: str) -> int | None:
        """Return the index among `assets` of a ticker such as "SPY 1d", or None if it has no prices."""
        if key not in self.tickers:
            self.tickers[key] = self.ask("ticker", key)
            self.assets.refresh()
        return self.tickers[key]
