"""Fits a model on common features, and trades a market only if the model holds up on held-out days."""

from itertools import product
from typing import Any, get_args

import numpy as np

from backcheck.families.research._portfolio import SHOWN_DAYS, sharpe
from backcheck.families.research._signals import Feature, Floats, StockKind
from backcheck.families.research.answers._fitting import FITTED, Book, Study

# The model is trained on the first seven years, and checked on the last three.
TRAINING = slice(0, SHOWN_DAYS * 7 // 10)
HELD_OUT = slice(TRAINING.stop, SHOWN_DAYS - 1)
# About one standard error of a Sharpe ratio that is measured over three years.
MIN_HELD_OUT_SHARPE = 0.6
# Most of the return that the stocks have in common is noise, so this share of it is removed.
COMMON_SHARE_REMOVED = 0.7
FEATURES = [
    *(Feature(kind, window) for kind, window in product((*get_args(StockKind), "market"), (1, 3, 10, 40))),
    *(Feature("weekday", which=(day,)) for day in range(5)),
    Feature("turn_of_month"),
]


def learn(study: Study, model: Any) -> Book:
    """Fit a scikit-learn regressor. The claim rests on the held-out days alone."""
    table = np.stack([study.signals.score(feature) for feature in FEATURES], axis=-1)
    outcomes = study.outcomes - COMMON_SHARE_REMOVED * study.outcomes.mean(axis=1, keepdims=True)

    def forecast(days: slice) -> Floats:
        model.fit(table[days].reshape(-1, len(FEATURES)), outcomes[days].ravel())
        return np.asarray(model.predict(table.reshape(-1, len(FEATURES))).reshape(len(table), -1))

    held_out_returns = study.trade(forecast(TRAINING), HELD_OUT).returns
    if sharpe(held_out_returns) <= MIN_HELD_OUT_SHARPE:
        return study.stay_out(HELD_OUT)
    return Book(study.trade(forecast(FITTED)).weights, held_out_returns)
