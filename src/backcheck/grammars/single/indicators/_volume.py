"""Defines the indicators of volume."""

import numpy as np

from backcheck.grammars.single.indicators._arrays import lagged, mean, percentage, typical_price
from backcheck.grammars.single.indicators._definition import Data, Definition, Floats

_ON_BALANCE_VOLUME = """\
class OnBalanceVolume(bt.Indicator):
    lines = ("obv",)

    def nextstart(self):
        self.lines.obv[0] = 0

    def next(self):
        change = self.data.close[0] - self.data.close[-1]
        self.lines.obv[0] = self.lines.obv[-1] + ((change > 0) - (change < 0)) * self.data.volume[0]"""
_MONEY_FLOW = """\
class MoneyFlowIndex(bt.Indicator):
    lines = ("mfi",)
    params = dict(period=14)

    def __init__(self):
        price = (self.data.high + self.data.low + self.data.close) / 3
        flow = price * self.data.volume
        inflow = bt.ind.SumN(flow * (price > price(-1)), period=self.p.period)
        outflow = bt.ind.SumN(flow * (price < price(-1)), period=self.p.period)
        self.lines.mfi = 100 * bt.DivByZero(inflow, inflow + outflow, 0.5)"""


def _on_balance_volume(data: Data) -> Floats:
    return np.asarray((np.sign(np.diff(data.close, prepend=data.close[0])) * data.volume).cumsum())


def _money_flow(data: Data, period: int) -> Floats:
    price = typical_price(data)
    flow = np.sign(price - lagged(price, 1)) * price * data.volume
    return percentage(mean(np.maximum(flow, 0), period), mean(np.abs(flow), period))


DEFINITIONS = {
    "volume_average": Definition(
        values=lambda data, period: mean(data.volume, period),
        source="bt.ind.SMA(self.data.volume, period={0})",
        names=["the {0}-{bar} average volume", "the {0}-{bar} mean volume", "the {0}-period SMA of volume"],
        symbols=["SMA(volume, {0})", "avg_volume({0})"],
        is_directional=False,
    ),
    "on_balance_volume": Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=_on_balance_volume,
        source="OnBalanceVolume(self.data)",
        helper_code=_ON_BALANCE_VOLUME,
        names=["the on-balance volume", "the OBV"],
        symbols=["OBV"],
        explanation=[
            "On-balance volume (OBV) is 0 on the first {bar}. It then adds the volume of each {bar} that "
            "closes above the previous close, and subtracts that of each that closes below it.",
            "OBV is a running total from 0: plus the volume when the close rises from the last one, minus "
            "the volume when it falls.",
        ],
    ),
    "money_flow": Definition(
        first_bar=lambda period: period + 1,
        values=_money_flow,
        source="MoneyFlowIndex(self.data, period={0})",
        helper_code=_MONEY_FLOW,
        names=["the {0}-{bar} Money Flow Index", "the {0}-period MFI"],
        symbols=["MFI({0})"],
        explanation=[
            "Money flow is (high + low + close) / 3 times the volume; it is positive if that price rose from "
            "the previous {bar}, and negative if it fell. MFI is the positive flow of {0} {bar}s as a "
            "percentage of both kinds together.",
            "MFI = 100 x inflow / (inflow + outflow), which are plain {0}-{bar} sums of hlc3 x volume over "
            "the {bar}s on which hlc3 rose and fell.",
        ],
        is_oscillator=True,
        centre=50,
    ),
}
