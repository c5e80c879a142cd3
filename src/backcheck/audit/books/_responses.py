"""Measures how a result's returns respond to tiny changes of the prices.

Each run multiplies every price by its own factor, which is too close to 1 to change a
decision. That change is called a nudge. The change in a return, over the nudge, shows which prices the return
was computed from, and how much was held. A row is one of the result's returns.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from backcheck.audit.books._grid import CLOSE, PriceGrid
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._no_edge import LazyFactors
from backcheck.market import Floats, Panel

Sizing: TypeAlias = Literal["account", "stake", "shares"]
"""What a program keeps fixed when it sizes a position: a fraction of the account, a sum, or a share count."""
SIZINGS: tuple[Sizing, ...] = ("account", "stake", "shares")

# A nudge of this size almost never flips a signal or a whole number of shares. A file's prices are rewritten
# with 15 digits, which leaves 6 for the response.
_NUDGE = 1e-8


@dataclass(frozen=True, eq=False)
class Responses:
    """The outcome of the nudged runs, in units of the nudge's size. Each array's last axis is the run."""

    nudges: Floats
    """The relative change of the price at each point of the grid, for each asset."""
    of_returns: Floats
    """The change of each row's return."""
    of_profits: Floats
    """The change of each row's profit in money, over the account's value before that row."""

    @property
    def run_count(self) -> int:
        return len(self.of_returns.T)

    def under(self, sizing: Sizing) -> Floats:
        """Return the responses that are free of the nudges to earlier bars, if positions are sized so."""
        return self.of_returns if sizing == "account" else self.of_profits


def measure_responses(
    lab: Lab, grid: PriceGrid, run_count: int, *, only_closes: bool = False
) -> Responses | None:
    """Run the subject on nudged prices. Return None if a run fails. Raises `OverBudgetError`."""
    observed = lab.subject.observed

    def run(number: int) -> tuple[Floats, Floats] | None:
        """Return the nudge at each point and the response of each row."""
        panel = lab.share(
            ("nudged", number, only_closes), lambda: _nudged(lab.panel, [lab.seed, number], only_closes)
        )
        if (rerun := lab.observe(panel)) is None or panel.factors is None:
            return None
        returns = np.zeros(len(panel))
        returns[rerun.steps] = rerun.returns
        nudges = grid.lay_out(panel.factors[asset] for asset in grid.assets) - 1
        return nudges / _NUDGE, (returns[observed.steps] - observed.returns) / _NUDGE

    runs = list(filter(None, lab.map("Recovering positions", run, range(run_count))))
    if len(runs) < run_count:
        return None
    nudges, of_returns = (np.stack(arrays, axis=-1) for arrays in zip(*runs, strict=True))
    returns = observed.returns[:, None]
    of_growth = np.divide(of_returns, 1 + returns, out=np.zeros_like(of_returns), where=returns > -1)
    of_account = np.cumsum(of_growth, axis=0) - of_growth
    return Responses(nudges, of_returns, of_returns + returns * of_account)


def _nudged(panel: Panel, seed: list[int], only_closes: bool) -> Panel:
    def factors(asset: int) -> Floats:
        prices = panel.assets[asset].bars.frame.to_numpy(float)[:, :4]
        # Equal prices get equal nudges, so that a tie stays a tie. Prices only fall, so that a sum of money
        # that buys an exact number of shares still buys that many.
        distinct, indices = np.unique(prices, return_inverse=True)
        nudges = -_NUDGE * np.random.default_rng([*seed, asset]).random(len(distinct))
        is_nudged = (np.arange(4) == CLOSE) | (not only_closes)
        return np.column_stack([1 + nudges[indices.reshape(prices.shape)] * is_nudged, np.ones(len(prices))])

    return panel.altered(LazyFactors(panel, factors))
