"""Joins the parts of one asset's history, which may come in pages, in a file for each year, or twice over.

Parts that were altered apart would not meet, and a strategy would seem to foresee the jump between them.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from backcheck.market._asset import Asset, Floats, Indices
from backcheck.market._rows import date_rows
from backcheck.market._sessions import Times
from backcheck.market._times import WrittenTimes
from backcheck.market.inputs._derived import FIELDS
from backcheck.market.inputs._statistics import median, typical_move
from backcheck.market.inputs._table import Part

# Parts with unrelated names join only if one begins within a long weekend of the other's end, and at a price
# that is at most this many typical moves away.
_MAX_GAP, _MAX_JUMP_IN_MOVES = np.timedelta64(5, "D"), 15
_MAX_SPACING_RATIO = 1.5  # Months differ in length, but two timeframes differ by more.
_CLOSE_TOLERANCE = 1e-6
_YEAR_OR_PAGE = re.compile(
    r"(?i)(?<![\da-z])(?:(?:19|20)\d\d(?:\W?\d\d?){0,2}(?!\d)|(?:page|part|chunk|q)\W?\d+)"
)


@dataclass(eq=False)
class Piece:
    """A part, with its rows that have a close in the order of time."""

    part: Part
    series: str | None
    """A name that all the pages of one download share. Pieces with different names never join."""

    def __post_init__(self) -> None:
        part = self.part
        rows = part.rows[np.argsort(part.table.times.instants[part.rows], kind="stable")]
        closes = part.table.numbers[part.columns.fields["close"]][rows]
        is_priced = np.isfinite(closes)
        if part.columns.evidence in ("prices", "positive"):  # Zeros may stand for the time before a listing.
            is_priced &= np.maximum.accumulate(closes > 0) & np.maximum.accumulate(closes[::-1] > 0)[::-1]
        self.rows: Indices = rows[is_priced]
        self.fields = part.columns.fields
        times = self.times
        self.first, self.last = times[0], times[-1]
        gaps = np.diff(times).astype(float)
        self.spacing = median(gaps[gaps > 0])
        self.family = _YEAR_OR_PAGE.sub("", part.symbol).strip(" _-.")

    @property
    def times(self) -> Times:
        return self.part.table.times.instants[self.rows]

    @property
    def is_returns(self) -> bool:
        return self.part.columns.evidence in ("named_returns", "returns")

    def numbers(self, name: str) -> Floats:
        column = self.fields.get(name)
        if column is None:
            return np.full(len(self.rows), np.nan)
        values = self.part.table.numbers[column]
        # Most files are in order and have no holes, so their arrays can be shared.
        return (
            values if len(values) == len(self.rows) and (np.diff(self.rows) == 1).all() else values[self.rows]
        )


@dataclass(eq=False)
class History:
    """All the pieces of one asset."""

    pieces: list[Piece]
    timezone: str | None
    index: int | None = None
    """The asset's index in the panel, once it has one."""
    _bars_of_rows: dict[Part, Indices] = field(default_factory=dict)

    def add(self, piece: Piece) -> None:
        if self._lacks_field_of(piece):
            columns = piece.part.columns
            piece.fields = {columns.named_field: columns.fields["close"]}
            columns.links[0] = replace(columns.links[0], field=FIELDS.index(columns.named_field))
        self.pieces.append(piece)
        self._bars_of_rows.clear()
        vars(self).pop("asset", None)

    def accepts(self, piece: Piece) -> bool:
        """Return whether a piece continues or repeats this history."""
        first = self.pieces[0]
        has_one_name = piece.family == first.family
        if piece.series != first.series:
            return False
        if has_one_name and self._lacks_field_of(piece):
            return True
        if not has_one_name and first.first <= piece.last and piece.first <= first.last:
            return False
        if piece.part.table is first.part.table or piece.is_returns != first.is_returns:
            return False
        if not has_one_name and (piece.part.columns.symbol or piece.part.table.is_stacked):
            return False
        if (
            not 1 / _MAX_SPACING_RATIO
            < np.nan_to_num(piece.spacing / first.spacing, nan=1)
            < _MAX_SPACING_RATIO
            and len(piece.rows) > 3
        ):
            return False
        overlapping = [held for held in self.pieces if held.first <= piece.last and piece.first <= held.last]
        if overlapping:  # Equal files of other names stay apart, since a strategy counts each as an asset.
            return has_one_name and all(_agree(held, piece) for held in overlapping)
        if has_one_name and (piece.series or piece.family != piece.part.symbol):
            return True
        return _are_alike(first, piece) and any(
            _continues(held, piece) or _continues(piece, held) for held in self.pieces
        )

    def _lacks_field_of(self, piece: Piece) -> bool:
        """Return whether a piece comes from a table of opens, highs or lows that goes with these closes."""
        name, first = piece.part.columns.named_field, self.pieces[0]
        is_lacking = all(
            name not in held.fields and name != held.part.columns.named_field for held in self.pieces
        )
        return is_lacking and first.part.columns.evidence == "prices" and first.spacing == piece.spacing

    @cached_property
    def asset(self) -> Asset:
        """The asset that the pieces make up. Raises `ValueError` if their times give no timeframe."""
        first = self.pieces[0]
        names = list(dict.fromkeys(name for piece in self.pieces for name in piece.fields))
        if len(self.pieces) == 1:
            numbers = {name: first.numbers(name) for name in names}
            places, times = first.part.table.places[first.rows], first.part.table.times.take(first.rows)
        else:
            pieces = self.pieces
            all_times = np.concatenate([piece.times for piece in pieces])
            _, kept, row_of_time = np.unique(all_times, return_index=True, return_inverse=True)
            numbers = {name: np.full(len(kept), np.nan) for name in names}
            for name, joined in numbers.items():
                values = np.concatenate([piece.numbers(name) for piece in pieces])
                joined[row_of_time[~np.isnan(values)]] = values[~np.isnan(values)]
            places, times = pd.RangeIndex(1, len(kept) + 1, name="row"), _joined_times(pieces).take(kept)
        if first.is_returns:
            link = first.part.columns.links[0]
            moves = numbers["close"] / link.scale
            numbers["close"] = 100 * np.exp(
                np.cumsum(moves if link.kind == "log_return" else np.log1p(np.maximum(moves, -0.999)))
            )
        rows = date_rows(numbers, places, times, self.timezone)
        self._bar_times = times.instants[rows.bar_rows]
        return Asset.of_rows(
            first.part.symbol if len(self.pieces) == 1 else first.family or first.part.symbol, rows
        )

    def bars_of_rows(self, part: Part) -> Indices:
        """Return the asset's bar for each row of a part. A row with no close gets the bar before it."""
        if part not in self._bars_of_rows:
            _ = self.asset
            times = part.table.times.instants[part.rows]
            self._bars_of_rows[part] = np.maximum(np.searchsorted(self._bar_times, times, "right") - 1, 0)
        return self._bars_of_rows[part]


def _joined_times(pieces: list[Piece]) -> WrittenTimes:
    times = [piece.part.table.times.take(piece.rows) for piece in pieces]
    written = pd.DatetimeIndex(np.concatenate([item.written.to_numpy() for item in times]))
    if times[0].utc is None:
        return WrittenTimes(written)
    return WrittenTimes(
        written, pd.DatetimeIndex(np.concatenate([item.instants for item in times])), times[0].zone
    )


def _are_alike(first: Piece, second: Piece) -> bool:
    return first.part.table.titles == second.part.table.titles


def _agree(first: Piece, second: Piece) -> bool:
    """Return whether two pieces have the same closes where they overlap. The last may be unfinished."""
    _, rows, second_rows = np.intersect1d(first.times, second.times, return_indices=True)
    is_equal = np.isclose(
        first.numbers("close")[rows], second.numbers("close")[second_rows], _CLOSE_TOLERANCE, 0
    )
    return bool(len(rows) and is_equal[: max(len(rows) - 1, 1)].all())


def _continues(earlier: Piece, later: Piece) -> bool:
    gap = later.first - earlier.last
    if (
        not np.timedelta64(0)
        < gap
        <= max(_MAX_GAP, np.timedelta64(int(np.nan_to_num(1.5 * earlier.spacing)), "us"))
    ):
        return False
    if earlier.is_returns:
        return earlier.family == later.family
    closes = earlier.numbers("close")
    with np.errstate(all="ignore"):
        bars = max(gap.astype(float) / earlier.spacing, 1)
        return bool(
            abs(np.log(later.numbers("close")[0] / closes[-1]))
            < _MAX_JUMP_IN_MOVES * typical_move(closes) * np.sqrt(bars)
        )
