"""This module defines a rule book as data: the rules by which a fund ranks, weights and trades stocks.

A stage is one optional rule, such as a stop or a cap. The stages are applied in turn at each day's close. A
review is a rebalance, at which stocks are ranked and weighted afresh. A position is frozen while its stock
has no bar, as in a halt.

A percentage of 5% is stored as 5. A field named `days` counts the index's bars, and one named `period` counts
a stock's own bars, which skip halts. Task files store these classes, so no field may be renamed.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from backcheck.grammars.single import Split

CASH = 1_000_000
INDEX = "INDEX"
"""The symbol of the market index, which is Backtrader's first data feed.

It has a bar on every day, and is never traded.
"""
DAYS_IN_A_YEAR = 252
HEDGE_RANGE = (0.5, 1.5)
"""The hedge ratio of a pair is kept within these limits."""
# A rule book is in the test split if the positions of its choices in these lists add up to a multiple of the
# modulus. Unlike a hash of so few combinations, that puts every choice in both splits. Append only.
_SPLIT_CHOICES = (
    ("momentum", "reversal", "low_volatility", "risk_adjusted", "trend"),
    ("equal", "inverse_volatility", "rank", "pairs"),
    ("week", "month", "fixed", "since_last"),
)
_TEST_SPLIT_MODULUS = 4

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
"""The ways in which a solution might misread a rule book.

A real task's rules have no mistake. A mistake is set only on deliberately wrong copies of the rules, which
are used to find markets that reveal wrong answers.
"""


@dataclass(frozen=True)
class Stock:
    symbol: _Name
    sector: _Name


@dataclass(frozen=True)
class Calendar:
    """The schedule of reviews.

    "week" and "month" review on the first day of each. "fixed" reviews every `days` days. "since_last"
    reviews `days` days after the previous review, even if that review was unscheduled.
    """

    kind: Literal["week", "month", "fixed", "since_last"]
    days: _Positive = 1


@dataclass(frozen=True)
class Liquidity:
    """A stock's mean traded value over `period` bars must exceed `millions` million."""

    period: _Period
    millions: Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Universe:
    """The universe says which stocks are eligible at a review."""

    history: _Period
    """The number of bars that a stock must have."""
    liquidity: Liquidity | None = None
    trend: _Period | None = None
    """The period of an average that the close must be above."""


@dataclass(frozen=True)
class Score:
    """A quantity by which stocks are ranked, measured over `period` bars."""

    kind: Literal["momentum", "reversal", "low_volatility", "risk_adjusted", "trend"]
    period: _Period
    skip: _Count = 0
    """Momentum ends this many bars ago."""
    weight: _Positive = 1
    """The multiplier of this score's rank, when the ranks by two scores are added."""


@dataclass(frozen=True)
class Places:
    """The fund holds up to `longs` of the best-ranked stocks, and shorts up to `shorts` of the worst."""

    longs: _Positive
    shorts: _Count = 0
    buffer: _Count = 0
    """A held stock is kept while its rank is this or better."""
    holding_days: _Count = 0
    """A held stock is also kept while the position is younger than this many days."""
    per_sector: _Positive | None = None
    """The most stocks from one sector, on each side."""
    weighting: Literal["equal", "inverse_volatility", "rank"] = "equal"
    volatility_period: _Period = 20
    kind: Literal["places"] = "places"


@dataclass(frozen=True)
class Pairs:
    """In each sector, the best-ranked stock is bought and the worst-ranked is shorted.

    The hedge ratio is the beta of the first to the second over the last `days` days.
    """

    days: _Period
    kind: Literal["pairs"] = "pairs"


@dataclass(frozen=True)
class Caps:
    """Caps limit the weight of one stock and of one sector."""

    stock: _Percent | None = None
    sector: _Percent | None = None


@dataclass(frozen=True)
class VolatilityTarget:
    """Weights are scaled down if the portfolio's annualised volatility over `days` exceeds `percent`."""

    percent: _Percent
    days: _Period


@dataclass(frozen=True)
class Regime:
    """A market filter, which scales weights to `exposure` percent while it is risk-off.

    The regime turns risk-off when the index is `margin` percent below its moving average. It turns risk-on
    again when the index is `margin` percent above. If `calls_review` is true, each switch triggers a review.
    """

    timeframe: Literal["days", "weeks"]
    period: _Period
    margin: _Percent
    exposure: _Percent
    calls_review: bool


@dataclass(frozen=True)
class Brake:
    """After a drawdown of `drawdown` percent, weights are scaled to `exposure` percent for `days` days."""

    drawdown: _Percent
    days: _Positive
    exposure: _Percent


@dataclass(frozen=True)
class Stop:
    """A stop-loss, which closes a position once the price is `distance` worse than an anchor price.

    A stopped stock is ineligible for `cooldown` days. The anchor is the average cost, or the best close
    since the position opened. The distance is in average true ranges if `range_period` is given, and
    otherwise in percent.
    """

    anchor: Literal["cost", "best_close"]
    distance: _Percent
    cooldown: _Count
    range_period: _Period | None = None


@dataclass(frozen=True)
class Participation:
    """An order is limited to `percent` of the stock's mean volume over `period` bars."""

    percent: _Percent
    period: _Period


@dataclass(frozen=True, kw_only=True)
class Rules:
    stocks: Annotated[tuple[Stock, ...], Field(min_length=3, max_length=20)]
    has_gaps: bool
    """True if stocks may list late, halt and delist."""
    first_day: Annotated[int, Field(ge=3, le=120)]
    """The first day on which decisions are taken, counted from 1."""
    calendar: Calendar
    universe: Universe
    scores: Annotated[tuple[Score, ...], Field(min_length=1, max_length=2)]
    book: Annotated[Places | Pairs, Field(discriminator="kind")]
    """How the ranked stocks become positions."""
    budget: _Percent
    """The percentage of the account's value that is invested long, and likewise short."""
    lot: _Positive
    commission: _Percent
    caps: Caps | None = None
    volatility_target: VolatilityTarget | None = None
    regime: Regime | None = None
    brake: Brake | None = None
    scaling: Literal["product", "lowest"] = "product"
    """How the multipliers from the volatility target, the regime and the brake are combined."""
    stop: Stop | None = None
    band: _Percent | None = None
    """A position is left alone if its weight is within this many percentage points of the target weight."""
    turnover: _Percent | None = None
    """The most that a review may trade, apart from exits, as a percentage of the account's value."""
    participation: Participation | None = None
    reserve: _Percent | None = None
    """The percentage of the account's value that must stay in cash. If None, purchases are never reduced."""
    mistake: Mistake | None = None

    @property
    def sectors(self) -> dict[str, list[int]]:
        """Map each sector to the indices of its members in `stocks`."""
        members: dict[str, list[int]] = {}
        for number, stock in enumerate(self.stocks):
            members.setdefault(stock.sector, []).append(number)
        return members

    @property
    def has_shorts(self) -> bool:
        return isinstance(self.book, Pairs) or self.book.shorts > 0

    @property
    def factor_count(self) -> int:
        """Return the number of stages that scale the weights."""
        return sum(stage is not None for stage in (self.volatility_target, self.regime, self.brake))


def split_of(rules: Rules) -> Split:
    """Return whether the rules belong to the training or the test split.

    The split goes by the kinds of score, weighting and calendar, and by no number or symbol. So no test
    program is a training program with other numbers or stocks.
    """
    weighting = rules.book.weighting if isinstance(rules.book, Places) else rules.book.kind
    choices = {*(score.kind for score in rules.scores), weighting, rules.calendar.kind}
    total = sum(
        position for names in _SPLIT_CHOICES for position, name in enumerate(names) if name in choices
    )
    return "test" if total % _TEST_SPLIT_MODULUS == 0 else "train"
