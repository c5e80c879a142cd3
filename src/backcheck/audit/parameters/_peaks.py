"""Chooses the neighbours of a parameter's value, and measures how far a strategy stands above its neighbours.

`benchmarks/parameters.py` measures how often these rules find a lone peak.
"""

import math
from collections.abc import Sequence

import numpy as np

from backcheck.market import Floats

# Each factor gives a neighbour on either side. The first pair is the one to have if there are no more runs.
_FACTORS = (1.3, 1.15, 1.5)
# A value that was not searched for leads its neighbours by this many standard errors once in 40 times.
_MIN_LEAD = 1.96
# A fraction or a multiple in this range, as in `entry * 0.95`, means its distance from 1.
_NEAR_ONE = (0.6, 1.25)
# A threshold in this range, as in `rsi > 70`, means its distance from 100.
_NEAR_HUNDRED = (55, 100)
_SIGNIFICANT_DIGITS = 2


def neighbour_values(value: float, *, is_threshold: bool = False) -> list[float]:
    """Return values round a positive one, in pairs on either side of it. An integer's are integers."""
    origin = 0
    if _NEAR_ONE[0] < value < _NEAR_ONE[1] and value != 1:
        origin = 1
    elif is_threshold and _NEAR_HUNDRED[0] <= value < _NEAR_HUNDRED[1]:
        origin = 100
    distance, side = abs(value - origin), 1 if value > origin else -1
    distances = [distance]
    for factor in _FACTORS:
        for direction in (1, -1):
            moved = distance * factor**direction
            if isinstance(value, int):
                moved = round(moved)
                while moved in distances:
                    moved += direction
            else:
                moved = float(f"{moved:.{_SIGNIFICANT_DIGITS}g}")
            if moved > 0:
                distances.append(moved)
    return [round(origin + side * moved, 12) for moved in distances[1:]]


def find_lone_peaks(own: Floats, neighbours: Sequence[Sequence[Floats]]) -> list[bool]:
    """Return whether each parameter is at a lone peak. `neighbours` has the returns of each one's neighbours.

    The lead is tested once, over the neighbours of all parameters, so that a strategy with many parameters
    raises no more false alarms than one with few. With one neighbour, a peak cannot be told from a slope.
    """
    scaled = [[returns / returns.std() for returns in group] for group in neighbours]
    if not (scaled and own.mean() > 0 and own.std()):
        return [False] * len(neighbours)
    own = own / own.std()
    # The mean of these differences is the lead in Sharpe ratio.
    lead = own - np.mean([returns for group in scaled for returns in group], axis=0)
    stands_out = bool(lead.mean() * math.sqrt(len(lead)) > _MIN_LEAD * lead.std())
    return [
        stands_out and len(group) > 1 and all(returns.mean() < own.mean() for returns in group)
        for group in scaled
    ]
