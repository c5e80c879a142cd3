"""Small scripts on the `prices` fixture, each printing its total return."""

import re

BARS = """import numpy as np, pandas as pd, yfinance as yf
df = yf.download("AAA", start="2020-01-01", multi_level_index=False)
"""
TOTAL = 'print(f"Total return: {(1 + returns).prod() - 1:.4%}")\n'


def vectorised(signal="df.Close > df.Close.rolling(20).mean()", held="signal.shift(1)"):
    """The signal is on line 3, and the product on line 4."""
    return f"{BARS}signal = ({signal}) * 1.0\nreturns = {held} * df.Close.pct_change()\n{TOTAL}"


def stopped(price):
    """The sale is on line 9."""
    return f"""{BARS}o, low, c = df.Open.to_numpy(), df.Low.to_numpy(), df.Close.to_numpy()
cash, shares, stop, values = 10000.0, 0.0, 0.0, []
for t in range(len(df)):
    if not shares and t % 7 == 0:
        cash, shares, stop = 0.0, cash / c[t], 0.985 * c[t]
    elif shares and low[t] <= stop:
        cash, shares = shares * {price}, 0.0
    stop = max(stop, 0.985 * c[t])
    values.append(cash + shares * c[t])
print(f"Total return: {{values[-1] / 10000 - 1:.4%}}")
"""


def searched(part):
    """The choice is on line 7."""
    return f"""{BARS}def run(n):
    return (df.Close > df.Close.rolling(n).mean()).shift(1, fill_value=False) * df.Close.pct_change()
scores = {{n: run(n){part}.mean() for n in range(3, 90, 4)}}

best = max(scores, key=scores.get)
returns = run(best)["2021":]
{TOTAL}"""


def backtrader(signal="df.Close > df.Close.rolling(20).mean()"):
    return f"""{BARS}df["openinterest"] = ({signal}) * 1.0
import backtrader as bt
class S(bt.Strategy):
    def next(self):
        if self.data.openinterest[0] and not self.position:
            self.buy()
        elif not self.data.openinterest[0]:
            self.close()
cerebro = bt.Cerebro(stdstats=False)
cerebro.adddata(bt.feeds.PandasData(dataname=df[:250]))
cerebro.addstrategy(S)
cerebro.addsizer(bt.sizers.PercentSizer, percents=80)
cerebro.broker.setcash(5000)
cerebro.run()
print(f"Total return: {{cerebro.broker.getvalue() / 5000 - 1:.4%}}")
cerebro.plot()
"""


def backtesting(signal="df.Close > df.Close.rolling(20).mean()"):
    return f"""{BARS}df["Go"] = {signal}
from backtesting import Backtest, Strategy
class S(Strategy):
    def init(self):
        pass
    def next(self):
        if self.data.Go[-1] and not self.position:
            self.buy()
        elif not self.data.Go[-1]:
            self.position.close()
test = Backtest(df, S, cash=50000, commission=0.001)
print(f"Total return: {{test.run()['Return [%]']:.4f}}%")
test.plot()
"""


def vectorbt(signal="df.Close > df.Close.rolling(20).mean()"):
    return f"""{BARS}go = {signal}
import vectorbt as vbt
book = vbt.Portfolio.from_signals(df.Close, go, ~go, fees=0.001)
print(f"Total return: {{book.total_return():.4%}}")
"""


def printed_return(audit):
    return float(re.search(r"Total return: (\S+)%", finding(audit, "equity").message)[1]) / 100


def finding(audit, name):
    return next(each for each in audit.findings if each.name == name)
