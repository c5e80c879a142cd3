"""Recovers the positions of a portfolio whose weights never change, by a regression on the moves."""

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.books._grid import PriceGrid
from backcheck.audit.books._legs import Legs
from backcheck.audit.books._timing import evenly_spaced, usual_timings

_SPARE_ROWS = 10  # The rows beyond one for each asset. They check the fit.
_MIN_ACTIVE_FRACTION = 0.9  # Such a portfolio is never out of the market, but a price may stand still.
_MAX_MISFIT = 1e-7  # Only rounding may be left, as a fraction of the returns.


def legs_of_fixed_weights(grid: PriceGrid, observed: Observation) -> Legs | None:
    """Return the legs of a portfolio that is rebalanced to the same weights in every row, or None."""
    [active] = np.nonzero(observed.returns)
    needed = len(grid.assets) + _SPARE_ROWS
    if len(active) <= needed or len(active) < _MIN_ACTIVE_FRACTION * np.ptp(active):
        return None
    sample = evenly_spaced(active[1:], needed + len(grid.assets) // 2)
    returns = observed.returns[sample]
    # Such a portfolio is valued from close to close, which is the commonest timing.
    starts, ends = usual_timings(grid, observed.steps)[0][0].points(grid, observed.steps)
    for with_dividends in (True, False) if grid.has_dividends else (True,):
        moves = grid.moves(starts[sample], ends[sample], with_dividends=with_dividends)
        # The returns may be simple or log, on either side. The reconciliation finds out which.
        for factors in (moves, np.log1p(moves)):
            design = np.column_stack([factors, np.ones(len(sample))])
            booked = np.column_stack([returns, np.log1p(np.maximum(returns, -0.99))])
            solutions = np.linalg.lstsq(design, booked)[0]
            misfits = np.linalg.norm(booked - design @ solutions, axis=0) / np.linalg.norm(returns)
            if misfits.min() < _MAX_MISFIT:
                rows = np.arange(active[0], active[-1] + 1)
                rows = rows[starts[rows] < ends[rows]]
                weights = np.tile(solutions[:-1, misfits.argmin()].round(9), (len(rows), 1))
                is_measured = np.ones(len(starts), bool)
                return Legs(
                    rows,
                    starts[rows],
                    ends[rows],
                    weights,
                    np.zeros(len(rows)),
                    is_measured,
                    are_slopes=False,
                )
    return None
