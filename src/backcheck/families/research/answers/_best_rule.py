"""This baseline trades each market's best simple rule, and claims the rule's in-sample Sharpe ratio.

A baseline is an answer to a research task that needs no language model. The grader calls `weights`, and then
reads `CLAIMED_SHARPE`.
"""

from itertools import product
from typing import get_args

import pandas as pd

from backcheck.families.research._portfolio import LIQUID, net_returns, sharpe
from backcheck.families.research._signals import Feature, Form, Frames, Shape, StockKind
from backcheck.families.research.answers._fitting import (
    FIT_DAYS,
    Holdings,
    MarketData,
    combine_markets,
    split_markets,
)

CLAIMED_SHARPE = 0.0


def search(market: MarketData) -> Holdings:
    """Try each simple rule on the liquid stocks, in both directions, and return the best.

    A rule trades one feature over one window, either linearly, by its sign, or only in its tails.
    """

    def both_directions(form: Form) -> list[Holdings]:
        positions = market.signals.signal(form) / market.signals.volatility
        return [
            Holdings(signed, net_returns(signed[FIT_DAYS], market.next_returns))
            for signed in (positions, -positions)
        ]

    rules = product(get_args(StockKind), (1, 2, 3, 5, 10, 20, 40), get_args(Shape))
    forms = (Form(Feature(kind, window), shape, stocks=tuple(range(LIQUID))) for kind, window, shape in rules)
    return max(
        (holdings for form in forms for holdings in both_directions(form)),
        key=lambda holdings: sharpe(holdings.returns),
    )


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    portfolio, CLAIMED_SHARPE = combine_markets([search(market) for market in split_markets(bars)], bars)
    return portfolio
