"""What the model under test is told, and the files that it may see."""

from backcheck.families.portfolio._answer_key import AnswerKey
from backcheck.grammars.portfolio._market import DAYS, FEWEST_BARS, make_market
from backcheck.grammars.portfolio._rules import CASH, INDEX

SYSTEM_PROMPT = f"""\
You turn a fund's rule book into Python for Backtrader. Reply with code only, in one block of this form:

```python
import backtrader as bt


class TradingStrategy(bt.Strategy):
    def __init__(self):
        ...

    def next(self):
        ...
```

The class is run for you, so load no data and create no Cerebro. It passes if its fills are exactly those \
that the rules give. The broker is set up with {CASH:,} in cash and the rule book's commission. It fills a \
market order at the stock's next open, and refuses one that the cash cannot pay for.

The feeds hold daily open, high, low, close and volume. self.datas[0] is {INDEX}, which has a bar on each of \
{DAYS} days and is never traded. A feed for each stock follows, in the rule book's order and named by its \
symbol, as in self.getdatabyname("ABC"). Each has at least {FEWEST_BARS} bars in all, but only for the days \
on which its stock trades: on other days it stays on its latest bar. Before its first bar its len() is 0, \
and its lines must not be read. Until every feed has a bar and every indicator a value, Backtrader calls \
prenext() in place of next()."""


def public_files(key: AnswerKey) -> dict[str, str]:
    """The first practice market."""
    return {"bars.csv": make_market(key.rules, key.practice[0]).table}
