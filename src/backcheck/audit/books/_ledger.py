"""Defines `Ledger`, which holds what a result's positions earned, paid and traded, and builds it from legs.

A step is an index into the timeline of all the bars. A leg is a holding from one open or close to a later
one, and a row is one of the result's returns.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit.books._books import Books
from backcheck.audit.books._reconciliation import Reconciliation
from backcheck.market import Floats, Indices

_MIN_EXPLAINED_VOLUME = 0.25  # If every exit is at a stop, the entries still make up half of the volume.


@dataclass(frozen=True, eq=False)
class Ledger:
    """The account on each step of the panel. Every amount is a fraction of the account before that step."""

    returns: Floats
    costs: Floats
    traded: Floats
    gain_if_delayed: Floats | None
    """How much more the step would have earned with each trade made a bar later, if that is known."""
    exposure: Floats
    net_exposure: Floats
    shows_costs: bool = True
    """False if most trades are made inside a bar, where a cost cannot be told from the price of the fill."""

    @classmethod
    def of(cls, reconciled: Reconciliation, row_steps: Indices) -> Self:
        """Return the ledger of a reconciled result as the program booked it, mistakes included."""
        grid, legs, weights = reconciled.grid, reconciled.legs, reconciled.weights

        def by_step(values: Floats) -> Floats:
            return np.asarray(np.bincount(row_steps, values, len(grid.panel)), float)

        later_moves = grid.moves(
            grid.later(legs.starts), grid.later(legs.ends), with_dividends=reconciled.with_dividends
        )
        delayed_profits = legs.by_row((weights * later_moves).sum(axis=1))
        # A fill inside the bar keeps its gain over the bar's close, since it is not known what a delay does.
        gain_if_delayed = delayed_profits - reconciled.profits
        sizes = np.abs(weights).sum(axis=1)
        is_sure = reconciled.is_explained[legs.rows] & ~np.isnan(legs.sizes).any(axis=1)
        if sizes[is_sure].any():
            sizes = np.minimum(sizes, sizes[is_sure].max())
        held = legs.covering(np.column_stack([sizes, weights.sum(axis=1)]), grid.last_point + 1)
        overnight, by_day = held[0::2], held[1::2]
        larger = np.where(overnight[:, :1] > by_day[:, :1], overnight, by_day)
        traded = reconciled.traded.sum(axis=1)
        return cls(
            by_step(reconciled.returns),
            by_step(reconciled.costs),
            by_step(traded),
            by_step(gain_if_delayed),
            exposure=larger[:, 0],
            net_exposure=larger[:, 1],
            shows_costs=bool(traded[reconciled.is_explained].sum() >= _MIN_EXPLAINED_VOLUME * traded.sum()),
        )

    @property
    def observed(self) -> Observation:
        return Observation(np.arange(len(self.returns)), self.returns)

    def corrected(self, gains: Floats, *, are_costs: bool = False) -> Self:
        """Return the ledger with `gains` added to its returns, and taken off its costs if they are costs."""
        return replace(self, returns=self.returns + gains, costs=self.costs - gains * are_costs)

    def books(self, scoring: Scoring) -> Books:
        """Return the ledger on the bars that are scored."""
        steps = scoring.steps
        bars = np.searchsorted(steps, np.arange(len(self.returns)))
        is_inside = (bars > 0) & (bars < len(steps))

        def summed(values: Floats) -> Floats:
            return np.asarray(np.bincount(bars[is_inside], values[is_inside], len(steps)), float)

        exposure = np.zeros(len(steps))
        np.maximum.at(exposure, bars[is_inside], self.exposure[is_inside])
        returns = self.observed.at(steps)
        # A program that gains on its trades without a fault, as by limit orders, charges itself nothing.
        costs = summed(self.costs) * (self.costs.sum() > 0)
        return Books(
            scoring.stretch,
            returns=returns,
            gross_returns=returns + costs,
            delayed_returns=None if self.gain_if_delayed is None else returns + summed(self.gain_if_delayed),
            traded=summed(self.traded),
            exposure=exposure,
            net_exposure=self.net_exposure[np.maximum(steps, 0)],
            shows_costs=self.shows_costs,
        )
