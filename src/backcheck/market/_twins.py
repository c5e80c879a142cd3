"""Finds the assets of a panel that repeat one another, and makes them move together when prices are altered.

A program may hold one asset twice: in its cache and in a download, or in daily and in hourly bars. If the two
were altered apart, it would meet a market that cannot exist. Of such twins, the one with the shortest bars is
the leader, and the others follow it.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from backcheck.market._asset import Asset, Floats
from backcheck.market._clock import Clock
from backcheck.market._sessions import Times

_MIN_COMMON_BARS = 5  # Fewer closes could agree by chance.
# Twins are compared by the typical difference of their returns, as a fraction of a typical return. In one
# timeframe they must agree up to rounding, since two funds on one index, or one coin on two exchanges, are
# nearly alike, and a strategy may trade their difference. Long and short bars may close at different hours.
# The key is (whether the two have one timeframe, whether they have one symbol).
_MAX_DIFFERENCE = {(True, True): 0.02, (True, False): 0.002, (False, True): 0.8, (False, False): 0.1}
_MAX_LEVEL_DIFFERENCE = 0.002  # A day's last hourly close is near the closing auction's price.
# Up to this number, every pair of assets is compared. Beyond it, only those with one symbol are.
_MAX_ASSETS_FOR_ALL_PAIRS = 30


def find_leaders(assets: Sequence[Asset]) -> dict[int, int]:
    """Map the index of each asset that repeats another to the index of its leader."""
    order = sorted(range(len(assets)), key=lambda index: _rank_as_leader(assets[index]))
    groups: dict[str, list[int]] = {}
    for index in order:
        symbol = assets[index].bars.symbol.upper() if len(assets) > _MAX_ASSETS_FOR_ALL_PAIRS else ""
        groups.setdefault(symbol, []).append(index)
    leaders: dict[int, int] = {}
    for group in groups.values():
        for leader, follower in combinations(group, 2):
            if not leaders.keys() & {leader, follower} and _are_twins(assets[leader], assets[follower]):
                leaders[follower] = leader
    return leaders


def follow_leaders(
    factors: Sequence[Floats], leaders: dict[int, int], assets: Sequence[Asset], clock: Clock
) -> Sequence[Floats]:
    """Return each asset's factors, with a follower's taken from its leader wherever both have bars."""
    if not leaders:
        return factors
    aligned = list(factors)
    rescaled = set()
    for follower, leader in leaders.items():
        own = factors[follower]
        leader_closes = clock.spans[leader].closes
        # Each bar of the follower covers the leader's bars from `first` up to `end`.
        first, end = (np.searchsorted(leader_closes, times, "right") for times in clock.spans[follower])
        covered = np.flatnonzero(end > first)
        if not len(covered):
            continue
        start, stop = covered[0], covered[-1] + 1
        result = own.copy()
        if start and leader not in rescaled:
            # The follower's history is longer, so the leader starts from the level at which that has arrived.
            aligned[leader] = aligned[leader] * [*[own[start - 1, 3]] * 4, 1]
            rescaled.add(leader)
        lead = aligned[leader]
        first, last = np.minimum(first[start:stop], len(lead) - 1), end[start:stop] - 1
        if assets[leader].bars.timeframe == assets[follower].bars.timeframe:
            result[start:stop] = lead[last]
        else:
            result[start:stop, 0], result[start:stop, 3] = lead[first, 0], lead[last, 3]
            _follow_extremes(
                result[start:stop],
                assets[follower].values[start:stop],
                assets[leader].values,
                lead,
                first,
                last,
            )
        result[stop:, :4] *= result[stop - 1, 3] / own[stop - 1, 3]
        aligned[follower] = result
    return aligned


def _follow_extremes(
    factors: Floats,
    values: Floats,
    short_values: Floats,
    short_factors: Floats,
    first: np.ndarray,
    last: np.ndarray,
) -> None:
    """Set the high and low in `factors`, so that long bars have the extremes of the short bars in them."""
    end = last[-1] + 1
    first = np.minimum(first, end - 1)
    with np.errstate(all="ignore"):
        for column, extreme in ((1, np.maximum), (2, np.minimum)):
            real = short_values[:end, column]
            ratios = extreme.reduceat(real * short_factors[:end, column], first) / extreme.reduceat(
                real, first
            )
            ends = extreme(*(values[:, side] * factors[:, side] / values[:, column] for side in (0, 3)))
            factors[:, column] = np.nan_to_num(extreme(ratios, ends), nan=1, posinf=1, neginf=1)


def _rank_as_leader(asset: Asset) -> tuple[float, bool, int]:
    """Return a key that sorts short bars first, then those with a range, then the longest history."""
    has_only_closes = bool((asset.values[:, 1] == asset.values[:, 2]).all())
    return asset.bars.timeframe.minutes, has_only_closes, -len(asset.bars)


def _are_twins(leader: Asset, follower: Asset) -> bool:
    has_one_symbol = leader.bars.symbol.upper() == follower.bars.symbol.upper()
    has_one_timeframe = leader.bars.timeframe == follower.bars.timeframe
    if has_one_symbol and not has_one_timeframe and leader.ticker and follower.ticker:
        return True
    for short, long in _common_closes(leader, follower):
        with np.errstate(all="ignore"):
            log_ratios = np.log(short / long)
            moves = np.abs(np.diff(np.log(long)))
            is_moving = moves > 0
            if is_moving.sum() < _MIN_COMMON_BARS:
                continue
            difference = np.median(np.abs(np.diff(log_ratios))[is_moving]) / np.median(moves[is_moving])
        if difference < _MAX_DIFFERENCE[has_one_timeframe, has_one_symbol] and (
            has_one_timeframe or has_one_symbol or np.median(np.abs(log_ratios)) < _MAX_LEVEL_DIFFERENCE
        ):
            return True
    return False


def _common_closes(leader: Asset, follower: Asset) -> list[tuple[Floats, Floats]]:
    """Return the two assets' closes at the same moments, for each way in which they may be lined up."""
    short_times, long_times = _stamps(leader), _stamps(follower)
    is_inside = (long_times >= short_times[0]) & (long_times <= short_times[-1])
    rows = np.flatnonzero(is_inside)
    if leader.bars.timeframe == follower.bars.timeframe:
        alignments = [np.searchsorted(short_times, long_times[rows])]
    else:  # A long bar is stamped at its start or, if it is a week or a month, perhaps at its end.
        rows = rows[:-1]
        alignments = [
            np.searchsorted(short_times, long_times[rows + 1]) - 1,
            np.searchsorted(short_times, long_times[rows], "right") - 1,
        ]
    return [
        (short[alignment], long[rows])
        for alignment, short, long in product(alignments, _closes(leader), _closes(follower))
    ]


def _stamps(asset: Asset) -> Times:
    return asset.times if asset.bars.timeframe.is_intraday else asset.dates


def _closes(asset: Asset) -> list[Floats]:
    """Return the adjusted closes, and the plain ones if they differ."""
    adjusted = asset.values[:, 3]
    return [adjusted] if asset.dividend_factors is None else [adjusted, adjusted / asset.dividend_factors]
