"""Ranks entrants by their mean score, and tests each pair on the items that both answered.

An entrant is a model or a baseline on a leaderboard. An item is one task or question. A measure is the name
of a score, such as "passed".
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Protocol, TypeVar

from pydantic import BaseModel

from backcheck.stats.rates import Rate, holm, paired_difference, rate, sign_test


class Contestant(Protocol):
    """What a ranking needs to know of an entrant."""

    @property
    def label(self) -> str: ...

    def item_means(self, measure: str) -> Mapping[str, float]:
        """Return each item's mean score, from 0 to 1."""


_Contestant = TypeVar("_Contestant", bound=Contestant)


class Comparison(BaseModel):
    """A paired comparison of two entrants, on the items that both answered."""

    first: str
    second: str
    stage: str
    """The measure that was compared."""
    difference: Rate
    """The mean score of `first` minus that of `second`."""
    wins: int
    losses: int
    """`wins` counts the items on which `first` scored higher, and `losses` those on which it scored lower."""
    p_value: float
    p_holm: float = 1
    """The p-value after Holm's correction for the number of pairs in the ranking."""


@dataclass(frozen=True)
class Ranking:
    measure: str
    scores: dict[str, Rate | None]
    """Maps each entrant's label to its score, best first."""
    pairs: list[Comparison]


def ranking(
    entrants: Sequence[_Contestant],
    choose_measure: Callable[[Sequence[_Contestant]], str] = lambda _: "passed",
) -> Ranking:
    """Rank the entrants, keeping their order in a tie.

    `choose_measure` takes some entrants and returns a measure that they all have. It is called once for the
    whole ranking and once for each pair.
    """
    measure = choose_measure(entrants)
    ranked = sorted(entrants, key=lambda entrant: -mean_score(entrant, measure))
    pairs = [
        comparison
        for pair in combinations(ranked, 2)
        if (comparison := compare_pair(*pair, choose_measure(pair)))
    ]
    adjusted = holm([pair.p_value for pair in pairs])
    return Ranking(
        measure,
        {entrant.label: rate(list(entrant.item_means(measure).values())) for entrant in ranked},
        [pair.model_copy(update={"p_holm": value}) for pair, value in zip(pairs, adjusted, strict=True)],
    )


def mean_score(entrant: Contestant, measure: str) -> float:
    """Return the mean over items, or -1 if no item was scored, so that such an entrant comes last."""
    return fmean(entrant.item_means(measure).values() or [-1])


def compare_pair(first: Contestant, second: Contestant, measure: str) -> Comparison | None:
    """Compare two entrants item by item. Return None if they share no scored item."""
    first_means, second_means = first.item_means(measure), second.item_means(measure)
    differences = [first_means[item] - second_means[item] for item in first_means if item in second_means]
    if not differences:
        return None
    wins = sum(difference > 0 for difference in differences)
    losses = sum(difference < 0 for difference in differences)
    return Comparison(
        first=first.label,
        second=second.label,
        stage=measure,
        difference=paired_difference(differences),
        wins=wins,
        losses=losses,
        p_value=sign_test(wins, losses),
    )
