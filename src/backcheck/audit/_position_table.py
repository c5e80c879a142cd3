"""Defines `PositionTable`: a variable of a script that may hold its positions."""

from typing import NamedTuple, Self

import numpy as np

from backcheck.engine import PackedTable
from backcheck.market import Floats, Indices, Panel


class PositionTable(NamedTuple):
    """A dated Series or DataFrame whose values are small enough to be weights."""

    steps: Indices
    """The step of each row, in rising order. A step is an index into the timeline of all the bars."""
    columns: list[str]
    values: Floats

    @classmethod
    def of(cls, packed: PackedTable, panel: Panel) -> Self | None:
        """Unpack a table from the sandbox. Return None if its parts do not fit together."""
        row_count, odd_bytes = divmod(len(packed.times), 8)
        if odd_bytes or not packed.values or len(packed.values) != 4 * row_count * len(packed.columns):
            return None
        times = np.frombuffer(packed.times, "<M8[us]")
        values = np.frombuffer(packed.values, "<f4").reshape(row_count, -1)
        [rows] = np.nonzero(~np.isnat(times))
        rows = rows[np.argsort(times[rows], kind="stable")]
        return (
            cls(panel.steps_of(times[rows]), packed.columns, values[rows].astype(float))
            if len(rows)
            else None
        )
