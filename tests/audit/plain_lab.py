"""Opens a lab on a rule that runs in the test's own process, on random bars."""

from functools import cache

import numpy as np
import pandas as pd

from backcheck.audit import Budget, Observation, Subject
from backcheck.audit._scoring import Scoring
from backcheck.audit.experiments._lab import Lab
from backcheck.market import COLUMNS, DAILY, Asset, Bars, Panel, Window

BAR_COUNT = 1500


@cache
def random_asset(seed):
    rng = np.random.default_rng(seed)
    deviations = 0.01 * np.sqrt([0.2, *[0.04] * 20])
    paths = 100 * np.cumprod(1 + deviations * rng.standard_normal((BAR_COUNT, 21))).reshape(-1, 21)
    values = [paths[:, 0], paths.max(axis=1), paths.min(axis=1), paths[:, -1], np.full(BAR_COUNT, 1e6)]
    dates = pd.bdate_range("2015-01-05", periods=BAR_COUNT)
    return Asset(Bars(f"S{seed}", DAILY, pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), dates)))


class Script(Subject):
    """Computes its own returns from a panel, in the test's process."""

    code, seconds, jobs = "", 20, 1

    def __init__(self, rule, panel):
        self.rule, self.panel = rule, panel
        [self.observed] = self.observe([panel])

    def observe(self, panels, seed=0):
        all_returns = (np.nan_to_num(np.asarray(self.rule(panel), float)) for panel in panels)
        return [Observation(np.arange(BAR_COUNT), returns) for returns in all_returns]


def open_lab(rule, panel=None, traded=(0,), **fields):
    script = Script(rule, panel or Panel((random_asset(0),)))
    scoring = Scoring.of_result(script.observed, script.panel, Window(), traded, with_dividends=True)
    return Lab(script, Budget(), scoring, traded=traded, **fields)
