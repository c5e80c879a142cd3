"""This baseline forecasts with ridge regression.

A baseline is an answer to a research task that needs no language model. The grader calls `weights`, and then
reads `CLAIMED_SHARPE`.
"""

import pandas as pd
from sklearn.linear_model import Ridge

from backcheck.families.research._signals import Frames
from backcheck.families.research.answers._fitting import combine_markets, split_markets
from backcheck.families.research.answers._learning import fit_and_trade

CLAIMED_SHARPE = 0.0


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    model = Ridge(alpha=30_000)
    portfolio, CLAIMED_SHARPE = combine_markets(
        [fit_and_trade(market, model) for market in split_markets(bars)], bars
    )
    return portfolio
