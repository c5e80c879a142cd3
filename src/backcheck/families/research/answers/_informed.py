"""Knows the form of each planted effect, decoys included, and finds from the bars which ones to trade."""

import numpy as np
import pandas as pd

from backcheck.families.research._signals import Form, Frames
from backcheck.families.research.answers._fitting import FITTED, LATE, Book, Study, combined, studies

FORMS: list[list[Form]] = []
CLAIMED_SHARPE = 0.0


def fit(study: Study, forms: list[Form]) -> Book:
    if not forms:
        return study.stay_out()
    signals = [study.signals.signal(form) for form in forms]
    overall, late = study.regress(signals, FITTED)[0], study.regress(signals, LATE)[0]
    alive = [signal for signal, kept in zip(signals, late / overall, strict=True) if kept > 0.45]
    if not alive:
        return study.stay_out()
    return study.trade(np.tensordot(study.regress(alive, FITTED)[0], alive, 1))


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    books = [fit(study, forms) for study, forms in zip(studies(bars), FORMS, strict=True)]
    result, CLAIMED_SHARPE = combined(books, bars)
    return result
