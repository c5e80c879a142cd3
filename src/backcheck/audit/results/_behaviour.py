"""Tells an equity curve from a price, an indicator or a counter, by how it responds to altered prices.

An equity curve starts at the same amount whatever the prices are. It earns nothing when prices are flat. When
one bar's prices are nudged, its return on that bar changes, and its other returns do not.

A series that the script prints as a return or a final value needs less proof than one that is merely plotted.
A faulty backtest may itself behave oddly, as when it earns each move five times, and must still be audited.
"""

from functools import partial

import numpy as np

from backcheck.audit.results._likeness import span
from backcheck.audit.results._matching import Evidence
from backcheck.audit.results._reruns import Curve, changes_by_step, nudge, stopped_after
from backcheck.engine import Result
from backcheck.market import Floats, Indices, Panel

# An account's first value may hold one bar's return. A larger relative change on flat prices marks a price.
_MAX_START_CHANGE = 1e-3
_MAX_FIRST_COST = 0.01  # An account that starts at a round sum may also have paid this fraction to buy.
_MAX_FIRST_GAIN = 0.25  # As a fraction of the largest real profit. One bar's interest is far less.
_MIN_SAVED_GROWTH = 1.5  # No price grows by this factor in a flat market.
# On flat prices, the rises of an account add up to less than this fraction of its real rises. Interest is
# allowed for.
_MAX_FLAT_RISE = 0.3
# Cash falls on a purchase and rises on a sale, so its successive changes have a correlation near -1.
_MAX_SWING_CORRELATION, _MIN_SWINGS = -0.75, 4
# Cash that buys several lots in a row falls by more than a fee: by this fraction of the capital, and by this
# fraction of a small rise, such as the sale of one lot.
_MIN_PURCHASE, _MIN_PURCHASE_TO_SALE = 0.005, 0.5
# A trade's price may include slippage, or be that of a stop which the market gapped through.
_PRICE_MARGIN, _MIN_FRACTION_WITHIN_BARS = 1.005, 0.8
_NO_RETURN = 1e-9
# A curve is valued on every bar if more than this fraction of its returns directly follow another.
_MIN_PERSISTENCE = 0.6
# A nudge, as a fraction of an asset's median move. It changes few decisions, and survives most rounding.
_NUDGE = 0.05
_NUDGE_SPACING = (6, 10)  # In bars. It is irregular, so that no indicator's window fits it.
# A script may date a return up to two bars before the move that earns it, or one bar after.
_LAGS = (0, -1, -2, 1)
# An echo is a response on a bar that was not nudged, of about the size of the response on one that was.
_ECHO_RANGE = (0.4, 1.6)
_MAX_ECHOES_PER_RESPONSE = 0.4
_MIN_RESPONSE = 1e-3  # As a fraction of the nudge times the curve's usual exposure.
_CHANCE_ECHOES = 2  # A nudge may change a decision, and so a return.
_MIN_RESPONDING_FRACTION = 0.05  # A short trade seldom has a nudge inside it.
_MIN_RETURNS_FOR_SCATTERED_NUDGES = 48  # One bar in 16 is nudged, so three nudges are expected among these.
_SHORT_TRADE_DENSITY = 0.2  # The fraction of bars that are nudged if there are few trades.
_STRETCH_COUNT = 12
UNCHECKED = "could not be fetched again once the prices were altered"
UNDATED = "has no dates"
_SWINGS = "swings up and down as cash does"
_UNMOVED = "does not move with the prices"
_FORGETS = "loses its profit when the prices stop moving, as an indicator does"
_MIN_VALUES_TO_FORGET, _MAX_REMEMBERED = 12, 0.05
_ECHOES = "responds to earlier bars as an indicator does"
# An indicator that swings about a level covers less than this fraction of what a random walk's steps add to.
_MIN_RANGE = 0.55
# Over this many bars, its changes have less than this fraction of a random walk's variance.
_REVERSION_BARS, _MAX_VARIANCE_RATIO = 20, 0.3
_MIN_REVERSION_SPANS = 10  # In a shorter series, that may be chance.


def why_no_account(curve: Curve) -> str | None:
    """Return why a series is not the equity of an account that trades the prices, or None if it may be."""
    if curve.match.is_framework or not curve.reruns.panel.assets:
        return None
    values = curve.result.values
    if _swings_back(values):
        return _SWINGS
    if curve.observed is None and curve.match.reference.kind == "history" and (np.diff(values) >= 0).all():
        return "only rises, as the best so far does"
    if _lies_within_bars(curve):
        return "is a price"
    flat = curve.reruns.on_flat_prices(curve)
    if flat and np.array_equal(flat.values, values):
        return "does not respond to the prices"
    if flat and _starts_with_price(curve, flat):
        return "is a price"
    if flat and _starts_with_gain(curve, flat):
        return "begins with a gain even when the prices are flat"
    if flat and _pays_for_purchases(curve, flat):
        return _SWINGS
    rises_when_flat = flat and _rises(flat.values) > _MAX_FLAT_RISE * _rises(values)
    is_labelled = curve.match.printed and curve.match.printed.role in ("return", "value", "annual")
    # A ratio that starts at 1 and is printed at the end looks like an account's growth, but goes nowhere.
    oscillates = _oscillates(values) or (rises_when_flat and _reverts(values))
    if _is_stated_as_total(curve) and (is_labelled or not oscillates):
        # Deposits make an account rise on flat prices, and so does a target for its volatility.
        may_be_price = flat is None and not curve.match.summary.is_anchored
        return _why_not_moved_by_prices(curve) if rises_when_flat or may_be_price else None
    summary = curve.match.summary
    may_target_volatility = (
        is_marked(curve)
        and values.min() > 0
        and (summary.unit == 1 or (summary.form == "level" and summary.unit))
    )
    if rises_when_flat and not may_target_volatility:
        return "moves even when the prices are flat"
    if oscillates:
        return "swings about a level as an indicator does"
    if reason := _why_not_moved_by_prices(curve):
        return reason
    # An indicator with a long window answers a nudge much as an account does.
    return _FORGETS if flat and summary.is_running_total and _forgets_its_profit(curve, flat) else None


def _forgets_its_profit(curve: Curve, flat: Result) -> bool:
    """Stop the prices where a series is far from its start, and return whether it goes back there."""
    if (real := curve.observed) is None or len(real.steps) < _MIN_VALUES_TO_FORGET:
        return False
    distances = np.abs(curve.levels - flat.values[-1])[: len(real.steps) * 2 // 3]
    step, reruns = int(real.steps[distances.argmax()]), curve.reruns
    stopped = reruns.run(("stopped", step), partial(stopped_after, reruns.panel, step), curve.target)
    return bool(stopped and abs(stopped.values[-1] - flat.values[-1]) < _MAX_REMEMBERED * distances.max())


def _is_stated_as_total(curve: Curve) -> bool:
    """Return whether the script prints the series' total, and not merely a last value with no known label."""
    match = curve.match
    if match.evidence < Evidence.STATED or match.printed is None:
        return False
    if match.printed.role in ("return", "value", "annual"):
        return True
    if match.summary.form == "summed":  # Scripts add up costs, turnover and much else.
        return False
    # The last value of a series that starts at 0 may be that of any indicator.
    return "cumulative" not in match.summary.form and match.summary.is_anchored


def _lies_within_bars(curve: Curve) -> bool:
    """Return whether nearly every value of a series is a price at which one asset traded on its bar."""
    panel, observed = curve.reruns.panel, curve.observed
    form = curve.match.summary.form
    if observed is None or form not in ("level", "cumulative"):
        return False
    # A price may have been read as a profit on top of the script's capital.
    values = (curve.levels - (form == "cumulative")) * curve.result.start
    for index, asset in enumerate(panel.assets):
        bars = np.maximum(np.searchsorted(panel.steps(index), observed.steps, "right") - 1, 0)
        for prices in (asset.values, asset.bars.frame.to_numpy()):
            is_within = (values <= prices[bars, 1] * _PRICE_MARGIN) & (
                values >= prices[bars, 2] / _PRICE_MARGIN
            )
            if is_within.mean() > _MIN_FRACTION_WITHIN_BARS:
                return True
    return False


def _starts_with_price(curve: Curve, flat: Result) -> bool:
    """Return whether the first value of a level depends on the level of prices."""
    if curve.match.summary.form != "level":
        return False
    if flat.values[-1] > _MIN_SAVED_GROWTH * flat.values[0]:  # It saves a number of shares at a time.
        return False
    real = curve.result
    first, flat_first = real.values[0] * real.start, flat.values[0] * flat.start
    is_at_capital = curve.match.summary.unit and abs(flat.values[0] - 1) < _MAX_START_CHANGE
    first_cost = _MAX_FIRST_COST if curve.match.summary.is_anchored else _MAX_START_CHANGE
    return not is_at_capital and abs(flat_first - first) > first_cost * abs(first)


def _starts_with_gain(curve: Curve, flat: Result) -> bool:
    """Return whether much of a profit is there from its first value on, as in a count of shares."""
    largest = np.abs(curve.result.values - 1).max()
    return curve.match.summary.form != "level" and bool(flat.values[0] - 1 > _MAX_FIRST_GAIN * largest)


def _pays_for_purchases(curve: Curve, flat: Result) -> bool:
    """Return whether a balance falls on flat prices about as far as it rises on real ones, as cash does."""
    changes, flat_changes = np.diff(curve.result.values), np.diff(flat.values)
    rises, falls = changes[changes > _NO_RETURN], -flat_changes[flat_changes < -_MIN_PURCHASE]
    if curve.match.reference.kind != "history" or not (len(rises) and len(falls)):
        return False
    return bool(np.median(falls) > _MIN_PURCHASE_TO_SALE * np.quantile(rises, 0.25))


def _rises(values: Floats) -> float:
    return float(np.maximum(np.diff(values), 0).sum())


def _swings_back(values: Floats) -> bool:
    changes = np.diff(values)
    changes = changes[np.abs(changes) > _NO_RETURN]
    if len(changes) < _MIN_SWINGS:
        return False
    correlation = changes[1:] @ changes[:-1] / (np.linalg.norm(changes[1:]) * np.linalg.norm(changes[:-1]))
    return bool(correlation < _MAX_SWING_CORRELATION and (changes[1:] * changes[:-1] < 0).all())


def _oscillates(values: Floats) -> bool:
    return bool(np.ptp(values) < _MIN_RANGE * np.linalg.norm(np.diff(values)))


def _reverts(values: Floats) -> bool:
    """Return whether most of a change is undone within some bars. One leap does not hide that."""
    if len(values) < _MIN_REVERSION_SPANS * _REVERSION_BARS:
        return False
    long_changes = values[_REVERSION_BARS:] - values[:-_REVERSION_BARS]
    return bool(long_changes.var() < _MAX_VARIANCE_RATIO * _REVERSION_BARS * np.diff(values).var())


def is_marked(curve: Curve) -> bool:
    """Return whether a curve is valued on every bar, and not only on each trade or at each month's end."""
    if curve.observed is None:
        return False
    active_steps = curve.observed.steps[np.abs(curve.observed.returns) > _NO_RETURN]
    return bool((np.diff(active_steps) == 1).sum() > _MIN_PERSISTENCE * len(active_steps))


def _why_not_moved_by_prices(curve: Curve) -> str | None:
    """Nudge the prices on scattered bars, and return how the curve fails to follow them, if it does."""
    reruns, real = curve.reruns, curve.observed
    if real is None:
        return None if curve.match.evidence == Evidence.STATED else UNDATED
    panel = reruns.panel
    steps = np.cumsum(np.random.default_rng(0).integers(*_NUDGE_SPACING, len(panel) // _NUDGE_SPACING[0]))
    # Calm stretches alternate with nudged ones, so that a curve with few values has some in each.
    # A curve may cover a small part of the prices. Doubling lets curves of like length share a run.
    stretch_count = _STRETCH_COUNT * 2 ** int(np.log2(len(panel) / max(span(curve), 1)))
    is_calm = np.arange(len(panel)) * stretch_count // len(panel) % 2 == 1
    steps = steps[steps < len(panel)]
    steps = steps[~is_calm[steps]]
    is_active = np.zeros(len(panel), bool)
    is_active[real.steps] = np.abs(real.returns) > _NO_RETURN
    if 0 < is_active.sum() < _MIN_RETURNS_FOR_SCATTERED_NUDGES:
        # Scattered nudges may miss all of a few short trades, so every second trade is nudged: on its last
        # bar, and on some before it, since a loop may date a trade a little late.
        ends = np.flatnonzero(is_active)
        is_calm = np.searchsorted(ends, np.arange(len(panel))) % 2 == 1
        is_nudged = is_active | (np.random.default_rng(0).random(len(panel)) < _SHORT_TRADE_DENSITY)
        steps = np.flatnonzero(is_nudged & ~is_calm)
    steps = steps[steps < len(panel) - max(_LAGS)]
    name = ("nudged", steps.tobytes())
    altered = reruns.observe(reruns.run(name, partial(_nudged, panel, steps), curve.target))
    if altered is None or not is_active.any():
        return None if curve.match.evidence == Evidence.STATED else UNCHECKED
    changes = changes_by_step(real, altered, len(panel))
    changes[changes < _MIN_RESPONSE * _NUDGE * np.abs(real.returns).sum() / is_active.sum()] = 0
    if is_marked(curve):
        return _why_not_moved_bar_by_bar(changes, is_active, steps)
    # Trades that end at a fixed target or stop do not respond, but a printed total vouches for them.
    if curve.match.evidence == Evidence.STATED and curve.match.summary.form != "summed":
        return None
    nudged, calm = changes[is_active & ~is_calm], changes[is_active & is_calm]
    if np.count_nonzero(calm) > np.count_nonzero(nudged):  # Its returns may be dated a period early.
        nudged, calm = calm, nudged
    if np.count_nonzero(nudged) <= _MIN_RESPONDING_FRACTION * len(nudged):
        return _UNMOVED
    is_echo = len(calm) > _CHANCE_ECHOES and np.median(calm) > _ECHO_RANGE[0] * np.median(nudged[nudged > 0])
    return _ECHOES if is_echo else None


def _why_not_moved_bar_by_bar(changes: Floats, is_active: np.ndarray, nudged_steps: Indices) -> str | None:
    lagged = (nudged_steps + lag for lag in _LAGS)
    steps = max(lagged, key=lambda steps: _typical(changes[steps], is_active[steps]))
    responses = changes[steps][is_active[steps]]
    if np.count_nonzero(responses) < len(responses) / 2:
        return _UNMOVED
    if not len(responses):  # It held nothing on any nudged bar.
        return None
    ratios = np.delete(changes, steps) / np.median(responses[responses > 0])
    echo_count = int(((ratios > _ECHO_RANGE[0]) & (ratios < _ECHO_RANGE[1])).sum())
    has_echoes = echo_count > _MAX_ECHOES_PER_RESPONSE * len(responses) + _CHANCE_ECHOES
    return _ECHOES if has_echoes and not _earns_from_opens(changes, steps) else None


def _earns_from_opens(changes: Floats, steps: Indices) -> bool:
    """Return whether each nudge is split evenly between two bars, as in returns from open to open."""
    steps = steps[(changes[steps] > 0) & (steps > 1) & (steps < len(changes) - 2)]
    before, after, second_before, second_after = (
        np.median(changes[steps + lag] / changes[steps]) for lag in (-1, 1, -2, 2)
    )
    return bool(
        np.isclose(max(before, after), 1, 0.05) and max(min(before, after), second_before, second_after) < 0.1
    )


def _typical(changes: Floats, is_active: np.ndarray) -> float:
    return float(np.median(changes[is_active])) if is_active.any() else 0


def _nudged(panel: Panel, steps: Indices) -> Panel:
    """Nudge all assets, each by another amount, so that a hedged position responds too."""
    moves = [
        np.median(np.abs(np.diff(asset.values[:, 3])) / np.maximum(asset.values[1:, 3], _NO_RETURN))
        for asset in panel.assets
    ]
    sizes = _NUDGE * np.maximum(moves, _MAX_START_CHANGE / 10) * np.linspace(1, 2, len(moves))
    return nudge(panel, [steps] * len(moves), sizes)
