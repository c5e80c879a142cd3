"""What a run of a class or a function is asked. The sandbox may lack pydantic, so this is plain data."""

import re
from dataclasses import dataclass
from typing import Literal

STRATEGY_FILE = "<strategy>"
MAX_MESSAGE = 600
NEEDS_STOCK, TAMPERED = "needs_stock", "tampered"
"""Why a run was given up."""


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
    """How many sets of bars follow. With several, each has one run and its own length."""
    has_adj_close: bool = False
    """Each set of bars has that as a further column."""
    symbols: tuple[str, ...] = ()
    """If given, each run takes one set of bars for each of these, as feeds of those names."""
    last_bar: int | None = None
    """Of the first of those feeds: the run may end after it."""


def may_read_adj_close(code: str) -> bool:
    """Other functions are not given the column, since they may count on there being five."""
    return bool(re.search(r"(?i)adj[a-z]*[ _.]*close|['\"^]adj", code))
