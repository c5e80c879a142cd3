"""The two forms of strategy, as the look-ahead experiment sees them: bars in, decisions out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Generic, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from backcheck.audit._hints import Hint, names_read, static_hints
from backcheck.engine import Backtest, Decision, Engine, Terms
from backcheck.market import Bars

Floats: TypeAlias = npt.NDArray[np.float64]
_Seen = TypeVar("_Seen")
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Difference:
    bar: int
    with_future: str
    without_future: str
    line: int | None = None


class Subject(ABC, Generic[_Seen]):
    """A strategy, with what it decided on all of `bars` in `seconds`."""

    leads: Sequence[int] = ()
    """Bars on which it was seen to read ahead."""
    acts_at_the_open: bool = False
    """Some of its orders fill on the bar on which they are placed."""

    def __init__(self, engine: Engine, code: str, bars: Bars, seen: _Seen, seconds: float) -> None:
        self.engine, self.code, self.bars, self.seen, self.seconds = engine, code, bars, seen, seconds

    @cached_property
    def hints(self) -> list[Hint]:
        return static_hints(self.code)

    @abstractmethod
    def observe(self, bars: Bars, lengths: Sequence[int], seed: int = 0) -> list[_Seen | None]:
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

    def declines(self, other: _Seen) -> bool:
        """Whether `other` may only mean that it refuses to work on so few bars."""
        return False

    def cheat_on_close(self) -> Difference | None:
        return None


class FunctionSubject(Subject[Floats]):
    call_seconds: float | None = None

    def observe(self, bars: Bars, lengths: Sequence[int], seed: int = 0) -> list[Floats | None]:
        calls = self.engine.call(self.code, bars, lengths, seed=seed, seconds=self.call_seconds)
        return [call.signal for call in calls]

    def decision_bars(self) -> list[int]:
        signal = np.clip(self.seen, -1e9, 1e9)
        turns = np.flatnonzero(np.diff(np.sign(signal), prepend=0))
        return list(map(int, turns if len(turns) > 2 else np.flatnonzero(np.diff(signal, prepend=0))))

    def difference(self, other: Floats, last: int, *, at_the_open: bool = False) -> Difference | None:
        is_same = np.isclose(self.seen[: last + 1], other[: last + 1], rtol=_TOLERANCE, atol=_TOLERANCE)
        if is_same.all():
            return None
        bar = int(np.argmin(is_same))
        return Difference(
            bar, f"a position of {self.seen[bar] + 0:.6g}", f"a position of {other[bar] + 0:.6g}"
        )

    def declines(self, other: Floats) -> bool:
        return not other.any()

    def blame(self, found: Difference, last: int, other_bars: Sequence[Bars]) -> int | None:
        def noted(bars: Bars) -> list[tuple[int, int, str, str]]:
            return self.engine.call(self.code, bars, [len(bars)], noted_bars=last + 1)[0].noted

        ours, read = noted(self.bars), names_read(self.code)
        for bars in other_bars:
            theirs = noted(bars)
            statements, same = {note[:3] for note in theirs}, set(theirs)
            for first, end, name, _ in (note for note in ours if note not in same):
                if name in read and (first, end, name) in statements:
                    return next((hint.line for hint in self.hints if first <= hint.line <= end), first)
        return next((hint.line for hint in self.hints), None)


class ClassSubject(Subject[list[Decision]]):
    """`run` must have been watched."""

    def __init__(
        self, engine: Engine, code: str, bars: Bars, run: Backtest, *, cash: float, commission: float
    ) -> None:
        super().__init__(engine, code, bars, run.reported.decisions, run.seconds)
        self._run, self._cash, self._commission = run, cash, commission
        self.leads = [bar for bar in run.reported.reads_ahead if -1 <= bar < len(bars)]
        self.acts_at_the_open = any(fill.bar == fill.placed for fill in run.fills)

    def observe(self, bars: Bars, lengths: Sequence[int], seed: int = 0) -> list[list[Decision] | None]:
        return self.engine.decisions(
            self.code, bars, lengths, cash=self._cash, commission=self._commission, seed=seed
        )

    def decision_bars(self) -> list[int]:
        # The fills are checked, so a strategy cannot steer the cuts away by what it reports.
        return sorted({fill.placed for fill in self._run.fills} | {each.bar for each in self.seen})

    def difference(self, other: list[Decision], last: int, *, at_the_open: bool = False) -> Difference | None:
        def until(decisions: list[Decision]) -> list[Decision]:
            return [
                each
                for each in decisions
                if each.bar < last or (each.bar == last and (each.is_early or not at_the_open))
            ]

        for ours, theirs in zip_longest(until(self.seen), until(other)):
            if not (ours and theirs and _is_same(ours, theirs)):
                bar = min(each.bar for each in (ours, theirs) if each)
                ours, theirs = (each if each and each.bar == bar else None for each in (ours, theirs))
                line = next(each.line for each in (ours, theirs) if each)
                return Difference(min(max(bar, 0), last), _in_words(ours), _in_words(theirs), line)
        return None

    def blame(self, found: Difference, last: int, other_bars: Sequence[Bars]) -> int | None:
        reads = self._run.reported.reads_ahead
        if earlier := [bar for bar in reads if bar <= found.bar]:
            return reads[max(earlier)]
        hinted = (hint.line for hint in self.hints if not hint.pattern.startswith("cheat"))
        return next(hinted, found.line)

    def cheat_on_close(self) -> Difference | None:
        is_on, closes = False, self.bars.frame["close"].to_numpy()
        for event in self._run.reported.events:
            if isinstance(event, Terms):
                is_on = event.cheat_on_close
            elif is_on and event.event == "fill" and event.kind == "market" and event.placed >= 0:
                later_open = self.bars.frame["open"].iat[event.bar]
                if abs(event.price - closes[event.placed]) <= abs(event.price - later_open):
                    line = next(
                        (hint.line for hint in self.hints if hint.pattern == "cheat-on-close"), event.line
                    )
                    return Difference(
                        event.placed, f"a fill at {event.price:.6g}", f"a fill at {later_open:.6g}", line
                    )
        return None


def _is_same(ours: Decision, theirs: Decision) -> bool:
    figures = zip(ours[3:6], theirs[3:6], strict=True)
    return ours[:3] == theirs[:3] and all(
        math.isclose(a, b, rel_tol=_TOLERANCE) or (math.isnan(a) and math.isnan(b)) for a, b in figures
    )


def _in_words(decision: Decision | None) -> str:
    if decision is None:
        return "no order"
    price = f" at {decision.price:.6g}" if decision.price else ""
    return f"a {decision.action} to {'buy' if decision.size > 0 else 'sell'} {abs(decision.size):g}{price}"
