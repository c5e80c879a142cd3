"""Defines the plain data that the host sends into the sandbox for one run of a whole script."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from backcheck.guest.script.survey import Target

Floats: TypeAlias = npt.NDArray[np.float64]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls")


@dataclass(frozen=True)
class Prices:
    """One asset's bars. Arrays travel as bytes, since host and guest may have different releases of NumPy."""

    packed_times: bytes
    packed_values: bytes
    zone: str
    is_intraday: bool
    are_instants: bool
    """Whether the times are in UTC, and not on the clocks of `zone`."""
    actions: dict[str, bytes]
    """Each bar's dividends, splits and capital gains under yfinance's names, as far as they are known."""
    price_hint: int
    """The number of decimals to which yfinance rounds."""
    complete_until: str | None
    """The local time after which Yahoo may have bars that its cached download lacks."""

    @property
    def times(self) -> npt.NDArray[np.datetime64]:
        return np.frombuffer(self.packed_times, "M8[us]")

    def values(self, multipliers: Floats | None) -> Floats:
        """Return each bar's open, high, low, close, volume and Adj Close."""
        values = np.frombuffer(self.packed_values).reshape(-1, 6)
        return values.copy() if multipliers is None else values * multipliers


@dataclass(frozen=True)
class Cells:
    """The cells of a file that hold one asset's open, high, low, close, volume and Adj Close."""

    asset: int
    columns: list[int | None]
    rows: list[int]
    """The lines or rows of the file, counted from 0."""
    bar_of_row: list[int]
    corrections: bytes | None = None
    """Six floats for each bar, which replace the file's values wherever they are not NaN."""


@dataclass(frozen=True)
class File:
    """A price file that the script reads, with what is needed to write it again with other prices."""

    suffix: str
    content: bytes
    separator: str
    decimal_point: str
    encoding: str
    sheet: str | None
    """The sheet that holds the prices, if the file is a workbook."""
    cells: list[Cells]


@dataclass
class Job:
    """What stays the same in every run of one script."""

    code: str
    name: str
    modules: dict[str, str]
    """The text of each of the script's own modules, by relative path."""
    inputs: list[str]
    """The answers to the script's calls of `input()`."""
    calls_strategy: bool = False
    """True if the code defines `strategy(df)`, which is then called on the first asset."""
    arguments: list[str] = field(default_factory=list)
    with_adj_close: bool = False
    """True if that `df` has an Adj Close column."""
    capitals: list[float] = field(default_factory=list)
    """The round sums of money in the code, any of which the account may start with."""
    assets: list[Prices] = field(default_factory=list)
    tickers: dict[str, int | None] = field(default_factory=dict)
    """The index in `assets` of each ticker that was asked for, or None if it has no prices."""
    files: dict[str, File | None] = field(default_factory=dict)
    """Each file that was asked for, or None if it cannot be served."""
    folders: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Variation:
    """What differs from one run of a script to the next."""

    seconds: float
    seed: int = 0
    packed_multipliers: tuple[bytes | None, ...] = ()
    """For each asset, what its prices are multiplied by, or None to leave them as they are."""
    target: Target | None = None
    """The result to fetch. Without a target, the run surveys all its series."""
    expression: str | None = None
    """The user's `--equity`, which a survey tries to evaluate."""
    follows_loops: bool = False
    noted: tuple[int, int, int, int] | None = None
    """The arguments of `Notes`, with the time in microseconds, if the run is to take notes."""

    def multipliers(self, asset: int) -> Floats | None:
        packed = self.packed_multipliers[asset] if self.packed_multipliers else None
        return None if packed is None else np.frombuffer(packed).reshape(-1, 6)


class Interruption(BaseException):
    """Ends a script early. A script that catches it merely runs for longer."""


@dataclass
class Requests:
    """What the script has asked for in this run."""

    wanted: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the name of each thing that the job lacks. The host adds them and runs it again."""
    used: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    """Each ticker and file that was read, with the first and the last time if a window was asked for."""
    remarks: dict[str, None] = field(default_factory=dict)
    """Sentences for the user about what the script was denied, as an ordered set."""

    def want(self, kind: str, names: list[str]) -> None:
        """End the run if any names are given, so that the host can serve them."""
        self.wanted += [(kind, name) for name in names]
        if names:
            raise Interruption
