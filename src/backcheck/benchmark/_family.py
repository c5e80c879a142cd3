"""Defines the interface through which `eval` and `report` use a family.

An item is one task or question. A family is one kind of item, such as `codegen` or `quiz`. A `Suite` holds
the items of one family that a run (one evaluation) asks.
An entrant is a model, agent or baseline under test, where a baseline is an answer that needs no model.
"""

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
    """The settings for grading: the sandboxed engine that runs answers, and the source of prices."""

    engine: Engine
    market: Market
    lookahead: bool = True
    """If false, answers are not tested for look-ahead."""
    explains: bool = True
    """If false, backtests that only explain why an answer failed are skipped, as in training."""


@dataclass(frozen=True)
class Context:
    """The options and shared resources that a run passes to each of its families."""

    options: EvalOptions
    engine: Engine
    market: Market
    judge: Callable[[str], Judge]
    """A function from a model's name to a judge, which is a model that assesses answers."""
    folder: Path | None = None
    """The run's folder, where generated items are kept so that they are built only once."""
    wants_few: bool = False
    """True if the run includes the default local model, which is too slow for the usual number of items."""
    cases: Sequence[Mapping[str, Any]] = ()
    """An edition's records of the cases on which judges are measured. Without them, cases are generated."""

    def count(self, usual: int, *, few: int) -> int:
        """Return the number of items to ask: `--limit` if it was given, or else `usual` or `few`."""
        return self.options.limit or (few if self.wants_few else usual)

    def items_file(self, name: str) -> Path | None:
        """Return the file that caches the generated items called `name`, or None if there is no folder."""
        return self.folder / f"items-{name}.jsonl" if self.folder else None


class Suite(ABC, Generic[_Result]):
    """A family's items in one run, with the logic to ask each of them and grade the answer."""

    items: Mapping[str, Item | str]
    """Maps each id to its item, or to the reason why that item cannot be scored."""
    inputs: Mapping[str, str]
    """Hashes of the items' inputs, by a readable name. A run resumes only if no hash has changed."""
    settings: Mapping[str, JsonValue]
    """The settings that the report shows."""
    baselines: Sequence[str] = ()
    """The baselines that run when no model is named."""
    judges: Sequence[str] = ()
    deciding_judge: str | None = None
    """The judge whose verdict decides whether an answer passes."""
    reads_data: bool = False
    """True if some item uses the prices of `--data`."""
    scores: Sequence[str] = ("passed",)
    """The names of the result's fields whose means are reported in Inspect AI's logs."""

    @abstractmethod
    def blank(self, **key: Any) -> _Result | None:
        """Return an empty result for a `model`, `mode`, `item` and `epoch`, or None to skip that attempt."""

    @abstractmethod
    def is_finished(self, result: _Result) -> bool: ...

    @abstractmethod
    async def play(self, attempt: Attempt[_Result]) -> None:
        """Ask the item and grade the answer, continuing from any work that `attempt.result` holds.

        Raises `UnscoredError` or `SandboxError` for an error that the answer did not cause.
        """

    def line(self, result: _Result) -> _Result:
        """Return the result as it is written to `results.jsonl`."""
        return result

    def left_out(self, result: _Result) -> str | None:
        """Describe any stored work in `result` that this run's options would discard, or return None.

        For example, return "turn 3" if the result has three turns and the run now allows two.
        """
        return None


class Family(ABC, Generic[_Result]):
    """A family is one kind of benchmark item."""

    name: str
    result: type[_Result]
    """The class of the family's results."""
    baselines: Mapping[str, str] | Sequence[str] = ()
    """The names of the family's baselines, each of which begins with `baseline/`."""
    has_standing_baselines = False
    """If true, the baselines take part in every run, even when they are not named."""
    measures_judges = False
    """If true, the models under test are judges, which assess other models' answers."""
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
