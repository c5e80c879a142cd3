"""Finds the columns that were computed from an asset's bars, so that they can be altered along with the bars.

A file often ships returns, bid and ask, adjusted prices or turnover beside its bars. If those stayed as they
are, a program that earns its returns from one of them would escape every experiment.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from backcheck.market._asset import Floats, Indices
from backcheck.market.inputs._statistics import MIN_ROWS, correlation, median, moves_like_prices, typical_move

FIELDS = ("open", "high", "low", "close", "volume", "adj_close")
"""The fields of a bar, in the order of a panel's multipliers."""
OPEN, HIGH, LOW, CLOSE, VOLUME, ADJ_CLOSE = range(len(FIELDS))

_HORIZONS = (1, 2, 3, 5, 10, 20, 21, 60, 63)  # The usual spans of a return, in bars.
# A formula explains a column if the typical error is under this fraction of the typical value. Files often
# round a return to two decimals of a percent.
_MAX_FORMULA_ERROR = 0.05
# The move of a quote, such as a bid, differs from the close's by less than this fraction of a typical move.
_MAX_QUOTE_DISTANCE = 0.1
_MAX_INDICATOR_DISTANCE = 0.25  # An average or a band stays within this log distance of the price.
_MIN_INDICATOR_CORRELATION = 0.7
_MIN_INSIDE_FRACTION = 0.9  # A price at which the bar traded lies between its low and its high.
_MIN_VOLUME_CORRELATION = 0.7
QUOTE_WORD = re.compile(r"(?i)(?<![a-z])(bid|ask|offer|mid|vwap|settle|nav)(?![a-z])|^(bid|ask)")
_ACTIVITY_TITLE = re.compile(r"(?i)volume|turnover|trades|amount|transactions|\bcount\b")
_AVERAGE_TITLE = re.compile(r"(?i)avg|average|mean|rel|ratio|(?<![a-z])[se]?ma(?![a-z])")


@dataclass(frozen=True)
class Link:
    """How one column of a table follows an asset's bars."""

    column: int
    kind: Literal["level", "indicator", "return", "log_return", "growth", "change"]
    """A level is proportional to a field. An indicator only keeps to the price's level. The others are the
    move from the base to the field. Growth is 1 plus the return."""
    field: int
    lead: int = 0
    """By how many bars the field's bar follows the row's own."""
    base_field: int = CLOSE
    base_lead: int = -1
    scale: float = 1
    """100 for a return in percent."""
    is_adjusted: bool = False
    """True for a price that already has dividends reinvested."""

    def altered(self, values: Floats, bars: Indices, multipliers: Floats, prices: Floats) -> Floats:
        """Return the column for other prices. `bars` has each row's bar, and `prices` the unaltered bars."""

        def at(table: Floats, field: int, lead: int) -> Floats:
            return table[:, field].take(bars + lead if lead else bars, mode="clip")

        factors = at(multipliers, self.field, self.lead)
        if self.is_adjusted:
            factors = factors * at(multipliers, ADJ_CLOSE, self.lead) / at(multipliers, CLOSE, self.lead)
        if self.kind in ("level", "indicator"):
            return values * factors
        base_factors = at(multipliers, self.base_field, self.base_lead)
        if self.kind == "change":
            price, base = at(prices, self.field, self.lead), at(prices, self.base_field, self.base_lead)
            return np.asarray(values + price * (factors - 1) - base * (base_factors - 1))
        ratios = factors / base_factors
        if self.kind == "growth":
            return values * ratios
        if self.kind == "log_return":
            return values + self.scale * np.log(ratios)
        return np.asarray(values + (self.scale + values) * (ratios - 1))


def find_link(column: int, title: str, values: Floats, bars: dict[int, Floats]) -> Link | None:
    """Return how a column follows an asset's bars, or None if it does not. Both are oldest first."""
    if len(values) >= MIN_ROWS / 3 and (
        link := _as_move(column, values, bars) or _as_price(column, title, values, bars)
    ):
        return link
    if VOLUME in bars and not (values < 0).any() and not _AVERAGE_TITLE.search(title):
        changes = [np.diff(np.log(activity)) for activity in (values, bars[VOLUME])]
        if _ACTIVITY_TITLE.search(title) or correlation(*changes) > _MIN_VOLUME_CORRELATION:
            return Link(column, "level", VOLUME)
    return None


def _as_price(column: int, title: str, values: Floats, bars: dict[int, Floats]) -> Link | None:
    """Return the link of a column that is one of the bar's prices, a quote near them, or an indicator."""
    close = bars[CLOSE]
    log_ratios = np.log(values / close)
    adjustment = np.log(bars[ADJ_CLOSE] / close) if ADJ_CLOSE in bars else np.zeros(len(close))
    is_adjusted = median(np.abs(log_ratios - adjustment)) < median(np.abs(log_ratios))
    # Comparing moves, and not levels, allows for an adjustment or a spread.
    distances = {
        (field, lead): median(np.abs(np.diff(np.log(values / _shifted(bars[field], lead)))))
        for lead in (0, -1, 1)
        for field in (CLOSE, OPEN, HIGH, LOW)
        if field in bars
    }
    field, lead = min(distances, key=lambda key: np.nan_to_num(distances[key], nan=np.inf))
    distance, move = distances[field, lead], typical_move(close)
    if distance < _MAX_FORMULA_ERROR * move:
        return Link(column, "level", field, lead, is_adjusted=is_adjusted)
    level_distance = median(np.abs(log_ratios - adjustment * is_adjusted))
    is_inside = (
        HIGH in bars
        and LOW in bars
        and ((values >= bars[LOW]) & (values <= bars[HIGH])).mean() > _MIN_INSIDE_FRACTION
    )
    is_near = level_distance < _MAX_INDICATOR_DISTANCE
    if is_inside or (is_near and (QUOTE_WORD.search(title) or distance < _MAX_QUOTE_DISTANCE * move)):
        return Link(column, "level", CLOSE, is_adjusted=is_adjusted)
    # Another asset may have a similar price, but it moves unpredictably and does not cling to this one.
    if (
        is_near
        and correlation(values, close) > _MIN_INDICATOR_CORRELATION
        and (not moves_like_prices(values) or level_distance < 2 * move)
    ):
        # It follows the bar before. If it moved with its own bar, comparing it with the close would give the
        # same signal on any prices, and a fault in using that signal could not show.
        return Link(column, "indicator", CLOSE, -1, is_adjusted=is_adjusted)
    return None


def _as_move(column: int, values: Floats, bars: dict[int, Floats]) -> Link | None:
    """Return the link of a column that is a return or a change of price, past or future."""
    if not (values < 0).any():
        link = _as_move(column, values - 1, bars) if (values < 1).any() and (values > 1).any() else None
        return replace(link, kind="growth") if link and (link.kind, link.scale) == ("return", 1) else None
    is_moving = np.isfinite(values) & (values != 0)
    size = median(np.abs(values[is_moving]))
    best, least_error = None, _MAX_FORMULA_ERROR * size
    for link in _possible_moves(column, bars):
        end, base = (
            _shifted(bars[link.field], link.lead)[is_moving],
            _shifted(bars[link.base_field], link.base_lead)[is_moving],
        )
        if ((end > base) == (values[is_moving] > 0)).mean() < 0.7:
            continue
        formulas = {"return": end / base - 1, "log_return": np.log(end / base), "change": end - base}
        for kind, moves in formulas.items():
            for scale in (1,) if kind == "change" else (1, 100):
                errors = np.abs(scale * moves - values[is_moving])
                # The median ignores dividends, and the capped mean tells Close from Adj Close by them.
                error = median(errors) + np.nanmean(np.minimum(errors, size)) / 100
                if error < least_error:
                    best, least_error = replace(link, kind=kind, scale=scale), error  # type: ignore[arg-type]
    return best


def _possible_moves(column: int, bars: dict[int, Floats]) -> Iterator[Link]:
    for field in (field for field in (CLOSE, ADJ_CLOSE, OPEN) if field in bars):
        for horizon in (horizon for horizon in _HORIZONS if horizon < len(bars[field]) / 2):
            yield Link(column, "return", field, 0, field, -horizon)
            yield Link(column, "return", field, horizon, field, 0)
    if OPEN in bars:
        for lead in (0, 1):
            yield Link(column, "return", CLOSE, lead, OPEN, lead)
            yield Link(column, "return", OPEN, lead, CLOSE, lead - 1)
        yield Link(column, "return", OPEN, 2, OPEN, 1)


def _shifted(values: Floats, lead: int) -> Floats:
    """Return for each bar the value `lead` bars later, or NaN if there is none."""
    shifted = np.roll(values, -lead)
    shifted[slice(len(values) - lead, None) if lead >= 0 else slice(-lead)] = np.nan
    return shifted
