"""Look-ahead, by experiment: a decision must not change when later bars are removed or replaced."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel

from backcheck.audit._hints import Hint
from backcheck.audit.experiments._altering import mirrored, with_trend
from backcheck.audit.experiments._decider import Decider, Difference
from backcheck.market import Bars
from backcheck.storage import map_unordered

_REPLACEMENTS_IF_RANDOM = 24
_GOLDEN = (5**0.5 - 1) / 2
_CUTS_IN_A_BATCH = 40
_SECONDS_IN_A_BATCH = 8
_BARS_IN_A_BATCH = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Budget:
    cuts: int
    alone: int
    """The first so many cuts each get a process that holds no later bar. The rest share processes."""
    replacements: int
    ambushes: int = 0
    """Orders after which the market is made to turn against it. They share one process."""
    seconds: float = 120
    is_thorough: bool = True
    """Whether to test for randomness at the outset, and to use every core."""

    @classmethod
    def for_audit(cls, subject: Decider[Any], cuts: int | None = None) -> Self:
        return cls(
            cuts=cuts or subject.usual_cuts,
            alone=4,
            replacements=4 + 12 * subject.acts_at_the_open,
            ambushes=12,
        )

    @classmethod
    def for_grading(cls, subject: Decider[Any]) -> Self:
        if subject.leads or subject.acts_at_the_open:
            return cls(cuts=24, alone=4, replacements=6, ambushes=4, is_thorough=False)
        return cls(cuts=6 if subject.hints else 0, alone=0, replacements=0, ambushes=2, is_thorough=False)


class Lookahead(BaseModel):
    verdict: Literal["leak", "none_found", "inconclusive"]
    detail: str
    bar: str | None = None
    """The date or time of the first decision that changed."""
    bar_index: int | None = None
    line: int | None = None
    with_future: str | None = None
    without_future: str | None = None
    method: Literal["removed", "replaced", "cheat_on_open", "cheat_on_close"] | None = None
    bars: int = 0
    cuts: int = 0
    """The bars after which the future was taken away, and the strategy then ran."""
    skipped: int = 0
    decisions: int = 0
    decisions_cut: int = 0
    hints: list[Hint] = []


@dataclass(frozen=True)
class _Trial:
    """The strategy is given the bars as they were up to `last`, and after that none or other ones."""

    last: int
    method: Literal["removed", "replaced", "cheat_on_open"]
    trend: int = 0
    """If it is not 0, the other bars rise or fall steeply, and are no mirror image."""
    is_short: bool = False
    """Whether the bars end with that trend."""

    @property
    def has_fewer_bars(self) -> bool:
        return self.method == "removed" or self.is_short


def find_lookahead(subject: Decider[Any], budget: Budget, *, first_scored: int = 0) -> Lookahead:
    """Cuts from the bar `first_scored` on are tried first."""
    return _Experiment(subject, budget, first_scored).run()


class _Experiment:
    def __init__(self, subject: Decider[Any], budget: Budget, first_scored: int) -> None:
        self._subject, self._budget, self._first_scored = subject, budget, first_scored
        self._bars, self._count = subject.bars, len(subject.bars)
        self._decisions = [bar for bar in subject.decision_bars() if 0 <= bar < self._count - 1]
        self._tested: set[int] = set()
        self._skipped: set[int] = set()

    def run(self) -> Lookahead:
        subject, deadline = self._subject, time.monotonic() + self._budget.seconds
        if found := subject.cheat_on_close():
            detail = (
                f"Cheat-on-close is on: an order decided at the close of {self._bars.label(found.bar)} gets "
                f"{found.with_future}, that same close. The next open gives {found.without_future}."
            )
            return self._leak(found, "cheat_on_close", detail, found.line)
        if self._budget.is_thorough and self._varies(self._count - 1, seed=1):
            if self._varies(self._count - 1, seed=0):
                return self._unrepeatable()
            # Fewer bars would draw other random numbers, so later bars are only replaced.
            self._budget = replace(
                self._budget, cuts=0, replacements=min(self._budget.cuts, _REPLACEMENTS_IF_RANDOM)
            )
        for trial, found in self._differences(deadline):
            # A process of its own, and another seed, tell a leak from chance and from state kept
            # between runs.
            if self._alone(trial) != found:
                continue
            if (
                trial.has_fewer_bars
                and not self._varies(trial.last, seed=1)
                and self._alone(trial, seed=1) == found
            ):
                return self._explained(trial, found)
            if self._varies(trial.last, seed=0):
                return self._unrepeatable()
            twin = replace(trial, method="replaced", is_short=False) if trial.has_fewer_bars else trial
            if confirmed := found if twin == trial else self._alone(twin):
                return self._explained(twin, confirmed)
        if not self._tested:
            return self._result("inconclusive", "It fails on every shortened or altered copy of the bars.")
        detail = (
            f"No decision changed when the future was taken away after {len(self._tested):,} of "
            f"{self._count:,} bars, among them {len(self._tested.intersection(self._decisions)):,} of the "
            f"{len(self._decisions):,} on which it acts."
        )
        skipped = f" {len(self._skipped):,} more cuts left too little for it to run on." * bool(self._skipped)
        late = " The search ran out of time." * (time.monotonic() > deadline)
        return self._result("none_found", detail + skipped + late)

    def _differences(self, deadline: float) -> Iterator[tuple[_Trial, Difference]]:
        budget = self._budget
        yield from self._ambushed()
        wanted = max(budget.cuts, budget.replacements) or 2 * (not self._tested)
        chosen = list(islice(self._cuts(wanted), wanted))
        cuts = chosen[: budget.cuts] if budget.replacements else chosen
        size = min(
            _CUTS_IN_A_BATCH,
            _SECONDS_IN_A_BATCH / max(self._subject.seconds, 1e-3),
            _BARS_IN_A_BATCH / self._count,
        )
        size = max(int(size), 1)
        # In rising order, so that nothing a run keeps for the next can hold a later bar.
        batches = [[cut] for cut in cuts[: budget.alone]]
        batches += [sorted(cuts[start : start + size]) for start in range(budget.alone, len(cuts), size)]
        jobs = self._subject.engine.jobs if budget.is_thorough else 1
        for start in range(0, len(batches), jobs):
            if time.monotonic() > deadline:
                break
            group = batches[start : start + jobs]
            done = (
                sorted(map_unordered(self._removed, group, jobs=jobs))
                if jobs > 1
                else [self._removed(group[0])]
            )
            yield from ((_Trial(cut, "removed"), found) for _, each in done for cut, found in each)
        failed = [cut for cut in cuts if cut in self._skipped]
        for cut in dict.fromkeys([*chosen[: budget.replacements], *failed[: max(budget.replacements, 2)]]):
            trial = _Trial(cut, "cheat_on_open" if self._subject.acts_at_the_open else "replaced")
            if time.monotonic() < deadline and (found := self._alone(trial)):
                yield trial, found

    def _ambushed(self) -> Iterator[tuple[_Trial, Difference]]:
        """A crash after a purchase, and a rally after a sale: what sees it coming will not trade."""
        sides, count, trials = self._subject.trades(), self._budget.ambushes, []
        for side in (1, -1):
            bars = [bar for bar in self._decisions if sides.get(bar) == side]
            # Grading takes so few that they had better be early ones, which are quick.
            bars = bars if self._budget.is_thorough else bars[: len(bars) // 4 + 1]
            trials += [
                _Trial(bar, "replaced", -side, is_short=True) for bar in self._spread(bars)[: count // 2]
            ]
        trials.sort(key=lambda trial: trial.last)
        seen = self._subject.decide_on_each(list(map(self._bars_for, trials))) if trials else []
        for trial, each in zip(trials, seen, strict=True):
            if found := self._compare(trial, each):
                yield trial, found

    def _cuts(self, wanted: int) -> Iterator[int]:
        """Each bar once: where it read ahead, where it acts, the bars next to those, and then the rest."""
        subject, acts = self._subject, self._decisions
        read = {max(bar, 0) for bar in subject.leads}
        usual = self._spread(acts)
        leads = chain.from_iterable(
            zip_longest(self._spread(sorted(read.intersection(acts))), usual, self._spread(sorted(read)))
        )
        beside = (bar + step for bar in self._spread(acts) for step in (-1, 1))
        rest = chain.from_iterable(zip_longest(beside, self._spread(range(self._count - 1))))
        seen = set()
        for bar in chain(islice(leads, wanted * 2), rest):
            if bar is not None and 0 <= bar < self._count - 1 and bar not in seen:
                seen.add(bar)
                yield bar

    def _spread(self, bars: Sequence[int]) -> list[int]:
        """In an order of which every beginning covers them evenly, the scored ones first."""
        values = np.asarray(bars, int)
        return list(
            map(
                int,
                values[
                    np.argsort((np.arange(1, len(values) + 1) * _GOLDEN) % 1 + (values < self._first_scored))
                ],
            )
        )

    def _removed(self, cuts: list[int]) -> tuple[list[int], list[tuple[int, Difference]]]:
        seen = self._subject.decide(self._bars, [cut + 1 for cut in cuts])
        compared = (
            (cut, self._compare(_Trial(cut, "removed"), each)) for cut, each in zip(cuts, seen, strict=True)
        )
        return cuts, [(cut, found) for cut, found in compared if found]

    def _alone(self, trial: _Trial, seed: int = 0) -> Difference | None:
        bars = self._bars_for(trial)
        return self._compare(trial, self._subject.decide(bars, [len(bars)], seed)[0])

    def _compare(self, trial: _Trial, seen: Any) -> Difference | None:
        subject = self._subject
        found = (
            None
            if seen is None
            else subject.difference(seen, trial.last, at_the_open=trial.method == "cheat_on_open")
        )
        if seen is None or (found and trial.method == "removed" and subject.declines(seen)):
            self._skipped |= {trial.last} - self._tested
            return None
        self._tested.add(trial.last)
        self._skipped.discard(trial.last)
        return found

    def _bars_for(self, trial: _Trial) -> Bars:
        if trial.method == "removed":
            return replace(self._bars, frame=self._bars.frame.iloc[: trial.last + 1])
        if trial.trend:
            return with_trend(self._bars, trial.last, trial.trend, ends_there=trial.is_short)
        return mirrored(self._bars, trial.last, from_the_open=trial.method == "cheat_on_open")

    def _varies(self, last: int, *, seed: int) -> bool:
        [again] = self._subject.decide(self._bars, [self._count], seed=seed)
        return again is None or self._subject.difference(again, last) is not None

    def _unrepeatable(self) -> Lookahead:
        return self._result(
            "inconclusive",
            "Its decisions differ between two runs on the same bars, with its randomness fixed.",
        )

    def _explained(self, trial: _Trial, found: Difference) -> Lookahead:
        other_bars = [self._bars_for(trial)]
        # Bars of the same length are the better witness: under them, only the prices differ.
        if (
            trial.method == "removed"
            and self._budget.is_thorough
            and self._alone(twin := _Trial(trial.last, "replaced"))
        ):
            other_bars.insert(0, self._bars_for(twin))
        when = self._bars.label(trial.last)
        change = {
            "removed": f"with the bars after {when} removed",
            "replaced": f"with other bars after {when}",
            "cheat_on_open": f"with other prices after the open of {when}",
        }[trial.method]
        detail = (
            f"On {self._bars.label(found.bar)} it decides on {found.with_future}; {change}, on "
            f"{found.without_future}."
        )
        return self._leak(found, trial.method, detail, self._subject.blame(found, trial.last, other_bars))

    def _leak(self, found: Difference, method: str, detail: str, line: int | None) -> Lookahead:
        evidence = {
            "with_future": found.with_future,
            "without_future": found.without_future,
            "method": method,
        }
        return self._result(
            "leak", detail, bar=self._bars.label(found.bar), bar_index=found.bar, line=line, **evidence
        )

    def _result(
        self, verdict: Literal["leak", "none_found", "inconclusive"], detail: str, **evidence: Any
    ) -> Lookahead:
        return Lookahead(
            verdict=verdict,
            detail=detail,
            bars=self._count,
            cuts=len(self._tested),
            skipped=len(self._skipped),
            decisions=len(self._decisions),
            decisions_cut=len(self._tested.intersection(self._decisions)),
            hints=self._subject.hints[:20],
            **evidence,
        )
