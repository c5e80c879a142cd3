"""Ranks models by their mean score, and tests each pair of entrants on the items that both answered.

An entrant is a model or a baseline on a leaderboard. An item is one task or question. A measure is the name
of a score, such as "passed".
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Protocol, Self, TypeVar

from pydantic import BaseModel

from backcheck.stats.rates import Rate, holm, paired_difference, rate, sign_test

# Two means that agree to this many decimals differ only by floating-point rounding, and so share a rank.
_TIE_DECIMALS = 9


class Contestant(Protocol):
    """What a ranking needs to know of an entrant."""

    @property
    def label(self) -> str: ...

    @property
    def is_baseline(self) -> bool: ...

    @property
    def can_be_ranked(self) -> bool: ...

    def item_means(self, measure: str) -> Mapping[str, float]:
        """Return each item's mean score, from 0 to 1."""

    def is_comparable_with(self, rival: Self) -> bool:
        """Return whether a difference between the two entrants' scores would mean anything."""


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
    baselines: int
    """How many of the two entrants are baselines."""
    p_value: float
    p_holm: float = 1
    """The p-value after Holm's correction over the ranking's pairs with this many baselines."""


@dataclass(frozen=True)
class Ranking:
    measure: str
    scores: dict[str, Rate | None]
    """Maps each entrant's label to its score. The best is first, and those with too few scores are last."""
    ranks: dict[str, int]
    """Maps the label of each model that has a rank to that rank. Equal scores share one."""
    pairs: list[Comparison]


def ranking(
    entrants: Sequence[_Contestant],
    measure: str = "passed",
    measure_of_pair: Callable[[Sequence[_Contestant]], str] | None = None,
) -> Ranking:
    """Order the entrants by score, keeping their order in a tie, and rank the models among them.

    `measure_of_pair` takes two entrants and returns the measure to compare them by, if that can differ from
    `measure`.
    """
    by_score = sorted(entrants, key=lambda entrant: -mean_score(entrant, measure))
    scores = {entrant.label: rate(list(entrant.item_means(measure).values())) for entrant in by_score}
    whole_scores = {
        entrant.label: round(score.value, _TIE_DECIMALS)
        for entrant in by_score
        if entrant.can_be_ranked and (score := scores[entrant.label])
    }
    baselines = {entrant.label for entrant in entrants if entrant.is_baseline}
    ranks = _ranks({label: score for label, score in whole_scores.items() if label not in baselines})
    pairs = [
        comparison
        for pair in combinations(by_score, 2)
        if (comparison := compare_pair(*pair, measure_of_pair(pair) if measure_of_pair else measure))
    ]
    in_order = sorted(scores, key=lambda label: label not in whole_scores)
    return Ranking(measure, {label: scores[label] for label in in_order}, ranks, with_holm(pairs))


def _ranks(scores: Mapping[str, float]) -> dict[str, int]:
    """Return each label's rank, or no ranks if nobody scored or if several labels all have one score."""
    is_all_tied = len(scores) > 1 and len(set(scores.values())) == 1
    if is_all_tied or not any(scores.values()):
        return {}
    return {label: 1 + sum(rival > score for rival in scores.values()) for label, score in scores.items()}


def with_holm(pairs: Sequence[Comparison]) -> list[Comparison]:
    """Apply Holm's correction separately to the pairs with no baseline, with one, and with two.

    Adding baselines to a run then changes nothing that is said about two models.
    """
    corrected = {
        baselines: iter(holm([pair.p_value for pair in pairs if pair.baselines == baselines]))
        for baselines in {pair.baselines for pair in pairs}
    }
    return [pair.model_copy(update={"p_holm": next(corrected[pair.baselines])}) for pair in pairs]


def mean_score(entrant: Contestant, measure: str) -> float:
    """Return the mean over items, or -1 if no item was scored, so that such an entrant comes last."""
    return fmean(entrant.item_means(measure).values() or [-1])


def compare_pair(first: _Contestant, second: _Contestant, measure: str) -> Comparison | None:
    """Compare two entrants item by item. Return None if they are not comparable or share no scored item."""
    first_means, second_means = first.item_means(measure), second.item_means(measure)
    differences = [first_means[item] - second_means[item] for item in first_means if item in second_means]
    if not differences or not first.is_comparable_with(second):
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
        baselines=first.is_baseline + second.is_baseline,
        p_value=sign_test(wins, losses),
    )
