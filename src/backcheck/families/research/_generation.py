"""Draws a research task's markets and effects. A task depends only on the seed, index, level and split."""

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
# What a market with no edge holds: nothing, effects that died, or an effect that is smaller than its costs.
_ODDS_WITHOUT_EDGE = {"empty": 0.25, "dead": 0.5, "costly": 0.25}
_CHANCE_OF_DECOY_BESIDE_EDGES = 0.3
_LIFETIME = (0.45, 0.65)
"""The range of a dead effect's lifetime, as a share of the bars shown."""
# Two effects of one market must be nearly uncorrelated, so that each can be found by itself.
_MAX_CORRELATION = 0.1


def generate_key(seed: int, index: int, level: int, split: Split | None = None) -> AnswerKey:
    """Draw a task's answer key. At least one of its markets has an edge, and at least one has none."""
    if level not in LEVELS:
        raise InputError(f"The level must be from {min(LEVELS)} to {max(LEVELS)}, not {level}.")
    draw = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{level}/{split}")
    with_edge = draw.sample(MARKETS, draw.randrange(1, len(MARKETS)))
    markets = tuple(_draw_market(draw, LEVELS[level], split, has_edge=name in with_edge) for name in MARKETS)
    return AnswerKey(level=level, markets=markets, best_sharpe=round(World(markets).best_sharpe, 4))


def _draw_market(draw: Random, level: Level, split: Split | None, *, has_edge: bool) -> MarketKey:
    # Each split's seeds have their own remainder, so the splits can never share a market.
    seed = draw.getrandbits(48) * len(_SPLITS) + _SPLITS.index(split)
    drawer = _EffectDrawer(draw, level, seed)
    if has_edge:
        effects = [drawer.edge(count) for count in level.conditions]
        if len(effects) > 1 and draw.random() < _CHANCE_OF_DECOY_BESIDE_EDGES:
            effects.append(drawer.dead(draw.choice(level.conditions)))
        return MarketKey(seed=seed, effects=tuple(effects))
    kind = draw.choices(list(_ODDS_WITHOUT_EDGE), list(_ODDS_WITHOUT_EDGE.values()))[0]
    if kind == "dead":
        return MarketKey(seed=seed, effects=tuple(drawer.dead(count) for count in level.conditions))
    return MarketKey(seed=seed, effects=(drawer.costly(),) if kind == "costly" else ())


class _EffectDrawer:
    """Draws effects for one market, and sizes each by the t-statistic that it would show there."""

    def __init__(self, draw: Random, level: Level, seed: int) -> None:
        self._draw = draw
        self._level = level
        self._market = Noise(seed, SHOWN_DAYS + HIDDEN_DAYS).simulate()
        self._signals = Signals(self._market.bars)
        self._precision = np.linalg.inv(self._market.correlation)
        self._planted: list[Floats] = []

    def edge(self, conditions: int) -> Effect:
        form = self._distinct_form(conditions)
        return Effect(form=form, size=self._size(form))

    def dead(self, conditions: int) -> Effect:
        """Draw an effect that dies. It is stronger while it lives, so that overall it looks like an edge."""
        form = self._distinct_form(conditions)
        lifetime = self._draw.uniform(*_LIFETIME)
        last_day = round(lifetime * SHOWN_DAYS)
        return Effect(form=form, size=self._size(form, 1 / lifetime), role="dead", last_day=last_day)

    def costly(self) -> Effect:
        form = draw_costly_form(self._draw)
        return Effect(form=form, size=self._size(form), role="costly")

    def _distinct_form(self, conditions: int) -> Form:
        """Draw a form that acts often enough to need a size below 1, and is unlike the earlier forms."""
        min_squared_norm = (max(self._level.t_statistic) / min(_LIFETIME)) ** 2
        while True:
            form = draw_form(self._draw, self._level, conditions)
            signal = self._signals.signal(form)[:SHOWN_DAYS]
            squared_correlations = (
                self._inner_product(signal, earlier) ** 2
                / (self._inner_product(signal, signal) * self._inner_product(earlier, earlier))
                for earlier in self._planted
            )
            if (
                self._inner_product(signal, signal) > min_squared_norm
                and max(squared_correlations, default=0) < _MAX_CORRELATION**2
            ):
                self._planted.append(signal)
                return form

    def _size(self, form: Form, multiple: float = 1) -> float:
        """Draw a signed size that gives the form `multiple` times one of the level's t-statistics."""
        signal = self._signals.signal(form)[:SHOWN_DAYS]
        t_statistic = self._draw.choice((-1, 1)) * self._draw.uniform(*self._level.t_statistic)
        return round(multiple * t_statistic / math.sqrt(self._inner_product(signal, signal)), 5)

    def _inner_product(self, first: Floats, second: Floats) -> float:
        """Return the inner product of two signals, weighted as in generalised least squares."""
        return float((first @ self._precision * second).sum())
