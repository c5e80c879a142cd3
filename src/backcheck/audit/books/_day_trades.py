"""Recovers the positions of a program that buys inside a bar, as at a breakout, and sells at its close.

The price of such an entry is unknown, so the return cannot be recomputed. But with a weight `w` and a cost
`c` the return is `w * close / entry - w - c`, and its slope in the log of the close is `w * close / entry`.
So the slope less the return is `w + c`, whatever the entry was.
"""

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.books._ledger import Ledger
from backcheck.audit.books._responses import Responses

DAY_TRADE_RUNS = 2
"""The runs on nudged closes. They give the slopes in the bar's own close and in the one before."""

_MIN_TRADES = 5
_MIN_AGREEING_FRACTION = 0.9
_TOLERANCE = 1e-5  # The precision of a slope.
# A weight is taken to be a multiple of this, and what is left over to be the cost, up to a limit.
_WEIGHT_STEP, _MAX_COST = 0.05, 0.01


def ledger_of_day_trades(observed: Observation, responses: Responses, step_count: int) -> Ledger | None:
    """Return the ledger of one asset's day trades, all of one size, or None for any other result.

    `responses` are to nudges of the closes alone.
    """
    [rows] = np.nonzero((observed.returns != 0) & (observed.steps > 0))
    if len(rows) < _MIN_TRADES:
        return None
    steps, nudges = observed.steps[rows], responses.nudges[:, 0]
    design = np.stack([nudges[2 * steps + 1], nudges[2 * steps - 1]], axis=-1)
    slopes = np.einsum("rk,rk->r", np.linalg.pinv(design)[:, 0], responses.of_returns[rows])
    sums = slopes - observed.returns[rows]
    usual_sum = float(np.median(sums))
    weight = round(usual_sum / _WEIGHT_STEP) * _WEIGHT_STEP
    cost = usual_sum - weight
    if (np.abs(sums - usual_sum) < _TOLERANCE).mean() < _MIN_AGREEING_FRACTION or abs(
        cost
    ) >= _MAX_COST * weight:
        return None
    has_trade = np.asarray(np.bincount(steps, minlength=step_count), float)
    return Ledger(
        np.asarray(np.bincount(observed.steps, observed.returns, step_count), float),
        costs=cost * has_trade,
        traded=2 * weight * has_trade,
        gain_if_delayed=None,
        exposure=weight * has_trade,
        net_exposure=weight * has_trade,
        # A cost that is built into the entry's price leaves no trace.
        shows_costs=abs(cost) > _TOLERANCE,
    )
