"""Defines the report that the sandbox sends back from one run of a user's whole script.

The script could forge the report, so validation proves only that it is well formed. There are two kinds of
run. A survey lists every series that could be the script's result. Any other run returns the chosen series. A
framework is a backtesting library, such as Backtrader or vectorbt.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from backcheck.engine._notes import Notes
from backcheck.engine._report import Raised
from backcheck.guest.location import MAIN_FILE, Location
from backcheck.guest.script.job import Floats
from backcheck.guest.script.survey import Figure, Surveyed

_LONGEST_NAME = 4096
_Name = Annotated[str, Field(max_length=_LONGEST_NAME)]
_Line = Annotated[int, Field(ge=0, lt=2**20)]
_Kind = Literal["market", "limit", "stop"]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True)


class Order(NamedTuple):
    """A placed order. `size` is negative for a sale, and `price` is 0 for a market order."""

    bar: int
    symbol: _Name
    kind: _Kind | Literal["cancellation"]
    size: float
    price: float
    line: _Line | None
    file: _Name = MAIN_FILE
    limit: float = 0
    is_early: bool = False
    """True if it was placed before the broker had processed that bar, as cheat-on-open allows."""

    @property
    def location(self) -> Location | None:
        return Location(self.file, self.line) if self.line else None


class Execution(NamedTuple):
    """A fill, with the open, high and low of its bar, or zeros where the framework has none."""

    bar: int
    symbol: _Name
    kind: _Kind
    size: float
    price: float
    line: _Line | None
    placed: int
    """The bar on which its order was placed."""
    open: float
    high: float
    low: float
    file: _Name = MAIN_FILE
    fee: float = 0
    """The commission. For futures it is divided by the contract multiplier, to match `price`."""


class Trading(_Data):
    """The orders and fills of a framework's run. Each `bar` in them is an index into `Result.curve`."""

    orders: list[Order]
    fills: list[Execution]
    rejections: int = 0
    has_broker: bool = True
    """True if the framework, and not the script, decides at what price an order fills."""


class Result(_Data):
    """The equity curve that a run was asked to fetch."""

    curve: Annotated[Base64Bytes, Field(min_length=8)]
    """The equity, scaled to a starting capital of 1, as little-endian doubles."""
    times: Base64Bytes | None
    """The time of each value, in microseconds since 1970."""
    start: float = 1
    """The starting capital in the script's own units, which `curve` was divided by."""
    paid_in: float = 0
    taken_out: float = 0
    """The withdrawals. Neither these nor the deposits (`paid_in`) count as returns in `curve`."""
    trading: Trading | None = None

    @property
    def values(self) -> Floats:
        """The curve as an array of finite numbers."""
        return np.asarray(np.nan_to_num(np.frombuffer(self.curve, "<f8", len(self.curve) // 8)))


class PackedTable(_Data):
    """A variable that may hold the script's positions."""

    times: Base64Bytes
    """The time of each row, in microseconds since 1970."""
    columns: list[_Name]
    values: Base64Bytes
    """The rows, as little-endian single-precision numbers."""


class Survey(BaseModel):
    """Every series that may be the result, and every number that the script printed."""

    model_config = ConfigDict(frozen=True, str_max_length=_LONGEST_NAME, allow_inf_nan=False)

    figures: list[Figure] = []
    series: list[Surveyed] = []
    evaluated: list[Surveyed] = []
    """If the user's `--equity` is a Python expression, the series that it evaluates to."""
    has_long_loop: bool = False
    """True if the script has a loop that may run over bars, and so may keep a balance and no curve."""


class Candidate(_Data):
    """A series that may be a script's result, as an audit lists it."""

    name: _Name
    total: float
    """The total return."""
    is_printed: bool


class WholeScriptReport(_Data):
    """The report of one run, in which either `survey` or `results` is filled in."""

    cpu_seconds: float = 0
    """The CPU time of the run. The host sets it."""
    raised: Raised | None = None
    survey: Survey = Survey()
    results: list[Result | None] = []
    """The curve of each series that the run was asked for, or None if it was not found."""
    used: dict[_Name, tuple[int, int] | None] = {}
    """For each ticker and file that was read, the range of times that was asked for, if any."""
    output: str = ""
    """The last lines that the script printed."""
    versions: dict[_Name, _Name] = {}
    late_imports: Annotated[list[_Name], Field(max_length=50_000)] = []
    """The libraries' modules that a run imported, beyond those of its worker."""
    positions: Annotated[list[PackedTable], Field(max_length=100)] = []
    """The variables that may hold the positions, if they were asked for."""
    notes: Notes = Notes()
    """Hashes of the values that the script assigned, if they were asked for."""
