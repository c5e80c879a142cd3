"""Choosing markets on which every mutant of a rule set trades differently from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from random import Random

import numpy as np

from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import MAX_OFFSET, MarketKey, long_series
from backcheck.families.codegen._fills import NetFills, net_fills, surely_differs
from backcheck.grammars.single import Mutant, RuleSet, Signals, mutants, simulate

MIN_HIDDEN, MAX_HIDDEN, PRACTICE = 3, 6, 3
MIN_TRADES = 4

# After this many usable markets, a rule set with more than this many mutants left is given up.
_PATIENCE = {4: 16, 10: 7, 20: 4, 40: 2, 70: 0}
_UNUSABLE_IN_A_ROW = 5


@dataclass(frozen=True)
class Selection:
    hidden: list[MarketKey]
    practice: list[MarketKey]


@dataclass(frozen=True)
class _Candidate:
    key: MarketKey
    signals: Signals
    expected: NetFills

    def catches(self, mutant: Mutant) -> bool:
        run = simulate(mutant.rules, self.signals, cash=CASH, commission=COMMISSION)
        return surely_differs(run, self.expected)


def select_markets(rules: RuleSet, draw: Random) -> Selection | None:
    """None if the rules trade too little, or if one of their clauses never seems to matter."""
    everyone = mutants(rules)
    needed = {index for index, mutant in enumerate(everyone) if not mutant.may_be_equivalent}
    candidates = _candidates(rules, draw)
    catches: dict[MarketKey, set[int]] = {}
    rare = set(range(len(everyone)))
    for number, candidate in enumerate(candidates, 1):
        catches[candidate.key] = {index for index in rare if candidate.catches(everyone[index])}
        if number == 1:  # This market is always kept, so what it catches need not be tried again.
            rare -= catches[candidate.key]
        left = needed - set().union(*catches.values())
        if number >= MIN_HIDDEN and not left and len(cover := _cover(catches, needed)) <= MAX_HIDDEN:
            break
        if number >= max(_PATIENCE) or len(left) > _PATIENCE.get(number, len(left)):
            return None
    else:
        return None
    practice = [candidate.key for candidate in islice(candidates, PRACTICE)]
    return Selection(cover, practice) if len(practice) == PRACTICE else None


def _cover(catches: dict[MarketKey, set[int]], needed: set[int]) -> list[MarketKey]:
    """The first market, and then greedily the one that catches most of what is left."""
    chosen = [next(iter(catches))]
    left = needed - catches[chosen[0]]
    while left or len(chosen) < MIN_HIDDEN:
        others = [key for key in catches if key not in chosen]
        chosen.append(max(others, key=lambda key: (len(catches[key] & left), len(catches[key]))))
        left -= catches[chosen[-1]]
    return chosen


def _candidates(rules: RuleSet, draw: Random) -> Iterator[_Candidate]:
    """Markets on which the rules trade enough and soundly. Ends if too many in a row are not."""
    unusable = 0
    for number in count():
        key = _aligned(rules, draw, bars_early=number % 3 - 1 if number % 3 else None)
        signals = Signals(key.bars(rules.timeframe))
        run = simulate(rules, signals, cash=CASH, commission=COMMISSION)
        if run.is_sound and not run.had_opposite_signals and run.trades >= MIN_TRADES:
            unusable = 0
            yield _Candidate(key, signals, net_fills(run.fills))
        elif (unusable := unusable + 1) == _UNUSABLE_IN_A_ROW:
            return


def _aligned(rules: RuleSet, draw: Random, bars_early: int | None) -> MarketKey:
    """A market cut so that an entry signal comes on the first decision bar, or just before it.

    Left to chance, few markets would show a wrong start or a wrongly seeded indicator.
    """
    seed, offset = draw.getrandbits(48), draw.randrange(MAX_OFFSET + 1)
    if bars_early is None:
        return MarketKey(seed, offset)
    signals = Signals(long_series(seed, rules.timeframe))
    fires = np.logical_or.reduce([signals.truth(side.entry).bars for side in rules.sides.values()])
    offsets = np.flatnonzero(fires[rules.first_bar - 1 - bars_early :][: MAX_OFFSET + 1]).tolist()
    return MarketKey(seed, draw.choice(offsets) if offsets else offset)
