"""The effects that may be planted, and how many of which kind each level has."""

import math
from dataclasses import dataclass
from itertools import combinations, product
from random import Random
from typing import Literal, get_args

from backcheck.families.research._portfolio import LIQUID, STOCKS
from backcheck.families.research._signals import Condition, Feature, Form, Shape, StockKind

WINDOWS = (1, 2, 3, 5, 10, 20, 40)
# Over a longer window, an effect on two stocks that can be found would swamp their noise.
_SHORT_WINDOWS = WINDOWS[:5]
_SHAPES: tuple[Shape, ...] = get_args(Shape)
_THRESHOLDS = (-0.4, 0.0, 0.4)
_FLIP, _SWITCHES = (1, -1), ((1, 0), (0, 1))
_CALENDAR = ("weekday", "turn_of_month")
_DRIVER_ODDS = {
    "return": 4,
    "gap": 2,
    "intraday": 2,
    "range_position": 2,
    "volume": 2,
    "range": 2,
    "leader": 2,
    "pair": 2,
    "weekday": 1,
    "turn_of_month": 1,
}
_CONDITION_KINDS: tuple[StockKind | Literal["market"], ...] = (*get_args(StockKind), "market")
_FLEETING: tuple[StockKind, ...] = ("return", "gap", "intraday", "range_position")


@dataclass(frozen=True)
class Level:
    conditions: tuple[int, ...]
    """How many each of a market's effects has."""
    t_statistic: tuple[float, float]
    """The range of what each effect is expected to show in the bars given, before costs."""
    longest_lag: int = 0
    flips: float = 0
    """The chance that a condition reverses its effect, and so hides it from a simpler search."""


LEVELS = {
    1: Level((0,), (10, 12)),
    2: Level((0, 1), (9, 11)),
    3: Level((0, 1, 1), (8, 10), longest_lag=2, flips=0.5),
    4: Level((1, 2, 2), (8, 9), longest_lag=3, flips=0.6),
    5: Level((2, 2, 2), (8, 8.5), longest_lag=5, flips=0.85),
}


def features(longest_lag: int) -> dict[str, list[Feature]]:
    """All of them, by kind."""
    lags = range(longest_lag + 1)
    leaders, pairs = combinations(range(STOCKS), 1), combinations(range(LIQUID), 2)
    return {
        **{kind: [Feature(kind, *each) for each in product(WINDOWS, lags)] for kind in _CONDITION_KINDS},
        "leader": [Feature("leader", *each) for each in product(_SHORT_WINDOWS, lags, leaders)],
        "pair": [Feature("pair", *each) for each in product(_SHORT_WINDOWS, [0], pairs)],
        "weekday": [Feature("weekday", which=(day,)) for day in range(5)],
        "turn_of_month": [Feature("turn_of_month")],
    }


def draw_form(draw: Random, level: Level, conditions: int) -> Form:
    """No two of its features are of one kind, since those could cancel or repeat each other."""
    known = features(level.longest_lag)
    kind = draw.choices(list(_DRIVER_ODDS), list(_DRIVER_ODDS.values()))[0]
    others = [each for each in _CONDITION_KINDS if each != kind]
    return Form(
        driver=draw.choice(known[kind]),
        shape="linear" if kind in _CALENDAR else draw.choice(_SHAPES),
        conditions=tuple(
            Condition(
                draw.choice(known[each]),
                draw.choice(_THRESHOLDS),
                *(_FLIP if draw.random() < level.flips else draw.choice(_SWITCHES)),
            )
            for each in draw.sample(others, conditions)
        ),
    )


def draw_costly_form(draw: Random) -> Form:
    """One that changes every day, in the stocks that cost most to trade."""
    return Form(Feature(draw.choice(_FLEETING)), "sign", stocks=tuple(range(LIQUID, STOCKS)))


def search_size(level: Level) -> int:
    """At most how many forms a search must try, to be sure of meeting each of the level's effects."""
    known = features(level.longest_lag)
    drivers = sum(len(known[kind]) for kind in _DRIVER_ODDS) * len(_SHAPES)
    conditions = sum(len(known[kind]) for kind in _CONDITION_KINDS) * len(_THRESHOLDS) * (1 + len(_SWITCHES))
    return drivers * sum(math.comb(conditions, count) for count in set(level.conditions))


def is_in_grammar(form: Form) -> bool:
    used = {form.driver, *(each.feature for each in form.conditions)}
    return used <= _ALL_FEATURES and all(
        (each.above, each.below) in (_FLIP, *_SWITCHES) for each in form.conditions
    )


_ALL_FEATURES = {
    each for kind in features(max(level.longest_lag for level in LEVELS.values())).values() for each in kind
}
