"""A fund's rule book as data: stages that are applied in turn at each day's close.

Percentages are in percent. `days` count the index's bars, and a `period` counts a stock's own.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from backcheck.grammars.single import Split, rules_hash

CASH = 1_000_000
INDEX = "INDEX"
"""The first feed. It has a bar on every day, and is never traded."""
DAYS_IN_A_YEAR = 252
HEDGE_RATIOS = (0.5, 1.5)
_ONE_TEST_RULE_IN = 5

_Period: TypeAlias = Annotated[int, Field(ge=2, le=100)]
_Count: TypeAlias = Annotated[int, Field(ge=0, le=100)]
_Positive: TypeAlias = Annotated[int, Field(ge=1, le=1000)]
_Percent: TypeAlias = Annotated[float, Field(ge=0, le=200)]
_Name: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z]{1,20}$")]

Mistake: TypeAlias = Literal[
    "waits_for_every_listing",
    "leaves_orders_open",
    "frozen_takes_no_place",
    "frozen_takes_no_budget",
    "frozen_outside_sector_cap",
    "spends_empty_places",
    "tie_to_second_score",
    "excess_stays_in_cash",
    "caps_applied_once",
    "population_deviation",
    "peak_never_reset",
    "stop_spares_other_leg",
    "rounds_to_nearest",
    "turnover_counts_exits",
    "forgets_remainder",
    "funding_ignores_commission",
    "smallest_purchase_first",
    "purchases_before_sales",
]
"""A convention broken. Only mutants have one, so none has any English."""


@dataclass(frozen=True)
class Stock:
    symbol: _Name
    sector: _Name


@dataclass(frozen=True)
class Calendar:
    """Reviews fall on the first day of each week or month, or `days` after the last (scheduled) one."""

    kind: Literal["week", "month", "fixed", "since_last"]
    days: _Positive = 1


@dataclass(frozen=True)
class Liquidity:
    period: _Period
    millions: Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Universe:
    history: _Period
    liquidity: Liquidity | None = None
    trend: _Period | None = None
    """The period of an average that the close must be above."""


@dataclass(frozen=True)
class Score:
    kind: Literal["momentum", "reversal", "low_volatility", "risk_adjusted", "trend"]
    period: _Period
    skip: _Count = 0
    """Momentum ends this many bars ago."""
    weight: _Positive = 1
    """Of its rank, in a sum of two."""


@dataclass(frozen=True)
class Places:
    """The best-ranked stocks are bought, and the worst sold short."""

    longs: _Positive
    shorts: _Count = 0
    buffer: _Count = 0
    """A holding comes first while its rank is this or better."""
    holding_days: _Count = 0
    """So does one that is younger than this."""
    per_sector: _Positive | None = None
    weighting: Literal["equal", "inverse_volatility", "rank"] = "equal"
    volatility_period: _Period = 20
    kind: Literal["places"] = "places"


@dataclass(frozen=True)
class Pairs:
    """In each sector the best-ranked stock is bought, and hedged with the worst by its beta over `days`."""

    days: _Period
    kind: Literal["pairs"] = "pairs"


@dataclass(frozen=True)
class Caps:
    stock: _Percent | None = None
    sector: _Percent | None = None


@dataclass(frozen=True)
class VolatilityTarget:
    percent: _Percent
    days: _Period


@dataclass(frozen=True)
class Regime:
    """The index against its average. Within `margin` of it, the regime stays as it was."""

    timeframe: Literal["days", "weeks"]
    period: _Period
    margin: _Percent
    exposure: _Percent
    calls_review: bool


@dataclass(frozen=True)
class Brake:
    drawdown: _Percent
    days: _Positive
    exposure: _Percent


@dataclass(frozen=True)
class Stop:
    """`distance` is in percent, or in average true ranges if their period is given."""

    anchor: Literal["cost", "best_close"]
    distance: _Percent
    cooldown: _Count
    range_period: _Period | None = None


@dataclass(frozen=True)
class Participation:
    percent: _Percent
    period: _Period


@dataclass(frozen=True, kw_only=True)
class Rules:
    stocks: Annotated[tuple[Stock, ...], Field(min_length=3, max_length=20)]
    has_gaps: bool
    """Whether stocks list late, halt and delist."""
    first_day: Annotated[int, Field(ge=3, le=120)]
    """From 1."""
    calendar: Calendar
    universe: Universe
    scores: Annotated[tuple[Score, ...], Field(min_length=1, max_length=2)]
    book: Annotated[Places | Pairs, Field(discriminator="kind")]
    budget: _Percent
    """Of each side."""
    lot: _Positive
    commission: _Percent
    caps: Caps | None = None
    volatility_target: VolatilityTarget | None = None
    regime: Regime | None = None
    brake: Brake | None = None
    scaling: Literal["product", "lowest"] = "product"
    """How the factors of the three stages above are combined."""
    stop: Stop | None = None
    band: _Percent | None = None
    turnover: _Percent | None = None
    participation: Participation | None = None
    reserve: _Percent | None = None
    """The cash that purchases must leave. Without it, they are never cut."""
    mistake: Mistake | None = None

    @property
    def sectors(self) -> dict[str, list[int]]:
        """The places in `stocks` of each one's members."""
        members: dict[str, list[int]] = {}
        for number, stock in enumerate(self.stocks):
            members.setdefault(stock.sector, []).append(number)
        return members

    @property
    def has_shorts(self) -> bool:
        return isinstance(self.book, Pairs) or self.book.shorts > 0

    @property
    def factor_count(self) -> int:
        return sum(stage is not None for stage in (self.volatility_target, self.regime, self.brake))


def split_of(rules: Rules) -> Split:
    """By how stocks are picked, so that the same idea under other limits or names is in the same split."""
    return "test" if int(rules_hash((rules.scores, rules.book)), 16) % _ONE_TEST_RULE_IN == 0 else "train"
