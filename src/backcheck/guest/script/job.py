"""Defines the plain data that the host (the process outside the sandbox) sends in to run a user's script.

The script cannot reach the network or the user's files, so the host supplies the script's prices. When the
script asks for a ticker or a file that the `Job` lacks, the run ends, and the host adds the missing data to
the `Job` and reruns the script.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from backcheck.guest.script.survey import Target

Floats: TypeAlias = npt.NDArray[np.float64]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls")


@dataclass(frozen=True)
class Prices:
    """One asset's bars. Arrays travel as bytes, since the sandbox may have another release of NumPy."""

    packed_times: bytes
    packed_values: bytes
    zone: str
    is_intraday: bool
    are_instants: bool
    """True if the times are in UTC, and False if they are local times in the time zone `zone`."""
    actions: dict[str, bytes]
    """Each bar's dividends, splits and capital gains under yfinance's names, as far as they are known."""
    price_hint: int
    """The number of decimals to which yfinance rounds."""
    complete_until: str | None
    """The local time up to which a cached Yahoo download is complete.

    If the script asks for later bars, the host refreshes the download.
    """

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
    """The asset's index in `Job.assets`."""
    columns: list[int | None]
    """The file's column for each of the six fields, or None if it has none."""
    rows: list[int]
    """The indices of the file's lines or rows that hold this asset's bars."""
    bar_of_row: list[int]
    """For each of `rows`, the index of the asset's bar that it holds."""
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
    """True if the `df` that is passed to `strategy` has an Adj Close column."""
    capitals: list[float] = field(default_factory=list)
    """The round amounts of money that appear in the code. Any of them may be the starting capital."""
    assets: list[Prices] = field(default_factory=list)
    tickers: dict[str, int | None] = field(default_factory=dict)
    """The index in `assets` of each ticker that was asked for, or None if it has no prices."""
    files: dict[str, File | None] = field(default_factory=dict)
    """Each file that was asked for, or None if the host cannot supply it."""
    folders: dict[str, list[str]] = field(default_factory=dict)
    """The names of the files to show in each folder that the script has listed."""


@dataclass(frozen=True)
class Variation:
    """What differs from one run of a script to the next."""

    seconds: float
    """The time limit."""
    seed: int = 0
    packed_multipliers: tuple[bytes | None, ...] = ()
    """For each asset, a multiplier for each bar and column of `Prices.values`, or None for no change."""
    target: Target | None = None
    """The series to report as the result. If it is None, the run is a survey: it summarises every series."""
    expression: str | None = None
    """The expression that the user gave as `--equity`, which a survey tries to evaluate."""
    follows_loops: bool = False
    """True if a survey should also record how variables change inside loops, to rebuild an equity curve."""
    noted: tuple[int, int, int, int] | None = None
    """If set, the run hashes what each statement assigns for the early bars (see `guest/notes.py`).

    The early bars are those up to a cut-off time. The tuple is (cut-off time in microseconds, number of later
    bars, minimum rows, maximum rows). The last two bound the length of a series that has a row for each bar.
    """

    def multipliers(self, asset: int) -> Floats | None:
        packed = self.packed_multipliers[asset] if self.packed_multipliers else None
        return None if packed is None else np.frombuffer(packed).reshape(-1, 6)


class Interruption(BaseException):
    """Ends a script early. A script that catches it merely runs for longer."""


@dataclass
class Requests:
    """What the script has asked for in this run."""

    wanted: list[tuple[str, str]] = field(default_factory=list)
    """The kind (such as "ticker" or "file") and the name of each thing that the job lacks."""
    used: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    """Each ticker and file that was read.

    A file maps to None. A ticker maps to the times of the first and the last bar that the script received, in
    microseconds. If it received no bars, the ticker maps to the empty range (0, -1).
    """
    remarks: dict[str, None] = field(default_factory=dict)
    """Sentences for the user about what the script asked for and did not get. The dict is an ordered set."""

    def want(self, kind: str, names: list[str]) -> None:
        """Ask the host for the tickers or files in `names`, and end the run.

        Do nothing if `names` is empty.
        """
        self.wanted += [(kind, name) for name in names]
        if names:
            raise Interruption
