"""Defines `Series`: a dated input that is no price, such as a macro index, a rate or a model's prediction."""

from dataclasses import dataclass

import numpy as np

from backcheck.market._asset import Floats
from backcheck.market._sessions import Times


@dataclass(frozen=True, eq=False)
class Series:
    """One column of a table. It has a time and a value for each row, in the table's own order."""

    title: str
    times: Times
    values: Floats

    def redrawn(self, is_replaced: np.ndarray, rng: np.random.Generator) -> Floats:
        """Return the values, with those where `is_replaced` is true drawn again from the series itself.

        Drawing its own values keeps a flag a flag, and a rate a rate. The draws lean to the high or the low
        end, so that a statistic of the whole sample changes too.
        """
        is_known = np.isfinite(self.values)
        levels = np.unique(self.values[is_known])
        rows = np.flatnonzero(is_replaced & is_known)
        quantiles = rng.triangular(0, rng.integers(2), 1, len(rows))
        values = self.values.copy()
        values[rows] = levels[np.minimum((quantiles * len(levels)).astype(int), len(levels) - 1)]
        return values
