"""What the model under test is told."""

from backcheck.benchmark import Verdict
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._tasks import CodingTask
from backcheck.market import Bars

SYSTEM_PROMPT = f"""\
You write trading strategies in Python for Backtrader. Reply with code only, in one block of this form:

```python
import backtrader as bt


class TradingStrategy(bt.Strategy):
    def __init__(self):
        ...  # indicators

    def next(self):
        ...  # orders
```

The class is run for you, so load no data and create no Cerebro. It gets one feed, self.data, with open, \
high, low, close and volume, on the exchange's local time. Cash is {CASH:,}, commission is {COMMISSION:.1%}, \
and an order with no size is for one unit. The strategy must open at least one trade."""


def task_prompt(task: CodingTask, bars: Bars) -> str:
    if task.answer_key:
        return task.description
    instrument = f" of {task.symbol}" if task.symbol == bars.symbol else ""
    return f"{task.description}\n\nThe feed holds {bars.timeframe} bars{instrument}."


def feedback(verdict: Verdict) -> str:
    """What the model is told before its next turn: the stage, the kind of failure, its line and a hint."""
    stages = {
        "compile": verdict.compiled,
        "backtest": verdict.ran,
        "trade": verdict.traded,
        "judge" if verdict.faithful is None else "fills": False,
    }
    stage = next(name for name, passed in stages.items() if not passed)
    lines = [f"Your strategy failed at the {stage} stage ({verdict.failure}).", verdict.detail]
    if verdict.code and verdict.line:
        source = verdict.code.split("\n")[verdict.line - 1 : verdict.line]
        lines += [f"Line {verdict.line} reads: {text.strip()[:300]}" for text in source]
    return "\n".join([*lines, f"Hint: {verdict.hint}", "Reply with the whole corrected program."])
