"""A strategy that Backcheck runs itself, as the truncation experiment sees it: bars in, decisions out."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from backcheck.audit._hints import Hint, static_hints
from backcheck.audit.experiments._lab import Subject
from backcheck.engine import Engine
from backcheck.market import Asset, Bars, Panel

_Seen = TypeVar("_Seen")


@dataclass(frozen=True)
class Difference:
    bar: int
    with_future: str
    without_future: str
    line: int | None = None


class Decider(Subject, Generic[_Seen]):
    """A class or a function: a subject whose decisions can be seen, with those on all of `bars`."""

    usual_cuts = 200
    leads: Sequence[int] = ()
    """Bars on which it was seen to read ahead."""
    acts_at_the_open: bool = False
    """Some of its orders fill on the bar on which they are placed."""

    def __init__(self, engine: Engine, code: str, bars: Bars, seen: _Seen, seconds: float) -> None:
        self.engine, self.code, self.bars, self.seen, self.seconds = engine, code, bars, seen, seconds
        self.panel, self.jobs = Panel((Asset(bars),)), engine.jobs

    @cached_property
    def hints(self) -> list[Hint]:
        return static_hints(self.code)

    @abstractmethod
    def decide(self, bars: Bars, lengths: Sequence[int], seed: int = 0) -> list[_Seen | None]:
        """Its decisions on the first so many bars, for each length; None where it fails."""

    @abstractmethod
    def decision_bars(self) -> list[int]:
        """Where it changes its mind, the clearest changes first if they differ."""

    @abstractmethod
    def difference(self, other: _Seen, last: int, *, at_the_open: bool = False) -> Difference | None:
        """The first decision, up to the close or the open of bar `last`, that is not the same in `other`."""

    @abstractmethod
    def blame(self, found: Difference, last: int, other_bars: Sequence[Bars]) -> int | None:
        """The line at which later bars came in. `other_bars` are those that gave another decision."""

    def decide_on_each(self, markets: Sequence[Bars]) -> list[_Seen | None]:
        return [self.decide(bars, [len(bars)])[0] for bars in markets]

    def trades(self) -> dict[int, int]:
        """The bars on which it places an order, with 1 for a purchase and -1 for a sale."""
        return {}

    def declines(self, other: _Seen) -> bool:
        """Whether `other` may only mean that it refuses to work on so few bars."""
        return False

    def cheat_on_close(self) -> Difference | None:
        return None
