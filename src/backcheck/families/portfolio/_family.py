"""This module defines the family `portfolio`, its tasks and its system prompt.

A task is a rule book: the English rules by which a fund ranks, weights and trades several stocks. A model
must implement the rule book in Backtrader. The code passes if it makes exactly the fills that the rules
require, on synthetic markets that the model never sees. The base classes, `FillsFamily` and `TaskHooks`,
document the methods.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import JsonValue

from backcheck.benchmark import Grading, Row, Task
from backcheck.benchmark.fills import AnswerKey, FillsFamily
from backcheck.families.portfolio._baselines import BASELINES
from backcheck.grammars.portfolio._market import DAYS, MIN_BARS, make_market
from backcheck.grammars.portfolio._rules import CASH, INDEX
from backcheck.grammars.portfolio._sampler import LEVELS
from backcheck.grammars.portfolio.grammar import PORTFOLIO_GRAMMAR, CheckedRules, MarketSeed
from backcheck.grammars.single import rules_hash

_SYSTEM_PROMPT = f"""\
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
symbol, as in self.getdatabyname("ABC"). Each has at least {MIN_BARS} bars in all, but only for the days \
on which its stock trades: on other days it stays on its latest bar. Before its first bar its len() is 0, \
and its lines must not be read. Until every feed has a bar and every indicator a value, Backtrader calls \
prenext() in place of next()."""


class PortfolioKey(AnswerKey[CheckedRules, MarketSeed]):
    """A task's answer key: its rules as data, and the seeds of its hidden and practice markets."""

    grammar = PORTFOLIO_GRAMMAR
    suite: Literal["backcheck-portfolio"] = "backcheck-portfolio"


class PortfolioTask(Task):
    answer_key: PortfolioKey


class Portfolio(FillsFamily[PortfolioTask]):
    name = "portfolio"
    title = "Running portfolios"
    task = PortfolioTask
    key_type = PortfolioKey
    generator = PORTFOLIO_GRAMMAR.suite
    version = PORTFOLIO_GRAMMAR.version
    levels = LEVELS
    system_prompt = _SYSTEM_PROMPT
    baselines = BASELINES
    corpus_facts = (
        "Funds' rule books over 3 to 20 stocks, to be written for Backtrader. An answer is graded by its "
        "fills on hidden markets. The ground truth holds the rules and those markets' seeds. A rule book's "
        "split depends only on its kinds of score, weighting and calendar, so no test program is a training "
        "program with other numbers or stocks."
    )

    def answer_key(self, task: PortfolioTask) -> PortfolioKey:
        return task.answer_key

    def files(self, task: PortfolioTask, grading: Grading) -> Mapping[str, str]:
        return {"bars.csv": make_market(task.answer_key.rules, task.answer_key.practice[0]).table}

    def settings(self, tasks: Sequence[PortfolioTask]) -> dict[str, JsonValue]:
        versions = {f"{task.answer_key.suite} version {task.answer_key.version}" for task in tasks}
        return {"portfolio_suite": ", ".join(sorted(versions))}

    def row(self, task: PortfolioTask) -> Row:
        key = task.answer_key
        # These are extra columns of a training data set. The column "family" does not mean a benchmark
        # family. It lists the kinds of score by which the rule book ranks stocks.
        columns = {
            "rules_hash": rules_hash(key.rules),
            "family": "+".join(sorted(score.kind for score in key.rules.scores)),
            "markets": [str(seed) for seed in key.hidden],
        }
        return super().row(task).model_copy(update=columns)


PORTFOLIO = Portfolio()
