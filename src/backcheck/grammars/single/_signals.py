"""Evaluates a strategy's entry and exit conditions on every bar of a market.

It also reports ties: comparisons so close that floating-point rounding could decide them. A market with a tie
is not used for grading.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from backcheck.grammars.single._conditions import (
    BARS_TODAY,
    Calendar,
    Compare,
    Condition,
    Cross,
    DateIn,
    EarlierToday,
    EveryNthBar,
    FirstBarOf,
    Group,
    NotOnWeekdays,
    Pattern,
    Recently,
    lookback,
    operands,
    parts_of,
)
from backcheck.grammars.single._indicators import Indicator, Value, with_inputs
from backcheck.grammars.single.indicators import (
    EPOCH_WEEKDAY,
    MINUTES_IN_A_DAY,
    Data,
    Floats,
    lagged,
    latest,
    on_higher_timeframe,
    period_starts,
)
from backcheck.market import COLUMNS, Bars

TIE_TOLERANCE = 1e-8
"""Two values within this relative tolerance are tied: a correct program could order them either way."""
# A value near 0, such as a MACD, is a difference of prices, and has rounding errors as large as a price's.
# The tolerance is therefore multiplied by this price whenever the value itself is smaller.
_TYPICAL_PRICE = 100
# An RSI above this is treated as 100, which means that its average loss is 0.
_RSI_WITH_NO_LOSSES = 99.999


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
        columns = dict(zip(COLUMNS, bars.frame.to_numpy().T, strict=True))
        self.prices: dict[str, list[float]] = {name: column.tolist() for name, column in columns.items()}
        opens, highs, lows, closes, volumes = columns.values()
        minutes = bars.frame.index.to_numpy().astype("M8[m]").astype(np.int64)
        self._data = Data(opens, highs, lows, closes, volumes, minutes)
        self._lines: dict[Indicator, dict[str, Floats]] = {}
        """Each indicator's output series, by name."""
        self._evaluations: dict[Condition, Evaluation] = {}

    def __len__(self) -> int:
        return len(self._data.close)

    def values(self, value: Value) -> Floats:
        """Return the value on each bar, with NaN where it does not exist."""
        if (lines := self._lines.get(indicator := value.of)) is None:
            lines = dict(zip(indicator.definition.lines, self._compute_lines(indicator), strict=True))
            self._lines[indicator] = lines
        return lagged(lines[value.line], value.ago) * value.times

    def evaluate(self, condition: Condition) -> Evaluation:
        if (evaluation := self._evaluations.get(condition)) is None:
            evaluation = self._evaluations[condition] = self._compute(condition)
        return evaluation

    def _compute_lines(self, indicator: Indicator) -> Sequence[Floats]:
        definition, inputs = indicator.definition, [self.values(value) for value in indicator.inputs]

        def compute(bars: Data) -> Sequence[Floats]:
            data = bars._replace(
                inputs=inputs or [getattr(bars, definition.default_input)],
                width=indicator.width,
                uses_other_convention=indicator.uses_other_convention,
            )
            with np.errstate(divide="ignore", invalid="ignore"):  # Real prices can stand still.
                return list(np.atleast_2d(definition.values(data, *indicator.periods)))

        if indicator.timeframe:
            return on_higher_timeframe(
                self._data, indicator.timeframe, compute, reads_unfinished=indicator.reads_unfinished_bar
            )
        return compute(self._data)

    def _compute(self, condition: Condition) -> Evaluation:
        if isinstance(condition, Compare | Cross):
            return self._compare(condition)
        if isinstance(condition, Calendar):
            return Evaluation(self._on_calendar(condition))
        if isinstance(condition, Pattern):
            return self._pattern(condition)
        if isinstance(condition, Recently):
            return self._recently(condition)
        if isinstance(condition, EarlierToday):
            return self._earlier_today(condition)
        parts = [self.evaluate(part) for part in condition.parts]
        if isinstance(condition, Group):
            needed = len(parts) if condition.kind == "all" else 1
        else:
            needed = condition.at_least
        holds = np.sum([part.holds for part in parts], axis=0) >= needed
        return Evaluation(holds, max(part.last_tie for part in parts))

    def _pattern(self, pattern: Pattern) -> Evaluation:
        # Equal prices in the feed are common, and a pattern's explanation settles them, so they are no tie.
        parts = parts_of(pattern.meaning) or [pattern.meaning]
        ties = [self.evaluate(part).last_tie for part in parts if not _compares_plain_prices(part)]
        return Evaluation(self.evaluate(pattern.meaning).holds, max(ties, default=-1))

    def _recently(self, condition: Recently) -> Evaluation:
        inner = self.evaluate(condition.condition)
        window = np.concatenate([np.zeros(condition.ago), np.ones(condition.bars)])
        counts = np.convolve(inner.holds, window)[: len(self)]
        last_tie = inner.last_tie + lookback(condition) if inner.last_tie >= 0 else -1
        return Evaluation(counts >= condition.at_least, last_tie)

    def _earlier_today(self, condition: EarlierToday) -> Evaluation:
        inner, bars_today = self.evaluate(condition.condition), self.values(BARS_TODAY)
        last_held = latest(np.concatenate([[False], inner.holds[:-1]])) - 1
        holds = last_held > np.arange(len(self)) - bars_today
        return Evaluation(holds, inner.last_tie + int(bars_today.max()) if inner.last_tie >= 0 else -1)

    def _on_calendar(self, condition: Calendar) -> npt.NDArray[np.bool_]:
        minutes = self._data.minutes
        if isinstance(condition, FirstBarOf):
            return period_starts(minutes, condition.period) & (np.arange(len(self)) > 0)
        if isinstance(condition, EveryNthBar):
            return np.asarray(np.arange(1, len(self) + 1) % condition.bars == 0)
        if isinstance(condition, NotOnWeekdays):
            return ~np.isin(self._date_part("weekday"), condition.days)
        if isinstance(condition, DateIn):
            numbers = self._date_part(condition.unit)
            join = np.logical_and if condition.start <= condition.end else np.logical_or
            return np.asarray(join(numbers >= condition.start, numbers <= condition.end))
        minute = minutes % MINUTES_IN_A_DAY
        last = MINUTES_IN_A_DAY if condition.last is None else condition.last
        return (minute >= condition.first) & (minute <= last)

    def _date_part(self, unit: str) -> npt.NDArray[np.int64]:
        days = self._data.minutes // MINUTES_IN_A_DAY
        if unit == "weekday":
            return (days + EPOCH_WEEKDAY) % 7
        months = days.astype("M8[D]").astype("M8[M]")
        if unit == "month":
            return months.astype(np.int64) % 12 + 1
        return days - months.astype("M8[D]").astype(np.int64) + 1

    def _compare(self, condition: Compare | Cross) -> Evaluation:
        left = self.values(condition.left)
        right = self.values(condition.right) if isinstance(condition.right, Value) else condition.right
        margin = left - right if condition.side == "above" else right - left
        ties = np.flatnonzero(np.abs(margin) <= TIE_TOLERANCE * np.maximum(np.abs(left), _TYPICAL_PRICE))
        last_tie = int(ties[-1]) + lookback(condition) if len(ties) else -1
        if any(map(self._divides_by_zero, with_inputs(value.of for value in operands(condition)))):
            last_tie = len(self)  # Reporting a tie excludes the market.
        holds = margin > 0
        if isinstance(condition, Cross):
            return Evaluation(holds & (lagged(margin, 1) <= 0), last_tie)
        for back in range(1, condition.streak):
            holds &= lagged(margin, back) > 0
        return Evaluation(holds, last_tie)

    def _divides_by_zero(self, indicator: Indicator) -> bool:
        """Return whether this is an RSI with no losses yet, on which Backtrader's default RSI fails."""
        if indicator.name != "rsi" or indicator.uses_other_convention or indicator.timeframe:
            return False
        return bool((self.values(Value(indicator)) > _RSI_WITH_NO_LOSSES).any())


def _compares_plain_prices(condition: Condition) -> bool:
    return [value.of.is_price and value.times == 1 for value in operands(condition)] == [True, True]
