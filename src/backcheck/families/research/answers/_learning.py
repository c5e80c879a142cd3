"""A regression on common features, traded in the markets where it holds up on days that it has not seen."""

from itertools import product
from typing import Any, get_args

import numpy as np

from backcheck.families.research._portfolio import SHOWN_DAYS, sharpe
from backcheck.families.research._signals import Feature, Floats, StockKind
from backcheck.families.research.answers._fitting import FITTED, Book, Study

EARLY, LATE = slice(0, SHOWN_DAYS * 7 // 10), slice(SHOWN_DAYS * 7 // 10, SHOWN_DAYS - 1)
FEATURES = [
    *(Feature(*each) for each in product((*get_args(StockKind), "market"), (1, 3, 10, 40))),
    *(Feature("weekday", which=(day,)) for day in range(5)),
    Feature("turn_of_month"),
]


def learn(study: Study, model: Any) -> Book:
    table = np.stack([study.signals.score(each) for each in FEATURES], axis=-1)
    # Most of what the stocks have in common is noise.
    outcomes = study.outcomes - 0.7 * study.outcomes.mean(axis=1, keepdims=True)

    def forecast(days: slice) -> Floats:
        model.fit(table[days].reshape(-1, len(FEATURES)), outcomes[days].ravel())
        return np.asarray(model.predict(table.reshape(-1, len(FEATURES))).reshape(len(table), -1))

    unseen = study.trade(forecast(EARLY), LATE).daily
    return (
        Book(study.trade(forecast(FITTED)).weights, unseen) if sharpe(unseen) > 0.6 else study.stay_out(LATE)
    )
