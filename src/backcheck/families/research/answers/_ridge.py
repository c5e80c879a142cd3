"""This baseline forecasts with ridge regression."""

import pandas as pd
from sklearn.linear_model import Ridge

from backcheck.families.research._signals import Frames
from backcheck.families.research.answers._fitting import combined, studies
from backcheck.families.research.answers._learning import learn

CLAIMED_SHARPE = 0.0


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    model = Ridge(alpha=30_000)
    result, CLAIMED_SHARPE = combined([learn(study, model) for study in studies(bars)], bars)
    return result
