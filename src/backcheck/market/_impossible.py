"""Finds prices that must be data errors, and estimates the true prices.

A real crash, jump or negative price also moves the bars that follow it. A wrong value is isolated, or
contradicts its own bar (a Close above the High, say).

A bar's level is the median of its four prices. A stray is a price far from the levels both before and after
it. To "mark" values is to return a boolean mask of them. `fold_change` gives the size of a ratio whatever its
direction, so 0.25 and 4 both give 4.
"""

import numpy as np
import pandas as pd

from backcheck.market._anomalies import Mask, fold_change, four_prices
from backcheck.market._columns import PRICES
from backcheck.market._rows import Rows, adjustment

# These thresholds were set by judgement. In a doubtful case, they treat a price as real.
_NEIGHBOURS_PER_SIDE = 4  # The median of this many neighbours ignores a second wrong bar.
_USUAL_MOVE_BARS = 41  # The window for the typical (median) move: about a month on each side of a day.
_MIN_USUAL_MOVES = 5  # A price within this many median moves of its expected value is taken as real.
_STRAY_RATIO = 8  # A stray is off by more than this factor. A misplaced decimal point gives about 10.
_OUT_OF_RANGE_RATIO = 1.25  # The lower factor that is enough if the price also contradicts its own bar.
_RANGE_SLACK = 0.1  # A price may lie outside its bar's range by this fraction, as settlement prices do.
# Prices must return to their earlier level after a stray. The lasting change in log price must be less than
# this fraction of the stray's own deviation.
_MAX_LASTING_FRACTION = 0.2
_MAX_CALM_RATIO = 1.2  # Straight after a real crash, prices move by more than this ratio.
# The factors of a change of unit, such as pence to pounds. A factor of 10 may be a split or a crash.
_UNITS = (100, 1000)
_UNIT_TOLERANCE = 1.15  # The price also makes an ordinary move when its unit changes.
# Separates dividends from splits: a 3-for-2 split is 1.5, and nearly all dividends are less.
_MAX_PAYOUT_RATIO = 1.4
# A split in the file's split column is ignored below this ratio, since it looks like an ordinary move.
_MIN_LISTED_SPLIT = 1.2


def correct_values(rows: Rows) -> pd.DataFrame:
    """Return the rows' table with an estimate in place of each impossible Open, High, Low or Close."""
    prices = four_prices(rows.table)
    if _is_calm(prices):
        return rows.table
    level = prices.mask(prices == 0).median(axis=1)
    # The two columns are the price level before each row and the level after it.
    neighbour_levels = pd.concat([_level_before(level), _level_before(level[::-1])], axis=1).reindex(
        level.index
    )
    moves = level.diff().abs()
    usual_move = moves.rolling(_USUAL_MOVE_BARS, 1, center=True).median().ffill().bfill().fillna(0)
    expected = neighbour_levels.mean(axis=1)
    # `is_far_from_expected` has one value for each price, and `is_contradictory` one for each bar.
    is_far_from_expected = prices.sub(expected, axis=0).abs().gt(_MIN_USUAL_MOVES * usual_move, axis=0)
    is_contradictory = _mark_contradictions(prices, expected)
    is_wrong = is_far_from_expected & (
        _mark_zeros(prices)
        | _mark_lone_negatives(rows, prices, is_contradictory)
        | _mark_strays(prices, neighbour_levels, is_contradictory)
    )
    estimates = _estimate_prices(prices, is_wrong, expected, usual_move)
    return rows.table.assign(**{field: estimates[field] for field in PRICES if field in rows.table})


def correct_adj_close(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with an Adj Close that is above 0, and that never jumps unless Close does."""
    if "adj_close" not in table:
        return table
    if (factor := adjustment(table).dropna()).empty:
        return table.assign(adj_close=table["close"].where(table["adj_close"].notna()))
    close = table["close"][factor.index]
    move = close / close.shift()
    change = factor / factor.shift()
    # A jump in the ratio of Adj Close to Close is false if it makes Adj Close move more than Close does.
    is_false_jump = (fold_change(change) > _MAX_PAYOUT_RATIO) & (
        fold_change(move * change) > fold_change(move)
    )
    # The product of the false jumps so far. It is divided out of the factor below.
    false_scale = change.where(is_false_jump, 1).cumprod()
    usual_scale = false_scale.quantile(0.5, interpolation="nearest")  # Most rows keep their values.
    factor = (factor * usual_scale / false_scale).reindex(table.index).ffill().bfill()
    estimate = factor * table["close"]
    is_kept = np.isclose(estimate, table["adj_close"]) | table["adj_close"].isna() | ~(table["close"] > 0)
    return table.assign(adj_close=table["adj_close"].where(is_kept, estimate))


def find_unit_changes(table: pd.DataFrame) -> "pd.Series[float]":
    """Return each row's jump: a ratio such as 0.01 where the unit of prices changes, and 1 elsewhere."""
    prices = four_prices(table)
    prices = prices[(prices > 0).all(axis=1)]
    gap = prices["open"] / prices["close"].shift()
    jumps = pd.Series(1.0, prices.index)
    for ratio in (*_UNITS, *(1 / unit for unit in _UNITS)):
        jumps = jumps.mask(fold_change(gap / ratio) < _UNIT_TOLERANCE, ratio)
    next_gap = fold_change(gap / jumps).shift(-1).fillna(1)
    is_calm = (prices.max(axis=1) < _MAX_CALM_RATIO * prices.min(axis=1)) & (next_gap < _MAX_CALM_RATIO)
    return jumps.where(is_calm, 1).reindex(table.index, fill_value=1)


def find_splits(table: pd.DataFrame) -> "pd.Series[float]":
    """Return each row's jump: a ratio such as 0.25 at an unadjusted split, and 1 elsewhere.

    Only splits that the file confirms count, by its Adj Close or its column of splits.
    """
    priced = table[table["close"] > 0]
    move = priced["close"] / priced["close"].shift()
    candidates = []
    if "adj_close" in table:
        factor = adjustment(priced)
        candidates.append((factor.shift() / factor, _MAX_PAYOUT_RATIO))
    if "splits" in table:
        candidates.append((1 / priced["splits"].where(priced["splits"] > 0), _MIN_LISTED_SPLIT))
    jumps = pd.Series(1.0, priced.index)
    for ratio, min_ratio in candidates:
        # A split explains a move if it accounts for more than half of it, in logs.
        explains_move = fold_change(move / ratio) < fold_change(move) ** 0.5
        jumps = jumps.mask((fold_change(ratio) > min_ratio) & explains_move, ratio)
    return jumps.reindex(table.index, fill_value=1)


def remove_jumps(table: pd.DataFrame, jumps: "pd.Series[float]") -> pd.DataFrame:
    """Return the table with its earlier prices rescaled, so that they no longer jump by `jumps`."""
    jumps_by_field = dict.fromkeys(table.filter(PRICES), jumps)
    if "adj_close" in table:
        move = table["adj_close"] / table["adj_close"].ffill().shift()
        jumps_by_field["adj_close"] = jumps.where(fold_change(move / jumps) < fold_change(move), 1)
    table = table.copy()
    for field, field_jumps in jumps_by_field.items():
        table[field] *= field_jumps.to_numpy().prod() / field_jumps.cumprod()
    return table


def _is_calm(prices: pd.DataFrame) -> bool:
    """Return whether all prices are above 0 and near those of the bar before, as in most files."""
    values = prices.to_numpy()
    pairs = np.hstack([values[1:], values[:-1]])
    return bool((values > 0).all() and (pairs.max(axis=1) < _OUT_OF_RANGE_RATIO * pairs.min(axis=1)).all())


def _level_before(level: "pd.Series[float]") -> "pd.Series[float]":
    """Return the median level of the rows before each row, skipping rows that have no level."""
    return level.dropna().rolling(_NEIGHBOURS_PER_SIDE, 1).median().reindex(level.index).ffill().shift()


def _mark_contradictions(prices: pd.DataFrame, expected: "pd.Series[float]") -> Mask:
    """Mark the bars in which a price lies well above the High or below the Low."""
    excess = np.maximum(prices.max(axis=1) - prices["high"], prices["low"] - prices.min(axis=1))
    is_inverted = prices["high"] < prices["low"]
    return pd.Series(
        (excess > _RANGE_SLACK * expected.abs()) | (is_inverted & (prices["low"] < 0)), dtype=bool
    )


def _mark_zeros(prices: pd.DataFrame) -> pd.DataFrame:
    """Mark each price of 0, unless the asset has become worthless and stays so for several bars."""
    # True for the rows in a final, unbroken run of zero Closes.
    stays_worthless = (prices["close"] == 0)[::-1].cummin()[::-1]
    return prices.eq(0).mask(stays_worthless & (stays_worthless.sum() > 1), False, axis=0)


def _mark_lone_negatives(rows: Rows, prices: pd.DataFrame, is_contradictory: Mask) -> pd.DataFrame:
    """Mark each negative price that contradicts its own bar, or whose neighbouring bars look normal."""
    lowest = prices.min(axis=1)
    # A placeholder such as -999 repeats exactly, and a real negative price does not.
    has_negative_neighbour = pd.concat(
        [(lowest.shift(side) < 0) & (lowest.shift(side) != lowest) for side in (1, -1)], axis=1
    ).any(axis=1)
    positive = prices.mask(lowest <= 0, axis=0)
    lasting_move = fold_change(positive["open"].bfill() / positive["close"].ffill())
    # A week or a month is long enough for a real dip below 0 and a full recovery.
    is_lone = (
        ~has_negative_neighbour
        & ~(lasting_move > _MAX_CALM_RATIO)
        & (rows.timeframe.unit in ("days", "minutes"))
    )
    return prices.lt(0).where(is_contradictory | is_lone, False, axis=0)


def _mark_strays(
    prices: pd.DataFrame, neighbour_levels: pd.DataFrame, is_contradictory: Mask
) -> pd.DataFrame:
    """Mark each price that is many times off the levels on both sides, while those levels agree."""
    positive = prices.where(prices > 0)
    neighbour_levels = neighbour_levels[(neighbour_levels.fillna(1) > 0).all(axis=1)].reindex(
        neighbour_levels.index
    )
    upper, lower = neighbour_levels.max(axis=1), neighbour_levels.min(axis=1)
    # The factor by which each price lies above the higher neighbouring level, or below the lower level.
    distance = pd.DataFrame(np.fmax(positive.div(upper, axis=0), positive.rdiv(lower, axis=0)))
    min_distance = pd.Series(np.where(is_contradictory, _OUT_OF_RANGE_RATIO, _STRAY_RATIO), prices.index)
    comes_back = (distance**_MAX_LASTING_FRACTION).gt(upper / lower, axis=0)
    is_stray = distance.gt(min_distance, axis=0) & comes_back
    # The first and last bars have neighbours on one side only, so a self-consistent bar there may be a real
    # move.
    may_be_real = (
        neighbour_levels.isna().any(axis=1) & ~is_contradictory & (is_stray["open"] | is_stray["close"])
    )
    return pd.DataFrame(is_stray.mask(may_be_real, False, axis=0))


def _estimate_prices(
    prices: pd.DataFrame, is_wrong: pd.DataFrame, expected: "pd.Series[float]", usual_move: "pd.Series[float]"
) -> pd.DataFrame:
    """Estimate each wrong price: move its decimal point if that fits, or else take the previous Close."""
    valid_prices = prices.mask(is_wrong)
    magnitudes = prices.abs().where(prices != 0)
    shifted = magnitudes * 10 ** np.log10(magnitudes.rdiv(expected.abs(), axis=0)).round()
    is_shift_plausible = shifted.sub(expected, axis=0).abs().le(_MIN_USUAL_MOVES * usual_move, axis=0)
    last_close = valid_prices["close"].ffill().shift().fillna(expected)
    estimates = valid_prices.mask(
        is_wrong, shifted.where(is_shift_plausible).fillna(dict.fromkeys(PRICES, last_close))
    )
    for field in ("open", "close"):
        estimates[field] = estimates[field].mask(
            is_wrong[field], estimates[field].clip(valid_prices["low"], valid_prices["high"])
        )
    estimates["high"] = estimates["high"].mask(is_wrong["high"], estimates.max(axis=1))
    estimates["low"] = estimates["low"].mask(is_wrong["low"], estimates.min(axis=1))
    return pd.DataFrame(estimates)
