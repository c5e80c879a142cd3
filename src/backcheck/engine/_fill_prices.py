"""Whether Backtrader's broker could have given a fill its price on its bar."""

import math
from typing import NamedTuple

from backcheck.engine._report import Fill, Terms


class Candle(NamedTuple):
    open: float
    high: float
    low: float
    close: float


def why_impossible(fill: Fill, terms: Terms, bar: Candle, closes: list[float]) -> str | None:
    """What rules the fill out, or None if nothing does."""
    if fill.kind == "other":
        return "its price was chosen by the strategy, not by the broker"
    may_fill_at_once = fill.kind != "market" or terms.cheat_on_open or terms.cheat_on_close
    if fill.bar < fill.placed + (not (fill.placed_early and may_fill_at_once)):
        return "an order cannot fill until the bar after it is placed"
    for price in _unslipped_prices(fill, terms, bar, closes):
        if any(math.isclose(fill.price, each) for each in (price, *_slipped(price, fill, terms, bar))):
            return None
    kind = fill.kind.replace("_", "-")
    return f"a {kind} order cannot get that price on a bar from {bar.low:g} to {bar.high:g}"


def _unslipped_prices(fill: Fill, terms: Terms, bar: Candle, closes: list[float]) -> list[float]:
    if fill.kind == "market":
        return [bar.open, closes[fill.placed]] if terms.cheat_on_close else [bar.open]
    if fill.kind == "close":  # The end of a session is only seen on the next bar.
        return closes[max(fill.bar - 1, fill.placed + (not fill.placed_early), 0) : fill.bar + 1]
    is_buy = fill.size > 0
    at_limit = _reached(fill.limit, bar, from_above=is_buy)
    at_trigger = _reached(fill.trigger, bar, from_above=not is_buy)
    if fill.kind == "stop_limit":
        return at_limit + at_trigger + [fill.limit] * (min(bar) <= fill.limit <= max(bar))
    return at_limit if fill.kind == "limit" else at_trigger


def _reached(level: float, bar: Candle, *, from_above: bool) -> list[float]:
    """The open if the bar opens past `level`, else `level` if the bar touches it."""
    if bar.open <= level if from_above else bar.open >= level:
        return [bar.open]
    return [level] if (bar.low <= level if from_above else bar.high >= level) else []


def _slipped(price: float, fill: Fill, terms: Terms, bar: Candle) -> list[float]:
    slip = price * terms.slippage_share or terms.slippage_fixed
    if not slip:
        return []
    slipped, worst = (price + slip, bar.high) if fill.size > 0 else (price - slip, bar.low)
    prices = [worst]
    if fill.kind in ("limit", "stop_limit") and (
        fill.limit >= price if fill.size > 0 else fill.limit <= price
    ):
        prices.append(fill.limit)
    return [*prices, slipped]
