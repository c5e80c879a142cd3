"""Whether an answer's orders up to some day change when only later days do."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from backcheck.engine import Backtest
from backcheck.grammars.portfolio._market import DAYS, Market

Rerun: TypeAlias = Callable[[Market, int], Backtest]
"""A watched run on that market, up to that day."""


def is_causal(run: Backtest, market: Market, rerun: Rerun, *, is_suspect: bool) -> bool | None:
    """For a watched run. None if that could not be tested.

    Fills that equal the rules' on every market follow a causal rule, so only a suspect run is cut often.
    """
    ordered = sorted({each.bar for each in run.reported.decisions if 0 <= each.bar < DAYS - 1})
    read_ahead = sorted(day for day in run.reported.reads_ahead if 0 <= day < DAYS - 1)
    leads = [day for day in ordered if day in run.reported.reads_ahead] or read_ahead
    cuts = {*ordered[:1], *_spread(leads), *(_spread(ordered) if is_suspect else ())}
    tested = None
    for day in sorted(cuts):
        altered = rerun(market.with_other_future(day), day)
        if altered.error:
            continue
        if _orders(altered, day) != _orders(run, day):
            again = rerun(market, day)  # Code that does not repeat itself shows nothing by a change.
            return False if not again.error and _orders(again, day) == _orders(run, day) else None
        tested = True
    return tested


def _spread(days: list[int]) -> list[int]:
    return [days[len(days) * quarter // 4] for quarter in (1, 2)] if days else []


def _orders(run: Backtest, last_day: int) -> Counter[tuple[int, str, float, float]]:
    return Counter(
        (each.bar, each.action, round(each.size, 6), round(each.price, 6))
        for each in run.reported.decisions
        if each.bar <= last_day
    )
