"""What a run of a class or a function is asked. The sandbox may lack pydantic, so this is plain data."""

from dataclasses import dataclass
from typing import Literal

STRATEGY_FILE = "<strategy>"
MAX_MESSAGE = 600


@dataclass(frozen=True, kw_only=True)
class Request:
    """The first line of a request, as JSON. `Bars.packed` follows it."""

    code: str
    unit: str
    count: int
    lengths: list[int]
    """A run is made on the first so many bars, for each of these."""
    seconds: float
    seed: int = 0
    form: Literal["class", "function"] = "class"
    cash: float = 0
    commission: float = 0
    wants: Literal["fills", "decisions", "both"] = "fills"
    noted_bars: int = 0
    markets: int = 1
    """How many sets of bars follow. With several, each has one run, and there is one length."""


def may_read_frame(code: str) -> bool:
    """Whether it might reach the DataFrame behind its feed, which is otherwise not built."""
    return any(word in code for word in ("dataname", "_getkwargs", "_getvalues", "vars(", "__dict__"))
