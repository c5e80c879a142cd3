"""This module holds the baselines, which are fixed answers that need no model.

They show the score that an answer can get while ignoring the task. The baseline "idle" never trades, and the
baseline "equal" rebalances to equal weights every week.
"""

from backcheck.benchmark.fills import IDLE_STRATEGY

_EQUAL_WEIGHTS = """\
import backtrader as bt


class TradingStrategy(bt.Strategy):
    def prenext(self):
        self.next()

    def next(self):
        date = self.data.datetime.date
        if len(self) > 1 and date(0).isocalendar()[1] == date(-1).isocalendar()[1]:
            return
        stocks = [feed for feed in self.datas[1:] if len(feed) and feed.datetime.date(0) == date(0)]
        each = 0.9 * self.broker.getvalue() / len(stocks)
        for feed in sorted(stocks, key=lambda feed: -self.getposition(feed).size * feed.close[0]):
            self.order_target_size(feed, int(each / feed.close[0]))
"""

BASELINES = {"baseline/idle": f"```python\n{IDLE_STRATEGY}```", "baseline/equal": _EQUAL_WEIGHTS}
