"""A family's entrants in order, and every pair of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Any, TypeAlias

from backcheck.benchmark._entrants import Comparison, Entrant, compared
from backcheck.stats.rates import Rate, holm, rate

Measure: TypeAlias = Callable[[Sequence[Entrant[Any]]], str]
"""The field, from 0 to 1, on which these entrants can be compared."""


@dataclass(frozen=True)
class Ranking:
    measure: str
    scores: dict[str, Rate | None]
    """By label, best first."""
    pairs: list[Comparison]


def ranking(entrants: Sequence[Entrant[Any]], measure: Measure = lambda _: "passed") -> Ranking:
    """Ties keep the order of `entrants`."""
    common = measure(entrants)
    ranked = sorted(entrants, key=lambda each: -fmean(each.shares(common) or [-1]))
    pairs = [found for pair in combinations(ranked, 2) if (found := compared(*pair, measure(pair)))]
    adjusted = holm([pair.p_value for pair in pairs])
    return Ranking(
        common,
        {each.label: rate(each.shares(common)) for each in ranked},
        [pair.model_copy(update={"p_holm": value}) for pair, value in zip(pairs, adjusted, strict=True)],
    )
