"""Rules out anomalies quickly, so that only the few files that may have one are examined in full.

The full checks of `_anomalies.py` and `_impossible.py` take a tenth of a second for each asset, which is too
long for hundreds of them. Each limit here is at least as strict as the strictest threshold there.
"""

import numpy as np

from backcheck.market._columns import PRICES
from backcheck.market._rows import Rows

_NEIGHBOURS, _MAX_RATIO_TO_NEIGHBOURS = 4, 2  # A spike is twice or half the level of the bars beside it.
_MAX_JUMP = 1.38  # This is the least split, 3 for 2, less an ordinary move.
_MAX_LONE_GAP = 1.16
_ADJUSTMENT_CHANGE_RANGE = 0.97, 1.15
_RANGE_TOLERANCE = 1e-6
_MAX_REPEATS = 3
_FAKE_OPEN_BARS, _MAX_FAKE_OPENS = 10, 8  # A longer window in which 90% are fake has a stretch with more.
_LONGEST_HOLIDAY = np.timedelta64(6, "D")
_TWO_MONTHS = 60  # So many days in a row include weekends after the 12th of a month.


def has_sound_values(rows: Rows) -> bool:
    """Return whether the prices and volumes surely have no wrong value, no spike and no jump."""
    columns = rows.arrays
    opens, highs, lows, closes = (columns.get(field, columns["close"]) for field in PRICES)
    top, bottom = np.maximum(opens, closes), np.minimum(opens, closes)
    slack = _RANGE_TOLERANCE * closes
    if {"high", "low"} <= columns.keys() and not (
        (highs >= lows) & (highs + slack >= top) & (lows - slack <= bottom)
    ).all():
        return False
    top, bottom = np.maximum(top, np.maximum(highs, lows)), np.minimum(bottom, np.minimum(highs, lows))
    if not (bottom > 0).all() or (columns.get("volume", closes) < 0).any() or len(closes) <= 2 * _NEIGHBOURS:
        return False
    for lag in range(_NEIGHBOURS + 1):
        early, late = slice(len(top) - lag), slice(lag, None)
        if (
            max((top[late] / bottom[early]).max(), (top[early] / bottom[late]).max())
            >= _MAX_RATIO_TO_NEIGHBOURS
        ):
            return False
    jumps = opens[1:] / closes[:-1]
    rises, falls = bottom[1:] > _MAX_LONE_GAP * top[:-1], bottom[:-1] > _MAX_LONE_GAP * top[1:]
    if (
        max(jumps.max(), 1 / jumps.min()) >= _MAX_JUMP
        or (rises[:-1] & falls[1:] | falls[:-1] & rises[1:]).any()
    ):
        return False
    if not rows.has_adj_close:
        return True
    factors = columns["adj_close"] / closes
    if not (np.isfinite(factors) & (factors > 0)).all():
        return False
    changes = factors[1:] / factors[:-1]
    return bool(_ADJUSTMENT_CHANGE_RANGE[0] < changes.min() and changes.max() < _ADJUSTMENT_CHANGE_RANGE[1])


def has_moving_prices(rows: Rows) -> bool:
    """Return whether the prices surely are not frozen, no day is copied, and the opens are not the closes."""
    columns = rows.arrays
    if len(rows.bar_rows) < len(columns["close"]):
        return False
    repeats = columns["close"][1:] == columns["close"][:-1]
    if _most_in_window(repeats, _MAX_REPEATS + 1) > _MAX_REPEATS:
        return False
    if (
        "volume" in columns
        and (repeats & (np.diff(columns["volume"]) == 0) & (columns["volume"][1:] > 0)).any()
    ):
        return False
    if "open" not in columns:
        return True
    highs, lows = (columns.get(field, columns["close"]) for field in ("high", "low"))
    return (
        _most_in_window((columns["open"] == columns["close"])[highs > lows], _FAKE_OPEN_BARS)
        <= _MAX_FAKE_OPENS
    )


def has_regular_times(rows: Rows) -> bool:
    """Return whether daily or shorter bars surely have no repeated, missing, partial or misdated bar."""
    columns, timeframe = rows.arrays, rows.timeframe
    gaps = np.diff(columns["instant"])
    if timeframe.unit not in ("minutes", "days") or not len(gaps):
        return False
    if not np.timedelta64(0) < gaps.min() or gaps.max() > _LONGEST_HOLIDAY:
        return False
    if timeframe.is_intraday:
        return bool(gaps[-1] >= np.timedelta64(timeframe.count, "m"))
    # Swapped or early dates fall on weekends, but a market that never closes has bars on most of them.
    weekend_fraction = 1 - np.is_busday(columns["date"].astype("M8[D]")).mean()
    return bool(weekend_fraction == 0 or (gaps.max() == np.timedelta64(1, "D") and len(gaps) > _TWO_MONTHS))


def _most_in_window(is_marked: np.ndarray, length: int) -> int:
    """Return the most marked values among any `length` in a row."""
    counts = np.concatenate([np.zeros(length, int), np.cumsum(is_marked)])
    return int((counts[length:] - counts[:-length]).max(initial=0))
