"""Drawing a task's markets. Task i depends on the seed, i, the level and the split alone."""

import math
from random import Random

import numpy as np

from backcheck.errors import InputError
from backcheck.families.research._answer_key import SUITE, VERSION, AnswerKey, Effect, MarketKey
from backcheck.families.research._grammar import LEVELS, Level, draw_costly_form, draw_form
from backcheck.families.research._portfolio import MARKETS, SHOWN_DAYS
from backcheck.families.research._signals import Floats, Form, Signals
from backcheck.families.research._simulation import Noise
from backcheck.families.research._world import HIDDEN_DAYS, World
from backcheck.grammars.single import Split

_SPLITS: tuple[Split | None, ...] = (None, "train", "test")
_WITHOUT_EDGE = {"empty": 0.25, "dead": 0.5, "costly": 0.25}
_DECOY_BESIDE_EDGES = 0.3
_LIFETIME = (0.45, 0.65)
"""Of a dead effect, as a share of the bars shown."""


def generate_key(seed: int, index: int, level: int, split: Split | None = None) -> AnswerKey:
    """At least one market has an edge, so that never trading is never right, and at least one has none."""
    if level not in LEVELS:
        raise InputError(f"The level must be from {min(LEVELS)} to {max(LEVELS)}, not {level}.")
    draw = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{level}/{split}")
    with_edge = draw.sample(MARKETS, draw.randrange(1, len(MARKETS)))
    markets = tuple(_market(draw, LEVELS[level], split, has_edge=name in with_edge) for name in MARKETS)
    return AnswerKey(level=level, markets=markets, best_sharpe=round(World(markets).best_sharpe, 4))


def _market(draw: Random, level: Level, split: Split | None, *, has_edge: bool) -> MarketKey:
    # The remainder keeps the splits' markets apart.
    seed = draw.getrandbits(48) * len(_SPLITS) + _SPLITS.index(split)
    planter = _Planter(draw, level, seed)
    if has_edge:
        effects = [planter.edge(count) for count in level.conditions]
        if len(effects) > 1 and draw.random() < _DECOY_BESIDE_EDGES:
            effects.append(planter.dead(draw.choice(level.conditions)))
        return MarketKey(seed=seed, effects=tuple(effects))
    kind = draw.choices(list(_WITHOUT_EDGE), list(_WITHOUT_EDGE.values()))[0]
    if kind == "dead":
        return MarketKey(seed=seed, effects=tuple(planter.dead(count) for count in level.conditions))
    return MarketKey(seed=seed, effects=(planter.costly(),) if kind == "costly" else ())


class _Planter:
    """Draws effects for one market, and sizes each by the t-statistic that it would show there."""

    def __init__(self, draw: Random, level: Level, seed: int) -> None:
        self._draw, self._level = draw, level
        self._market = Noise(seed, SHOWN_DAYS + HIDDEN_DAYS).simulate()
        self._signals = Signals(self._market.bars)
        self._precision = np.linalg.inv(self._market.correlation)
        self._planted: list[Floats] = []

    def edge(self, conditions: int) -> Effect:
        form = self._distinct_form(conditions)
        return Effect(form=form, size=self._size(form))

    def dead(self, conditions: int) -> Effect:
        """Stronger while it lived, so that over all the bars shown it looks like an edge."""
        form, lifetime = self._distinct_form(conditions), self._draw.uniform(*_LIFETIME)
        last_day = round(lifetime * SHOWN_DAYS)
        return Effect(form=form, size=self._size(form, 1 / lifetime), role="dead", last_day=last_day)

    def costly(self) -> Effect:
        form = draw_costly_form(self._draw)
        return Effect(form=form, size=self._size(form), role="costly")

    def _distinct_form(self, conditions: int) -> Form:
        """One that acts often enough for a size below 1, and does not cancel an earlier one."""
        least = (max(self._level.t_statistic) / min(_LIFETIME)) ** 2
        while True:
            form = draw_form(self._draw, self._level, conditions)
            signal = self._signals.signal(form)[:SHOWN_DAYS]
            overlaps = (
                self._inner(signal, other) ** 2 / (self._inner(signal, signal) * self._inner(other, other))
                for other in self._planted
            )
            if self._inner(signal, signal) > least and max(overlaps, default=0) < 0.1**2:
                self._planted.append(signal)
                return form

    def _size(self, form: Form, multiple: float = 1) -> float:
        signal = self._signals.signal(form)[:SHOWN_DAYS]
        t_statistic = self._draw.choice((-1, 1)) * self._draw.uniform(*self._level.t_statistic)
        return round(multiple * t_statistic / math.sqrt(self._inner(signal, signal)), 5)

    def _inner(self, one: Floats, other: Floats) -> float:
        """As generalised least squares has it."""
        return float((one @ self._precision * other).sum())
