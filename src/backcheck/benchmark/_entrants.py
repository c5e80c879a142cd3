"""Groups a benchmark's results by entrant, which is the model, agent or baseline that gave them.

An item is one task or question, and an epoch is one independent repeat of it. A result is unscored if an
error outside the answer, such as a failed call, stopped its grading.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from backcheck.benchmark._results import Result
from backcheck.storage import RunInfo, Usage

_Result = TypeVar("_Result", bound=Result, covariant=True)
_Item = TypeVar("_Item")

MAX_UNSCORED_SHARE = 0.05
"""An entrant with a larger share of unscored results gets no rank, and is in no pair.

Errors such as timeouts fall on the hardest items, so the mean of the rest flatters the entrant.
"""


class Standing(BaseModel):
    """One entrant's row in the report on a benchmark family. Each family's subclass adds its own metrics."""

    label: str
    model: str
    run: str
    suite: str
    """The family's name."""
    items: int
    """The number of results, which counts an item once for each epoch."""
    items_asked: int
    items_offered: int
    """`items_asked` counts the entrant's distinct items, and `items_offered` those of the whole set."""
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
    items_offered: int = 0
    """The size of the set that the entrant's items come from. With `--model-limit`, it is asked fewer."""

    @property
    def model(self) -> str:
        return self.results[0].model

    @property
    def is_baseline(self) -> bool:
        return self.model.startswith("baseline/")

    @property
    def items_asked(self) -> int:
        return len({result.item for result in self.results})

    @property
    def unscored(self) -> int:
        return sum(result.unscored for result in self.results)

    @property
    def has_many_unscored(self) -> bool:
        return self.unscored > MAX_UNSCORED_SHARE * len(self.results)

    @property
    def is_partial(self) -> bool:
        return self.items_asked < self.items_offered

    @property
    def can_be_ranked(self) -> bool:
        return not (self.has_many_unscored or self.is_partial)

    @property
    def left_tools_unused(self) -> bool:
        """Return whether the entrant had tools and never called one."""
        return self.results[0].mode == "tools" and not any(
            result.tool_calls or result.steps for result in self.results
        )

    def is_comparable_with(self, rival: Self) -> bool:
        """Return False if either has many unscored items, or if they differ only in tools left unused.

        The difference between the latter two would be read as a gain from tools.
        """
        if self.has_many_unscored or rival.has_many_unscored:
            return False
        modes = {self.results[0].mode, rival.results[0].mode}
        measures_tools = self.model == rival.model and modes == {"tools", "no_tools"}
        return not (measures_tools and (self.left_tools_unused or rival.left_tools_unused))

    def standing(self) -> dict[str, Any]:
        """Return the fields of a `Standing`."""
        usage = sum((result.usage for result in self.results), Usage())
        reasons = Counter(
            result.detail.removeprefix("Unscored: ") for result in self.results if result.unscored
        )
        return {
            "label": self.label,
            "model": self.model,
            "run": self.info.name,
            "suite": self.results[0].suite,
            "items": len(self.results),
            "items_asked": self.items_asked,
            "items_offered": max(self.items_offered, self.items_asked),
            "unscored": self.unscored,
            "unscored_reasons": dict(reasons.most_common()),
            "usage": usage,
            "cost": self.info.cost(self.model, usage),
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

    def extremes(self, measure: str) -> tuple[Self, Self] | None:
        """Return the entrant with 0, and then with 1, for each value of `measure` that an error left unknown.

        Return None if so few values are unknown that the mean of the known ones can stand.
        """
        is_lost = [result.unscored and getattr(result, measure, None) is None for result in self.results]
        if sum(is_lost) <= MAX_UNSCORED_SHARE * len(self.results):
            return None

        def assuming(value: float) -> list[_Result]:
            return [
                result.model_copy(update={measure: value}) if lost else result
                for result, lost in zip(self.results, is_lost, strict=True)
            ]

        return replace(self, results=assuming(0)), replace(self, results=assuming(1))

    def bounds(self, measure: str) -> tuple[float, float] | None:
        """Return the mean of `measure` at each of the `extremes`, if there are any."""
        if extremes := self.extremes(measure):
            worst, best = extremes
            return fmean(worst.shares(measure)), fmean(best.shares(measure))
        return None

    def by(self, field: str) -> "dict[str, Entrant[_Result]]":
        """Split the results by the value of `field`, leaving out the results where it is None."""
        known = (result for result in self.results if getattr(result, field) is not None)
        groups = grouped(known, lambda result: str(getattr(result, field)))
        return {value: Entrant(self.label, self.info, results) for value, results in groups.items()}


def entrants(runs: Iterable[tuple[RunInfo, Iterable[_Result]]]) -> list[Entrant[_Result]]:
    """Group each run's results of one family by entrant, and give each entrant a label of its own.

    If an entrant is in several runs, each of its labels includes the run's name.
    """
    groups = [
        (info, name, own_results)
        for info, results in runs
        for name, own_results in grouped(results, lambda result: result.entrant).items()
    ]
    appearances = Counter(name for _, name, _ in groups)
    names = [name if appearances[name] == 1 else f"{name} ({info.name})" for info, name, _ in groups]
    labels = [short_label(name, info.labels) for name, (info, _, _) in zip(names, groups, strict=True)]
    item_sets = [{(result.item, result.fingerprint) for result in results} for _, _, results in groups]
    return [
        Entrant(
            label if labels.count(label) == 1 else f"{label} ({name})",
            info,
            results,
            # Runs of earlier releases have no `item_counts`, and another run may hold more of the same set.
            items_offered=max(
                info.item_counts.get(results[0].suite, 0),
                *(len(rival_items) for rival_items in item_sets if rival_items >= items),
            ),
        )
        for (info, _, results), name, label, items in zip(groups, names, labels, item_sets, strict=True)
    ]


def is_named_by(name: str, beginning: str) -> bool:
    """Return whether `beginning` is an entrant's whole name, or its name without settings, tools or run."""
    return name == beginning or name.startswith((f"{beginning} ", f"{beginning}@"))


def short_label(name: str, labels: Mapping[str, str]) -> str:
    """Return a name with the user's label in place of its beginning, as in "GPT-5 with tools"."""
    beginning = max((labelled for labelled in labels if is_named_by(name, labelled)), key=len, default=None)
    return name if beginning is None else labels[beginning] + name.removeprefix(beginning)


def grouped(items: Iterable[_Item], key: Callable[[_Item], str | None]) -> dict[str, list[_Item]]:
    """Group the items by their key, leaving out the items whose key is None."""
    groups = defaultdict(list)
    for item in items:
        if (name := key(item)) is not None:
            groups[name].append(item)
    return groups
