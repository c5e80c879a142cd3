"""What the harness is given. It crosses the sandbox's wall inwards only, as a pickle of plain data."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float64]
Form: TypeAlias = Literal["level", "cumulative", "log_cumulative", "compounded", "log", "summed"]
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
    """What is the same in every run of one script. None stands for what is known not to be had."""

    code: str
    name: str
    modules: dict[str, str]
    """The script's own modules, by relative path."""
    inputs: list[str]
    calls_strategy: bool = False
    """It is no script: its `strategy(df)` is called on the first asset."""
    arguments: list[str] = field(default_factory=list)
    with_adj_close: bool = False
    """That `df` has the column."""
    assets: list[Prices] = field(default_factory=list)
    tickers: dict[str, int | None] = field(default_factory=dict)
    files: dict[str, File | None] = field(default_factory=dict)
    folders: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Variation:
    """What differs between runs."""

    seconds: float
    seed: int = 0
    packed_multipliers: tuple[bytes | None, ...] = ()
    equity: str | None = None
    """The user's name for the result."""
    target: dict[str, Any] | None = None
    """The result, as an earlier run found it."""
    follows_loops: bool = False
    noted: tuple[int, int, int, int] | None = None
    """The arguments of `Notes`, with the time in microseconds."""

    def multipliers(self, asset: int) -> Floats | None:
        packed = self.packed_multipliers[asset] if self.packed_multipliers else None
        return None if packed is None else np.frombuffer(packed).reshape(-1, 6)


class Interruption(BaseException):
    """Ends a script early. Few scripts catch what is no `Exception`, and nothing rests on it."""


@dataclass
class Requests:
    """What the script has asked for in this run."""

    wanted: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the name of each thing that it has not been given."""
    used: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    """Each ticker and file that it read, with the first and the last time if it asked for a window."""
    remarks: dict[str, None] = field(default_factory=dict)

    def want(self, kind: str, names: list[str]) -> None:
        self.wanted += [(kind, name) for name in names]
        if names:
            raise Interruption
