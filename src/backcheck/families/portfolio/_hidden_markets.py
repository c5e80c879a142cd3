"""Choosing markets on which every mutant of a rule book trades differently from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from random import Random

from backcheck.families.portfolio._answer_key import Expectation
from backcheck.grammars.portfolio._market import make_market
from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._mutants import mutants
from backcheck.grammars.portfolio._rules import Rules
from backcheck.grammars.portfolio._simulation import simulate, surely_differs

MIN_HIDDEN, MAX_HIDDEN, PRACTICE = 3, 5, 2
MIN_FILLS = 20

# After this many usable markets, a rule book with more than this many mutants left is given up.
_PATIENCE = {2: 8, 4: 3, 8: 1, 14: 0}
_TRIES_FOR_THE_DOUBTFUL = 5
_UNUSABLE_IN_A_ROW = 6


@dataclass(frozen=True)
class Selection:
    hidden: dict[int, Expectation]
    """By seed."""
    practice: list[int]


def select_markets(rules: Rules, draw: Random) -> Selection | None:
    """None if the rules trade too little or unsoundly, or if one of their clauses never seems to matter."""
    left, hidden, idle = mutants(rules), {}, []
    candidates = usable_markets(rules, draw)
    for number, (seed, measures, found) in enumerate(candidates, 1):
        missed = [each for each in left if not surely_differs(each.rules, measures, found.expected)]
        if len(missed) < len(left):
            hidden[seed] = found
        else:
            idle.append((seed, found))
        needed = [each for each in missed if not each.may_be_equivalent]
        is_full = len(hidden) >= MAX_HIDDEN - bool(needed)
        left = needed if is_full or number >= _TRIES_FOR_THE_DOUBTFUL else missed
        if not left:
            break
        if len(hidden) == MAX_HIDDEN or len(needed) > _PATIENCE.get(number, len(needed)):
            return None
    else:
        return None
    wanted = max(MIN_HIDDEN - len(hidden), 0) + PRACTICE
    idle += [(seed, found) for seed, _, found in islice(candidates, max(wanted - len(idle), 0))]
    if len(idle) < wanted:
        return None
    return Selection(hidden | dict(idle[PRACTICE:wanted]), [seed for seed, _ in idle[:PRACTICE]])


def usable_markets(rules: Rules, draw: Random) -> Iterator[tuple[int, Measures, Expectation]]:
    """Markets on which the rules trade enough and soundly. Ends if too many in a row are not."""
    unusable = 0
    while unusable < _UNUSABLE_IN_A_ROW:
        market = make_market(rules, seed := draw.getrandbits(48))
        measures = Measures(market)
        run = simulate(rules, measures)
        if run.is_sound and sum(map(len, run.trades)) >= MIN_FILLS:
            unusable = 0
            yield seed, measures, Expectation(market, run)
        else:
            unusable += 1
