"""Compares two equity curves, to see whether they are one result, or one strategy before and after costs.

A step is an index into the timeline of all the script's prices.
"""

import numpy as np

from backcheck.audit.results._matching import Evidence
from backcheck.audit.results._reruns import Curve
from backcheck.audit.results._shortlist import has_same_total
from backcheck.market import Floats

_MIN_PERIODS = 4
# Two returns are equal if they differ by less than this fraction of the mean return's size.
_TOLERANCE = 1e-3
_MAX_UNEQUAL_BARS = 1  # A script may sell on its last bar.
_SCALE_TOLERANCE = 0.02
# A curve that spans less than this fraction of another may be the same backtest, run on a part of the period.
_MAX_PART_FRACTION = 0.9
# Gross and net returns correlate at least this well, and the net one is lower on nearly every bar. In an
# account of whole shares costs also change the holdings, and then only a far higher correlation shows it.
_MIN_TWIN_CORRELATION, _MIN_LOWER_FRACTION, _SURE_TWIN_CORRELATION = 0.7, 0.98, 0.998


def span(curve: Curve) -> int:
    return int(curve.observed.steps[-1] - curve.observed.steps[0]) if curve.observed else 0


def is_same_result(first: Curve, second: Curve) -> bool:
    """Return whether one curve is the other in another unit, at fewer times, or over a part of its period."""
    if has_same_total(first.match, second.match):
        return True
    if not (levels := _common_levels(first, second)):
        return False
    if _is_realised_part(first, second) or _is_realised_part(second, first):
        return True
    if min(span(first), span(second)) < _MAX_PART_FRACTION * max(span(first), span(second)):
        # A backtest that is run again on a part of the period needs its own warm-up.
        levels = [level[len(level) // 2 :] for level in levels]
    # Leverage makes another result, if the script prints a total for each.
    may_be_scaled = any(
        curve.match.evidence < Evidence.STATED or curve.match.summary.is_profit_in_money
        for curve in (first, second)
    )
    return any(
        _are_proportional(own, others, may_be_scaled=may_be_scaled)
        for own in _increments(levels[0])
        for others in _increments(levels[1])
    )


def is_net_of(net: Curve, gross: Curve) -> bool:
    """Return whether a curve is another one less its costs."""
    levels = _common_levels(net, gross)
    if not levels or min(span(net), span(gross)) < _MAX_PART_FRACTION * max(span(net), span(gross)):
        return False
    net_returns, gross_returns = (_increments(level)[0] for level in levels)
    costs = gross_returns - net_returns
    if not (costs.sum() > 0 and net_returns.std() and gross_returns.std()):
        return False
    correlation = np.corrcoef(net_returns, gross_returns)[0, 1]
    is_lower = (costs > -_TOLERANCE * np.abs(gross_returns).mean()).mean() >= _MIN_LOWER_FRACTION
    # Costs are small beside the moves. A strategy that knows the future is also higher on every bar.
    is_small = costs.max() < np.abs(gross_returns).max() / 2
    return bool(
        correlation > _SURE_TWIN_CORRELATION
        or (is_lower and is_small and correlation > _MIN_TWIN_CORRELATION)
    )


def ends_before(first: Curve, second: Curve) -> bool:
    """Return whether the first curve ends before the second begins to move."""
    if not (first.observed and second.observed and second.observed.returns.any()):
        return False
    return bool(first.observed.steps[-1] <= second.observed.steps[second.observed.returns != 0][0])


def _is_realised_part(closed: Curve, account: Curve) -> bool:
    """Return whether a curve has the account's profit as of its last closed trade, and no open profit."""
    closed_levels, levels = _common_levels(closed, account)
    is_exit = np.append(False, np.diff(closed_levels) != 0)
    profits = (closed_levels[is_exit] - 1) * closed.result.start, (levels[is_exit] - 1) * account.result.start
    is_sparser = _MIN_PERIODS <= is_exit.sum() < np.count_nonzero(np.diff(levels))
    return bool(is_sparser and np.allclose(*profits, rtol=0, atol=_TOLERANCE * np.abs(profits[1]).mean()))


def _common_levels(first: Curve, second: Curve) -> list[Floats]:
    """Return both curves on the steps of the coarser one, where they overlap. It may be nothing."""
    if not (first.observed and second.observed):
        return []
    own_steps = (first.observed.steps, second.observed.steps)
    start, end = max(steps[0] for steps in own_steps), min(steps[-1] for steps in own_steps)
    common = min((steps[(steps >= start) & (steps <= end)] for steps in own_steps), key=len)
    if len(common) <= _MIN_PERIODS:
        return []
    return [
        curve.levels[np.searchsorted(steps, common, "right") - 1]
        for curve, steps in zip((first, second), own_steps, strict=True)
    ]


def _increments(level: Floats) -> list[Floats]:
    """Return a curve's returns, its log returns and its changes, any of which another curve may add up."""
    with np.errstate(all="ignore"):
        growth = level[1:] / level[:-1]
        return [
            np.nan_to_num(values, posinf=0, neginf=0)
            for values in (growth - 1, np.log(growth), np.diff(level))
        ]


def _are_proportional(first: Floats, second: Floats, *, may_be_scaled: bool) -> bool:
    is_active = (first != 0) & (second != 0)
    if is_active.sum() < _MIN_PERIODS:
        return False
    scale = float(np.median(first[is_active] / second[is_active]))
    if scale <= 0 or (abs(scale - 1) > _SCALE_TOLERANCE and not may_be_scaled):
        return False
    is_unequal = np.abs(first - scale * second) > _TOLERANCE * np.abs(first[is_active]).mean()
    return not is_unequal[:-_MAX_UNEQUAL_BARS].any()


def is_drawdown_of_any(curve: Curve, accounts: list[Curve]) -> bool:
    """Return whether a curve is the fall of some account from its peak, in any unit and with either sign."""
    falls = curve.result.values - 1
    if "cumulative" not in curve.match.summary.form or falls.min() * falls.max() < 0 or not falls.any():
        return False
    for account in accounts:
        values = account.result.values
        if account is curve or len(values) != len(falls):
            continue
        peaks = np.maximum.accumulate(values)
        for drawdown in (peaks - values, 1 - values / peaks):
            if drawdown.any() and np.allclose(np.abs(falls) / np.abs(falls).max(), drawdown / drawdown.max()):
                return True
    return False
