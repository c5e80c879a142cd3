"""Checks whether Backtrader's broker could have filled an order at the reported price on the reported bar.

A strategy could forge its fills, so each fill is checked. `Terms` are the broker's settings at the time of
the fill. `fill.bar` and `fill.placed` are the indices of the bars on which the order was filled and placed.
"""

import math
from typing import NamedTuple

from backcheck.engine._report import Fill, Terms


class Candle(NamedTuple):
    open: float
    high: float
    low: float
    close: float


def why_impossible(fill: Fill, terms: Terms, bar: Candle, closes: list[float]) -> str | None:
    """Return why the fill is impossible, or None if it is possible. `closes` has every bar's close."""
    if fill.kind == "other":
        return "its price was chosen by the strategy, not by the broker"
    # An order placed before the broker processed a bar (`placed_early`) may fill on that same bar.
    may_fill_on_same_bar = fill.kind != "market" or terms.cheat_on_open or terms.cheat_on_close
    earliest_bar = fill.placed if fill.placed_early and may_fill_on_same_bar else fill.placed + 1
    if fill.bar < earliest_bar:
        return "an order cannot fill until the bar after it is placed"
    for price in _unslipped_prices(fill, terms, bar, closes):
        possible_prices = price, *_slipped_prices(price, fill, terms, bar)
        if any(math.isclose(fill.price, possible) for possible in possible_prices):
            return None
    kind = fill.kind.replace("_", "-")
    return f"a {kind} order cannot get that price on a bar from {bar.low:g} to {bar.high:g}"


def _unslipped_prices(fill: Fill, terms: Terms, bar: Candle, closes: list[float]) -> list[float]:
    """Return the prices that this kind of order can get on the bar, before slippage."""
    if fill.kind == "market":
        return [bar.open, closes[fill.placed]] if terms.cheat_on_close else [bar.open]
    if fill.kind == "close":  # Backtrader may notice the end of a session only on the next bar.
        earliest_bar = fill.placed if fill.placed_early else fill.placed + 1
        return closes[max(fill.bar - 1, earliest_bar, 0) : fill.bar + 1]
    is_buy = fill.size > 0
    at_limit = _price_at_level(fill.limit, bar, from_above=is_buy)
    at_trigger = _price_at_level(fill.trigger, bar, from_above=not is_buy)
    if fill.kind == "stop_limit":
        within_bar = [fill.limit] if min(bar) <= fill.limit <= max(bar) else []
        return at_limit + at_trigger + within_bar
    return at_limit if fill.kind == "limit" else at_trigger


def _price_at_level(level: float, bar: Candle, *, from_above: bool) -> list[float]:
    """Return the fill price of an order that waits at `level`, in a list that is empty if there is no fill.

    The price is the open if the bar gaps past `level`, and `level` if the bar touches it. `from_above` means
    that the price must fall to the level, as for a buy limit or a sell stop.
    """
    opens_past = bar.open <= level if from_above else bar.open >= level
    touches = bar.low <= level if from_above else bar.high >= level
    if opens_past:
        return [bar.open]
    return [level] if touches else []


def _slipped_prices(price: float, fill: Fill, terms: Terms, bar: Candle) -> list[float]:
    """Return the possible prices after slippage: fully slipped, or capped by the bar's range or the limit."""
    slippage = price * terms.slippage_share or terms.slippage_fixed
    if not slippage:
        return []
    is_buy = fill.size > 0
    prices = [price + slippage, bar.high] if is_buy else [price - slippage, bar.low]
    is_within_limit = price <= fill.limit if is_buy else price >= fill.limit
    if fill.kind in ("limit", "stop_limit") and is_within_limit:
        prices.append(fill.limit)
    return prices
