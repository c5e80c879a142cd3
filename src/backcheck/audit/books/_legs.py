"""Defines `Legs`, the positions of a result, and derives its trades and its exposure from them.

A leg is a holding from one point to a later one, where a point is a bar's open or close. Its profit is booked
in one row, which is one of the result's returns. A weight is a position's value at the start of its leg, as a
fraction of the account before that row.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from backcheck.market import Floats, Indices

Booking: TypeAlias = Literal["next", "last", "own", "before_last", "after_next"]
"""The row in which a program books the cost of a trade.

"next" is the row whose leg starts at the trade, and "last" the row whose leg ends there. "own" puts both the
entry and the exit in the row of the leg that they belong to. The other two lie one row further out.
"""
BOOKINGS: tuple[Booking, ...] = ("next", "last", "own", "before_last", "after_next")

IS_PURCHASE = (True, False, False, True)
"""The four kinds of trade open a long, open a short, close a long and close a short."""
# A change of weight counts as a trade if it is this many standard errors from 0.
_MIN_STANDARD_ERRORS = 4


@dataclass(frozen=True, eq=False)
class Legs:
    """The legs of a result, in the order of their rows. Each array has an item for each leg."""

    rows: Indices
    starts: Indices
    ends: Indices
    sizes: Floats
    """Each asset's weight or, if `are_slopes`, the slope of the row's return in its log price at the end.

    It is NaN where it could not be measured.
    """
    errors: Floats
    """The standard error of `sizes`, summed over the assets."""
    is_measured: np.ndarray
    """For each row of the result, whether its legs are known."""
    are_slopes: bool = True
    are_checked: bool = False
    """True if each measured row is known to have the profit of its legs, less a steady rate of cost."""
    is_fixed_stake: bool = False
    """True if the program adds up its returns, so that its positions do not grow with the account."""

    @property
    def row_count(self) -> int:
        return len(self.is_measured)

    def by_row(self, values: Floats) -> Floats:
        """Add up a value of each leg by row."""
        return np.asarray(np.bincount(self.rows, values, self.row_count), float)

    def covering(self, values: Floats, point_count: int) -> Floats:
        """Return, for each point, the sum of `values` over the legs that are held on the way to it."""
        changes = np.zeros((point_count + 1, *values.shape[1:]))
        np.add.at(changes, self.starts + 1, values)
        np.add.at(changes, self.ends + 1, -values)
        return np.asarray(np.cumsum(changes, axis=0)[:-1].round(9))


@dataclass(frozen=True, eq=False)
class Trades:
    """The changes of weight at each point where a leg starts or ends."""

    points: Indices
    changes: Floats
    """The signed change of each asset's weight."""
    amounts: Floats
    """The weight traded, with a column for each of the four kinds of trade in `IS_PURCHASE`."""
    next_rows: Indices
    last_rows: Indices
    row_count: int

    def by_row(self, booking: Booking) -> Floats:
        """Return the amounts in the rows where a program with that booking would charge them."""
        entry_rows, exit_rows = {
            "next": (self.next_rows, self.next_rows),
            "last": (self.last_rows, self.last_rows),
            "own": (self.next_rows, self.last_rows),
            "before_last": (self.last_rows - 1, self.last_rows - 1),
            "after_next": (self.next_rows + 1, self.next_rows + 1),
        }[booking]
        columns = [
            np.bincount(np.clip(rows, 0, self.row_count - 1), amounts, self.row_count)
            for rows, amounts in zip(
                (entry_rows, entry_rows, exit_rows, exit_rows), self.amounts.T, strict=True
            )
        ]
        return np.column_stack(columns)


def find_trades(legs: Legs, weights: Floats, moves: Floats, returns: Floats) -> Trades:
    """Return the trades that lead from each leg's weights to the next one's.

    A weight that merely drifts with its price, or stays at its target, is not traded. A position that is
    still open in the last row is not closed.
    """
    points, indices = np.unique(np.concatenate([legs.starts, legs.ends]), return_inverse=True)
    at_start, at_end = indices.reshape(2, -1)

    def at_points(where: Indices, values: Floats) -> Floats:
        sums = np.zeros((len(points), *values.shape[1:]))
        np.add.at(sums, where, values)
        return sums

    after, before = at_points(at_start, weights), at_points(at_end, weights)
    traded = np.abs(after - before).sum(axis=1)
    growth = np.maximum(1 + returns[legs.rows, None], 1e-6)
    is_held_on = after.any(axis=1)
    for drift in ((1 + moves) / growth, 1 / growth if legs.is_fixed_stake else 1 + moves):
        drifted = at_points(at_end, weights * drift)
        drifted_traded = np.abs(after - drifted).sum(axis=1)
        # Drift must explain nearly all of the change, or else each exit would shrink to its smaller reading.
        is_closer = is_held_on & (drifted_traded < traded / 2)
        before[is_closer], traded[is_closer] = drifted[is_closer], drifted_traded[is_closer]
    is_idle = traded <= _MIN_STANDARD_ERRORS * (
        at_points(at_start, legs.errors) + at_points(at_end, legs.errors)
    )
    is_idle[-1] |= legs.rows[-1] == legs.row_count - 1 and legs.starts[-1] in legs.ends
    before[is_idle] = after[is_idle]

    longs = np.maximum(after, 0) - np.maximum(before, 0)
    shorts = np.maximum(-after, 0) - np.maximum(-before, 0)
    amounts = np.column_stack([np.maximum(side, 0).sum(axis=1) for side in (longs, shorts, -longs, -shorts)])
    next_rows, last_rows = np.full((2, len(points)), -1)
    next_rows[at_start], last_rows[at_end] = legs.rows, legs.rows
    return Trades(
        points,
        after - before,
        amounts,
        np.where(next_rows < 0, last_rows + 1, next_rows),
        np.where(last_rows < 0, next_rows - 1, last_rows),
        legs.row_count,
    )
