"""What every experiment works with: a subject, runs of it side by side, and the time that is left."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel

from backcheck.audit._observation import Observation, regular_steps
from backcheck.engine import Notes
from backcheck.market import Floats, Panel
from backcheck.storage import Progress, Text, map_lazily

FaultKind: TypeAlias = Literal["lookahead", "same_bar", "fill", "hindsight"]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Fault(BaseModel):
    kind: FaultKind
    line: int | None
    evidence: Text
    bar: str | None = None
    """The date or time at which it shows."""


@dataclass(frozen=True)
class Symptom:
    """What an experiment saw, before its line is looked for."""

    kind: FaultKind
    evidence: str
    step: int | None
    """The step at which the runs on the two `panels` differ."""
    panels: tuple[Panel, Panel]
    line: int | None = None
    """Of the order that showed it."""
    is_far: bool = False
    """Whether the bars that mattered came long after."""
    cause: str = ""


class Subject(ABC):
    """A strategy of any form, with what it did on `panel` in `seconds`."""

    code: str
    panel: Panel
    observed: Observation
    seconds: float
    jobs: int
    roots: tuple[set[int], set[str]]
    """The lines and the names at which its result appears."""
    printed_on: int | None = None

    @property
    def runs_in_a_batch(self) -> int:
        return 1

    @abstractmethod
    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        """None where it fails."""

    def notes(self, panel: Panel, step: int, seconds: float) -> Notes:
        """Of what its statements assign for the bars up to that step; none if that takes over `seconds`."""
        return Notes()


class OutOfBudgetError(Exception):
    """There is no time for another run."""


class Lab:
    def __init__(self, subject: Subject, *, seed: int, deadline: float, progress: Progress) -> None:
        self.subject, self.panel, self.seed, self.deadline = subject, subject.panel, seed, deadline
        self.progress, self._lock = progress, threading.Lock()
        self.runs = self.failures = 0
        self.remarks: dict[str, str] = {}
        """What was noticed that is no fault, by name."""

    def observe(self, panel: Panel, seed: int = 0) -> Observation | None:
        return self.observe_all([panel], seed)[0]

    def observe_all(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        self.check_time()
        seen = self.subject.observe(panels, seed)
        with self._lock:
            self.runs += len(seen)
            self.failures += seen.count(None)
        return seen

    def check_time(self) -> None:
        if time.monotonic() + self.subject.seconds > self.deadline:
            raise OutOfBudgetError

    def each(self, label: str, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """In order, and no further ahead than there are workers, so that a caller can stop when it knows."""
        waiting = list(items)
        for done, result in enumerate(map_lazily(work, waiting, jobs=self.subject.jobs), 1):
            self.progress(label, done, len(waiting))
            yield result

    @cached_property
    def moves(self) -> Floats:
        """Each asset's return over each of the observed returns' periods."""
        steps = self.subject.observed.steps
        closes = self.panel.closes(np.append(max(steps[0] - 1, 0), steps))
        with np.errstate(all="ignore"):
            return np.asarray(np.nan_to_num(closes[1:] / closes[:-1] - 1, posinf=0, neginf=0))

    @cached_property
    def exposure(self) -> float:
        """Roughly, the share of the account that it holds when it holds anything."""
        returns = self.subject.observed.returns
        is_held = returns != 0
        moves = float(np.median(np.abs(self.moves[is_held]).mean(axis=0))) if is_held.any() else 0
        return float(np.clip(np.abs(returns[is_held]).mean() / moves, 1e-6, 50)) if moves else 1

    @cached_property
    def persistence(self) -> float:
        """How often a return that is not 0 is followed by another: nearly always, if marked to market."""
        observed = self.subject.observed
        sizes = np.abs(observed.at(np.append(-1, regular_steps(observed.steps, self.panel))))
        is_held = sizes > 1e-3 * sizes.mean()
        return float((is_held[1:] & is_held[:-1]).sum() / max(is_held.sum(), 1))
