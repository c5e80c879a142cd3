"""This module lists a rule book's mutants, each of which differs from it in one clause or convention.

A rule book is the set of rules by which a fund ranks, weights and trades stocks. A task stores markets on
which these mutants trade differently from the real rules, so that an answer with a similar mistake fails.
Changing the list therefore changes the tasks that a seed gives.

Each function that is named after a part of the rules, such as `_calendar`, yields the changes to that part.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from backcheck.grammars.portfolio._rules import Calendar, Mistake, Pairs, Places, Rules

_Changes: TypeAlias = Iterator[tuple[str, dict[str, Any]]]
"""Each change is the kind of a mutant, and the fields of `Rules` that it replaces."""

# These kinds of mutant seldom change a fill, and under some rules never do. A task is accepted even if none
# of its markets tells them apart from the real rules.
_MAY_BE_EQUIVALENT = (
    "history_by_one",
    "cooldown_by_one",
    "holding_days_by_one",
    "frozen_outside_sector_cap",
    "purchases_before_sales",
)
_TRADING_DAYS_PER_PERIOD = {"week": 5, "month": 21}


@dataclass(frozen=True)
class Mutant:
    kind: str
    rules: Rules

    @property
    def may_be_equivalent(self) -> bool:
        return self.kind in _MAY_BE_EQUIVALENT


def mutants(rules: Rules) -> list[Mutant]:
    """Return the mutants of `rules`.

    Integers change by 1, and other numbers by 10%. The changes are small because a market that reveals a
    small mistake also reveals a larger one.
    """
    kind_by_rules: dict[Rules, str] = {}
    for changes in (_calendar, _universe, _scores, _book, _risk, _trading, _mistakes):
        for kind, fields in changes(rules):
            kind_by_rules.setdefault(replace(rules, **fields), kind)
    return [Mutant(kind, mutant) for mutant, kind in kind_by_rules.items() if mutant != rules]


def _neighbours(value: float | None) -> list[Any]:
    """Return the values just below and above `value`, or no values if the clause is not in use."""
    if not value:
        return []
    if isinstance(value, int):
        return [count for count in (value - 1, value + 1) if count]
    return [round(value * 0.9, 6), round(value * 1.1, 6)]


def _vary_fields(name: str, part: Any, *fields: str) -> _Changes:
    """Yield changes that slightly raise or lower each of the `fields` of `part`.

    `name` is the attribute that holds `part`, as in `_vary_fields("brake", rules.brake, "days")`.
    """
    for field in fields if part else ():
        for value in _neighbours(getattr(part, field)):
            yield f"{name}_{field}", {name: replace(part, **{field: value})}


def _calendar(rules: Rules) -> _Changes:
    calendar = rules.calendar
    for day in _neighbours(rules.first_day):
        yield "first_day", {"first_day": day}
    if calendar.kind in ("week", "month"):
        yield "calendar", {"calendar": Calendar("fixed", _TRADING_DAYS_PER_PERIOD[calendar.kind])}
        return
    yield from _vary_fields("calendar", calendar, "days")
    if rules.brake or (rules.regime and rules.regime.calls_review):
        other_kind = Calendar("fixed" if calendar.kind == "since_last" else "since_last", calendar.days)
        yield "calendar", {"calendar": other_kind}


def _universe(rules: Rules) -> _Changes:
    universe = rules.universe
    if rules.has_gaps:
        for history in _neighbours(universe.history):
            yield "history_by_one", {"universe": replace(universe, history=history)}
    yield from _vary_fields("universe", universe, "trend")
    for kind, fields in _vary_fields("liquidity", universe.liquidity, "period", "millions"):
        yield kind, {"universe": replace(universe, **fields)}
    yield "no_filter", {"universe": replace(universe, liquidity=None, trend=None)}


def _scores(rules: Rules) -> _Changes:
    scores = rules.scores
    for index, score in enumerate(scores):
        for kind, fields in _vary_fields("score", score, "period", "skip"):
            yield kind, {"scores": (*scores[:index], fields["score"], *scores[index + 1 :])}
    if len(scores) > 1:
        yield "no_second_score", {"scores": scores[:1]}
        yield "score_weight", {"scores": (replace(scores[0], weight=scores[0].weight + 1), scores[1])}


def _book(rules: Rules) -> _Changes:
    book = rules.book
    yield "budget", {"budget": rules.budget - 1}
    if isinstance(book, Pairs):
        yield from _vary_fields("book", book, "days")
        return
    yield from _vary_fields("book", book, "longs", "shorts", "buffer", "per_sector")
    if book.weighting == "inverse_volatility":
        yield from _vary_fields("book", book, "volatility_period")
    yield "weighting", {"book": replace(book, weighting="rank" if book.weighting == "equal" else "equal")}
    yield "no_holding_days", {"book": replace(book, holding_days=0)}
    for days in _neighbours(book.holding_days):
        yield "holding_days_by_one", {"book": replace(book, holding_days=days)}
    yield from _vary_fields("caps", rules.caps, "stock", "sector")


def _risk(rules: Rules) -> _Changes:
    yield from _vary_fields("volatility_target", rules.volatility_target, "percent", "days")
    yield from _vary_fields("brake", rules.brake, "drawdown", "days", "exposure")
    if regime := rules.regime:
        yield from _vary_fields("regime", regime, "period", "margin", "exposure")
        yield "regime_review", {"regime": replace(regime, calls_review=not regime.calls_review)}
    if rules.factor_count > 1:
        yield "scaling", {"scaling": "lowest" if rules.scaling == "product" else "product"}
    if stop := rules.stop:
        yield from _vary_fields("stop", stop, "distance", "range_period")
        yield "stop_anchor", {"stop": replace(stop, anchor="cost" if stop.anchor != "cost" else "best_close")}
        yield "no_cooldown", {"stop": replace(stop, cooldown=0)}
        for days in _neighbours(stop.cooldown):
            yield "cooldown_by_one", {"stop": replace(stop, cooldown=days)}


def _trading(rules: Rules) -> _Changes:
    yield "lot", {"lot": 10 if rules.lot == 1 else 1}
    yield from _vary_fields("participation", rules.participation, "percent", "period")
    for name in ("band", "turnover", "reserve"):
        for value in _neighbours(getattr(rules, name)):
            yield name, {name: value}


def _mistakes(rules: Rules) -> _Changes:
    """Yield a change for each named mistake that could matter under these rules."""
    has_places = isinstance(rules.book, Places)
    has_reserve = rules.reserve is not None
    applies: dict[Mistake, object] = {
        "waits_for_every_listing": rules.has_gaps,
        "leaves_orders_open": rules.has_gaps,
        "frozen_takes_no_place": rules.has_gaps,
        "frozen_takes_no_budget": rules.has_gaps and has_places,
        "frozen_outside_sector_cap": rules.caps and rules.caps.sector,
        "spends_empty_places": rules.universe.trend,
        "tie_to_second_score": len(rules.scores) > 1,
        "excess_stays_in_cash": rules.caps,
        "caps_applied_once": rules.caps,
        "population_deviation": rules.volatility_target,
        "peak_never_reset": rules.brake,
        "stop_spares_other_leg": rules.stop and not has_places,
        "rounds_to_nearest": True,
        "turnover_counts_exits": rules.turnover,
        "forgets_remainder": rules.participation or has_reserve,
        "funding_ignores_commission": has_reserve,
        "smallest_purchase_first": has_reserve,
        "purchases_before_sales": not rules.has_shorts,
    }
    for mistake, is_possible in applies.items():
        if is_possible:
            yield mistake, {"mistake": mistake}
