"""On which bars a condition holds."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from backcheck.grammars.single._conditions import Compare, Condition, Cross, Group, NotOnWeekdays, Value
from backcheck.grammars.single._indicators import Floats, Indicator, earlier
from backcheck.market import COLUMNS, Bars

TIE = 1e-8
"""Values this close, relative to their size, could be ordered either way by a sound implementation."""


@dataclass(frozen=True)
class Truth:
    bars: npt.NDArray[np.bool_]
    last_tie: int = -1
    """The last bar whose truth rests on a tie."""


class Signals:
    """One market's indicators and conditions, each computed once, since mutants share most of them."""

    def __init__(self, bars: Bars) -> None:
        self._columns = dict(zip(COLUMNS, bars.frame.to_numpy().T, strict=True))
        self.prices: dict[str, list[float]] = {
            name: column.tolist() for name, column in self._columns.items()
        }
        minutes = bars.frame.index.to_numpy().astype("M8[m]").astype(np.int64)
        self._minute, self._weekday = minutes % 1440, (minutes // 1440 + 3) % 7  # 1970 began on a Thursday.
        self._lines: dict[Indicator, dict[str, Floats]] = {}
        self._truths: dict[Condition, Truth] = {}

    def __len__(self) -> int:
        return len(self._minute)

    def values(self, value: Value) -> Floats:
        if (of := value.of) not in self._lines:
            lines = np.atleast_2d(of.definition.values(self._columns, of, *of.periods))
            self._lines[of] = dict(zip(of.definition.lines, lines, strict=True))
        return earlier(self._lines[of][value.line], value.ago) * value.times

    def truth(self, condition: Condition) -> Truth:
        if (truth := self._truths.get(condition)) is None:
            truth = self._truths[condition] = self._evaluate(condition)
        return truth

    def _evaluate(self, condition: Condition) -> Truth:
        if isinstance(condition, Compare | Cross):
            return self._compared(condition)
        if isinstance(condition, Group):
            parts = [self.truth(part) for part in condition.parts]
            join = np.logical_and if condition.kind == "all" else np.logical_or
            return Truth(join.reduce([part.bars for part in parts]), max(part.last_tie for part in parts))
        if isinstance(condition, NotOnWeekdays):
            return Truth(~np.isin(self._weekday, condition.days))
        last = 1440 if condition.last is None else condition.last
        return Truth((self._minute >= condition.first) & (self._minute <= last))

    def _compared(self, condition: Compare | Cross) -> Truth:
        left = self.values(condition.left)
        right = self.values(condition.right) if isinstance(condition.right, Value) else condition.right
        lead = left - right if condition.side == "above" else right - left
        ties = np.flatnonzero(np.abs(lead) <= TIE * np.maximum(np.abs(left), 100))
        reach = 1 if isinstance(condition, Cross) else condition.streak - 1
        last_tie = int(ties[-1]) + reach if len(ties) else -1
        # With no losses yet, Backtrader's RSI divides by zero unless told not to, which no task asks for.
        of = condition.left.of
        if of.name == "rsi" and not of.uses_other_convention and (left > 99.999).any():
            last_tie = len(self)
        holds = lead > 0
        if isinstance(condition, Cross):
            return Truth(holds & (earlier(lead, 1) <= 0), last_tie)
        for back in range(1, condition.streak):
            holds &= earlier(lead, back) > 0
        return Truth(holds, last_tie)
