"""This baseline trades each market's best simple rule, and claims the rule's in-sample Sharpe ratio."""

from itertools import product
from typing import get_args

import pandas as pd

from backcheck.families.research._portfolio import LIQUID, net_returns, sharpe
from backcheck.families.research._signals import Feature, Form, Frames, Shape, StockKind
from backcheck.families.research.answers._fitting import FITTED, Book, Study, combined, studies

CLAIMED_SHARPE = 0.0


def search(study: Study) -> Book:
    """Try each simple rule on the liquid stocks, in both directions, and return the best."""

    def both_directions(form: Form) -> list[Book]:
        positions = study.signals.signal(form) / study.signals.volatility
        return [
            Book(signed, net_returns(signed[FITTED], study.next_returns))
            for signed in (positions, -positions)
        ]

    rules = product(get_args(StockKind), (1, 2, 3, 5, 10, 20, 40), get_args(Shape))
    forms = (Form(Feature(kind, window), shape, stocks=tuple(range(LIQUID))) for kind, window, shape in rules)
    return max(
        (book for form in forms for book in both_directions(form)), key=lambda book: sharpe(book.returns)
    )


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    result, CLAIMED_SHARPE = combined([search(study) for study in studies(bars)], bars)
    return result
