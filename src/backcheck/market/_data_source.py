"""Defines `DataSource`: what `--data` names, which is a file, a folder, Yahoo or a simulation."""

import os
from functools import cached_property
from pathlib import Path

from backcheck.errors import InputError
from backcheck.market._cells import WORKBOOKS
from backcheck.market._names import split_name
from backcheck.market._timeframe import Timeframe
from backcheck.market._times import DateOrder
from backcheck.market._window import check_date_order, check_timezone

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOKS)


class DataSource:
    """The user's source of prices, and the options by which its files are read and its symbols guessed."""

    def __init__(
        self,
        data: str | os.PathLike[str] | None,
        *,
        timezone: str | None,
        date_order: DateOrder | None,
        seed: int,
        symbol: str | None,
    ) -> None:
        self.data = data
        self.path = None if data in (None, "synthetic", "yahoo") else Path(os.fspath(data or ""))
        if self.path and not self.path.exists():
            raise InputError(
                f"There is no file or folder named {data}. The data must be a price file, a folder of "
                "SYMBOL_INTERVAL.csv or .parquet files, 'yahoo' or 'synthetic'."
            )
        self.folder = self.path if self.path and self.path.is_dir() else None
        self.file = None if self.folder else self.path
        self.timezone = check_timezone(timezone)
        self.date_order = check_date_order(date_order)
        self.seed = seed
        self.symbol = symbol

    def __getstate__(self) -> dict[str, object]:
        """Pickle the folder's index too, since a copy on another machine may not have the folder."""
        return vars(self) | {"index": self.index}

    @cached_property
    def index(self) -> dict[tuple[str, Timeframe | None], list[Path]]:
        """The paths of the folder's price files, keyed by the symbol and timeframe in each file's name."""
        index: dict[tuple[str, Timeframe | None], list[Path]] = {}
        for path in sorted(self.folder.iterdir()) if self.folder else []:
            if path.suffix.lower() in SUFFIXES:
                symbol, timeframe = split_name(path)
                index.setdefault((symbol.upper(), timeframe), []).append(path)
        return index

    def paths(self, symbol: str, timeframe: Timeframe) -> list[Path]:
        """Return the user's files that may hold a symbol's bars."""
        if self.file:
            return [self.file]
        return self.index.get((symbol, timeframe)) or self.index.get((symbol, None), [])
