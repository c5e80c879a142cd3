"""Tells from its numbers alone whether a column looks like prices or like returns, and finds bars' fields."""

from itertools import permutations

import numpy as np

from backcheck.market._asset import Floats

MIN_ROWS = 30  # With fewer rows, none of these statistics means much.
SAMPLE_ROWS = 20_000  # This covers all of a daily table, in which assets may start late or end early.

_MAX_NEGATIVE_FRACTION = 0.02  # A few bad prices are allowed. Spreads and signals have more negative values.
_MAX_TYPICAL_MOVE = 0.2  # Even a coin's month moves less than this, and a volume moves more.
# A price changes on most bars, even one that is filled over weekends. A monthly index beside it does not.
_MIN_CHANGING_FRACTION = 0.25
# A price's move says little about the next. An average's moves persist, and noise such as volume reverts.
_AUTOCORRELATION_RANGE = (-0.35, 0.45)
# Over this many bars a price wanders, but an oscillator returns to its mean.
_WANDERING_BARS, _MIN_VARIANCE_RATIO = 40, 0.4
_NEGATIVE_RETURNS_RANGE = (0.2, 0.7)
_MAX_PERCENT_DEVIATION = 30
_MAX_FRACTION_DEVIATION = 0.3  # Returns that vary more than this are taken to be in percent.
_MIN_ORDERED_FRACTION = 0.95  # Vendors' bars are not all consistent.
# A bar's range is a few times its move. Two assets of which one is always dearer are much further apart.
_MAX_RANGE_IN_MOVES = 12
_MAX_RANGE_AUTOCORRELATION = 0.9  # Volatility clusters, but less than this.
_MAX_CANDIDATE_FIELDS = 12  # Every pair of them is tried as the high and the low.


def median(values: Floats) -> float:
    """Return the median of the finite values, or NaN if there are none."""
    finite = values[np.isfinite(values)]
    return float(np.partition(finite, len(finite) // 2)[len(finite) // 2]) if len(finite) else np.nan


def log_moves(prices: Floats) -> Floats:
    return np.diff(np.log(prices[prices > 0]))


def typical_move(prices: Floats) -> float:
    moves = np.abs(log_moves(prices))
    return median(moves[moves > 0])


def correlation(first: Floats, second: Floats) -> float:
    """Return the correlation where both are finite, with outliers capped. It is 0 if either is constant."""
    is_known = np.isfinite(first) & np.isfinite(second)
    if is_known.sum() < 3:
        return 0
    first, second = _standardised(first[is_known]), _standardised(second[is_known])
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or 1))


def may_be_prices(values: Floats) -> bool:
    """Return whether a column is positive, and changes often and by little."""
    known = values[np.isfinite(values)]
    if not (known > 0).any() or (known < 0).mean() > _MAX_NEGATIVE_FRACTION:
        return False
    moves = log_moves(known)
    return (
        len(moves) > 0
        and (moves != 0).mean() > _MIN_CHANGING_FRACTION
        and typical_move(known) < _MAX_TYPICAL_MOVE
    )


def moves_like_prices(values: Floats) -> bool:
    """Return whether a column may be prices, and also wanders as unpredictably as they do."""
    if not may_be_prices(values):
        return False
    moves = log_moves(values)
    if len(moves) < MIN_ROWS:
        return True
    if not _is_unpredictable(moves):
        return False
    if len(moves) < 10 * _WANDERING_BARS:
        return True
    levels = np.cumsum(_standardised(moves))
    long_moves = levels[_WANDERING_BARS:] - levels[:-_WANDERING_BARS]
    return bool(long_moves.var() > _MIN_VARIANCE_RATIO * _WANDERING_BARS * np.diff(levels).var())


def return_scale(values: Floats) -> float | None:
    """Return 1 or 100 if a column looks like returns as fractions or in percent, and otherwise None."""
    known = values[np.isfinite(values) & (values != 0)]
    if (
        len(known) < MIN_ROWS
        or len(np.unique(known)) < min(len(known) / 4, MIN_ROWS)
        or not _is_unpredictable(known)
    ):
        return None
    scale = 1 if known.std() < _MAX_FRACTION_DEVIATION else 100
    low, high = _NEGATIVE_RETURNS_RANGE
    is_plausible = known.std() < _MAX_PERCENT_DEVIATION and known.min() > -scale
    return scale if is_plausible and low < (known < 0).mean() < high else None


def is_near(first: Floats, second: Floats) -> bool:
    """Return whether two columns are as close together as the prices of one bar."""
    distance = median(np.abs(np.log(first / second)))
    # One row has no move to compare with, and its prices are surely within a factor of e.
    return not distance > np.fmin(_MAX_RANGE_IN_MOVES * np.fmin(typical_move(first), typical_move(second)), 1)


def find_bar_fields(columns: dict[int, Floats]) -> dict[str, int]:
    """Return the positions of the open, high, low and close, or nothing if the columns are not such bars."""
    candidates = [position for position, values in columns.items() if (values > 0).mean() > 0.5][
        :_MAX_CANDIDATE_FIELDS
    ]
    is_priced = np.all([np.isfinite(columns[position]) for position in candidates[:3]], axis=0)
    prices = {position: columns[position][is_priced] for position in candidates}

    def is_below(low: int, high: int) -> bool:
        return bool((prices[low] <= prices[high]).mean() >= _MIN_ORDERED_FRACTION)

    best: list[int] = []
    for high, low in permutations(prices, 2):
        if is_below(low, high) and is_near(prices[high], prices[low]):
            inside = [
                position
                for position in prices
                if position not in (high, low) and is_below(low, position) and is_below(position, high)
            ]
            if inside and len(inside) + 2 > len(best) and _is_range(prices[high], prices[low]):
                best = [high, low, *inside]
    if not best:
        return {}
    high, low, *inside = best
    if len(inside) == 1:
        return {"high": high, "low": low, "close": inside[0]}
    # An open is near the close before it. In a tie, as in a single row, the open stands first.
    open_, close = min(
        permutations(inside, 2),
        key=lambda pair: np.nan_to_num(median(np.abs(np.log(prices[pair[0]][1:] / prices[pair[1]][:-1])))),
    )
    return {"open": open_, "high": high, "low": low, "close": close}


def _is_range(highs: Floats, lows: Floats) -> bool:
    """Return whether the gap between two columns changes quickly, unlike that of bands or of two assets."""
    widths = np.log(highs / lows)
    return len(widths) < MIN_ROWS or correlation(widths[1:], widths[:-1]) < _MAX_RANGE_AUTOCORRELATION


def _is_unpredictable(moves: Floats) -> bool:
    low, high = _AUTOCORRELATION_RANGE
    return low < correlation(moves[1:], moves[:-1]) < high


def _standardised(values: Floats) -> Floats:
    centred = values - median(values)
    sizes = np.abs(centred)
    limit = 5 * np.nan_to_num(median(sizes[sizes > 0]))
    capped = np.clip(centred, -limit, limit)
    return np.asarray(capped - capped.mean())
