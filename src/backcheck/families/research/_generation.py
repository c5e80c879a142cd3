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

# A market's seed, divided by `_SEED_MODULUS`, leaves its split's remainder, so the splits share no market.
# The remainder 2 is taken by the test rows of earlier corpora.
_SEED_MODULUS = 3
_REMAINDER_OF_SPLIT = {"test": 0, "train": 1}
# Each split's name in the seed of the random generator. Changing one changes the tasks that a seed gives.
_LABEL_OF_SPLIT = {"test": "None", "train": "train"}
# The probability that a market with no edge holds no effect, dead effects, or one costly effect.
_NO_EDGE_PROBABILITIES = {"empty": 0.25, "dead": 0.5, "costly": 0.25}
_CHANCE_OF_DECOY_BESIDE_EDGES = 0.3
_LIFETIME_RANGE = (0.45, 0.65)
"""The range of a dead effect's lifetime, as a fraction of the bars shown."""
# Two effects of one market must be nearly uncorrelated, so that each can be found by itself.
_MAX_CORRELATION = 0.1


def generate_key(seed: int, index: int, level: int, split: Split = "test") -> AnswerKey:
    """Draw a task's answer key. At least one of its markets has an edge, and at least one has none."""
    if level not in LEVELS:
        raise InputError(f"The level must be from {min(LEVELS)} to {max(LEVELS)}, not {level}.")
    rng = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{level}/{_LABEL_OF_SPLIT[split]}")
    markets_with_edge = rng.sample(MARKETS, rng.randrange(1, len(MARKETS)))
    markets = tuple(
        _draw_market(rng, LEVELS[level], split, has_edge=name in markets_with_edge) for name in MARKETS
    )
    return AnswerKey(level=level, markets=markets, best_sharpe=round(World(markets).best_sharpe, 4))


def _draw_market(rng: Random, level: Level, split: Split, *, has_edge: bool) -> MarketKey:
    seed = rng.getrandbits(48) * _SEED_MODULUS + _REMAINDER_OF_SPLIT[split]
    drawer = _EffectDrawer(rng, level, seed)
    if has_edge:
        effects = [drawer.edge(count) for count in level.condition_counts]
        if len(effects) > 1 and rng.random() < _CHANCE_OF_DECOY_BESIDE_EDGES:
            effects.append(drawer.dead(rng.choice(level.condition_counts)))
        return MarketKey(seed=seed, effects=tuple(effects))
    kind = rng.choices(list(_NO_EDGE_PROBABILITIES), list(_NO_EDGE_PROBABILITIES.values()))[0]
    if kind == "dead":
        return MarketKey(seed=seed, effects=tuple(drawer.dead(count) for count in level.condition_counts))
    return MarketKey(seed=seed, effects=(drawer.costly(),) if kind == "costly" else ())


class _EffectDrawer:
    """Draws the effects of one market.

    Each effect's size is set so that a regression on the bars shown would give a chosen t-statistic.
    """

    def __init__(self, rng: Random, level: Level, seed: int) -> None:
        self._rng = rng
        self._level = level
        self._market = Noise(seed, SHOWN_DAYS + HIDDEN_DAYS).simulate()
        self._signals = Signals(self._market.bars)
        self._precision = np.linalg.inv(self._market.correlation)
        self._planted_signals: list[Floats] = []
        """The signals (days by stocks) of the forms drawn so far."""

    def edge(self, condition_count: int) -> Effect:
        form = self._draw_distinct_form(condition_count)
        return Effect(form=form, size=self._draw_size(form))

    def dead(self, condition_count: int) -> Effect:
        """Draw an effect that stops working partway through the bars shown.

        Its size is increased to make up for its short life, so its full-sample t-statistic matches an edge's.
        """
        form = self._draw_distinct_form(condition_count)
        lifetime = self._rng.uniform(*_LIFETIME_RANGE)
        last_day = round(lifetime * SHOWN_DAYS)
        return Effect(form=form, size=self._draw_size(form, 1 / lifetime), role="dead", last_day=last_day)

    def costly(self) -> Effect:
        form = draw_costly_form(self._rng)
        return Effect(form=form, size=self._draw_size(form), role="costly")

    def _draw_distinct_form(self, condition_count: int) -> Form:
        """Draw a form that is nearly uncorrelated with the earlier ones, and whose signal is large enough.

        An effect's size is its t-statistic divided by the square root of its signal's (weighted) sum of
        squares. A signal that is mostly zero would need a size above 1, which `Effect` does not allow.
        """
        min_sum_of_squares = (max(self._level.t_statistic_range) / min(_LIFETIME_RANGE)) ** 2
        while True:
            form = draw_form(self._rng, self._level, condition_count)
            signal = self._signals.signal(form)[:SHOWN_DAYS]
            squared_correlations = (
                self._inner_product(signal, earlier) ** 2
                / (self._inner_product(signal, signal) * self._inner_product(earlier, earlier))
                for earlier in self._planted_signals
            )
            if (
                self._inner_product(signal, signal) > min_sum_of_squares
                and max(squared_correlations, default=0) < _MAX_CORRELATION**2
            ):
                self._planted_signals.append(signal)
                return form

    def _draw_size(self, form: Form, multiple: float = 1) -> float:
        """Draw a signed size whose t-statistic is `multiple` times a value from the level's range."""
        signal = self._signals.signal(form)[:SHOWN_DAYS]
        t_statistic = self._rng.choice((-1, 1)) * self._rng.uniform(*self._level.t_statistic_range)
        return round(multiple * t_statistic / math.sqrt(self._inner_product(signal, signal)), 5)

    def _inner_product(self, first: Floats, second: Floats) -> float:
        """Return the inner product of two signals, weighted as in generalised least squares."""
        return float((first @ self._precision * second).sum())
