"""Reconciles a result's returns with what its positions earn, and splits the difference into its parts.

A row is one of the result's returns, and a leg is a holding whose profit is booked in one row. The residual
is a row's return less the profit of its legs. A robust regression splits it into carry (interest and
borrowing costs), dividends and the costs of trades. It is repeated for each formula by which the program may
have turned prices into returns, and the formula that leaves least unexplained is the program's.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit.books._grid import PriceGrid
from backcheck.audit.books._legs import BOOKINGS, Legs, Trades, find_trades
from backcheck.audit.books._timing import evenly_spaced
from backcheck.market import Floats

# A row is explained if its remainder is below this fraction of a usual return.
_MAX_REMAINDER = 0.1
_MIN_EXPLAINED_FRACTION = 0.7  # The other rows may hold a fill inside the bar, as at a stop.
# The remainder is as small as it can get at this fraction of a usual return. Adjusted prices are rounded.
_EXACT_REMAINDER = 3e-4
# A less usual formula is believed only if it leaves at most this fraction of what the right one leaves.
_MAX_REMAINDER_RATIO = 0.3
# It must also fit this closely. A short that is rebalanced within a row resembles a reciprocal, but less
# well.
_MAX_RIVAL_REMAINDER = 0.004
_MIN_COST_STANDARD_ERRORS = 4  # Smaller costs cannot be told from the errors in the weights.
_MIN_EXPOSURE_VARIATION = 0.1
# Interest in one row is below this fraction of a usual return, or else below this return.
_MAX_IDLE_FRACTION, _MAX_IDLE_RETURN = 0.25, 0.001
_MIN_ROWS_APART = 5
_MAX_LONE_RATE = 0.007
_MIN_SQUARES = 0.04  # With smaller moves in all, no formula is far enough off to matter.
_MAX_FITTED_ROWS = 6000
_REWEIGHTINGS = 12
# The columns of the regression. The four kinds of trade come last.
_CARRY, _DIVIDENDS, _TRADES = slice(0, 3), 3, slice(4, 8)
# Where every position is opened and closed in each row, carry cannot be told from costs. The stronger penalty
# on carry then makes it a cost.
_PENALTIES = np.array([1e-6] * 3 + [1e-10] * 5)


class Formula(NamedTuple):
    """A way of turning a position and a price move into the growth of the account."""

    move: Literal["simple", "log", "reciprocal", "reciprocal_if_short"]
    """What the position is multiplied by. The reciprocal form is the price's change over its later value."""
    is_exponentiated: bool
    """True if the account grows by the exponential of that product, and not by 1 plus the product."""

    def terms(self, moves: Floats, is_short: np.ndarray) -> tuple[Floats, Floats]:
        """Return what a weight of 1 is booked as, and the slope of that in the log price at the end."""
        if self.move == "simple":
            return moves, 1 + moves
        if self.move == "log":
            return np.log1p(moves), np.ones_like(moves)
        is_reciprocal = is_short | (self.move == "reciprocal")
        divisors = np.where(is_reciprocal, 1 + moves, 1)
        return moves / divisors, (1 + moves) / divisors**2


RIGHT_FORMULA = Formula("simple", is_exponentiated=False)
_OTHER_FORMULAS = (
    Formula("log", is_exponentiated=True),
    Formula("log", is_exponentiated=False),
    Formula("simple", is_exponentiated=True),
    Formula("reciprocal_if_short", is_exponentiated=False),
    Formula("reciprocal", is_exponentiated=False),
)


@dataclass(frozen=True, eq=False)
class Reconciliation:
    """A result's returns, split into parts. `weights` and `moves` are by leg, and the rest by row."""

    grid: PriceGrid
    legs: Legs
    returns: Floats
    formula: Formula
    with_dividends: bool
    """True if the program's prices have the dividends in them."""
    weights: Floats
    moves: Floats
    trades: Trades
    factors: Floats
    """The regression's columns."""
    rates: Floats
    """The regression's coefficients: what the program books for each unit of each factor."""
    remainder: Floats
    """What neither the positions nor the factors explain."""

    @cached_property
    def profits(self) -> Floats:
        """What the positions truly earn from the moves of the program's prices."""
        return self.legs.by_row((self.weights * self.moves).sum(axis=1))

    @cached_property
    def usual_return(self) -> float:
        is_held = self.legs.by_row(np.abs(self.weights).sum(axis=1)) > 0
        sizes = np.abs(self.returns[is_held & (self.returns != 0)])
        return float(np.quantile(sizes, 0.6)) if len(sizes) else 0  # About the mean, but blind to jumps.

    @cached_property
    def is_explained(self) -> np.ndarray:
        is_small = np.abs(self.remainder) <= _MAX_REMAINDER * self.usual_return
        return np.asarray(self.legs.is_measured & (is_small | self.legs.are_checked))

    @cached_property
    def is_active(self) -> np.ndarray:
        """Whether each row has a return or a profit that is too large to be only interest."""
        sizes = np.maximum(np.abs(self.returns), np.abs(self.profits))
        return np.asarray(sizes > _MAX_REMAINDER * self.usual_return)

    @cached_property
    def misfit(self) -> float:
        """The mean remainder, as a fraction of a usual return. No single row counts for much."""
        is_counted = self.legs.is_measured & ((self.returns != 0) | self.is_active)
        if not (self.usual_return and is_counted.any()):
            return np.inf
        return float(
            np.minimum(np.abs(self.remainder[is_counted]) / self.usual_return, _MAX_REMAINDER).mean()
        )

    @property
    def carry(self) -> Floats:
        return self.factors[:, _CARRY] @ self.rates[_CARRY]

    @property
    def has_fixed_payoffs(self) -> bool:
        """True if rows with no position book too much for interest, as when trades end at a fixed stop."""
        return bool(abs(self.rates[0]) > max(_MAX_IDLE_FRACTION * self.usual_return, _MAX_IDLE_RETURN))

    @property
    def dividends(self) -> Floats:
        """The dividends that the positions are due."""
        return self.factors[:, _DIVIDENDS]

    @property
    def added_dividends(self) -> float:
        """How many times the program adds the dividends to the moves of its prices."""
        return float(self.rates[_DIVIDENDS])

    @property
    def traded(self) -> Floats:
        """The weight traded, by kind of trade, in the rows where the program books its costs."""
        return self.factors[:, _TRADES]

    @property
    def cost_rates(self) -> Floats:
        """The cost of each kind of trade, as a fraction of its value. A rebate is negative."""
        return -self.rates[_TRADES]

    @cached_property
    def costs(self) -> Floats:
        """What the program charges for its trades. On a row that is not explained, this is its usual rate."""
        rates, is_used = self.cost_rates, self.traded.any(axis=0)
        lowest = max(rates[is_used].min(), 0) if is_used.sum() > 1 else 0
        # A large loss on only one kind of trade is no cost. It is a stop that is filled inside the bar.
        is_stop = (rates > _MAX_LONE_RATE) & (rates > 5 * lowest)
        is_seen = self.is_explained & self.traded.any(axis=1) & ~self.traded[:, is_stop].any(axis=1)
        costs = self.traded @ np.where(is_stop, lowest, rates) - np.where(is_seen, self.remainder, 0)
        noise = self.misfit * self.usual_return * np.sqrt(is_seen.sum())
        return costs if abs(costs.sum()) > _MIN_COST_STANDARD_ERRORS * noise else np.zeros(len(costs))


def reconcile(grid: PriceGrid, legs: Legs, returns: Floats) -> Reconciliation | None:
    """Return the best account of a result's returns, or None if its legs leave too many unexplained."""
    bases = (True, False) if grid.has_dividends else (True,)
    best = min((_reconcile(grid, legs, returns, RIGHT_FORMULA, basis) for basis in bases), key=_misfit)
    # The formulas differ by about the square of a move.
    squares = (np.abs(best.weights) * best.moves**2).sum() + (best.profits**2).sum()
    if best.misfit > _EXACT_REMAINDER and squares > _MIN_SQUARES:
        rivals = (
            _reconcile(grid, legs, returns, formula, basis) for formula in _OTHER_FORMULAS for basis in bases
        )
        rival = min(rivals, key=_misfit)
        if rival.misfit < min(_MAX_REMAINDER_RATIO * best.misfit, _MAX_RIVAL_REMAINDER):
            best = rival
    if not (best.usual_return and best.is_active.any()):
        return None
    return best if best.is_explained[best.is_active].mean() >= _MIN_EXPLAINED_FRACTION else None


def _misfit(reconciliation: Reconciliation) -> float:
    """Return the misfit, with all exact fits equal, so that the most usual of them is chosen."""
    # Adjusted prices less their dividends are the plain prices, which is the simpler account.
    return max(reconciliation.misfit, _EXACT_REMAINDER / 10) * (1 + (reconciliation.added_dividends < -0.5))


def _reconcile(
    grid: PriceGrid, legs: Legs, returns: Floats, formula: Formula, with_dividends: bool
) -> Reconciliation:
    moves = grid.moves(legs.starts, legs.ends, with_dividends=with_dividends)
    growth = np.maximum(1 + returns, 1e-6)
    terms, slopes = formula.terms(moves, legs.sizes < 0)
    weights = legs.sizes
    if legs.are_slopes:
        weights = weights / slopes / (growth[legs.rows, None] if formula.is_exponentiated else 1)
    if np.isnan(weights).any():  # A position that could not be measured is taken to be held on.
        weights = pd.DataFrame(weights).ffill().fillna(0).to_numpy() * (
            legs.starts[:, None] < grid.last_points
        )
    booked = np.log(growth) if formula.is_exponentiated else returns
    residuals = booked - legs.by_row((weights * terms).sum(axis=1))

    yields = grid.moves(legs.starts, legs.ends, with_dividends=True) - grid.moves(
        legs.starts, legs.ends, with_dividends=False
    )
    # Below this, a yield is only the rounding of adjusted prices.
    dividends = legs.by_row((weights * np.where(np.abs(yields) > 1e-4, yields, 0)).sum(axis=1))
    leg_counts = np.maximum(np.bincount(legs.rows, minlength=legs.row_count), 1)
    long, short = (legs.by_row(np.maximum(side * weights, 0).sum(axis=1)) / leg_counts for side in (1, -1))
    trades = find_trades(legs, weights, moves, returns)
    # With a steady exposure, interest on the account cannot be told from interest on the positions.
    account = np.full(
        len(returns), float((long + short).std() > _MIN_EXPOSURE_VARIATION * (long + short).mean())
    )
    fits = []
    for booking in BOOKINGS:
        factors = np.column_stack([account, long, short, dividends, _pooled(trades.by_row(booking))])
        rates = _least_absolute(factors[legs.is_measured], residuals[legs.is_measured])
        remainder = residuals - factors @ rates
        fits.append(
            Reconciliation(
                grid,
                legs,
                returns,
                formula,
                with_dividends,
                weights,
                moves,
                trades,
                factors,
                rates,
                remainder,
            )
        )
        if fits[-1].misfit <= _EXACT_REMAINDER / 10:
            break
    return min(fits, key=lambda fit: float(np.abs(fit.remainder[legs.is_measured]).sum()))


def _pooled(amounts: Floats) -> Floats:
    """Even out kinds of trade that nearly always come together, so that they get the same rate.

    A program that only reverses closes a long whenever it opens a short. One odd row would set their rates.
    """
    for first, second in combinations(range(amounts.shape[1]), 2):
        pair = amounts[:, [first, second]]
        is_apart = pair.min(axis=1) < 0.5 * pair.max(axis=1)
        if is_apart.sum() < min(_MIN_ROWS_APART, pair.all(axis=1).sum()):
            amounts[:, [first, second]] = pair.mean(axis=1, keepdims=True)
    return amounts


def _least_absolute(factors: Floats, values: Floats) -> Floats:
    """Return the coefficients that minimise the absolute errors, by reweighted least squares."""
    if len(values) > _MAX_FITTED_ROWS:  # Keep the rare rows, with a dividend or a trade, before the others.
        is_rare = factors[:, _DIVIDENDS:].any(axis=1)
        groups = (np.flatnonzero(flags) for flags in (is_rare, ~is_rare) if flags.any())
        kept = np.concatenate([evenly_spaced(rows, _MAX_FITTED_ROWS // 2) for rows in groups])
        factors, values = factors[kept], values[kept]
    emphasis = np.ones(len(values))
    for _ in range(_REWEIGHTINGS):
        products = factors.T @ (factors * emphasis[:, None])
        products += np.diag(_PENALTIES * np.diag(products) + 1e-12)
        rates = np.linalg.solve(products, factors.T @ (values * emphasis))
        errors = np.abs(values - factors @ rates)
        # Without a floor, the rows that fit exactly would let the penalties outweigh all the others.
        floor = 0.01 * errors.mean() + 1e-9
        emphasis = floor / np.maximum(errors, floor)
    return np.asarray(rates, float)
