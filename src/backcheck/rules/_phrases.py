"""Indicators and conditions in English."""

from random import Random

from backcheck.rules._conditions import (
    PRICES,
    Compare,
    Condition,
    Cross,
    Group,
    Indicator,
    NotOnWeekdays,
    Value,
    clock,
)

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
_NAMES = {
    "sma": ["the {0}-bar SMA", "SMA({0})", "the {0}-bar simple moving average"],
    "ema": ["the {0}-bar EMA", "EMA({0})", "the {0}-bar exponential moving average"],
    "wma": ["the {0}-bar WMA", "WMA({0})", "the {0}-bar weighted moving average"],
    "rsi": ["the {0}-bar RSI", "RSI({0})"],
    "atr": ["the {0}-bar ATR", "ATR({0})"],
    "roc": ["the {0}-bar rate of change", "ROC({0})"],
    "stddev": ["the {0}-bar standard deviation", "StdDev({0})"],
    "volume_average": ["the {0}-bar average volume", "the {0}-bar mean volume"],
    "highest": ["the {0}-bar highest high"],
    "lowest": ["the {0}-bar lowest low"],
}
_LINE_NAMES = {
    "macd": {"main": "the MACD({0}, {1}, {2}) line", "signal": "the MACD({0}, {1}, {2}) signal line"},
    "stochastic": {"main": "Stochastic({0}, {1}, {2}) %K", "signal": "Stochastic({0}, {1}, {2}) %D"},
    "bollinger": {
        "main": "the middle Bollinger Band({0}, {width:g})",
        "upper": "the upper Bollinger Band({0}, {width:g})",
        "lower": "the lower Bollinger Band({0}, {width:g})",
    },
}
_EMA = (
    "An n-bar EMA gives the newest value the weight 2 / (n + 1), and starts from the plain mean of its "
    "first n values."
)
_WILDER = "Wilder's smoothing (weight 1 / n, starting from the plain mean of the first n)"
_DEFINITIONS = {
    "ema": [_EMA],
    "wma": ["An n-bar WMA weights the closes 1, 2, ..., n, the newest most."],
    "rsi": [f"RSI averages the close-to-close gains and losses with {_WILDER}."],
    "macd": [
        "MACD(a, b, c) is the a-bar EMA of the close less the b-bar EMA; its signal line is the c-bar EMA "
        "of that.",
        _EMA,
    ],
    "bollinger": [
        "Bollinger Bands(n, k) are the n-bar SMA of the close (the middle band), plus and minus k population "
        "standard deviations of those closes."
    ],
    "atr": [f"ATR averages the true range, which first exists on bar 2, with {_WILDER}."],
    "stochastic": [
        "Stochastic(a, b, c) is the slow one: take 100 x (close - lowest low) / (highest high - lowest low) "
        "over a bars; %K is its b-bar SMA, and %D is the c-bar SMA of %K."
    ],
    "roc": ["The n-bar rate of change (ROC) is in percent: 100 x (close / the close n bars earlier - 1)."],
    "stddev": ["The standard deviation is the population one, of the closes."],
}
_SIDES = {"above": ["above", "above", "greater than"], "below": ["below", "below", "less than"]}


def bars(count: int) -> str:
    return f"{count} bar{'s' * (count != 1)}"


def definitions(indicators: list[Indicator]) -> list[str]:
    return list(dict.fromkeys(line for each in indicators for line in _DEFINITIONS.get(each.name, [])))


class Phrases:
    """One description's vocabulary: it names a thing in one way throughout."""

    def __init__(self, draw: Random) -> None:
        self._draw = draw
        self._names = {name: draw.choice(options) for name, options in _NAMES.items()}
        self._sides = {
            side: options[index] for index in [draw.randrange(3)] for side, options in _SIDES.items()
        }

    def value(self, value: Value | float) -> str:
        if not isinstance(value, Value):
            return f"{value:g}"
        name, periods = value.of.name, value.of.periods
        if name in ("highest", "lowest") and value.ago == 1:
            edge = "highest high" if name == "highest" else "lowest low"
            text = (
                f"the {edge} of the previous {periods[0]} bars (a Donchian channel, without the current bar)"
            )
        elif name in PRICES:
            text = (
                f"the previous bar's {name}"
                if value.ago == 1
                else f"the {name}" + f" of {bars(value.ago)} earlier" * bool(value.ago)
            )
        else:
            pattern = _LINE_NAMES[name][value.line] if name in _LINE_NAMES else self._names[name]
            text = pattern.format(
                *periods, width=value.of.width
            ) + f" as it stood {bars(value.ago)} earlier" * bool(value.ago)
        return f"{value.times:g} times " * (value.times != 1) + text

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, Group):
            parts = [
                f"[{self.condition(part)}]" if isinstance(part, Group) else self.condition(part)
                for part in condition.parts
            ]
            return ", and ".join(parts) if condition.kind == "all" else "either " + ", or ".join(parts)
        if isinstance(condition, Cross):
            return f"{self.value(condition.left)} crosses {condition.side} {self.value(condition.right)}"
        if isinstance(condition, Compare):
            return self._comparison(condition)
        if isinstance(condition, NotOnWeekdays):
            return f"the bar is not dated on a {' or a '.join(_DAYS[day] for day in condition.days)}"
        if condition.last is None:
            return f"the bar's timestamp is {clock(condition.first)} or later"
        return (
            f"the bar's timestamp is from {clock(condition.first)} to {clock(condition.last)}, both included"
        )

    def _comparison(self, condition: Compare) -> str:
        left, right, side = (
            self.value(condition.left),
            self.value(condition.right),
            self._sides[condition.side],
        )
        other = condition.right
        if (
            isinstance(other, Value)
            and other.ago
            and Value(other.of, other.line, 0, other.times) == condition.left
        ):
            if other.ago == 1 and other.times == 1 and condition.streak > 1:
                moved = "risen" if condition.side == "above" else "fallen"
                span = f"on each of the last {condition.streak} bars"
                return f"{left} has {moved} from the bar before {span} (the current bar included)"
            right = f"its own value {bars(other.ago)} earlier"
        if condition.streak == 1:
            return f"{left} is {side} {right}"
        span = self._draw.choice(["on each of the last {} bars", "for at least {} bars in a row"]).format(
            condition.streak
        )
        each = "; each bar is compared with its own predecessor" * (
            isinstance(other, Value) and other.ago == 1
        )
        return f"{left} has been {side} {right} {span} (the current bar included{each})"
