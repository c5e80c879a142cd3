"""This module defines the interface of a family, which is all that `eval` and `report` know of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import JsonValue

from backcheck.benchmark._attempts import Attempt, Item, Judge
from backcheck.benchmark._entrants import Entrant
from backcheck.benchmark._results import Result
from backcheck.benchmark._section import Section
from backcheck.engine import Engine
from backcheck.market import Market
from backcheck.options import EvalOptions

_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True)
class Grading:
    """These settings say where and how answers are run."""

    engine: Engine
    market: Market
    lookahead: bool = True
    explains: bool = True
    """If false, the runs that would only describe a failure are skipped."""


@dataclass(frozen=True)
class Context:
    """A context holds what a run gives each of its families."""

    options: EvalOptions
    engine: Engine
    market: Market
    judge: Callable[[str], Judge]
    """Returns the judge that has the given model name."""
    folder: Path | None = None
    """The run's folder, where generated items are kept so that they are built only once."""
    wants_few: bool = False
    """True for a run of the embedded model, which is too slow for the usual number of items."""

    def count(self, usual: int, *, few: int) -> int:
        """Return the number of items to ask: `--limit` if it was given, and otherwise one of the defaults."""
        return self.options.limit or (few if self.wants_few else usual)

    def items_file(self, name: str) -> Path | None:
        return self.folder / f"items-{name}.jsonl" if self.folder else None


class Suite(ABC, Generic[_Result]):
    """A suite holds a family's items in one run, and plays each of them."""

    items: Mapping[str, Item | str]
    """Maps each id to its item, or to the reason why that item cannot be scored."""
    inputs: Mapping[str, str]
    """Fingerprints of what the answers depend on, under names that a user would understand."""
    settings: Mapping[str, JsonValue]
    baselines: Sequence[str] = ()
    """The baselines that run when no model is named."""
    judges: Sequence[str] = ()
    deciding_judge: str | None = None
    """The judge whose verdict decides whether an answer passes."""
    reads_data: bool = False
    scores: Sequence[str] = ("passed",)
    """The fields of a result that Inspect's logs average."""

    @abstractmethod
    def blank(self, **key: Any) -> _Result | None:
        """Return an empty result for a `model`, `mode`, `item` and `epoch`, or None to skip that attempt."""

    @abstractmethod
    def is_finished(self, result: _Result) -> bool: ...

    @abstractmethod
    async def play(self, attempt: Attempt[_Result]) -> None:
        """Finish the attempt. Raises `UnscoredError` or `SandboxError` for an error outside the answer."""

    def line(self, result: _Result) -> _Result:
        """Return the result as it is written to `results.jsonl`."""
        return result

    def left_out(self, result: _Result) -> str | None:
        """Name any stored work in the result that this run's options would discard, such as a later turn."""
        return None


class Family(ABC, Generic[_Result]):
    """A family is one kind of benchmark item."""

    name: str
    result: type[_Result]
    baselines: Mapping[str, str] | Sequence[str] = ()
    """The names of the family's baselines, each of which begins with `baseline/`."""
    has_standing_baselines = False
    """If true, the baselines take part in every run, even when they are not named."""
    measures_judges = False
    temperature = 0.1
    """The temperature to use if the user has set none."""

    @abstractmethod
    def suite(self, context: Context) -> Suite[_Result]:
        """Prepare the items for a run. Raises `InputError` for options that the family cannot use."""

    @abstractmethod
    def section(self, entrants: Sequence[Entrant[_Result]]) -> Section:
        """Return the family's part of a report. There may be no entrants."""

    def models(self, options: EvalOptions) -> list[str]:
        """Return the named entrants that take part: every model, and this family's baselines."""
        return [
            name for name in options.entrants() if not name.startswith("baseline/") or name in self.baselines
        ]
