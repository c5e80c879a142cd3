"""Defines the plain prices, the prices that are derived from one bar, and the parts of a candle."""

from collections.abc import Callable, Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import typical_price
from backcheck.grammars.single.indicators._definition import Convention, Data, Definition, Floats, Line


def _price(name: str, *synonyms: str, opposite: str | None = None) -> Definition:
    return Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=lambda data: getattr(data, name),
        source=f"self.data.{name}",
        on_timeframe=Convention(f'bars[-1]["{name}"]'),
        names=[f"the {name}", *synonyms],
        symbols=[name, name.title()],
        previous=f"the previous {{bar}}'s {name}",
        is_directional=name != "volume",
        opposite=opposite,
    )


def _candle_part(
    part: str,
    values: Callable[[Data], Floats],
    source: str,
    meanings: Sequence[str],
    opposite: str | None = None,
) -> Definition:
    return Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=values,
        source=source,
        names=[f"the {{bar}}'s {part}", f"the size of the {part}"],
        symbols=[part.replace(" ", "_")],
        previous=f"the previous {{bar}}'s {part}",
        explanation=[f"A {{bar}}'s {part} is {meanings[0]}.", f"By {part} I mean {meanings[1]}."],
        is_directional=False,
        opposite=opposite,
    )


def _heikin_ashi(data: Data) -> Sequence[Floats]:
    closes = (data.open + data.high + data.low + data.close) / 4
    opens = [(data.open[0] + data.close[0]) / 2]
    for close in closes[:-1].tolist():
        opens.append((opens[-1] + close) / 2)
    return closes, np.array(opens)


PRICES = {
    "open": _price("open", "the opening price"),
    "high": _price("high", "the {bar}'s high", opposite="low"),
    "low": _price("low", "the {bar}'s low", opposite="high"),
    "close": _price("close", "the closing price"),
    "volume": _price("volume", "the traded volume"),
}
DEFINITIONS = PRICES | {
    "midpoint": Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=lambda data: (data.high + data.low) / 2,
        source="(self.data.high + self.data.low) / 2",
        names=["the {bar}'s midpoint", "the median price"],
        symbols=["hl2", "HL2"],
        explanation=[
            "The midpoint or median price (hl2) is (high + low) / 2.",
            "HL2, a {bar}'s midpoint or median price, lies halfway between its high and its low.",
        ],
    ),
    "typical_price": Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=typical_price,
        source="(self.data.high + self.data.low + self.data.close) / 3",
        names=["the typical price"],
        symbols=["hlc3", "HLC3"],
        explanation=[
            "The typical price (hlc3) is (high + low + close) / 3.",
            "HLC3, the typical price, averages a {bar}'s high, low and close.",
        ],
    ),
    "range": _candle_part(
        "range",
        lambda data: data.high - data.low,
        "self.data.high - self.data.low",
        ["its high minus its low", "high - low of the one {bar}, with no regard to gaps"],
    ),
    "body": _candle_part(
        "body",
        lambda data: np.abs(data.close - data.open),
        "abs(self.data.close - self.data.open)",
        ["the distance between its open and its close", "abs(close - open)"],
    ),
    "upper_wick": _candle_part(
        "upper wick",
        lambda data: data.high - np.maximum(data.open, data.close),
        "self.data.high - bt.Max(self.data.open, self.data.close)",
        ["the distance from the top of its body up to its high", "high - max(open, close)"],
        opposite="lower_wick",
    ),
    "lower_wick": _candle_part(
        "lower wick",
        lambda data: np.minimum(data.open, data.close) - data.low,
        "bt.Min(self.data.open, self.data.close) - self.data.low",
        ["the distance from the bottom of its body down to its low", "min(open, close) - low"],
        opposite="upper_wick",
    ),
    "close_location": Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=lambda data: 100 * (data.close - data.low) / (data.high - data.low),
        source="100 * (self.data.close - self.data.low) / (self.data.high - self.data.low)",
        names=["the internal bar strength", "the close's position within the {bar}"],
        symbols=["IBS"],
        explanation=[
            "The internal bar strength (IBS) is the close's position: 100 x (close - low) / (high - low).",
            "IBS, or internal bar strength, places the close on a scale from 0 at the {bar}'s low to 100 at "
            "its high.",
        ],
        is_oscillator=True,
        centre=50,
    ),
    "heikin_ashi": Definition(
        period_count=0,
        first_bar=lambda: 2,
        values=_heikin_ashi,
        source="bt.ind.HeikinAshi(self.data)",
        lines={"main": Line(".ha_close", "close"), "open": Line(".ha_open", "open")},
        names=["the Heikin-Ashi {line}", "the {line} of the Heikin-Ashi candle"],
        symbols=["HeikinAshi.{line}", "Heikin-Ashi {line}"],
        explanation=[
            "A Heikin-Ashi close is the mean of the open, high, low and close. Its open is the mean of the "
            "previous Heikin-Ashi open and close, and at first that of the real open and close."
        ],
    ),
}
