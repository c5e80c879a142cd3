"""Defines `PositionTable`: a variable of a script that may hold its positions."""

from typing import NamedTuple

from backcheck.market import Floats, Indices


class PositionTable(NamedTuple):
    """A dated Series or DataFrame whose values are small enough to be weights."""

    steps: Indices
    """The step of each row, in rising order. A step is an index into the timeline of all the bars."""
    columns: list[str]
    values: Floats
