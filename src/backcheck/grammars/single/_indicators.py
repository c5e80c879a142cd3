"""Defines each indicator in one place: its values, its Backtrader code and its English names.

The values are computed with NumPy, which gives an independent check on Backtrader's. As in Backtrader, a line
is one output series of an indicator. A mutant is a copy of a strategy with one deliberate mistake, such as
the wrong kind of smoothing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import ConfigDict, Field, with_config

Period: TypeAlias = Annotated[int, Field(ge=1, le=1000)]
Number: TypeAlias = Annotated[float, Field(ge=-1e6, le=1e6)]
Floats: TypeAlias = npt.NDArray[np.float64]
_Prices: TypeAlias = Mapping[str, Floats]


@with_config(ConfigDict(validate_by_name=True, serialize_by_alias=True))
@dataclass(frozen=True)
class Indicator:
    """An indicator with its parameters, or a plain price such as the close."""

    name: str
    periods: tuple[Period, ...] = ()
    width: Number = 0
    """The width of Bollinger Bands, in standard deviations."""
    uses_other_convention: Annotated[bool, Field(alias="is_rival")] = False
    """True if the indicator is computed by `Definition.other_convention`, as in some mutants."""

    def __post_init__(self) -> None:
        if self.name not in INDICATORS:
            raise ValueError(f"there is no indicator named {self.name!r:.40}")
        if len(self.periods) != self.definition.period_count:
            raise ValueError(f"{self.name} takes {self.definition.period_count} periods")

    @property
    def definition(self) -> "Definition":
        return INDICATORS[self.name]

    @property
    def first_bar(self) -> int:
        return self.definition.first_bar(*self.periods)

    @property
    def convention(self) -> "Convention":
        if self.uses_other_convention and self.definition.other_convention:
            return self.definition.other_convention
        return Convention(self.definition.source)


class Convention(NamedTuple):
    """One way of computing an indicator in Backtrader."""

    source: str
    """The Backtrader expression that builds the indicator."""
    mutation: str | None = None
    """The name of the mutation that switches to this convention, or None if no mutant uses it."""
    helper_code: str = ""
    """A class definition that `source` needs."""


@dataclass(frozen=True, kw_only=True)
class Definition:
    """Everything that the grammar knows about one kind of indicator.

    In `source` and `names`, `{0}`, `{1}` and `{2}` stand for the periods, and `{width}` for the width.
    """

    period_count: int = 1
    """The number of period parameters that it takes."""
    first_bar: Callable[..., int] = lambda period: period
    """Takes the periods, and returns the first bar (counted from 1) on which every line has a value."""
    values: Callable[..., Floats | Sequence[Floats]]
    """Takes the prices, the indicator and its periods, and returns each line, with NaN during warm-up."""
    source: str
    """The Backtrader expression that builds it."""
    other_convention: Convention | None = None
    """A second common way to compute it, such as another starting value or smoothing."""
    lines: Mapping[str, tuple[str, str]] = field(default_factory=lambda: {"main": ("", "")})
    """Maps each line's name to (its Backtrader attribute, the word that replaces `{line}` in `names`)."""
    names: Sequence[str]
    """Its English names, of which a description uses one."""
    previous: str | None = None
    """A special English name for the value one bar ago, such as "the previous bar's close"."""
    explanation: Sequence[str] = ()
    """The sentences that define it in a description."""
    is_oscillator: bool = False
    """True if its values run from 0 to 100."""
    is_directional: bool = True
    """True if a long rule's "above" becomes "below" in the short rule. False for volume and volatility."""
    opposite: str | None = None
    """The indicator to use instead when a long rule is mirrored into a short rule: "low" for "high"."""
    other_average: str | None = None
    """The moving average that a mutant uses by mistake."""


def lagged(values: Floats, bars: int) -> Floats:
    """Shift the values by `bars`, so that each bar gets an earlier bar's value, or NaN."""
    return np.concatenate([np.full(bars, np.nan), values])[: len(values)] if bars else values


def _rolling(values: Floats, period: int, reduce: Callable[..., Floats]) -> Floats:
    padded = np.concatenate([np.full(period - 1, np.nan), values])
    return reduce(sliding_window_view(padded, period), axis=1)


def _mean(values: Floats, period: int) -> Floats:
    return _rolling(values, period, np.mean)


def _weighted_mean(values: Floats, period: int) -> Floats:
    weights = np.arange(1, period + 1)
    return _rolling(values, period, lambda windows, axis: (windows * weights).sum(axis) / weights.sum())


def _deviation(prices: _Prices, indicator: Indicator, period: int) -> Floats:
    ddof = int(indicator.uses_other_convention)
    return _rolling(prices["close"], period, lambda windows, axis: windows.std(axis, ddof=ddof))


def _exponential_average(values: Floats, weight: float, seed_length: int) -> Floats:
    """Return an exponential average that starts from the mean of the first `seed_length` values."""
    start = int(np.isnan(values).sum())
    result = np.full(len(values), np.nan)
    if start + seed_length <= len(values):
        level = float(values[start : start + seed_length].mean())
        levels = [level]
        for value in values[start + seed_length :].tolist():
            level += weight * (value - level)
            levels.append(level)
        result[start + seed_length - 1 :] = levels
    return result


def _ema(values: Floats, indicator: Indicator, period: int) -> Floats:
    """Return an EMA.

    It is seeded with the mean of the first `period` values. The other convention seeds it with the first
    value alone.
    """
    return _exponential_average(values, 2 / (period + 1), 1 if indicator.uses_other_convention else period)


def _wilder(values: Floats, indicator: Indicator, period: int) -> Floats:
    """Return Wilder's smoothing or, by the other convention, a simple moving average."""
    return (
        _mean(values, period)
        if indicator.uses_other_convention
        else _exponential_average(values, 1 / period, period)
    )


def _percentage(part: Floats, whole: Floats) -> Floats:
    """Return `part` as a percentage of `whole`, or 50 where `whole` is 0."""
    return np.asarray(100 * np.divide(part, whole, out=np.full(len(part), 0.5), where=whole != 0))


def _rsi(prices: _Prices, indicator: Indicator, period: int) -> Floats:
    change = prices["close"] - lagged(prices["close"], 1)
    gain, loss = (_wilder(np.maximum(move, 0), indicator, period) for move in (change, -change))
    return _percentage(gain, gain + loss)


def _atr(prices: _Prices, indicator: Indicator, period: int) -> Floats:
    previous_close = lagged(prices["close"], 1)
    return _wilder(
        np.maximum(prices["high"], previous_close) - np.minimum(prices["low"], previous_close),
        indicator,
        period,
    )


def _macd(prices: _Prices, indicator: Indicator, fast: int, slow: int, signal: int) -> Sequence[Floats]:
    macd_line = _ema(prices["close"], indicator, fast) - _ema(prices["close"], indicator, slow)
    return macd_line, _ema(macd_line, indicator, signal)


def _bollinger(prices: _Prices, indicator: Indicator, period: int) -> Sequence[Floats]:
    middle, half_width = (
        _mean(prices["close"], period),
        indicator.width * _deviation(prices, indicator, period),
    )
    return middle, middle + half_width, middle - half_width


def _stochastic(prices: _Prices, _: Indicator, period: int, k_period: int, d_period: int) -> Sequence[Floats]:
    top, bottom = _rolling(prices["high"], period, np.max), _rolling(prices["low"], period, np.min)
    percent_k = _mean(_percentage(prices["close"] - bottom, top - bottom), k_period)
    return percent_k, _mean(percent_k, d_period)


def _price(name: str, *, opposite: str | None = None, is_directional: bool = True) -> Definition:
    return Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=lambda prices, _: prices[name],
        source=f"self.data.{name}",
        names=[f"the {name}"],
        previous=f"the previous bar's {name}",
        is_directional=is_directional,
        opposite=opposite,
    )


def _channel(name: str, price: str, reduce: Callable[..., Floats], *, opposite: str) -> Definition:
    return Definition(
        values=lambda prices, _, period: _rolling(prices[price], period, reduce),
        source=f"bt.ind.{name.title()}(self.data.{price}, period={{0}})",
        names=[f"the {{0}}-bar {name} {price}"],
        previous=f"the {name} {price} of the previous {{0}} bars (a Donchian channel, without the current "
        "bar)",
        opposite=opposite,
    )


_RUNNING_EMA = """\
class RunningEMA(bt.Indicator):
    lines = ("ema",)
    params = dict(period=30)

    def nextstart(self):
        self.lines.ema[0] = self.data[0]

    def next(self):
        weight = 2 / (self.p.period + 1)
        self.lines.ema[0] = self.lines.ema[-1] + weight * (self.data[0] - self.lines.ema[-1])"""
_MACD_CALL_START = "bt.ind.MACD(self.data.close, period_me1={0}, period_me2={1}, period_signal={2}"
_BANDS_CALL_START = "bt.ind.BollingerBands(self.data.close, period={0}, devfactor={width:g}"
_TO_SAMPLE_DEVIATION = " * ({0} / ({0} - 1)) ** 0.5"
_EMA_EXPLANATION = (
    "An n-bar EMA gives the newest value the weight 2 / (n + 1), and starts from the plain mean of its "
    "first n values."
)
_WILDER_EXPLANATION = "Wilder's smoothing (weight 1 / n, starting from the plain mean of the first n)"

PRICES = {
    "open": _price("open"),
    "high": _price("high", opposite="low"),
    "low": _price("low", opposite="high"),
    "close": _price("close"),
    "volume": _price("volume", is_directional=False),
}
INDICATORS = PRICES | {
    "sma": Definition(
        values=lambda prices, _, period: _mean(prices["close"], period),
        source="bt.ind.SMA(self.data.close, period={0})",
        names=["the {0}-bar SMA", "SMA({0})", "the {0}-bar simple moving average"],
        other_average="ema",
    ),
    "ema": Definition(
        values=lambda prices, indicator, period: _ema(prices["close"], indicator, period),
        source="bt.ind.EMA(self.data.close, period={0})",
        other_convention=Convention(
            "RunningEMA(self.data.close, period={0})", "indicator_seed", _RUNNING_EMA
        ),
        names=["the {0}-bar EMA", "EMA({0})", "the {0}-bar exponential moving average"],
        explanation=[_EMA_EXPLANATION],
        other_average="sma",
    ),
    "wma": Definition(
        values=lambda prices, _, period: _weighted_mean(prices["close"], period),
        source="bt.ind.WMA(self.data.close, period={0})",
        names=["the {0}-bar WMA", "WMA({0})", "the {0}-bar weighted moving average"],
        explanation=["An n-bar WMA weights the closes 1, 2, ..., n, the newest most."],
        other_average="ema",
    ),
    "rsi": Definition(
        first_bar=lambda period: period + 1,
        values=_rsi,
        source="bt.ind.RSI(self.data.close, period={0}, safediv=True)",
        other_convention=Convention("bt.ind.RSI_SMA(self.data.close, period={0}, safediv=True)", "smoothing"),
        names=["the {0}-bar RSI", "RSI({0})"],
        explanation=[f"RSI averages the close-to-close gains and losses with {_WILDER_EXPLANATION}."],
        is_oscillator=True,
    ),
    "macd": Definition(
        period_count=3,
        first_bar=lambda fast, slow, signal: max(fast, slow) + signal - 1,
        values=_macd,
        source=_MACD_CALL_START + ")",
        other_convention=Convention(_MACD_CALL_START + ", movav=RunningEMA)", "indicator_seed", _RUNNING_EMA),
        lines={"main": (".macd", "line"), "signal": (".signal", "signal line")},
        names=["the MACD({0}, {1}, {2}) {line}"],
        explanation=[
            "MACD(a, b, c) is the a-bar EMA of the close less the b-bar EMA; its signal line is the c-bar "
            "EMA of that.",
            _EMA_EXPLANATION,
        ],
    ),
    "bollinger": Definition(
        values=_bollinger,
        source=_BANDS_CALL_START + ")",
        other_convention=Convention(_BANDS_CALL_START + _TO_SAMPLE_DEVIATION + ")", "sample_deviation"),
        lines={"main": (".mid", "middle"), "upper": (".top", "upper"), "lower": (".bot", "lower")},
        names=["the {line} Bollinger Band({0}, {width:g})"],
        explanation=[
            "Bollinger Bands(n, k) are the n-bar SMA of the close (the middle band), plus and minus k "
            "population standard deviations of those closes."
        ],
    ),
    "atr": Definition(
        first_bar=lambda period: period + 1,
        values=_atr,
        source="bt.ind.ATR(self.data, period={0})",
        other_convention=Convention("bt.ind.ATR(self.data, period={0}, movav=bt.ind.SMA)", "smoothing"),
        names=["the {0}-bar ATR", "ATR({0})"],
        explanation=[
            f"ATR averages the true range, which first exists on bar 2, with {_WILDER_EXPLANATION}."
        ],
        is_directional=False,
    ),
    "stochastic": Definition(
        period_count=3,
        first_bar=lambda *periods: sum(periods) - 2,
        values=_stochastic,
        source="bt.ind.Stochastic(self.data, period={0}, period_dfast={1}, period_dslow={2})",
        lines={"main": (".percK", "%K"), "signal": (".percD", "%D")},
        names=["Stochastic({0}, {1}, {2}) {line}"],
        explanation=[
            "Stochastic(a, b, c) is the slow one: take 100 x (close - lowest low) / (highest high - lowest "
            "low) over a bars; %K is its b-bar SMA, and %D is the c-bar SMA of %K."
        ],
        is_oscillator=True,
    ),
    "highest": _channel("highest", "high", np.max, opposite="lowest"),
    "lowest": _channel("lowest", "low", np.min, opposite="highest"),
    "roc": Definition(
        first_bar=lambda period: period + 1,
        values=lambda prices, _, period: 100 * (prices["close"] / lagged(prices["close"], period) - 1),
        source="bt.ind.RateOfChange100(self.data.close, period={0})",
        names=["the {0}-bar rate of change", "ROC({0})"],
        explanation=[
            "The n-bar rate of change (ROC) is in percent: 100 x (close / the close n bars earlier - 1)."
        ],
    ),
    "stddev": Definition(
        values=_deviation,
        source="bt.ind.StdDev(self.data.close, period={0})",
        other_convention=Convention("bt.ind.StdDev(self.data.close, period={0})" + _TO_SAMPLE_DEVIATION),
        names=["the {0}-bar standard deviation", "StdDev({0})"],
        explanation=["The standard deviation is the population one, of the closes."],
        is_directional=False,
    ),
    "volume_average": Definition(
        values=lambda prices, _, period: _mean(prices["volume"], period),
        source="bt.ind.SMA(self.data.volume, period={0})",
        names=["the {0}-bar average volume", "the {0}-bar mean volume"],
        is_directional=False,
    ),
}
