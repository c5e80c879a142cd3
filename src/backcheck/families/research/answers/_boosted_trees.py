"""This baseline forecasts with gradient-boosted trees, which can learn an effect's conditions.

A baseline is an answer to a research task that needs no language model. The grader calls `weights`, and then
reads `CLAIMED_SHARPE`.
"""

import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from backcheck.families.research._signals import Frames
from backcheck.families.research.answers._fitting import combine_markets, split_markets
from backcheck.families.research.answers._learning import fit_and_trade

CLAIMED_SHARPE = 0.0


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    model = HistGradientBoostingRegressor(
        learning_rate=0.05, max_iter=30, max_depth=3, min_samples_leaf=500, max_bins=15, early_stopping=False
    )
    portfolio, CLAIMED_SHARPE = combine_markets(
        [fit_and_trade(market, model) for market in split_markets(bars)], bars
    )
    return portfolio
