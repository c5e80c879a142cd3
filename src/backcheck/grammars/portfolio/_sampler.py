"""This module draws a random rule book. A higher level has more stocks and more optional stages.

A rule book is the set of rules by which a fund ranks, weights and trades stocks. A stage is an optional rule,
such as a stop or a cap. The kind of book is "long", "long_short" or "pairs".

The ranges were tuned by trial so that each stage affects trades. Changing a range makes existing seeds give
different tasks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from string import ascii_uppercase
from typing import Any

from backcheck.grammars.portfolio._rules import (
    Brake,
    Calendar,
    Caps,
    Liquidity,
    Pairs,
    Participation,
    Places,
    Regime,
    Rules,
    Score,
    Stock,
    Stop,
    Universe,
    VolatilityTarget,
)

_SECTORS = ("Energy", "Banks", "Health", "Retail", "Software", "Utilities", "Materials", "Transport")
_EASY_STAGES = ("buffer", "filter", "stock_cap", "regime", "band")
_MEDIUM_STAGES = (*_EASY_STAGES, "second_score", "sector_cap", "stop", "volatility_target")
_ALL_STAGES = (*_MEDIUM_STAGES, "per_sector", "holding_days", "brake", "turnover", "participation", "reserve")
_STAGES_UNFIT_FOR_PAIRS = {"buffer", "stock_cap", "sector_cap", "per_sector", "holding_days", "reserve"}


@dataclass(frozen=True)
class _Level:
    """A level gives the range of the number of stocks, and the books and optional stages to draw from.

    A kind of book that is listed twice is twice as likely to be drawn.
    """

    stocks: tuple[int, int]
    books: tuple[str, ...] = ("long",)
    stages: tuple[str, ...] = ()
    stage_count: int = 0


_LEVELS = {
    1: _Level((3, 6)),
    2: _Level((6, 9), ("long",), _EASY_STAGES, 2),
    3: _Level((8, 12), ("long", "long", "long_short", "pairs"), _MEDIUM_STAGES, 5),
    4: _Level((10, 16), ("long", "long", "long", "long_short", "long_short", "pairs"), _ALL_STAGES, 9),
    5: _Level((12, 20), ("long", "long", "long_short"), _ALL_STAGES, 14),
}
LEVELS = tuple(_LEVELS)


def sample_rules(rng: Random, level: int) -> Rules:
    level_settings = _LEVELS[level]
    stock_count = rng.randint(*level_settings.stocks)
    book_kind = rng.choice(level_settings.books)
    excluded = {"long": set(), "long_short": {"reserve"}, "pairs": _STAGES_UNFIT_FOR_PAIRS}[book_kind]
    allowed = [stage for stage in level_settings.stages if stage not in excluded]
    stages = set(rng.sample(allowed, min(level_settings.stage_count, len(allowed))))
    book = (
        Pairs(rng.choice([20, 30, 40]))
        if book_kind == "pairs"
        else _places(rng, stock_count, book_kind, stages)
    )
    budget = float(rng.choice([90, 92, 94, 95] if book_kind == "long" else [50, 60, 70, 80]))
    if "reserve" in stages:
        budget = 100.0
    has_sectors = book_kind == "pairs" or bool(stages & {"sector_cap", "per_sector"})
    # The first day, the calendar and the universe's history are placeholders, which `_with_timing` sets.
    rules = Rules(
        stocks=_stocks(rng, stock_count, min(max(stock_count // 4, 3), 4) if has_sectors else 1),
        has_gaps=level > 1,
        first_day=3,
        calendar=Calendar("week"),
        universe=_universe(rng, book_kind) if "filter" in stages else Universe(2),
        scores=_scores(rng, 2 if "second_score" in stages else 1),
        book=book,
        budget=budget,
        lot=rng.choice([1, 5, 10, 10, 20, 25]),
        commission=rng.choice([0.05, 0.1, 0.15, 0.2]),
        caps=_caps(rng, book, budget, stages) if isinstance(book, Places) else None,
        **{stage: _STAGE_SAMPLERS[stage](rng, book_kind) for stage in _STAGE_SAMPLERS if stage in stages},
    )
    return _with_timing(rng, rules)


def longest_window(rules: Rules) -> int:
    """Return the longest history, in bars, that any rule needs of a stock."""
    book, universe = rules.book, rules.universe
    periods = [score.period for score in rules.scores]
    periods += [book.days] if isinstance(book, Pairs) else []
    periods += [book.volatility_period] if isinstance(book, Places) and "volatility" in book.weighting else []
    periods += [stage.period for stage in (universe.liquidity, rules.participation) if stage]
    periods += [rules.volatility_target.days] if rules.volatility_target else []
    range_period = rules.stop.range_period if rules.stop else None
    return 1 + max(*periods, universe.trend or 0, range_period or 0)


def _with_timing(rng: Random, rules: Rules) -> Rules:
    """Set the history, first day, calendar and scaling, all of which depend on the other stages."""
    # The extra bars leave room for mutants: copies of the rules in which a window is one bar too long.
    history = longest_window(rules) + rng.randint(1, 5)
    warm_up = 0
    if rules.regime:
        warm_up = (rules.regime.period + 2) * (5 if rules.regime.timeframe == "weeks" else 1)
    has_extra_reviews = rules.brake or (rules.regime and rules.regime.calls_review)
    days = rng.choice([5, 7, 8, 10, 12, 15])
    calendars = [Calendar("week"), Calendar("fixed", days), Calendar("fixed", days)]
    calendars += [Calendar("since_last", days)] * 3 if has_extra_reviews else [Calendar("month")]
    return replace(
        rules,
        universe=replace(rules.universe, history=history),
        first_day=max(history, warm_up) + rng.randint(1, 5),
        calendar=rng.choice(calendars),
        scaling="lowest" if rules.factor_count > 1 and rng.random() < 0.5 else "product",
    )


def _stocks(rng: Random, stock_count: int, sector_count: int) -> tuple[Stock, ...]:
    sectors = rng.sample(_SECTORS, sector_count)
    initials = rng.sample(ascii_uppercase, stock_count)
    return tuple(
        Stock(
            initial + "".join(rng.choices("BCDFGHJKLMNPQRSTVWXZ", k=2)),
            sectors[index * sector_count // stock_count],
        )
        for index, initial in enumerate(initials)
    )


def _universe(rng: Random, book_kind: str) -> Universe:
    if book_kind == "long" and rng.random() < 0.4:
        return Universe(2, trend=rng.choice([20, 30, 40, 50]))
    return Universe(2, Liquidity(rng.choice([5, 10, 15, 20]), float(rng.choice([5, 6, 7]))))


def _scores(rng: Random, count: int) -> tuple[Score, ...]:
    choices = [
        Score("momentum", rng.randrange(15, 51, 5), skip=rng.choice([0, 3, 5])),
        Score("reversal", rng.randint(3, 10)),
        Score("low_volatility", rng.randrange(10, 31, 5)),
        Score("risk_adjusted", rng.randrange(15, 46, 5)),
        Score("trend", rng.randrange(10, 51, 5)),
    ]
    first, *others = rng.sample(choices, count)
    return (replace(first, weight=rng.choice([1, 1, 2])), *others) if others else (first,)


def _places(rng: Random, stock_count: int, book_kind: str, stages: set[str]) -> Places:
    min_longs = 3 if "stock_cap" in stages else 2
    if stages & {"sector_cap", "per_sector"}:
        min_longs = 4
    fraction_held = rng.uniform(0.3, 0.45) if book_kind == "long" else rng.uniform(0.22, 0.3)
    longs = max(round(stock_count * fraction_held), min_longs)
    most_per_sector = 2 if longs < 7 else 3
    book = Places(
        longs,
        shorts=max(longs - rng.randint(1, 2), 2) if book_kind == "long_short" else 0,
        buffer=longs + rng.randint(1, 3) if "buffer" in stages else 0,
        holding_days=rng.randint(11, 25) if "holding_days" in stages else 0,
        per_sector=most_per_sector if "per_sector" in stages else None,
    )
    weightings: list[Any] = ["equal", "rank", "inverse_volatility", "inverse_volatility"]
    # A cap on one stock would cut all equal weights or none, so it needs an unequal weighting.
    weighting = rng.choice(weightings[1:] if "stock_cap" in stages else weightings)
    if weighting == "inverse_volatility":
        return replace(book, weighting=weighting, volatility_period=rng.choice([10, 15, 20, 30]))
    return replace(book, weighting=weighting)


def _caps(rng: Random, book: Places, budget: float, stages: set[str]) -> Caps | None:
    """Draw caps that are low enough to bind often. Each ends in .5, to avoid ties with weights."""
    equal_weight = budget / book.longs
    stock = round(equal_weight * rng.uniform(1.08, 1.25)) + 0.5 if "stock_cap" in stages else None
    stocks_in_sector = min(book.per_sector or 3, max(book.longs * 0.45, 2))
    sector = (
        round(equal_weight * stocks_in_sector * rng.uniform(0.82, 0.95)) + 0.5
        if "sector_cap" in stages
        else None
    )
    return Caps(stock, sector) if stock or sector else None


def _regime(rng: Random, _: str) -> Regime:
    regime = Regime(
        "days",
        rng.choice([20, 30, 40, 50]),
        margin=rng.choice([0.0, 1.0, 1.5, 2.0]),
        exposure=float(rng.choice([30, 40, 50, 60])),
        calls_review=rng.random() < 0.7,
    )
    return replace(regime, timeframe="weeks", period=rng.randint(4, 8)) if rng.random() < 0.5 else regime


def _stop(rng: Random, _: str) -> Stop:
    stop = Stop(rng.choice(["cost", "best_close"]), float(rng.randint(5, 9)), rng.randint(6, 20))
    if rng.random() < 0.4:
        return replace(stop, distance=rng.choice([2.0, 2.5, 3.0]), range_period=rng.choice([10, 14, 20]))
    return stop


def _brake(rng: Random, book_kind: str) -> Brake:
    drawdown = rng.randint(4, 7) if book_kind == "long" else rng.randint(3, 4)
    return Brake(float(drawdown), rng.randint(6, 18), float(rng.choice([25, 35, 45, 55])))


def _volatility_target(rng: Random, book_kind: str) -> VolatilityTarget:
    percent = rng.randint(14, 20) if book_kind == "long" else rng.randint(7, 10)
    return VolatilityTarget(float(percent), rng.choice([15, 20, 30]))


_STAGE_SAMPLERS: dict[str, Callable[[Random, str], Any]] = {
    "regime": _regime,
    "stop": _stop,
    "brake": _brake,
    "volatility_target": _volatility_target,
    "band": lambda rng, _: rng.choice([1.5, 2.0, 2.5, 3.0]),
    "turnover": lambda rng, _: float(rng.choice([35, 40, 45, 50])),
    "participation": lambda rng, _: Participation(rng.choice([1.0, 1.5, 2.0]), rng.choice([5, 10, 20])),
    "reserve": lambda rng, _: float(rng.choice([3, 4, 5])),
}
"""Maps a field of `Rules` to a function that draws its value from (random generator, kind of book)."""
