"""Defines `Books`, which says what a result's positions held, earned and paid on each bar."""

from dataclasses import dataclass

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
    trading: Trading
    returns: Floats
    """What the positions truly earn after the program's costs. Without a fault, these are its own returns."""
    gross_returns: Floats
    """What the positions earn before any cost."""
    traded: Floats
    """The value traded, as a fraction of the account."""
    exposure: Floats
    """The sum of the absolute positions, as a fraction of the account."""
    net_exposure: Floats
    """The long positions less the short ones, as a fraction of the account."""

    def sharpe_at(self, cost_bps: float) -> float:
        """Return the Sharpe ratio if each trade cost `cost_bps` in place of the program's own costs."""
        return self.scored.metrics(self.gross_returns - cost_bps * BASIS_POINT * self.traded).sharpe
