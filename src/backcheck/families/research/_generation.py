"""Draws a research task's markets and effects. A task depends only on the seed, index, level and split.

An effect is a pattern planted in simulated returns, and its form is its formula without sign or size. An
effect that is worth trading is an edge. The others are decoys: a dead effect stops working partway through
the bars that the solver is shown, and a costly one earns less than it costs to trade.
"""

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
# The probability that a market with no edge holds no effect, dead effects, or one costly effect.
_KINDS_WITHOUT_EDGE = {"empty": 0.25, "dead": 0.5, "costly": 0.25}
_CHANCE_OF_DECOY_BESIDE_EDGES = 0.3
_LIFETIME_RANGE = (0.45, 0.65)
"""The range of a dead effect's lifetime, as a fraction of the bars shown."""
# Two effects of one market must be nearly uncorrelated, so that each can be found by itself.
_MAX_CORRELATION = 0.1


def generate_key(seed: int, index: int, level: int, split: Split | None = None) -> AnswerKey:
    """Draw a task's answer key. At least one of its markets has an edge, and at least one has none."""
    if level not in LEVELS:
        raise InputError(f"The level must be from {min(LEVELS)} to {max(LEVELS)}, not {level}.")
    rng = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{level}/{split}")
    markets_with_edge = rng.sample(MARKETS, rng.randrange(1, len(MARKETS)))
    markets = tuple(
        _draw_market(rng, LEVELS[level], split, has_edge=name in markets_with_edge) for name in MARKETS
    )
    return AnswerKey(level=level, markets=markets, best_sharpe=round(World(markets).best_sharpe, 4))


def _draw_market(rng: Random, level: Level, split: Split | None, *, has_edge: bool) -> MarketKey:
    # A seed modulo 3 is the index of its split, so training and test tasks can never have the same market.
    seed = rng.getrandbits(48) * len(_SPLITS) + _SPLITS.index(split)
    drawer = _EffectDrawer(rng, level, seed)
    if has_edge:
        effects = [drawer.edge(count) for count in level.condition_counts]
        if len(effects) > 1 and rng.random() < _CHANCE_OF_DECOY_BESIDE_EDGES:
            effects.append(drawer.dead(rng.choice(level.condition_counts)))
        return MarketKey(seed=seed, effects=tuple(effects))
    kind = rng.choices(list(_KINDS_WITHOUT_EDGE), list(_KINDS_WITHOUT_EDGE.values()))[0]
    if kind == "dead":
        return MarketKey(seed=seed, effects=tuple(drawer.dead(count) for count in level.condition_counts))
    return MarketKey(seed=seed, effects=(drawer.costly(),) if kind == "costly" else ())


class _EffectDrawer:
    """Draws effects for one market, and sizes each by the t-statistic that it would show there."""

    def __init__(self, rng: Random, level: Level, seed: int) -> None:
        self._rng = rng
        self._level = level
        self._market = Noise(seed, SHOWN_DAYS + HIDDEN_DAYS).simulate()
        self._signals = Signals(self._market.bars)
        self._precision = np.linalg.inv(self._market.correlation)
        self._planted: list[Floats] = []
        """The signals (days by stocks) of the forms drawn so far."""

    def edge(self, condition_count: int) -> Effect:
        form = self._distinct_form(condition_count)
        return Effect(form=form, size=self._size(form))

    def dead(self, condition_count: int) -> Effect:
        """Draw an effect that dies. It is stronger while it lives, so that overall it looks like an edge."""
        form = self._distinct_form(condition_count)
        lifetime = self._rng.uniform(*_LIFETIME_RANGE)
        last_day = round(lifetime * SHOWN_DAYS)
        return Effect(form=form, size=self._size(form, 1 / lifetime), role="dead", last_day=last_day)

    def costly(self) -> Effect:
        form = draw_costly_form(self._rng)
        return Effect(form=form, size=self._size(form), role="costly")

    def _distinct_form(self, condition_count: int) -> Form:
        """Draw a form that is nearly uncorrelated with the earlier ones, and whose signal is large enough.

        `_size` divides a t-statistic by the signal's norm. A signal that is seldom on has a small norm, and
        would need a size above 1, which `Effect` does not allow.
        """
        min_squared_norm = (max(self._level.t_statistic_range) / min(_LIFETIME_RANGE)) ** 2
        while True:
            form = draw_form(self._rng, self._level, condition_count)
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
        """Draw a signed size whose t-statistic is `multiple` times a value from the level's range."""
        signal = self._signals.signal(form)[:SHOWN_DAYS]
        t_statistic = self._rng.choice((-1, 1)) * self._rng.uniform(*self._level.t_statistic_range)
        return round(multiple * t_statistic / math.sqrt(self._inner_product(signal, signal)), 5)

    def _inner_product(self, first: Floats, second: Floats) -> float:
        """Return the inner product of two signals, weighted as in generalised least squares."""
        return float((first @ self._precision * second).sum())
