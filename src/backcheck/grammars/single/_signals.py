"""Evaluates a strategy's entry and exit conditions on every bar of a market.

It also reports ties: comparisons so close that floating-point rounding could decide them. A market with a tie
is not used for grading.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from backcheck.grammars.single._conditions import Compare, Condition, Cross, Group, NotOnWeekdays, Value
from backcheck.grammars.single._indicators import Floats, Indicator, lagged
from backcheck.market import COLUMNS, Bars

TIE_TOLERANCE = 1e-8
"""Two values within this relative tolerance are tied: a correct program could order them either way."""
# A value near 0, such as a MACD, is a difference of prices, and has rounding errors as large as a price's.
# The tolerance is therefore multiplied by this price whenever the value itself is smaller.
_TYPICAL_PRICE = 100
# An RSI above this is treated as 100, which means that its average loss is 0.
_RSI_WITH_NO_LOSSES = 99.999
_MINUTES_IN_A_DAY = 1440


@dataclass(frozen=True)
class Evaluation:
    """Says on which bars a condition holds."""

    holds: npt.NDArray[np.bool_]
    """A flag for each bar."""
    last_tie: int = -1
    """The last bar on which the result depends on a tie, or -1 if there is none."""


class Signals:
    """One market's indicators and conditions. They are cached, since many similar strategies use them."""

    def __init__(self, bars: Bars) -> None:
        self._columns = dict(zip(COLUMNS, bars.frame.to_numpy().T, strict=True))
        self.prices: dict[str, list[float]] = {
            name: column.tolist() for name, column in self._columns.items()
        }
        minutes = bars.frame.index.to_numpy().astype("M8[m]").astype(np.int64)
        self._minute = minutes % _MINUTES_IN_A_DAY
        self._weekday = (minutes // _MINUTES_IN_A_DAY + 3) % 7  # 1970 began on a Thursday.
        self._lines: dict[Indicator, dict[str, Floats]] = {}
        """Each indicator's output series, by name."""
        self._evaluations: dict[Condition, Evaluation] = {}

    def __len__(self) -> int:
        return len(self._minute)

    def values(self, value: Value) -> Floats:
        if (indicator := value.of) not in self._lines:
            lines = np.atleast_2d(indicator.definition.values(self._columns, indicator, *indicator.periods))
            self._lines[indicator] = dict(zip(indicator.definition.lines, lines, strict=True))
        return lagged(self._lines[indicator][value.line], value.ago) * value.times

    def evaluate(self, condition: Condition) -> Evaluation:
        if (evaluation := self._evaluations.get(condition)) is None:
            evaluation = self._evaluations[condition] = self._compute(condition)
        return evaluation

    def _compute(self, condition: Condition) -> Evaluation:
        if isinstance(condition, Compare | Cross):
            return self._compare(condition)
        if isinstance(condition, Group):
            parts = [self.evaluate(part) for part in condition.parts]
            join = np.logical_and if condition.kind == "all" else np.logical_or
            return Evaluation(
                join.reduce([part.holds for part in parts]), max(part.last_tie for part in parts)
            )
        if isinstance(condition, NotOnWeekdays):
            return Evaluation(~np.isin(self._weekday, condition.days))
        last = _MINUTES_IN_A_DAY if condition.last is None else condition.last
        return Evaluation((self._minute >= condition.first) & (self._minute <= last))

    def _compare(self, condition: Compare | Cross) -> Evaluation:
        left = self.values(condition.left)
        right = self.values(condition.right) if isinstance(condition.right, Value) else condition.right
        margin = left - right if condition.side == "above" else right - left
        ties = np.flatnonzero(np.abs(margin) <= TIE_TOLERANCE * np.maximum(np.abs(left), _TYPICAL_PRICE))
        lookback_bars = 1 if isinstance(condition, Cross) else condition.streak - 1
        last_tie = int(ties[-1]) + lookback_bars if len(ties) else -1
        # With no losses yet, Backtrader's default RSI divides by zero. Reporting a tie excludes the market.
        indicator = condition.left.of
        if (
            indicator.name == "rsi"
            and not indicator.uses_other_convention
            and (left > _RSI_WITH_NO_LOSSES).any()
        ):
            last_tie = len(self)
        holds = margin > 0
        if isinstance(condition, Cross):
            return Evaluation(holds & (lagged(margin, 1) <= 0), last_tie)
        for back in range(1, condition.streak):
            holds &= lagged(margin, back) > 0
        return Evaluation(holds, last_tie)
