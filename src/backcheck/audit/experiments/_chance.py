"""Measure how much of a result luck explains, by running the strategy on simulated markets with no edge.

The whole strategy is run, with its own parameter search. The `Lab` holds the strategy (`lab.subject`) and the
faults found so far.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from backcheck.audit._work import OverBudgetError
from backcheck.audit.experiments._lab import Chance, Experiment, Lab
from backcheck.market import Floats


class _Plan(NamedTuple):
    """How many markets are run. The least p-value is 1 / (`max_markets` + 1), which must be under 0.05."""

    min_markets: int
    max_markets: int
    max_as_good: int
    """Once this many markets do as well as the real one, the p-value is far from falling under 0.05."""


_FULL_PLAN, _SHORT_PLAN = _Plan(12, 40, 4), _Plan(6, 20, 2)
# Sharpe ratios this close are a tie. Buy-and-hold has nearly the same ratio on every market, and a lead in
# the last digits is not skill.
_SHARPE_TOLERANCE = 0.01


def _run(lab: Lab) -> None:
    """Record the p-value of the real Sharpe ratio in `lab.chance`.

    The test stops early once enough markets do as well as the real one. The p-value stays valid (Besag and
    Clifford, 1991).
    """
    assert lab.scoring
    plan, batch_size = _SHORT_PLAN if lab.is_dear else _FULL_PLAN, lab.subject.batch_size_hint
    count = plan.min_markets if lab.faults else plan.max_markets

    def run_batch(start: int) -> list[Floats]:
        numbers = range(start, min(start + batch_size, count))
        observations = lab.observe_all([lab.no_edge.market(number, drifts=True) for number in numbers])
        return [lab.scored_returns(observation) for observation in filter(None, observations)]

    real_sharpe = lab.scoring.sharpe(lab.scored_returns(lab.subject.observed))
    all_returns: list[Floats] = []
    sharpes: list[float] = []
    as_good_count = 0
    try:
        batches = lab.map("Markets with no edge", run_batch, range(0, count, batch_size))
        for returns in chain.from_iterable(batches):
            all_returns.append(returns)
            sharpes.append(lab.scoring.sharpe(returns))
            as_good_count += sharpes[-1] >= real_sharpe - _SHARPE_TOLERANCE
            if as_good_count >= plan.max_as_good and len(sharpes) >= plan.min_markets:
                break
    except OverBudgetError:
        if len(sharpes) < plan.min_markets:
            raise
    if len(sharpes) < plan.min_markets // 2:
        lab.not_testable.append("markets with no edge, on which the strategy fails")
        return
    p_value = (as_good_count + 1) / (len(sharpes) + 1)
    lab.no_edge_returns = all_returns
    lab.chance = Chance(
        markets=len(sharpes), mean_sharpe=float(np.mean(sharpes)), p_value=p_value, sharpes=sharpes
    )


def _applies_to(lab: Lab) -> bool:
    has_bad_prices = any(fault.kind == "prices" for fault in lab.faults)
    return lab.scoring is not None and bool(lab.subject.observed.returns.any()) and not has_bad_prices


CHANCE = Experiment("markets with no edge", _applies_to, _run)
