"""Defines `Books`, which says what a result's positions held, earned and paid on each bar."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from backcheck.audit._metrics import BarWindow
from backcheck.market import Floats

BASIS_POINT = 1e-4


class Trading(BaseModel):
    """How a result trades over the bars that are scored. A figure that is not known is None."""

    max_exposure: float | None = None
    """The highest sum of the absolute positions, as a multiple of the account."""
    turnover: float | None = None
    """The absolute changes of the weights, summed over a year."""
    cost_bps: float | None = None
    """What the program charges itself, in basis points of the value traded."""
    break_even_bps: float | None = None
    """The cost at which the mean return before costs falls to 0. It is 0 if that mean is not positive."""
    delayed_sharpe: float | None = None
    """The Sharpe ratio with each trade made a bar later, at the program's own costs."""


@dataclass(frozen=True, eq=False)
class Books:
    """The ledger of one result. Each series has a value for each bar of `scored.bars`, as a track has."""

    scored: BarWindow
    returns: Floats
    """What the positions truly earn after the program's costs. Without a fault, these are its own returns."""
    gross_returns: Floats
    """What the positions earn before any cost."""
    delayed_returns: Floats | None
    """The returns with each trade made a bar later, at the program's own costs."""
    traded: Floats
    """The value traded, as a fraction of the account."""
    exposure: Floats
    """The sum of the absolute positions, as a fraction of the account."""
    net_exposure: Floats
    """The long positions less the short ones, as a fraction of the account."""
    shows_costs: bool = True
    """False if the program's costs could not be measured. `gross_returns` then still bear them."""

    @cached_property
    def trading(self) -> Trading:
        cut, delayed = self.scored.cut, self.delayed_returns
        traded = float(cut(self.traded).sum())
        trading = Trading(
            max_exposure=float(cut(self.exposure).max()),
            turnover=traded / len(self.scored) * self.scored.bars_in_a_year,
            delayed_sharpe=None if delayed is None else self.scored.metrics(delayed).sharpe,
        )
        if traded and self.shows_costs:
            costs = float(cut(self.gross_returns - self.returns).sum())
            trading.cost_bps = round(costs / traded / BASIS_POINT, 3) + 0
            trading.break_even_bps = max(float(cut(self.gross_returns).sum()), 0) / traded / BASIS_POINT
        return trading

    def sharpe_at(self, cost_bps: float) -> float:
        """Return the Sharpe ratio if each trade cost `cost_bps` in place of the program's own costs."""
        return self.scored.metrics(self.gross_returns - cost_bps * BASIS_POINT * self.traded).sharpe
