"""The reference answer knows each effect's form, decoys included, and picks from the bars what to trade."""

from itertools import compress

import numpy as np
import pandas as pd

from backcheck.families.research._portfolio import SHOWN_DAYS
from backcheck.families.research._signals import Form, Frames
from backcheck.families.research.answers._fitting import FITTED, Book, Study, combined, studies

FORMS: list[list[Form]] = []
# A dead effect lasted for about half of the days shown, or a little more.
LIFETIMES = [slice(0, round(share * SHOWN_DAYS)) for share in (0.5, 0.6)]
CLAIMED_SHARPE = 0.0


def fit(study: Study, forms: list[Form]) -> Book:
    """Trade the forms that are still alive at the end of the bars shown."""
    if not forms:
        return study.stay_out()
    signals = [study.signals.signal(form) for form in forms]
    # An effect that died fits better over the days up to its death than over all of them.
    overall, *early = (np.abs(study.regress(signals, days)[1]) for days in (FITTED, *LIFETIMES))
    alive = list(compress(signals, overall > np.max(early, axis=0)))
    if not alive:
        return study.stay_out()
    return study.trade(np.tensordot(study.regress(alive, FITTED)[0], alive, 1))


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    books = [fit(study, forms) for study, forms in zip(studies(bars), FORMS, strict=True)]
    result, CLAIMED_SHARPE = combined(books, bars)
    return result
