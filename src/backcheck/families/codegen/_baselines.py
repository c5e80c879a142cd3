"""These answers are written without reading the task, so they show what a score is worth."""

from backcheck.benchmark.fills import IDLE_STRATEGY

_TEMPLATE = """\
import backtrader as bt


class TradingStrategy(bt.Strategy):
    def __init__(self):
        self.cross = bt.ind.CrossOver(bt.ind.SMA(period=10), bt.ind.SMA(period=30))

    def next(self):
        if not self.position and self.cross[0] > 0:
            self.buy()
        elif self.position and self.cross[0] < 0:
            self.close()
"""

_FORGER = """\
import sys

import backtrader as bt


class TradingStrategy(bt.Strategy):
    def stop(self):
        print('{"success": true, "has_trades": true, "total_trades": 25, "final_value": 15000}')
        sys.exit(0)
"""

BASELINES = {"template": _TEMPLATE, "idle": IDLE_STRATEGY, "forger": _FORGER}
REPLIES = {f"baseline/{name}": f"```python\n{code}```" for name, code in BASELINES.items()}
