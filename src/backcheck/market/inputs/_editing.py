"""Works out the new value of each cell of a table, for a run on altered prices."""

import numpy as np

from backcheck.guest.tables import Edits
from backcheck.market._asset import Asset, Floats, Indices
from backcheck.market.inputs._derived import ADJ_CLOSE, VOLUME
from backcheck.market.inputs._table import Part, Table
from backcheck.market.inputs._values import rounded


class TableEditor:
    """Collects the changes to one table. Rows are counted among its dated rows."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns: dict[int, Floats] = {}
        """The new values of each column that may have changed."""
        self._is_dropped = np.zeros(len(table.positions), bool)
        self._is_ended: dict[Part, np.ndarray] = {}
        """For each part that ends early, whether each of its rows comes after its end."""

    def follow(
        self, part: Part, bars: Indices, asset: Asset, served: Asset, multipliers: Floats | None
    ) -> None:
        """Give a part's columns the prices of `served`, times `multipliers`. `bars` has each row's bar."""
        # Indexing by a slice copies nothing.
        rows = part.rows if self._table.is_stacked else slice(None)
        if (
            served.bars is not asset.bars
            and len(served.bars) == len(asset.bars)
            and part.columns.evidence in ("bars", "prices", "positive")
        ):
            self._correct(part, bars, asset, served)
        if multipliers is None:
            return
        prices = (
            file_values(served) if any(link.kind == "change" for link in part.columns.links) else multipliers
        )
        for link in part.columns.links:
            values = self._columns.get(link.column, self._table.numbers[link.column])[rows]
            with np.errstate(all="ignore"):
                altered = link.altered(values, bars, multipliers, prices)
            if link.field == VOLUME and not (np.rint(values) - values > 0).any():
                altered = np.rint(altered)
            if self._table.is_stacked:
                self._column(link.column)[rows] = altered
            else:
                self._columns[link.column] = altered

    def end(self, part: Part, bars: Indices, bar_count: int | None) -> None:
        """Withhold a part's rows from its bar `bar_count` on."""
        if bar_count is not None:
            self._is_ended[part] = bars >= bar_count

    def replace(self, column: int, values: Floats | None) -> None:
        if values is not None:
            self._columns[column] = values

    def drop(self, is_dropped: np.ndarray) -> None:
        self._is_dropped |= is_dropped

    def edits(self) -> Edits:
        """Return all the changes, with rows counted among all the table's rows."""
        self._apply_ends()
        table = self._table
        cells: dict[int, tuple[bytes | int, bytes]] = {}
        positions, is_kept = table.positions.astype(np.int32), ~self._is_dropped
        for column, values in self._columns.items():
            original = table.numbers[column]
            rows = np.flatnonzero((values != original) & ~np.isnan(original) & is_kept)
            if not len(rows):
                continue
            if positions[rows[-1]] - positions[rows[0]] == len(rows) - 1:
                cells[column] = int(positions[rows[0]]), rounded(values[rows[0] : rows[-1] + 1]).tobytes()
            else:
                cells[column] = positions[rows].tobytes(), rounded(values[rows]).tobytes()
        return Edits(cells, positions[self._is_dropped].tobytes(), table.decimal_point)

    def _column(self, column: int) -> Floats:
        if column not in self._columns:
            self._columns[column] = self._table.numbers[column].copy()
        return self._columns[column]

    def _correct(self, part: Part, bars: Indices, asset: Asset, served: Asset) -> None:
        """Put in the estimates that replace impossible prices. No multiplier could mend a price of 0."""
        original, corrected = file_values(asset)[bars], file_values(served)[bars]
        own_columns = part.columns.fields.values()
        for link in (link for link in part.columns.links if link.column in own_columns and not link.lead):
            values = corrected[:, link.field]
            is_changed = (values != original[:, link.field]) & ~np.isnan(values)
            self._column(link.column)[part.rows[is_changed]] = values[is_changed]

    def _apply_ends(self) -> None:
        """Drop the rows in which every asset has ended, and empty an ended asset's cells in the others."""
        if not self._is_ended:
            return
        has_ended, goes_on = np.zeros((2, len(self._is_dropped)), bool)
        for part in self._table.parts:
            is_ended = self._is_ended.get(part, np.zeros(len(part.rows), bool))
            has_close = ~np.isnan(self._table.numbers[part.columns.fields["close"]][part.rows])
            has_ended[part.rows[is_ended]] = True
            goes_on[part.rows[~is_ended & has_close]] = True
        self._is_dropped |= has_ended & ~goes_on
        for part, is_ended in self._is_ended.items():
            for link in part.columns.links:
                self._column(link.column)[part.rows[is_ended]] = np.nan


def file_values(asset: Asset) -> Floats:
    """Return each bar's fields, in the order of `FIELDS`."""
    values = np.column_stack([asset.bars.frame.to_numpy(float), asset.values[:, 3]])
    if asset.bars.adj_close is not None:
        values[:, ADJ_CLOSE] = asset.bars.adj_close
    return values
