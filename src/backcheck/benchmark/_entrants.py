"""Results sorted by who gave them, and the figures that every family has of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from backcheck.benchmark._results import Result
from backcheck.stats.rates import Rate, paired_difference, sign_test
from backcheck.storage import RunInfo, Usage

_Result = TypeVar("_Result", bound=Result, covariant=True)
_Item = TypeVar("_Item")


class Standing(BaseModel):
    """Each family adds its own figures."""

    label: str
    model: str
    run: str
    suite: str
    items: int
    unscored: int
    unscored_reasons: dict[str, int]
    usage: Usage
    cost: float | None


class Comparison(BaseModel):
    """`first` minus `second`, on the items that both had with the same prompt and bars."""

    first: str
    second: str
    stage: str
    difference: Rate
    wins: int
    losses: int
    p_value: float
    p_holm: float = 1
    """Corrected for the number of pairs in its family's leaderboard."""


@dataclass(frozen=True)
class Entrant(Generic[_Result]):
    """One model, with its settings and tools, in one run."""

    label: str
    info: RunInfo
    results: Sequence[_Result]

    def standing(self) -> dict[str, Any]:
        """The fields of a `Standing`."""
        first, usage = self.results[0], sum((each.usage for each in self.results), Usage())
        reasons = Counter(each.detail.removeprefix("Unscored: ") for each in self.results if each.unscored)
        return {
            "label": self.label,
            "model": first.model,
            "run": self.info.name,
            "suite": first.suite,
            "items": len(self.results),
            "unscored": reasons.total(),
            "unscored_reasons": dict(reasons.most_common()),
            "usage": usage,
            "cost": self.info.cost(first.model, usage),
        }

    def outcomes(self, measure: str) -> dict[str, list[Any]]:
        """For each item, that field in each epoch in which it is known."""
        known = (each for each in self.results if getattr(each, measure, None) is not None)
        items = grouped(known, lambda each: each.unit)
        return {item: [getattr(each, measure) for each in epochs] for item, epochs in items.items()}

    def shares(self, measure: str) -> list[float]:
        return [fmean(epochs) for epochs in self.outcomes(measure).values()]

    def by(self, name: str) -> "dict[str, Entrant[_Result]]":
        groups = grouped(
            self.results, lambda each: None if getattr(each, name) is None else str(getattr(each, name))
        )
        return {value: Entrant(self.label, self.info, results) for value, results in groups.items()}


def entrants(runs: Iterable[tuple[RunInfo, Iterable[_Result]]]) -> list[Entrant[_Result]]:
    groups = [
        (info, *group) for info, lines in runs for group in grouped(lines, lambda line: line.entrant).items()
    ]
    appearances = Counter(name for _, name, _ in groups)
    return [
        Entrant(name if appearances[name] == 1 else f"{name} ({info.name})", info, results)
        for info, name, results in groups
    ]


def compared(first: Entrant[Any], second: Entrant[Any], measure: str) -> Comparison | None:
    ours, theirs = first.outcomes(measure), second.outcomes(measure)
    if not (differences := [fmean(ours[item]) - fmean(theirs[item]) for item in ours if item in theirs]):
        return None
    wins, losses = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    return Comparison(
        first=first.label,
        second=second.label,
        stage=measure,
        difference=paired_difference(differences),
        wins=wins,
        losses=losses,
        p_value=sign_test(wins, losses),
    )


def grouped(items: Iterable[_Item], key: Callable[[_Item], str | None]) -> dict[str, list[_Item]]:
    """Items whose key is None are left out."""
    groups = defaultdict(list)
    for item in items:
        if (name := key(item)) is not None:
            groups[name].append(item)
    return groups


def percent(rate: Rate | None) -> str:
    if rate and rate.low == rate.high:  # One value gives no interval.
        return f"{rate.value:.0%}"
    return f"{rate.value:.0%} ({rate.low * 100:.0f}-{rate.high * 100:.0f})" if rate else "unscored"
