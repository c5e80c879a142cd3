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
# The market's return, which is the mean over all stocks on a day, is mostly noise. So the targets are partly
# demeaned: target = stock's return - MARKET_FRACTION_REMOVED * market's return.
MARKET_FRACTION_REMOVED = 0.7
FEATURES = [
    *(Feature(kind, window) for kind, window in product((*get_args(StockKind), "market"), (1, 3, 10, 40))),
    *(Feature("weekday", which=(day,)) for day in range(5)),
    Feature("turn_of_month"),
]


def fit_and_trade(market: MarketData, model: Any) -> Holdings:
    """Fit a scikit-learn regressor, and trade its forecast if it does well on the held-out days.

    The model is first fitted on `TRAINING` and traded on `HELD_OUT`. If it does well, it is refitted on both
    periods together (`FIT_DAYS`), and that second fit gives the weights. The result's `returns` are the first
    fit's held-out returns. An answer must state the Sharpe ratio that it expects, and computes it from them.
    """
    scores = np.stack([market.signals.score(feature) for feature in FEATURES], axis=-1)
    market_return = market.scaled_next_returns.mean(axis=1, keepdims=True)
    targets = market.scaled_next_returns - MARKET_FRACTION_REMOVED * market_return

    def fit_and_forecast(training_days: slice) -> Floats:
        """Fit the model on `training_days`, and return its forecast for every day and stock."""
        model.fit(scores[training_days].reshape(-1, len(FEATURES)), targets[training_days].ravel())
        return np.asarray(model.predict(scores.reshape(-1, len(FEATURES))).reshape(len(scores), -1))

    held_out_returns = market.trade(fit_and_forecast(TRAINING), HELD_OUT).returns
    if sharpe(held_out_returns) <= MIN_HELD_OUT_SHARPE:
        return market.stay_out(HELD_OUT)
    return Holdings(market.trade(fit_and_forecast(FIT_DAYS)).weights, held_out_returns)
