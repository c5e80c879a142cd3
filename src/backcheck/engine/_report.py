"""Defines the reports that the guest, the part of Backcheck inside the sandbox, sends back about a run.

The untrusted code shares the guest's process and could forge a report. So the host (this process) validates
each report's format, and still does not trust its contents. A `bar` is an index from 0, a `feed` is the index
of an asset, and a `line` is a line number in the code.
"""

from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, FiniteFloat

from backcheck.engine._notes import Notes
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.request import MAX_MESSAGE

OrderKind: TypeAlias = Literal["market", "close", "limit", "stop", "stop_limit", "other"]
# The bounds are far above any honest value. They keep a forged number from overflowing on the host.
_Count = Annotated[int, Field(ge=0, lt=2**40)]
_ShortText = Annotated[str, Field(max_length=MAX_MESSAGE)]
_Line = Annotated[int, Field(ge=1, lt=2**20)]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")


class Terms(_Data):
    """The broker's settings from `bar` on, such as its costs. The fields mirror Backtrader's settings."""

    event: Literal["terms"] = "terms"
    bar: _Count = 0
    feed: _Count | None = None
    """The feed that these terms apply to, or None for all feeds."""
    commission: FiniteFloat
    is_percentage: bool = True
    """False if the commission is a fixed amount for each unit."""
    has_custom_fees: bool = False
    """True if the strategy's own code computes the commission."""
    stocklike: bool = True
    """False for a future, which ties up margin and is settled in cash on every bar."""
    multiplier: FiniteFloat = 1
    leverage: Annotated[FiniteFloat, Field(gt=0)] = 1
    margin: FiniteFloat = 0
    automargin: FiniteFloat = 0
    daily_interest: FiniteFloat = 0
    interest_long: bool = False
    shortcash: bool = True
    cheat_on_close: bool = False
    cheat_on_open: bool = False
    slippage_share: FiniteFloat = 0
    """Slippage as a fraction of the price."""
    slippage_fixed: FiniteFloat = 0


class CashChange(_Data):
    """A call by the strategy that set the account's cash or added to it."""

    event: Literal["set_cash", "add_cash"]
    bar: _Count
    amount: FiniteFloat


class Fill(_Data):
    """A trade of `size` units at `price` on `bar`. The size is negative for a sale."""

    event: Literal["fill"] = "fill"
    bar: _Count
    size: FiniteFloat
    price: FiniteFloat
    kind: OrderKind
    placed: Annotated[int, Field(ge=-1, lt=2**40)]
    """The bar on which the order was placed, or -1 if it was placed before the first bar."""
    placed_early: bool = False
    """True if the order was placed before the broker had processed that bar, as cheat-on-open allows."""
    trigger: float = 0
    """The price that triggers a stop order."""
    limit: float = 0
    trade_id: _ShortText = "0"
    fee: FiniteFloat = 0
    """The commission. In `Backtest.fills` the host has recomputed it, unless the strategy has custom fees."""
    line: _Line | None = None
    """The line of the strategy that placed the order."""
    feed: _Count = 0
    """The asset's index in the list of feeds."""


Event: TypeAlias = Annotated[Terms | CashChange | Fill, Field(discriminator="event")]


class Decision(NamedTuple):
    """An order or a cancellation."""

    bar: int
    """The bar on which the strategy acted, or -1 if it acted before the first bar."""
    is_early: bool
    """True if the broker had not yet processed that bar, as with cheat-on-open."""
    action: _ShortText
    """A description, such as "limit order". With several feeds, it reads "limit order for SYMBOL"."""
    size: float
    price: float
    limit: float
    line: _Line | None


class Rejection(_Data):
    """An order that the broker refused for lack of cash."""

    size: float
    price: float
    cash: float
    line: _Line | None


class FailedCancel(_Data):
    """The first call of `cancel` after which the order was still open."""

    bar: _Count
    line: _Line | None


class Raised(_Data):
    """An exception that ended the run."""

    type: _ShortText
    message: _ShortText
    file: _ShortText = MAIN_FILE
    line: _Line | None = None
    raised_in: _ShortText = ""
    """The function at the bottom of the traceback."""
    is_in_numba: bool = False
    """True if the error came from a function that Numba would compile."""


class Report(_Data):
    """The guest's report of one backtest of a strategy class."""

    given_up: Literal["needs_unpatched", "tampered"] | None = None
    """Why the guest aborted the run, if it did.

    "needs_unpatched": the strategy used a feature that tuned Backtrader (patched for speed) lacks.
    "tampered": it touched the broker's record of orders and fills.
    """
    raised: Raised | None = None
    events: list[Event] = []
    decisions: list[Decision] = []
    reads_ahead: dict[int, _Line] = {}
    """For each bar on which the strategy read a future bar, the first line that did so.

    The key -1 is added if the strategy obtained future bars that it could keep and use on any bar.
    """
    bars_run: _Count = 0
    bars_tuned: _Count = 0
    """How many of the bars ran in Backcheck's faster replacement for Backtrader's main loop."""
    warm_up: _Count = 0
    """The number of bars that pass before the first call of `next`."""
    orders: _Count = 0
    unfilled: _Count = 0
    """How many orders were refused, cancelled or left waiting."""
    first_order_line: _Line | None = None
    rejections: _Count = 0
    first_rejection: Rejection | None = None
    next_line: _Line | None = None
    """The line on which the strategy's `next` method is defined."""
    failed_cancel: FailedCancel | None = None
    value: float = 0
    """The account's final value according to the guest's broker."""


class SignalReport(_Data):
    """The guest's report of one call of `strategy(df)`."""

    raised: Raised | None = None
    signal: Base64Bytes = b""
    """A little-endian double for each bar."""
    own_result: _ShortText | None = None
    """If the function's table has returns or equity that it computed itself, the name of that column."""
    notes: Notes = Notes()


class WeightsReport(_Data):
    """The guest's report of one call of `weights(bars)`."""

    raised: Raised | None = None
    weights: Base64Bytes = b""
    """A table of dates by symbols, as little-endian doubles."""
    claim: FiniteFloat | None = None
    """The Sharpe ratio that the code claims in its global `CLAIMED_SHARPE`."""


class ProgramReport(_Data):
    """The guest's report of a whole program that a model wrote."""

    error: _ShortText | None = None
    backtest_bars: _Count = 0
    """The length of the longest backtest that the program ran to its end."""
    written: dict[str, str] | None = None
    """The files that this program and earlier ones wrote, by name, in Base64."""
