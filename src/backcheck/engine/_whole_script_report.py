"""Validates what one run of a whole script reports. The script could forge it, so it is only its own word."""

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
_Request = tuple[Literal["ticker", "refresh", "file", "check", "folder"], _Name]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True)


class Order(NamedTuple):
    """An order as it was placed. `size` is negative for a sale, and `price` is 0 at the market."""

    bar: int
    symbol: _Name
    kind: _Kind | Literal["cancellation"]
    size: float
    price: float
    line: _Line | None
    file: _Name = MAIN_FILE
    limit: float = 0
    is_early: bool = False
    """True if it was placed before the broker had worked on that bar."""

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
    """The commission. For a future it is divided by the multiplier, to compare with size times price."""


class Trading(_Data):
    """The orders and fills of a framework's run. A bar is a row of the result's curve."""

    orders: list[Order]
    fills: list[Execution]
    rejections: int = 0
    has_broker: bool = True
    """True if the framework, and not the script, decides at what price an order fills."""


class Result(_Data):
    """The equity curve that a run was asked to fetch."""

    curve: Annotated[Base64Bytes, Field(min_length=8)]
    """What 1 grows to, as little-endian doubles."""
    times: Base64Bytes | None
    """The time of each value, in microseconds since 1970."""
    start: float = 1
    """What 1 stands for in the script's own numbers."""
    paid_in: float = 0
    taken_out: float = 0
    """The deposits and the withdrawals that `curve` leaves out."""
    trading: Trading | None = None

    @property
    def values(self) -> Floats:
        """The curve as an array of finite numbers."""
        return np.asarray(np.nan_to_num(np.frombuffer(self.curve, "<f8", len(self.curve) // 8)))


class Survey(BaseModel):
    """Every series that may be the result, and every number that the script printed."""

    model_config = ConfigDict(frozen=True, str_max_length=_LONGEST_NAME, allow_inf_nan=False)

    figures: list[Figure] = []
    series: list[Surveyed] = []
    evaluated: list[Surveyed] = []
    """The series in the value of the user's `--equity`, if that is a Python expression."""


class Candidate(_Data):
    """A series that may be a script's result, as an audit lists it."""

    name: _Name
    total: float
    is_printed: bool


class WholeScriptReport(_Data):
    """The report of one run. It has `wanted`, or else a `survey`, or else the `result` that was targeted."""

    wanted: Annotated[list[_Request], Field(max_length=1000)] = []
    """The kind and the name of each thing that the script asked for and has not yet been served."""
    raised: Raised | None = None
    survey: Survey = Survey()
    result: Result | None = None
    used: dict[_Name, tuple[int, int] | None] = {}
    """Each ticker and file that was read, with the first and the last time if a window was asked for."""
    remarks: Annotated[list[_Name], Field(max_length=20)] = []
    """Sentences about what the script was denied."""
    output: str = ""
    """The last rows that the script printed."""
    versions: dict[_Name, _Name] = {}
    notes: Notes = Notes()
