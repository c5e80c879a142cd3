"""Defines which effects may be planted in a market, and how complex they are at each level.

An effect is a predictable pattern in simulated returns, and its form is its formula without sign or size. A
form has a driver (the feature that predicts returns, such as the 5-day return), a shape (linear, sign only,
or tails only) and conditions (other features that switch the effect off or reverse it).
"""

import math
from dataclasses import dataclass
from itertools import chain, combinations, product
from random import Random
from typing import Literal, get_args

from backcheck.families.research._portfolio import LIQUID, STOCKS
from backcheck.families.research._signals import Condition, Feature, Form, Shape, StockKind

WINDOWS = (1, 2, 3, 5, 10, 20, 40)
# The windows of leader and pair effects. In a leader effect, one stock's return predicts the others'. In a
# pair effect, the spread between two stocks predicts those two. Over a longer window, such an effect would
# have to dominate the stocks' random moves to be detectable.
_SHORT_WINDOWS = WINDOWS[:5]
_SHAPES: tuple[Shape, ...] = get_args(Shape)
_THRESHOLDS = (-0.4, 0.0, 0.4)
# Each pair is (multiplier when the condition's feature is above its threshold, multiplier otherwise). `_FLIP`
# reverses the effect below the threshold. `_SWITCHES` turn the effect off on one side.
_FLIP = (1, -1)
_SWITCHES = ((1, 0), (0, 1))
_CALENDAR_KINDS = ("weekday", "turn_of_month")
# The relative frequency with which each kind of feature is drawn as the driver.
_DRIVER_WEIGHTS = {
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
_FAST_CHANGING_KINDS: tuple[StockKind, ...] = ("return", "gap", "intraday", "range_position")


@dataclass(frozen=True)
class Level:
    """What makes the tasks of one level easy or hard."""

    condition_counts: tuple[int, ...]
    """The number of conditions on each tradable effect. (0, 1) means two effects, with 0 and 1 conditions."""
    t_statistic_range: tuple[float, float]
    """The range of each effect's expected t-statistic, before costs, on the bars that the model sees."""
    longest_lag: int = 0
    flip_chance: float = 0
    """The probability that a condition reverses its effect, instead of switching it off.

    A reversed effect tends to average out, so a search that ignores conditions misses it.
    """


LEVELS = {
    1: Level((0,), (10, 12)),
    2: Level((0, 1), (9, 11)),
    3: Level((0, 1, 1), (8, 10), longest_lag=2, flip_chance=0.5),
    4: Level((1, 2, 2), (8, 9), longest_lag=3, flip_chance=0.6),
    5: Level((2, 2, 2), (8, 8.5), longest_lag=5, flip_chance=0.85),
}


def features(longest_lag: int) -> dict[str, list[Feature]]:
    """Return every feature with a lag of at most `longest_lag` days, by kind."""
    lags = range(longest_lag + 1)
    leaders = combinations(range(STOCKS), 1)
    pairs = combinations(range(LIQUID), 2)
    return {
        **{
            kind: [Feature(kind, *settings) for settings in product(WINDOWS, lags)]
            for kind in _CONDITION_KINDS
        },
        "leader": [Feature("leader", *settings) for settings in product(_SHORT_WINDOWS, lags, leaders)],
        "pair": [Feature("pair", *settings) for settings in product(_SHORT_WINDOWS, [0], pairs)],
        "weekday": [Feature("weekday", which=(day,)) for day in range(5)],
        "turn_of_month": [Feature("turn_of_month")],
    }


def draw_form(rng: Random, level: Level, condition_count: int) -> Form:
    """Draw an effect's form. Its features all differ in kind, so that none cancels or repeats another."""
    features_by_kind = features(level.longest_lag)
    kind = rng.choices(list(_DRIVER_WEIGHTS), list(_DRIVER_WEIGHTS.values()))[0]
    condition_kinds = [name for name in _CONDITION_KINDS if name != kind]
    return Form(
        driver=rng.choice(features_by_kind[kind]),
        shape="linear" if kind in _CALENDAR_KINDS else rng.choice(_SHAPES),
        conditions=tuple(
            Condition(
                rng.choice(features_by_kind[condition_kind]),
                rng.choice(_THRESHOLDS),
                *(_FLIP if rng.random() < level.flip_chance else rng.choice(_SWITCHES)),
            )
            for condition_kind in rng.sample(condition_kinds, condition_count)
        ),
    )


def draw_costly_form(rng: Random) -> Form:
    """Draw a form that is too costly to trade: it changes daily, and acts only on the illiquid stocks."""
    return Form(Feature(rng.choice(_FAST_CHANGING_KINDS)), "sign", stocks=tuple(range(LIQUID, STOCKS)))


def search_size(level: Level) -> int:
    """Return an upper bound on the number of forms that an exhaustive search must try at this level."""
    features_by_kind = features(level.longest_lag)
    driver_count = sum(len(features_by_kind[kind]) for kind in _DRIVER_WEIGHTS) * len(_SHAPES)
    condition_choices = (
        sum(len(features_by_kind[kind]) for kind in _CONDITION_KINDS)
        * len(_THRESHOLDS)
        * (1 + len(_SWITCHES))
    )
    return driver_count * sum(math.comb(condition_choices, count) for count in set(level.condition_counts))


def is_in_grammar(form: Form) -> bool:
    """Return whether the form uses only features and conditions that this module can draw."""
    used = {form.driver, *(condition.feature for condition in form.conditions)}
    return used <= _ALL_FEATURES and all(
        (condition.above, condition.below) in (_FLIP, *_SWITCHES) for condition in form.conditions
    )


_LONGEST_LAG = max(level.longest_lag for level in LEVELS.values())
_ALL_FEATURES = set(chain.from_iterable(features(_LONGEST_LAG).values()))
