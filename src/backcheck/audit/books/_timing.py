"""Says between which two points each row of a result is earned, for the usual ways of dating returns.

A row is one of the result's returns, and a point is a bar's open or close.
"""

from typing import Literal, NamedTuple

import numpy as np

from backcheck.audit.books._grid import PriceGrid
from backcheck.market import Indices

_HOLDING_PERIODS = (2, 3, 4, 5, 6, 10, 12, 20, 21)


class Timing(NamedTuple):
    """The start and the end of each row's leg, in points from the close of the row's own bar.

    The offsets count along the assets' bars, or along the result's rows if those are further apart.
    """

    along: Literal["bars", "rows"]
    start: int
    end: int

    def points(
        self, grid: PriceGrid, row_steps: Indices, rows: Indices | None = None
    ) -> tuple[Indices, Indices]:
        """Return the points at which each row's leg starts and ends, for all rows or only for `rows`."""
        # The first row starts on the bar before it.
        clock = grid.steps if self.along == "bars" else np.append(max(row_steps[0] - 1, 0), row_steps)
        closes = close_positions(clock, row_steps if rows is None else row_steps[rows])
        return on_clock(clock, closes + self.start), on_clock(clock, closes + self.end)


def close_positions(clock: Indices, steps: Indices) -> Indices:
    """Return the position of each step's close among the opens and closes of the steps in `clock`."""
    return np.asarray(2 * np.maximum(np.searchsorted(clock, steps, "right") - 1, 0) + 1)


def on_clock(clock: Indices, positions: Indices) -> Indices:
    """Convert positions among the opens and closes of the steps in `clock` to points of the grid."""
    positions = np.clip(positions, 0, 2 * len(clock) - 1)
    return np.asarray(2 * clock[positions // 2] + positions % 2)


def usual_timings(grid: PriceGrid, row_steps: Indices) -> list[list[Timing]]:
    """Return the usual timings in groups, the commonest first.

    A return that covers one row or part of one is grouped by how many rows early it is dated. The last group
    has returns over several rows, which overlap.
    """
    has_row_for_each_bar = np.array_equal(
        grid.steps[(grid.steps >= row_steps[0]) & (grid.steps <= row_steps[-1])], row_steps
    )
    # From close to close, from open to open, from the open to the close, and overnight.
    offsets = [(-2, 0), (-3, -1), (-1, 0), (-2, -1)]
    clocks: list[Literal["bars", "rows"]] = ["bars"] if has_row_for_each_bar else ["rows", "bars"]
    single_rows = [
        [Timing(along, start + 2 * early, end + 2 * early) for start, end in offsets for along in clocks]
        for early in (0, 1, 2, -1)
    ]
    past_and_coming = [span for rows in _HOLDING_PERIODS for span in ((-2 * rows, 0), (0, 2 * rows))]
    return [*single_rows, [Timing(clocks[0], *span) for span in past_and_coming]]


def evenly_spaced(rows: Indices, count: int) -> Indices:
    """Return at most `count` of `rows`, evenly spaced."""
    return np.unique(rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])
