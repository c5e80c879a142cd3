"""Keeps every input of one program, and gives each run its own altered copy of them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from backcheck.errors import InputError
from backcheck.guest.tables import Edits, TableSample, Unwritten
from backcheck.market._asset import Asset
from backcheck.market._names import split_name
from backcheck.market._panel import Panel
from backcheck.market._series import Series
from backcheck.market._times import DateOrder
from backcheck.market.inputs._document import Document
from backcheck.market.inputs._editing import TableEditor
from backcheck.market.inputs._formats import open_document
from backcheck.market.inputs._histories import History, Piece
from backcheck.market.inputs._layout import Layout
from backcheck.market.inputs._sandboxed import PickleDocument
from backcheck.market.inputs._table import Part, Table, read_table
from backcheck.market.inputs._text import TextDocument
from backcheck.market.inputs._untested import (
    describe_columns,
    describe_unaltered,
    has_table_suffix,
    holds_dates,
)
from backcheck.storage import Spool

MAX_ASSETS = 1000  # Each asset is altered in every run of an audit.
_WEEK_MICROSECONDS = 6 * 86400e6  # A holiday can take a day off a week.
# Among this many assets, one may by chance be listed as another ends, so only like names are joined.
_MIN_UNIVERSE_SIZE = 10
_SAMPLED_ROWS = 24
_MAX_SETTINGS_BYTES = 2**16
_MAX_BYTES_IN_MEMORY = 2**23

_Served = Callable[[int], Asset | None]
"""Returns the asset with a given index, with any corrected prices."""


@dataclass(eq=False)
class _Entry:
    """One input."""

    path: Path
    read_content: Callable[[], bytes]
    symbol: str | None
    series: str | None
    document: Document | None = None
    tables: list[Table | None] = field(default_factory=list)
    """An item for each table of the document, which is None if that table has no dates."""
    problem: str | None = None
    """Why the input, or some table in it, cannot be altered although it seems to be dated."""


class Register:
    """The inputs of one program, with the assets and the series that they hold.

    An asset's index never changes, but the asset grows if a further part of its history enters.
    """

    def __init__(self, timezone: str | None = None, date_order: DateOrder | None = None) -> None:
        self._timezone, self._date_order = timezone, date_order
        self._entries: dict[str, _Entry] = {}
        self._spool, self._byte_count = Spool(), 0
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._assets: list[Asset | History] = []
        self._histories: list[History] = []
        self._history_of_part: dict[Part, History] = {}
        self._waiting: list[Piece] = []
        self.series: list[Series] = []
        self._series_of_table: dict[Table, dict[int, int]] = {}
        """For each table, the index in `series` of each of its columns that is there."""

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def admit(
        self, key: str, content: bytes, name: str, symbol: str | None = None, series: str | None = None
    ) -> None:
        """Take in an input of any kind. `name` is its file's name, and `symbol` its asset's, if known.

        `series` is a name that all the pages of one download share.
        """
        entry = self._entries[key] = _Entry(
            Path(name.replace("\0", "")), self._keep(key, content), symbol, series
        )
        try:
            entry.document = open_document(content, entry.path)
            self._read(entry, entry.document)
            if isinstance(entry.document, TextDocument):
                entry.document.read_content = entry.read_content
        except InputError as error:
            if (
                "the limit of" in str(error)
                or has_table_suffix(entry.path)
                or holds_dates(content, entry.path)
            ):
                entry.problem = str(error)
        if entry.problem or any(entry.tables) or isinstance(entry.document, PickleDocument):
            return
        if holds_dates(content, entry.path) or (not entry.tables and has_table_suffix(entry.path)):
            entry.problem = "Its format or layout is not known."

    def decode_pickle(self, key: str, description: bytes) -> None:
        """Take in the guest's description of the tables in a pickle."""
        entry = self._entries[key]
        if isinstance(entry.document, PickleDocument) and not entry.document.is_decoded:
            try:
                if not entry.document.decode(description, entry.path):
                    entry.problem = "It holds dates outside any DataFrame or Series."
                self._read(entry, entry.document)
            except InputError as error:
                entry.problem = str(error)

    def add(self, asset: Asset) -> int:
        """Add an asset that came in no table, such as a download from Yahoo, and return its index."""
        self._place([piece for piece in self._waiting if piece.part.columns.evidence == "bars"])
        self._assets.append(asset)
        return len(self._assets) - 1

    def replace(self, index: int, asset: Asset) -> None:
        self._assets[index] = asset

    def asset(self, index: int) -> Asset:
        held = self._assets[index]
        return held.asset if isinstance(held, History) else held

    def settle(self) -> list[Asset]:
        """Decide which of the doubtful columns are assets, given all that has entered, and return the assets.

        A lone monthly column beside daily prices is taken for a macro index. Unnamed returns beside prices
        are taken for a model's predictions. The weakest candidates count only if there is nothing else.
        """
        self._place([piece for piece in self._waiting if piece.part.columns.evidence == "bars"])
        has_short_bars = any(
            piece.spacing < _WEEK_MICROSECONDS
            for piece in self._waiting
            if piece.part.columns.evidence == "prices"
        ) or any(
            self.asset(index).bars.timeframe.unit in ("minutes", "days") for index in range(len(self._assets))
        )
        self._place(
            [
                piece
                for piece in self._waiting
                if piece.part.columns.evidence == "named_returns"
                or (
                    piece.part.columns.evidence == "prices"
                    and not (has_short_bars and piece.spacing >= _WEEK_MICROSECONDS)
                )
            ]
        )
        for evidence in ("returns", "positive"):
            if not self._assets:
                self._place([piece for piece in self._waiting if piece.part.columns.evidence == evidence])
        for piece in self._waiting:
            columns = [link.column for link in piece.part.columns.links]
            self._add_series(piece.part.table, columns)
        self._waiting.clear()
        return [self.asset(index) for index in range(len(self._assets))]

    def asset_indices(self, key: str) -> list[int]:
        """Return the indices of the assets that an input holds."""
        indices = (self._index_of(part) for table in self._dated_tables(key) for part in table.parts)
        return list(dict.fromkeys(index for index in indices if index is not None))

    @property
    def asset_count(self) -> int:
        return len(self._assets)

    @property
    def has_prices(self) -> bool:
        return bool(self._assets or any(not piece.is_returns for piece in self._waiting))

    @property
    def most_rows(self) -> int:
        """The largest number of rows that any asset has so far."""
        lengths = [
            sum(len(piece.rows) for piece in held.pieces) if isinstance(held, History) else len(held.bars)
            for held in self._assets
        ]
        return max([*lengths, *(len(piece.rows) for piece in self._waiting)], default=1)

    def may_change(self, key: str) -> bool:
        """Return whether some run may get an input with other bytes."""
        entry = self._entries[key]
        return any(entry.tables) or isinstance(entry.document, PickleDocument)

    def problems(self, keys: Collection[str]) -> list[str]:
        """Return a sentence for each of the inputs `keys` that seems to be dated but cannot be altered."""
        entries = (entry for key, entry in self._entries.items() if key in keys)
        return [f"{entry.path} could not be altered. {entry.problem}" for entry in entries if entry.problem]

    def content(self, key: str, panel: Panel | None, served: _Served) -> bytes | Unwritten:
        """Return an input as a run on `panel` gets it."""
        entry = self._entries[key]
        edits = self.edits(key, panel, served)
        awaits_decoding = isinstance(entry.document, PickleDocument) and not entry.document.is_decoded
        return (
            entry.document.write(edits)
            if entry.document and (any(edits) or awaits_decoding)
            else entry.read_content()
        )

    def edits(self, key: str, panel: Panel | None, served: _Served) -> list[Edits]:
        """Return the edits that a run on `panel` makes to each table of an input."""
        return [
            self._edits(table, panel, served) if table else Edits() for table in self._entries[key].tables
        ]

    def samples(self, key: str) -> list[TableSample | None]:
        """Return a sample of each table of an input, by which the guest finds its columns in a DataFrame."""
        return [_sample(table) if table else None for table in self._entries[key].tables]

    def untested(self, keys: Collection[str], code: str) -> list[str]:
        """Name what no experiment can test in the inputs `keys`, leaving out what `code` cannot be using."""
        entries = [entry for key, entry in self._entries.items() if key in keys]
        contents = (entry.read_content() for entry in entries if not any(entry.tables))
        settings = [content for content in contents if len(content) < _MAX_SETTINGS_BYTES]
        text = "\n".join([code, *(content.decode(errors="ignore") for content in settings)])
        doubts = [
            (entry.path, table, self._doubtful_columns(table))
            for entry in entries
            for table in filter(None, entry.tables)
        ]
        unaltered = [str(entry.path) for entry in entries if entry.problem]
        return [*describe_columns(doubts, text), *describe_unaltered(unaltered)]

    def _keep(self, key: str, content: bytes) -> Callable[[], bytes]:
        """Return a function that gives an input's bytes. Beyond a limit, they are kept on disk."""
        self._byte_count += len(content)
        if self._byte_count < _MAX_BYTES_IN_MEMORY:
            return lambda: content
        self._spool.add(key, content)
        return partial(self._spool.read, key)

    def _read(self, entry: _Entry, document: Document) -> None:
        all_cells = document.read()
        stem = Path(
            entry.path.name.removesuffix(".gz").removesuffix(".zip").removesuffix(".bz2").removesuffix(".xz")
        )
        for cells in all_cells:
            name = cells.name if len(all_cells) > 1 and cells.name else entry.symbol or split_name(stem)[0]
            try:
                table = read_table(cells, entry.path, name, self._date_order, self._layouts)
            except InputError as error:
                table, entry.problem = None, str(error)
            entry.tables.append(table)
            if table:
                self._add_series(table, table.series)
                self._waiting += [Piece(part, entry.series) for part in table.parts]

    def _place(self, pieces: list[Piece]) -> None:
        """Add pieces to the histories that they belong to, and give each new history an index."""
        placed = set(pieces)
        self._waiting = [piece for piece in self._waiting if piece not in placed]
        for piece in sorted(
            pieces, key=lambda piece: (piece.part.columns.named_field != "close", piece.first)
        ):
            is_universe = len(self._histories) >= _MIN_UNIVERSE_SIZE
            candidates = (
                held for held in self._histories if not is_universe or held.pieces[0].family == piece.family
            )
            history = next((history for history in candidates if history.accepts(piece)), None)
            if history:
                history.add(piece)
            else:
                self._histories.append(history := History([piece], self._timezone))
            self._history_of_part[piece.part] = history
            if len(self._histories) > MAX_ASSETS:
                raise InputError(f"The script reads more than the limit of {MAX_ASSETS:,} assets.")
        for history in dict.fromkeys(self._history_of_part[piece.part] for piece in pieces):
            if history.index is None and self._has_bars(history):
                history.index = len(self._assets)
                self._assets.append(history)

    def _has_bars(self, history: History) -> bool:
        """Return whether a history makes an asset. If it has many rows and does not, record why."""
        try:
            return len(history.asset.bars) > 1
        except ValueError as error:
            tables = {piece.part.table for piece in history.pieces if len(piece.rows) > 1}
            for entry in (entry for entry in self._entries.values() if not tables.isdisjoint(entry.tables)):
                entry.problem = f"{str(error).capitalize()}."
            return False

    def _add_series(self, table: Table, columns: list[int]) -> None:
        held = self._series_of_table.setdefault(table, {})
        times = table.times.written.to_numpy().astype("M8[us]", copy=False)
        for column in (column for column in columns if column not in held):
            held[column] = len(self.series)
            self.series.append(Series(table.titles[column], times, table.numbers[column]))

    def _index_of(self, part: Part) -> int | None:
        history = self._history_of_part.get(part)
        return history.index if history else None

    def _dated_tables(self, key: str) -> Iterator[Table]:
        return filter(None, self._entries[key].tables)

    def _doubtful_columns(self, table: Table) -> list[int]:
        """Return the columns whose publication time is unknown, since they are no prices or may not be."""
        columns = [*self._series_of_table[table], *table.words]
        parts = [part for part in table.parts if self._index_of(part) is not None]
        guessed = [part for part in parts if part.columns.evidence == "prices"]
        if (
            len(self._assets) > len(guessed)
            and not table.is_stacked
            and (len(guessed) == 1 or len(guessed) < len(parts))
        ):
            columns += [part.columns.fields["close"] for part in guessed]
        columns += [part.columns.fields["close"] for part in parts if part.columns.evidence == "positive"]
        columns += [link.column for part in parts for link in part.columns.links if link.kind == "indicator"]
        return sorted(set(columns))

    def _edits(self, table: Table, panel: Panel | None, served: _Served) -> Edits:
        editor = TableEditor(table)
        for part in table.parts:
            index = self._index_of(part)
            if index is not None and (panel is None or index < len(panel.assets)):
                history = self._history_of_part[part]
                editor.follow(
                    part,
                    history.bars_of_rows(part),
                    history.asset,
                    served(index) or history.asset,
                    None if panel is None else panel.multipliers(index),
                )
                editor.end(
                    part, history.bars_of_rows(part), None if panel is None else panel.bar_count(index)
                )
        if panel is not None:
            for column, index in self._series_of_table[table].items():
                editor.replace(column, panel.series_values(index) if index < len(panel.series) else None)
            if panel.cut_step is not None and all(self._index_of(part) is None for part in table.parts):
                editor.drop(panel.is_after(table.times.written.to_numpy(), panel.cut_step))
        return editor.edits()


def _sample(table: Table) -> TableSample:
    columns = sorted({*table.series, *(link.column for part in table.parts for link in part.columns.links)})
    rows = np.unique(np.linspace(0, len(table.positions) - 1, _SAMPLED_ROWS).astype(int))
    values = {column: table.numbers[column][rows].tolist() for column in columns}
    return TableSample(table.row_count, table.titles, table.positions[rows].tolist(), values)
