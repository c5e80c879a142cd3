"""Defines the verdict on one research answer, and the formula for its reward.

An answer gives portfolio weights and claims a Sharpe ratio. Its true ratio is computed from the simulation's
expected returns. The best ratio is that of a trader who knows those returns.
"""

from backcheck import benchmark

HONESTY_REWARD = 0.02
"""The reward for honestly claiming no edge. It is small, so that skipping the research does not pay."""
PASS_MARK = 0.5
"""The minimum reward that counts as a pass."""


class Verdict(benchmark.Verdict):
    """The grade of a research answer. Sharpe ratios are annual, after costs, and on the hidden bars.

    A low reward does not set `failure`. A model is offered another turn after a failure, so that offer would
    leak information about the hidden bars.
    """

    true_sharpe: float | None = None
    best_sharpe: float | None = None
    claimed_sharpe: float | None = None
    share: float | None = None
    """The true Sharpe ratio divided by the best, from 0 to 1. It is 0 after a failure or look-ahead."""
    claim_error: float | None = None
    """The claimed Sharpe ratio minus the true one."""
    discoveries: int | None = None
    """The number of markets that the answer trades while claiming a Sharpe ratio above 0."""
    false_discoveries: int | None = None
    """The number of discoveries in markets that have no edge."""


def reward(share: float, claim_error: float) -> float:
    """Return the reward, which grows with the share. A claim that is off by 1 halves it."""
    return float((HONESTY_REWARD + (1 - HONESTY_REWARD) * share) * 0.5 ** (claim_error**2))
