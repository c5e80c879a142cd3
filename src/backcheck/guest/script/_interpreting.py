"""Lists the ways in which a numeric series can be read as an equity curve, the likeliest first.

The same numbers might be account values, cumulative returns or returns per period, and they might be
fractions, percentages or money. A way is likely if it makes the curve about as risky as the script's assets.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from backcheck.guest.script._moves import Moves
from backcheck.guest.script._series import Interpretation, Series
from backcheck.guest.script.job import Floats
from backcheck.guest.script.survey import USUAL_CAPITALS, Form

# These thresholds only prune senseless interpretations. They were tuned by hand on labelled scripts.
_MIN_LENGTH_TO_JUDGE = 12  # A shorter series is always treated as a possible running total.
# A running total is smooth: its mean absolute change is below this many standard deviations of its values.
# For independent returns, the same ratio is about 1.1.
_MAX_SMOOTH_CHANGE = 0.7
_MAX_ZERO_FRACTION = 0.2  # Returns keep coming back to 0, and a running total does not.
_MAX_MEDIAN_RETURN = 0.02  # Most bars earn far less, so growth factors centre on 1.
_FIRST_VALUE_RANGE = (0.7, 1.4)  # An account's first value divided by its starting capital.
_MAX_FIRST_RETURN = 0.3  # A cumulative return starts near 0.
_MAX_LOG_GROWTH = 30  # The largest believable cumulative log return.
_MIN_LENGTH_TO_RULE_OUT_RETURNS = 40  # Fewer returns can look like a running total by chance.
# A series with more values than this is assumed to have one return per bar. A shorter series may have one per
# trade or per year, so its returns may be larger.
_MAX_TRADE_COUNT = 200
_MAX_MEAN_BAR_RETURN = 0.3
_MAX_MEAN_TRADE_RETURN = 2
_PROFIT_TO_CAPITAL_RANGE = (1e-5, 1000)
# The risk of a usual backtest, as a multiple of its assets' risk. It may be seldom invested, or leveraged.
_USUAL_RISK_RANGE = (0.03, 3)
_SAMPLE_SIZE = 24
_MIN_CAPITAL = 1000  # An account in whole units of money starts with at least this much.
# Some returns equal a move by chance, because the moves of many assets lie close together.
_MIN_EQUAL_FRACTION = 0.4
# An account's first value may already have paid a cost of this fraction.
_MAX_FIRST_COST = 0.003
# An account's first change is one bar's, and so at most this many times its mean change. An indicator leaps
# to its first value.
_MAX_FIRST_CHANGE = 10
_MAX_EARLY_CHANGE = 0.2  # An account's usual change on its first bars, as a fraction of its capital.


class Interpreter:
    """Reads one series. `capitals` are the amounts of money that the script may start with."""

    def __init__(self, series: Series, capitals: Sequence[float], moves: Moves) -> None:
        self._series = series
        self._values = series.known
        self._capitals = capitals
        self._moves = moves

    def interpretations(self) -> list[Interpretation]:
        """Return the interpretations that the values allow, in the order in which they are usually meant."""
        series, values = self._series, self._values
        if series.start and len(values):
            return [Interpretation(series, "level", series.start)]
        if len(values) < 2 or self._is_signal_or_counter() or self._are_growth_factors():
            return []
        return [Interpretation(series, form, unit) for form, unit in dict.fromkeys(self._forms_and_units())]

    def by_likelihood(self, interpretations: list[Interpretation]) -> list[Interpretation]:
        """Sort first those that give the assets' own moves, and then those with a usual risk."""
        return sorted(interpretations, key=lambda way: (not self._gives_moves(way), self._excess_risk(way)))

    def likeliest(self, by_likelihood: list[Interpretation]) -> Interpretation | None:
        """Return the likeliest interpretation, if it starts as an account does.

        A running profit whose first bar gains looks like an account that starts at that gain.
        """
        profits = [way for way in by_likelihood[1:] if "cumulative" in way.form]
        return next(filter(self.is_anchored, [*by_likelihood[:1], *profits[:1]]), None)

    def is_anchored(self, interpretation: Interpretation) -> bool:
        """Return whether the series starts as an account does, at most one bar away from a round amount."""
        first, form = float(self._values[0]), interpretation.form
        if self._series.start or form in ("compounded", "log", "summed"):
            return True
        if interpretation.unit is None:
            is_round = (
                first == float(f"{first:.2e}") or 0 < 1 - first / float(f"{first:.0e}") < _MAX_FIRST_COST
            )
            return is_round or first == self._values[1]
        origin = interpretation.unit if form == "level" else 0
        changes = np.abs(np.append(first - origin, self._changes))
        changes = changes[changes > 0]
        if not len(changes):
            return False
        # The later changes are tiny if the account dwindles.
        usual_change = max(changes.mean(), _median_of_early(changes[1:]))
        return bool(changes[0] <= _MAX_FIRST_CHANGE * usual_change)

    def _is_signal_or_counter(self) -> bool:
        """Return whether the values are whole numbers that are at most 1 in size, or that only go up."""
        if self._values[-1] % 1 or (self._values % 1).any():
            return False
        is_counter = (self._changes >= 0).all() and self._values[0] < _MIN_CAPITAL
        return bool(self._largest <= 1 or is_counter)

    def _are_growth_factors(self) -> bool:
        """Return whether each value is 1 plus one bar's return. The account is then their running product."""
        values = self._values
        if abs(np.median(values) - 1) > _MAX_MEDIAN_RETURN or values.min() <= 0:
            return False
        # A factor is exactly 1 again on each bar with no trade, and an account keeps what it has earned.
        if (values[(values != 1).argmax() :] == 1).mean() > _MAX_ZERO_FRACTION:
            return True
        return len(values) >= _MIN_LENGTH_TO_RULE_OUT_RETURNS and not self._looks_like_running_total()

    def _forms_and_units(self) -> Iterator[tuple[Form, float | None]]:
        values, first = self._values, self._values[0]
        is_running_total = self._looks_like_running_total()
        if first > 0 and (is_running_total or values.min() > 0):
            low, high = _FIRST_VALUE_RANGE
            amounts = (1, 100, *self._capitals, *USUAL_CAPITALS)
            units = [unit for unit in amounts if low < first / unit < high]
            units.sort(key=lambda unit: abs(first / unit - 1))
            yield from (("level", unit) for unit in [*units, None])
        if is_running_total:
            for unit in [1.0, 100.0, *self._money_units(values)]:
                if abs(first / unit) < _MAX_FIRST_RETURN:
                    yield "cumulative", unit
            if abs(first) < _MAX_FIRST_RETURN and self._largest < _MAX_LOG_GROWTH:
                yield "log_cumulative", 1.0
        if not is_running_total or len(values) < _MIN_LENGTH_TO_RULE_OUT_RETURNS:
            limit = _MAX_MEAN_BAR_RETURN if len(values) > _MAX_TRADE_COUNT else _MAX_MEAN_TRADE_RETURN
            smallest_unit = np.abs(values).mean() / limit
            forms: list[Form] = ["compounded", "summed", "log"]
            yield from ((form, unit) for unit in (1.0, 100.0) if unit > smallest_unit for form in forms)
            yield from (
                ("summed", unit) for unit in self._money_units(values.cumsum()) if unit > smallest_unit
            )

    def _money_units(self, profit: Floats) -> list[float]:
        """Return the capitals against which a running profit in money may be measured.

        A script may name no capital. The last amount is therefore the price of one share, or of 10, 100 and
        so on: the first that is twice the deepest loss or more.
        """
        low, high = _PROFIT_TO_CAPITAL_RANGE
        units = [capital for capital in self._capitals if low < self._largest / capital < high]
        if price := self._moves.share_price:
            loss_in_shares = max(-2 * profit.min() / price, 0.5)
            if math.isfinite(loss_in_shares):
                units.append(price * 10.0 ** math.ceil(math.log10(loss_in_shares)))
        return units

    def _looks_like_running_total(self) -> bool:
        values = self._values
        if len(values) < _MIN_LENGTH_TO_JUDGE:
            return True
        first_trade = min(int((values != 0).argmax()), len(values) - 2)
        since_first_trade, changes = values[first_trade:], self._changes[first_trade:]
        deviation = since_first_trade.std()
        is_smooth = not deviation or np.abs(changes).mean() < _MAX_SMOOTH_CHANGE * deviation
        return bool(is_smooth and (since_first_trade == 0).mean() < _MAX_ZERO_FRACTION)

    def _gives_moves(self, interpretation: Interpretation) -> bool:
        """Return whether many of the curve's returns are exactly the moves of an asset."""
        form, unit = interpretation.form, interpretation.start
        if form in ("compounded", "log"):
            returns = _sample(self._values) / unit
        elif form == "log_cumulative":
            returns = _sample(self._changes)
        else:
            return False
        returns = returns if form == "compounded" else np.expm1(returns)
        return self._moves.count_equal(returns) > _MIN_EQUAL_FRACTION * len(returns)

    def _excess_risk(self, interpretation: Interpretation) -> float:
        """Return the log of the factor by which the curve's risk lies outside the usual range, or 0."""
        if interpretation.form == "level":
            # A running profit may begin near a round amount by chance, but then moves by as much on each bar.
            is_wild = _median_of_early(self._changes) > _MAX_EARLY_CHANGE * abs(interpretation.start)
            return math.inf if is_wild and len(self._values) >= _MIN_LENGTH_TO_RULE_OUT_RETURNS else 0
        if not self._moves.risk:
            return 0
        changes = self._changes if "cumulative" in interpretation.form else self._values
        risk = float(np.linalg.norm(changes)) / interpretation.start / self._moves.risk
        low, high = _USUAL_RISK_RANGE
        return math.log(max(low / risk, risk / high, 1)) if risk > 0 else 0

    @cached_property
    def _changes(self) -> Floats:
        return np.diff(self._values)

    @cached_property
    def _largest(self) -> float:
        return float(np.abs(self._values).max())


def _median_of_early(changes: Floats) -> float:
    """Return the median size of the first few changes that are not 0."""
    early = np.abs(changes[changes != 0][:_SAMPLE_SIZE])
    return float(np.median(early)) if len(early) else 0


def _sample(values: Floats) -> Floats:
    """Return a few evenly spaced values that are not 0."""
    active: Floats = values[values != 0]
    return active[:: len(active) // _SAMPLE_SIZE + 1]
