"""The interface of a family: all that `eval` and `report` know of it."""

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
from backcheck.engine import Engine, Scripts
from backcheck.market import Market
from backcheck.options import EvalOptions

_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True)
class Grading:
    """Where and how answers are run."""

    engine: Engine
    market: Market
    lookahead: bool = True
    explains: bool = True
    """Without it, no run is made that serves only a failure's description."""


@dataclass(frozen=True)
class Context:
    """What a run gives each of its families."""

    options: EvalOptions
    engine: Engine
    scripts: Scripts
    market: Market
    judge: Callable[[str], Judge]
    folder: Path | None = None
    """Where generated items are kept, so that they are built once."""
    wants_few: bool = False
    """The embedded model is slow."""

    def count(self, usual: int, *, few: int) -> int:
        return self.options.limit or (few if self.wants_few else usual)

    def items_file(self, name: str) -> Path | None:
        return self.folder and self.folder / f"items-{name}.jsonl"


class Suite(ABC, Generic[_Result]):
    """A family's items in one run, and how each is played."""

    items: Mapping[str, Item | str]
    """A string says why that one cannot be scored."""
    inputs: Mapping[str, str]
    """Fingerprints of what its answers depend on, by a name that a user would understand."""
    settings: Mapping[str, JsonValue]
    baselines: Sequence[str] = ()
    """Those that run when no model is named."""
    judges: Sequence[str] = ()
    deciding_judge: str | None = None
    """The one whose verdict is the last stage of passing."""
    reads_data: bool = False
    scores: Sequence[str] = ("passed",)
    """The fields of a result that Inspect's logs average."""

    @abstractmethod
    def blank(self, **key: Any) -> _Result | None:
        """For a `model`, `mode`, `item` and `epoch`. None if that entrant does not take that one."""

    @abstractmethod
    def is_finished(self, result: _Result) -> bool: ...

    @abstractmethod
    async def play(self, attempt: Attempt[_Result]) -> None:
        """Finish it. Raises `UnscoredError` or `SandboxError` for a fault outside the answer."""

    def line(self, result: _Result) -> _Result:
        """As `results.jsonl` has it."""
        return result

    def left_out(self, result: _Result) -> str | None:
        """Something that an earlier start did, and that this one would drop."""
        return None


class Family(ABC, Generic[_Result]):
    name: str
    result: type[_Result]
    baselines: Mapping[str, str] | Sequence[str] = ()
    """Their names, each of which begins `baseline/`."""
    has_standing_baselines = False
    """They are in every run, whether named or not."""
    measures_judges = False
    had_tools_in_first_release = False
    temperature = 0.1
    """Where the user has set none."""
    listed_as = ""
    """The field of `summary.json` that lists its entrants, where that is not its name."""

    @abstractmethod
    def suite(self, context: Context) -> Suite[_Result]:
        """Raises `InputError` for options that it cannot use."""

    @abstractmethod
    def section(self, entrants: Sequence[Entrant[_Result]]) -> Section:
        """Its part of a report. There may be no entrants."""

    def models(self, options: EvalOptions) -> list[str]:
        """Those of the named ones that take part."""
        return [
            name for name in options.entrants() if not name.startswith("baseline/") or name in self.baselines
        ]
