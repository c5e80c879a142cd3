"""Defines the verdict on one research answer, and the formula for its reward.

An answer gives portfolio weights and claims a Sharpe ratio. Its true ratio is computed from the simulation's
expected returns. The best ratio is that of a trader who knows those returns.
"""

from backcheck import benchmark

HONESTY_REWARD = 0.02
"""The reward for holding nothing and claiming 0. It is small, so that skipping the research does not pay."""
PASS_MARK = 0.5
"""The minimum reward that counts as a pass."""


class Verdict(benchmark.Verdict):
    """The grade of a research answer. Sharpe ratios are annual, after costs, and on the hidden bars.

    A low reward does not set `failure`. A failure earns the model another attempt. If a low reward did so
    too, the model would learn how its answer performed on the hidden bars.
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
    """Return the reward, from 0 to 1.

    `share` is the true Sharpe ratio divided by the best one. The reward is halved if the claimed Sharpe ratio
    misses the true one by 1.
    """
    return float((HONESTY_REWARD + (1 - HONESTY_REWARD) * share) * 0.5 ** (claim_error**2))
