"""Defines the indicators that combine two series, as in "the SMA less twice the ATR"."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from backcheck.grammars.single.indicators._definition import Definition, Floats


def _operation(
    operate: Callable[[Floats, Floats], Floats], source: str, symbol: str, names: Sequence[str]
) -> Definition:
    return Definition(
        period_count=0,
        input_counts=(2,),
        first_bar=lambda: 1,
        values=lambda data: operate(*data.inputs),
        source=source,
        names=names,
        symbols=[symbol],
    )


DEFINITIONS = {
    "sum": _operation(
        np.add,
        "{input} + {input2}",
        "({input} + {input2})",
        ["the sum of {input} and {input2}", "the value of {input} plus {input2}"],
    ),
    "difference": _operation(
        np.subtract,
        "{input} - {input2}",
        "({input} - {input2})",
        ["the value of {input} minus {input2}", "the result of subtracting {input2} from {input}"],
    ),
    "product": _operation(
        np.multiply, "{input} * {input2}", "({input} * {input2})", ["the product of {input} and {input2}"]
    ),
    "ratio": _operation(
        np.divide, "{input} / {input2}", "({input} / {input2})", ["the ratio of {input} to {input2}"]
    ),
    "percent_of": replace(
        _operation(
            lambda part, whole: 100 * part / whole,
            "100 * {input} / {input2}",
            "({input} as % of {input2})",
            ["the size of {input} as a percentage of {input2}"],
        ),
        is_percent=True,
    ),
    "distance": replace(
        _operation(
            lambda first, second: np.abs(first - second),
            "abs({input} - {input2})",
            "abs({input} - {input2})",
            ["the distance between {input} and {input2}", "the absolute gap between {input} and {input2}"],
        ),
        is_directional=False,
    ),
    "higher": replace(
        _operation(
            np.maximum,
            "bt.Max({input}, {input2})",
            "max({input}, {input2})",
            ["the higher of {input} and {input2}", "the greater of {input} and {input2}"],
        ),
        opposite="lower",
        mistaken_for="lower",
    ),
    "lower": replace(
        _operation(
            np.minimum,
            "bt.Min({input}, {input2})",
            "min({input}, {input2})",
            ["the lower of {input} and {input2}", "the lesser of {input} and {input2}"],
        ),
        opposite="higher",
        mistaken_for="higher",
    ),
    "retracement": Definition(
        period_count=0,
        input_counts=(2,),
        first_bar=lambda: 1,
        values=lambda data: np.average(data.inputs, axis=0, weights=[data.width, 100 - data.width]),
        source="{input2} - {width:g} / 100 * ({input2} - {input})",
        names=[
            "the {width:g}% retracement of the move from {input} to {input2}",
            "the {width:g}% Fibonacci retracement drawn from {input} to {input2}",
        ],
        symbols=["fib({width:g}%, from {input} to {input2})"],
        explanation=[
            "A retracement of the move from A to B lies that percentage of the way back from B towards A.",
            "Fibonacci levels are measured back from the end of the move: 0% is the second point named, and "
            "100% the first.",
            "For a fib from A to B at p%, the level is B - (B - A) x p / 100.",
        ],
    ),
}
