"""Groups a benchmark's results by entrant, which is the model, agent or baseline that gave them.

An item is one task or question, and an epoch is one independent repeat of it. A result is unscored if an
error outside the answer, such as a failed call, stopped its grading.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from backcheck.benchmark._results import Result
from backcheck.stats.rates import Rate
from backcheck.storage import RunInfo, Usage

_Result = TypeVar("_Result", bound=Result, covariant=True)
_Item = TypeVar("_Item")

# With this many decimals, a rate of one in a million still differs from 0%.
_MAX_DECIMALS = 4


class Standing(BaseModel):
    """One entrant's row in the report on a benchmark family. Each family's subclass adds its own metrics."""

    label: str
    model: str
    run: str
    suite: str
    """The family's name."""
    items: int
    """The number of results, which counts an item once for each epoch."""
    unscored: int
    unscored_reasons: dict[str, int]
    usage: Usage
    cost: float | None


@dataclass(frozen=True)
class Entrant(Generic[_Result]):
    """An entrant is one model, with its settings and tools, in one run."""

    label: str
    info: RunInfo
    results: Sequence[_Result]

    def standing(self) -> dict[str, Any]:
        """Return the fields of a `Standing`."""
        first = self.results[0]
        usage = sum((result.usage for result in self.results), Usage())
        reasons = Counter(
            result.detail.removeprefix("Unscored: ") for result in self.results if result.unscored
        )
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
        """Return, for each item, the value of the field `measure` in each epoch where it is known."""
        known = (result for result in self.results if getattr(result, measure, None) is not None)
        by_item = grouped(known, lambda result: result.unit)
        return {item: [getattr(result, measure) for result in epochs] for item, epochs in by_item.items()}

    def item_means(self, measure: str) -> dict[str, float]:
        """Return each item's mean of the field `measure` over its epochs."""
        return {item: fmean(epochs) for item, epochs in self.outcomes(measure).items()}

    def shares(self, measure: str) -> list[float]:
        """Return the values of `item_means`: for a true-or-false field, each item's fraction of successes."""
        return list(self.item_means(measure).values())

    def by(self, field: str) -> "dict[str, Entrant[_Result]]":
        """Split the results by the value of `field`, leaving out the results where it is None."""
        known = (result for result in self.results if getattr(result, field) is not None)
        groups = grouped(known, lambda result: str(getattr(result, field)))
        return {value: Entrant(self.label, self.info, results) for value, results in groups.items()}


def entrants(runs: Iterable[tuple[RunInfo, Iterable[_Result]]]) -> list[Entrant[_Result]]:
    """Group each run's results by entrant.

    If an entrant is in several runs, each of its labels includes the run's name.
    """
    groups = [
        (info, name, own_results)
        for info, results in runs
        for name, own_results in grouped(results, lambda result: result.entrant).items()
    ]
    appearances = Counter(name for _, name, _ in groups)
    return [
        Entrant(name if appearances[name] == 1 else f"{name} ({info.name})", info, results)
        for info, name, results in groups
    ]


def grouped(items: Iterable[_Item], key: Callable[[_Item], str | None]) -> dict[str, list[_Item]]:
    """Group the items by their key, leaving out the items whose key is None."""
    groups = defaultdict(list)
    for item in items:
        if (name := key(item)) is not None:
            groups[name].append(item)
    return groups


def percent(rate: Rate | None) -> str:
    """Format a rate and its confidence interval, such as "62% (48-74)".

    Decimals are added where a rate would otherwise be rounded to 0% or 100%.
    """
    if rate is None:
        return "unscored"
    decimals = 0
    while 0 < rate.value < 1 and round(100 * rate.value, decimals) in (0, 100) and decimals < _MAX_DECIMALS:
        decimals += 1
    value, low, high = (f"{100 * fraction:.{decimals}f}" for fraction in (rate.value, rate.low, rate.high))
    return f"{value}%" if rate.low == rate.high else f"{value}% ({low}-{high})"
