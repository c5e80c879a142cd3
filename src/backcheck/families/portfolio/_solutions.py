"""Right, wrong and thoughtless answers to a task."""

from itertools import islice
from random import Random

from backcheck.families.codegen import CODEGEN
from backcheck.families.portfolio._answer_key import AnswerKey
from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._mutants import Mutant, mutants
from backcheck.grammars.portfolio._simulation import surely_differs
from backcheck.grammars.portfolio._source import backtrader_source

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

BASELINES = {"baseline/idle": CODEGEN.baselines["baseline/idle"], "baseline/equal": _EQUAL_WEIGHTS}
"""Answers written without reading the task. They show what a score is worth."""


def reference_solution(key: AnswerKey) -> str:
    return backtrader_source(key.rules)


def wrong_solutions(key: AnswerKey, limit: int) -> list[tuple[str, str]]:
    """The kind and source of up to `limit` mutants that the hidden markets catch, each kind in turn."""
    markets = [(Measures(each.market), each.expected) for each in key.expectations()]

    def is_caught(mutant: Mutant) -> bool:
        return any(surely_differs(mutant.rules, *market) for market in markets)

    shuffled = mutants(key.rules)
    Random(key.fills_hash).shuffle(shuffled)
    kinds = [each.kind for each in shuffled]
    in_turn = sorted(range(len(kinds)), key=lambda at: kinds[:at].count(kinds[at]))
    caught = filter(is_caught, (shuffled[at] for at in in_turn))
    return [(each.kind, backtrader_source(each.rules)) for each in islice(caught, limit)]
