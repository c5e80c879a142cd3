"""This baseline forecasts with gradient-boosted trees, which can learn an effect's conditions."""

import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from backcheck.families.research._signals import Frames
from backcheck.families.research.answers._fitting import combined, studies
from backcheck.families.research.answers._learning import learn

CLAIMED_SHARPE = 0.0


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    model = HistGradientBoostingRegressor(
        learning_rate=0.05, max_iter=30, max_depth=3, min_samples_leaf=500, max_bins=15, early_stopping=False
    )
    result, CLAIMED_SHARPE = combined([learn(study, model) for study in studies(bars)], bars)
    return result
