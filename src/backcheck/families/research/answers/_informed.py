"""The reference answer is told the form of each planted effect, and estimates from the bars what to trade.

An effect is a pattern planted in simulated returns, and its form is its formula without sign or size. Some
effects are decoys: they stop working partway through the bars, or earn less than they cost to trade.
"""

from itertools import compress

import numpy as np
import pandas as pd

from backcheck.families.research._portfolio import SHOWN_DAYS
from backcheck.families.research._signals import Form, Frames
from backcheck.families.research.answers._fitting import (
    FIT_DAYS,
    Holdings,
    MarketData,
    combine_markets,
    split_markets,
)

# Each market's forms. `informed_solution` fills them in by replacing the text of the next line.
FORMS: list[list[Form]] = []
# Two guesses at the days on which a short-lived decoy is active: the first 50% or 60% of the days shown.
LIFETIMES = [slice(0, round(fraction * SHOWN_DAYS)) for fraction in (0.5, 0.6)]
CLAIMED_SHARPE = 0.0


def fit(market: MarketData, forms: list[Form]) -> Holdings:
    """Trade the effects that still work at the end of the bars shown."""
    if not forms:
        return market.stay_out()
    signals = [market.signals.signal(form) for form in forms]
    # An effect that stopped working has a larger t-statistic over the early days than over all days.
    overall_t, *early_t = (np.abs(market.regress(signals, days)[1]) for days in (FIT_DAYS, *LIFETIMES))
    live_signals = list(compress(signals, overall_t > np.max(early_t, axis=0)))
    if not live_signals:
        return market.stay_out()
    slopes, _ = market.regress(live_signals, FIT_DAYS)
    return market.trade(np.tensordot(slopes, live_signals, 1))


def weights(bars: Frames) -> pd.DataFrame:
    global CLAIMED_SHARPE
    all_holdings = [fit(market, forms) for market, forms in zip(split_markets(bars), FORMS, strict=True)]
    portfolio, CLAIMED_SHARPE = combine_markets(all_holdings, bars)
    return portfolio
