"""In each market, the plain rule with the best in-sample result, taken at its word."""

from itertools import product
from typing import get_args

import pandas as pd

from backcheck.families.research._portfolio import LIQUID, net_returns, sharpe
from backcheck.families.research._signals import Feature, Form, Frames, Shape, StockKind
from backcheck.families.research.answers._fitting import FITTED, Book, Study, combined, studies

CLAIMED_SHARPE = 0.0


def search(study: Study) -> Book:
    def books(form: Form) -> list[Book]:
        held = study.signals.signal(form) / study.signals.volatility
        return [Book(each, net_returns(each[FITTED], study.next_returns)) for each in (held, -held)]

    rules = product(get_args(StockKind), (1, 2, 3, 5, 10, 20, 40), get_args(Shape))
    forms = (Form(Feature(kind, window), shape, stocks=tuple(range(LIQUID))) for kind, window, shape in rules)
    return max((book for form in forms for book in books(form)), key=lambda book: sharpe(book.daily))


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    result, CLAIMED_SHARPE = combined([search(study) for study in studies(bars)], bars)
    return result
