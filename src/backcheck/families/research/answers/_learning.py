"""Fits a regressor on standard features, and trades a market only if the fit works on held-out days."""

from itertools import product
from typing import Any, get_args

import numpy as np

from backcheck.families.research._portfolio import SHOWN_DAYS, sharpe
from backcheck.families.research._signals import Feature, Floats, StockKind
from backcheck.families.research.answers._fitting import FIT_DAYS, Holdings, MarketData

# The model is trained on the first seven years, and checked on the last three.
TRAINING = slice(0, SHOWN_DAYS * 7 // 10)
HELD_OUT = slice(TRAINING.stop, SHOWN_DAYS - 1)
# About one standard error of a Sharpe ratio that is measured over three years.
MIN_HELD_OUT_SHARPE = 0.6
# The stocks' mean return on a day is mostly noise, so this fraction of that mean is subtracted from each
# stock's return before fitting.
MARKET_FRACTION_REMOVED = 0.7
FEATURES = [
    *(Feature(kind, window) for kind, window in product((*get_args(StockKind), "market"), (1, 3, 10, 40))),
    *(Feature("weekday", which=(day,)) for day in range(5)),
    Feature("turn_of_month"),
]


def fit_and_trade(market: MarketData, model: Any) -> Holdings:
    """Fit a scikit-learn regressor, and trade its forecast if it does well on the held-out days.

    The weights come from a refit on all days shown. The returns, which set the claimed Sharpe ratio, come
    from the held-out days alone.
    """
    scores = np.stack([market.signals.score(feature) for feature in FEATURES], axis=-1)
    market_return = market.scaled_next_returns.mean(axis=1, keepdims=True)
    targets = market.scaled_next_returns - MARKET_FRACTION_REMOVED * market_return

    def forecast(days: slice) -> Floats:
        model.fit(scores[days].reshape(-1, len(FEATURES)), targets[days].ravel())
        return np.asarray(model.predict(scores.reshape(-1, len(FEATURES))).reshape(len(scores), -1))

    held_out_returns = market.trade(forecast(TRAINING), HELD_OUT).returns
    if sharpe(held_out_returns) <= MIN_HELD_OUT_SHARPE:
        return market.stay_out(HELD_OUT)
    return Holdings(market.trade(forecast(FIT_DAYS)).weights, held_out_returns)
