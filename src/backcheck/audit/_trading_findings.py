"""Write the report's findings on how a result trades: its costs, its leverage, and what a delay does to it.

None of these is a fault. They say how much of an honest result a trader could keep. A basis point is a
hundredth of a percent of the value traded.
"""

from collections.abc import Iterator

from backcheck.audit._findings import Finding
from backcheck.audit.books import Trading

# A fully invested account, and above all a short one, drifts past 1 without meaning to borrow.
_MIN_LEVERAGE = 1.5
# A cost below this is rounding in the books.
_NO_COST_BPS = 0.05
# Commission, spread and slippage can come to this much in shares and in crypto alike.
_PLAUSIBLE_COST_BPS = 25
# A strategy that charges costs is fragile if it breaks even at less than this multiple of them.
_MIN_COST_MARGIN = 2
# Few traders pay less than this, whatever the strategy charges itself.
_LOW_COST_BPS = 5
# A delay matters if it takes more than this fraction of a Sharpe ratio that was worth having.
_MAX_LOSS_TO_DELAY, _MIN_SHARPE_FOR_DELAY = 0.5, 0.5


def trading_limits(trading: Trading, sharpe: float) -> Iterator[Finding]:
    """Yield a finding on costs, and a warning for high leverage and for a result that a delay destroys."""
    if trading.cost_bps is not None and trading.break_even_bps is not None:
        yield _cost_finding(trading.cost_bps, trading.break_even_bps, trading.turnover or 0)
    if trading.max_exposure and trading.max_exposure >= _MIN_LEVERAGE:
        message = f"It holds up to {trading.max_exposure:,.1f} times its account."
        yield Finding(level="warning", topic="trading", name="leveraged", message=message)
    delayed = trading.delayed_sharpe
    if (
        delayed is not None
        and sharpe >= _MIN_SHARPE_FOR_DELAY
        and delayed < sharpe * (1 - _MAX_LOSS_TO_DELAY)
    ):
        message = f"With each trade a bar later, its Sharpe ratio is {delayed:z.2f}."
        yield Finding(level="warning", topic="trading", name="needs_speed", message=message)


def _cost_finding(cost_bps: float, break_even_bps: float, turnover: float) -> Finding:
    is_free = abs(cost_bps) < _NO_COST_BPS
    charge = "It charges no costs" if is_free else f"It charges costs of {_basis_points(cost_bps)}"
    trades = f"trades {turnover:,.{0 if turnover >= 10 else 1}f} times its account a year"
    if break_even_bps <= 0:
        message = f"{charge}, {trades}, and makes no profit even before costs."
        return Finding(level="note", topic="trading", name="costs", message=message)
    message = f"{charge}, {trades}, and breaks even at a cost of {_basis_points(break_even_bps)}."
    is_thin = break_even_bps < (
        _PLAUSIBLE_COST_BPS if is_free else max(_MIN_COST_MARGIN * cost_bps, _LOW_COST_BPS)
    )
    is_limit = is_thin and break_even_bps > cost_bps  # A loss after its own costs is plain to see.
    return Finding(level="warning" if is_limit else "note", topic="trading", name="costs", message=message)


def _basis_points(bps: float) -> str:
    number = f"{bps:,.0f}" if abs(bps) >= 10 else f"{bps:.2g}"
    return f"{number} basis point" if number == "1" else f"{number} basis points"
