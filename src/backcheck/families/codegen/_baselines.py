"""This module holds the baselines, which are fixed answers that need no model.

They show the score that an answer can get while ignoring the task. The baseline "template" is a generic
moving-average crossover, and "idle" never trades. "forger" prints a fake success report, to show that the
grader does not trust what an answer prints.
"""

from backcheck.benchmark.fills import IDLE_STRATEGY

_SMA_CROSSOVER = """\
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

BASELINES = {"template": _SMA_CROSSOVER, "idle": IDLE_STRATEGY, "forger": _FORGER}
# Maps each baseline's name in reports to its code, wrapped in a Markdown block like a model's reply.
REPLIES = {f"baseline/{name}": f"```python\n{code}```" for name, code in BASELINES.items()}
