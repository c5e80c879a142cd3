"""What a run of a whole script reports. It is bounded and validated, and no more than the script's word."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from backcheck.engine._notes import Notes
from backcheck.engine._report import Raised
from backcheck.guest.location import MAIN_FILE, Location
from backcheck.guest.script.job import Form

_Name = Annotated[str, Field(max_length=4096)]
_Line = Annotated[int, Field(ge=0, lt=2**20)]
_Kind = Literal["market", "limit", "stop"]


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
    open: float
    high: float
    low: float
    file: _Name = MAIN_FILE
    fee: float = 0


class Trading(_Data):
    orders: list[Order]
    fills: list[Execution]
    rejections: int = 0
    has_broker: bool = True


class Target(_Data):
    """How to find a result again."""

    name: _Name
    framework: Literal["pandas", "backtrader", "backtesting.py", "vectorbt"]
    form: Form
    unit: float | None
    line: _Line | None = None
    printed_on: _Line | None = None
    label: _Name = ""
    place: Annotated[int, Field(ge=0)] = 0
    is_printed_once: bool = False


class Result(_Data):
    curve: Base64Bytes
    """What 1 grows to, as doubles."""
    times: Base64Bytes | None
    trading: Trading | None = None
    target: Target | None = None
    printed: _Name | None = None
    start: float = 1
    is_reproduced: bool = True
    """Whether it gives the figure that the script prints."""


class Candidate(_Data):
    name: _Name
    total: float
    is_printed: bool


class HarnessReport(_Data):
    wanted: Annotated[
        list[tuple[Literal["ticker", "file", "check", "folder"], _Name]], Field(max_length=1000)
    ] = []
    raised: Raised | None = None
    result: Result | None = None
    others: Annotated[list[Candidate], Field(max_length=20)] = []
    ties: int = 0
    """How many of the others have as good a claim to be the result."""
    only_holds: bool = False
    unexplained: _Name | None = None
    """A result that it prints and that no series gives."""
    used: dict[_Name, tuple[int, int] | None] = {}
    remarks: Annotated[list[_Name], Field(max_length=20)] = []
    output: str = ""
    versions: dict[_Name, _Name] = {}
    notes: Notes = Notes()
