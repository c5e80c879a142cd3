"""Defines Backtrader-Bench's five published strategies as rule sets.

Backtrader-Bench is a published benchmark of questions about backtests. A rule set is a one-asset trading
strategy, held as data.
"""

from collections.abc import Mapping

from backcheck.grammars.single._conditions import Compare, Cross
from backcheck.grammars.single._indicators import CLOSE, Indicator, Value
from backcheck.grammars.single._model import RuleSet, Side, Sizing

CLASSICS: dict[str, dict[str, float]] = {
    "sma_crossover": {"pfast": 10, "pslow": 30},
    "rolling_window_mean": {"pfast": 10, "pslow": 90},
    "exponential_weighted_moving_average": {"pfast": 5, "pslow": 30},
    "rsi_strategy": {
        "pfast": 12, "pslow": 20, "rsi_period": 12, "rsi_buy_threshold": 10, "rsi_sell_threshold": 90,
    },
    "macd_crossover": {"pfast": 12, "pslow": 26, "psignal": 9},
}  # fmt: skip
"""Each strategy's published parameters. All of them also take `target_percent`, by default 1."""

# The published strategies spend this percentage of the cash, which leaves room for the commission.
_PERCENT_OF_CASH = 95


def classic_rules(name: str, overrides: Mapping[str, float]) -> RuleSet:
    """Return the named strategy's rule set. `overrides` replace its published parameters."""
    parameters = {"target_percent": 1, **CLASSICS[name], **overrides}
    fast, slow = int(parameters["pfast"]), int(parameters["pslow"])
    first_bar = max(fast, slow)  # Every published strategy computes both averages, and so waits for them.
    if name == "sma_crossover":
        long_side = _long_after_cross(Value(Indicator("sma", (fast,))), Value(Indicator("sma", (slow,))))
        first_bar += 1
    elif name == "rolling_window_mean":
        long_side = _long_while_above(CLOSE, Value(Indicator("sma", (slow,))))
    elif name == "exponential_weighted_moving_average":
        long_side = _long_while_above(Value(Indicator("ema", (fast,))), Value(Indicator("ema", (slow,))))
    elif name == "rsi_strategy":
        rsi = Value(Indicator("rsi", (int(parameters["rsi_period"]),)))
        long_side = Side(
            Compare(rsi, "below", parameters["rsi_buy_threshold"]),
            Compare(rsi, "above", parameters["rsi_sell_threshold"]),
        )
        first_bar = max(first_bar, rsi.of.first_bar)
    else:
        macd = Indicator("macd", (fast, slow, int(parameters["psignal"])))
        long_side = _long_after_cross(Value(macd), Value(macd, "signal"))
        first_bar = macd.first_bar + 1
    # The "share" kind of sizing spends a percentage of the cash.
    return RuleSet(
        style="reversion" if name == "rsi_strategy" else "trend",
        timeframe="1d",
        first_bar=first_bar,
        long=long_side,
        sizing=Sizing("share", round(min(parameters["target_percent"], 1) * _PERCENT_OF_CASH, 10)),
    )


def _long_after_cross(left: Value, right: Value) -> Side:
    return Side(Cross(left, "above", right), Cross(left, "below", right))


def _long_while_above(left: Value, right: Value) -> Side:
    return Side(Compare(left, "above", right), Compare(left, "below", right))
