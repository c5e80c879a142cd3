"""Indicators and conditions as Backtrader expressions."""

from backcheck.rules._conditions import (
    PRICES,
    Compare,
    Condition,
    Cross,
    Group,
    Indicator,
    NotOnWeekdays,
    Value,
)

FIRST_VALUE_EMA = """\
class RunningEMA(bt.Indicator):
    lines = ("ema",)
    params = dict(period=30)

    def nextstart(self):
        self.lines.ema[0] = self.data[0]

    def next(self):
        weight = 2 / (self.p.period + 1)
        self.lines.ema[0] = self.lines.ema[-1] + weight * (self.data[0] - self.lines.ema[-1])"""

_CALLS = {
    "sma": "bt.ind.SMA(self.data.close, period={0})",
    "ema": "bt.ind.EMA(self.data.close, period={0})",
    "wma": "bt.ind.WMA(self.data.close, period={0})",
    "rsi": "bt.ind.RSI(self.data.close, period={0}, safediv=True)",
    "macd": "bt.ind.MACD(self.data.close, period_me1={0}, period_me2={1}, period_signal={2})",
    "bollinger": "bt.ind.BollingerBands(self.data.close, period={0}, devfactor={width:g})",
    "atr": "bt.ind.ATR(self.data, period={0})",
    "stochastic": "bt.ind.Stochastic(self.data, period={0}, period_dfast={1}, period_dslow={2})",
    "highest": "bt.ind.Highest(self.data.high, period={0})",
    "lowest": "bt.ind.Lowest(self.data.low, period={0})",
    "roc": "bt.ind.RateOfChange100(self.data.close, period={0})",
    "stddev": "bt.ind.StdDev(self.data.close, period={0})",
    "volume_average": "bt.ind.SMA(self.data.volume, period={0})",
}
_SAMPLE = " * ({0} / ({0} - 1)) ** 0.5"
_RIVAL_CALLS = {
    "ema": "RunningEMA(self.data.close, period={0})",
    "rsi": "bt.ind.RSI_SMA(self.data.close, period={0}, safediv=True)",
    "macd": _CALLS["macd"][:-1] + ", movav=RunningEMA)",
    "bollinger": _CALLS["bollinger"][:-1] + _SAMPLE + ")",
    "atr": "bt.ind.ATR(self.data, period={0}, movav=bt.ind.SMA)",
    "stddev": _CALLS["stddev"] + _SAMPLE,
}
_LINES = {
    "macd": {"main": ".macd", "signal": ".signal"},
    "stochastic": {"main": ".percK", "signal": ".percD"},
    "bollinger": {"main": ".mid", "upper": ".top", "lower": ".bot"},
}


class Expressions:
    """Names a rule set's indicators, and writes expressions over them."""

    def __init__(self, indicators: list[Indicator]) -> None:
        self._names: dict[Indicator, str] = {}
        for indicator in indicators:
            name = "self." + "_".join([indicator.name, *map(str, indicator.periods)])
            self._names[indicator] = name + (f"_{len(self._names)}" if name in self._names.values() else "")

    def definitions(self) -> list[str]:
        calls = {
            each: (_CALLS | _RIVAL_CALLS if each.is_rival else _CALLS)[each.name] for each in self._names
        }
        return [
            f"{self._names[each]} = {call.format(*each.periods, width=each.width)}"
            for each, call in calls.items()
        ]

    def value(self, value: Value | float, back: int | str = 0) -> str:
        """`back` is a number of further bars, or the name of a variable that holds one."""
        if not isinstance(value, Value):
            return f"{value:g}"
        name = value.of.name
        line = (
            f"self.data.{name}"
            if name in PRICES
            else self._names[value.of] + _LINES.get(name, {}).get(value.line, "")
        )
        index = -value.ago - back if isinstance(back, int) else f"-{back} - {value.ago}".removesuffix(" - 0")
        return f"{value.times:g} * " * (value.times != 1) + f"{line}[{index}]"

    def condition(self, condition: Condition) -> list[str]:
        """The lines of an expression, to be put in brackets if there are several."""
        if isinstance(condition, Cross):
            sign, before = (">", "<=") if condition.side == "above" else ("<", ">=")
            return [self._comparison(condition, sign, 0), f"and {self._comparison(condition, before, 1)}"]
        if isinstance(condition, Compare):
            sign = ">" if condition.side == "above" else "<"
            if condition.streak == 1:
                return [self._comparison(condition, sign, 0)]
            return [f"all({self._comparison(condition, sign, 'ago')} for ago in range({condition.streak}))"]
        if isinstance(condition, Group):
            return self._group(condition)
        if isinstance(condition, NotOnWeekdays):
            return [f"self.data.datetime.date(0).weekday() not in {list(condition.days)}"]
        first, now = f"time{divmod(condition.first, 60)}", "self.data.datetime.time(0)"
        return [
            f"{now} >= {first}"
            if condition.last is None
            else f"{first} <= {now} <= time{divmod(condition.last, 60)}"
        ]

    def _comparison(self, condition: Compare | Cross, sign: str, back: int | str) -> str:
        return f"{self.value(condition.left, back)} {sign} {self.value(condition.right, back)}"

    def _group(self, group: Group) -> list[str]:
        lines: list[str] = []
        for part in group.parts:
            inner = self.condition(part)
            if len(inner) > 1 and not (isinstance(part, Cross) and group.kind == "all"):
                inner = ["(", *(f"    {line}" for line in inner), ")"]
            joiner = "" if not lines else "and " if group.kind == "all" else "or "
            lines += [joiner + inner[0], *inner[1:]]
        return lines
