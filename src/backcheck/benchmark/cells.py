"""Formats figures as the cells of a report's tables.

A rate is never rounded to 0% or 100%, nor a score to 0 or 1. A figure that errors left too uncertain is shown
as its bounds.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from backcheck.benchmark._entrants import MAX_UNSCORED_SHARE, Entrant
from backcheck.benchmark._table import Cell
from backcheck.stats.rates import Rate, rate

EMPTY = Cell("-")
NOT_RUN = Cell("not run")
# A fraction that is this close to 0 or 1 differs from it only by floating-point rounding.
_EXACT_DECIMALS = 9
# The p-values below this one are all shown alike, as journals ask.
_SMALLEST_P_SHOWN = 0.001


def _decimals_for(fraction: float, fewest: int) -> int:
    """Return the fewest decimals at which a fraction between 0 and 1 is rounded to neither."""
    decimals = fewest
    while 0 < round(fraction, _EXACT_DECIMALS) < 1 and round(fraction, decimals) in (0, 1):
        decimals += 1
    return decimals


def percent(fraction: float) -> str:
    """Format a fraction as a whole percentage, or with decimals where that would be a false 0% or 100%."""
    return f"{fraction:.{_decimals_for(fraction, 2) - 2}%}"


def score_text(score: float) -> str:
    """Format a score from 0 to 1 with two decimals, or with more where that would be a false 0 or 1."""
    return f"{score:.{_decimals_for(score, 2)}f}"


def count_cell(count: int) -> Cell:
    return Cell(f"{count:,}", value=count)


def tally_cell(count: int, total: int) -> Cell:
    return Cell(f"{count:,} of {total:,}", value=count, extras={"of": total})


def number_cell(value: float | None, decimals: int = 2) -> Cell:
    return EMPTY if value is None else Cell(f"{value:z,.{decimals}f}", value=value)


def fraction_cell(fraction: float | None, as_text: Callable[[float], str] = percent) -> Cell:
    return EMPTY if fraction is None else Cell(as_text(fraction), value=fraction)


def p_value_cell(p_value: float) -> Cell:
    text = f"< {_SMALLEST_P_SHOWN}" if p_value < _SMALLEST_P_SHOWN else f"{p_value:.3f}"
    return Cell(text, value=p_value)


def mean_cell(mean: Rate | None, as_text: Callable[[float], str]) -> Cell:
    """Return a cell for a mean that may be negative, with its confidence interval."""
    if mean is None:
        return EMPTY
    interval = "" if mean.low == mean.high else f"{as_text(mean.low)} to {as_text(mean.high)}"
    return Cell(as_text(mean.value), interval, mean.value, {"low": mean.low, "high": mean.high})


def points_cell(difference: Rate) -> Cell:
    """Return a cell for a difference between two rates, in percentage points."""
    return mean_cell(difference, lambda fraction: f"{100 * fraction:+z.1f}")


def rate_cell(mean: Rate | None, as_text: Callable[[float], str] = percent) -> Cell:
    """Return a cell for a mean from 0 to 1, with its confidence interval."""
    if mean is None:
        return EMPTY
    cell = mean_cell(mean, as_text)
    interval = cell.detail.replace(" to ", "\u2013").replace("%", "")
    return replace(cell, detail=interval, extras={**cell.extras, "n": mean.tasks}, has_bar=True)


def bounds_cell(low: float, high: float, as_text: Callable[[float], str] = percent) -> Cell:
    """Return a cell for the least and the most that a figure can be, whatever the unscored items hold."""
    text = f"[{as_text(low).removesuffix('%')}\u2013{as_text(high)}]"
    return Cell(text, extras={"at least": low, "at most": high})


def share_cell(count: int, scored: int, total: int) -> Cell:
    """Return a cell for `count` as a share of `scored`, or for its bounds if much of `total` is unscored."""
    unscored = total - scored
    if unscored > MAX_UNSCORED_SHARE * total:
        return bounds_cell(count / total, (count + unscored) / total)
    return fraction_cell(count / scored)


def measure_cell(
    entrant: Entrant[Any], measure: str, as_text: Callable[[float], str] = percent, mean: Rate | None = None
) -> Cell:
    """Return a cell for the entrant's mean of the field `measure`, or for its bounds if too much is unscored.

    `mean` replaces the mean with Wilson's interval, for a family that computes another interval.
    """
    if bounds := entrant.bounds(measure):
        return replace(bounds_cell(*bounds, as_text), detail="bounds", has_bar=True)
    return rate_cell(mean or rate(entrant.shares(measure)), as_text)


def has_bounds(cell: Cell) -> bool:
    return "at least" in cell.extras
