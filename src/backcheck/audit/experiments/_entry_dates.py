"""Tell whether a result books each whole trade on the bar of its entry, and not on that of its exit.

The profit on such a bar is that of later bars, so it says nothing of what the bar itself offered. A step is
an index into the timeline of all assets.
"""

import numpy as np

from backcheck.audit.experiments._lab import Lab, holds_position
from backcheck.audit.experiments._no_edge import LazyFactors
from backcheck.market import Floats

_NUDGE = 1e-3  # It changes few decisions, and survives most rounding.
# In steps. A trade may be booked on the bar of its signal, and end at the next open. If the result seems to
# be valued on every bar, it may also be a trade of one bar that only begins there.
_DELAY, _DELAY_IF_MARKED = 2, 3
_MIN_RESPONSE = 1e-3  # As a fraction of the nudge.
_MIN_RESPONDING_FRACTION = 0.4


def is_dated_by_entry(lab: Lab) -> bool:
    """Nudge the prices just after every second return, and see whether those returns are the ones to move."""
    real, panel = lab.subject.observed, lab.panel
    booked = real.steps[holds_position(real.returns)]
    nudged_steps = booked[::2] + (_DELAY_IF_MARKED if lab.is_marked else _DELAY)

    def compute_factors(asset: int) -> Floats:
        factors = np.ones(panel.assets[asset].values.shape)
        # The assets move by different amounts, so that a hedged trade responds too.
        size = _NUDGE * (1 + asset / len(panel.assets))
        factors[:, :4] += size * (np.searchsorted(nudged_steps, panel.steps(asset), "right") % 2)[:, None]
        return factors

    if len(booked) < 2 or (rerun := lab.observe(panel.altered(LazyFactors(panel, compute_factors)))) is None:
        return False
    returns = np.zeros((2, len(panel)))
    returns[0, real.steps], returns[1, rerun.steps] = real.returns, rerun.returns
    changes = np.abs(np.diff(returns, axis=0))[0, booked]
    is_moved = changes[::2] > _MIN_RESPONSE * _NUDGE
    return bool(
        is_moved.mean() > _MIN_RESPONDING_FRACTION and np.median(changes[::2]) >= 2 * np.median(changes[1::2])
    )
