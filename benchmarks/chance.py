"""How often the audit's p-value is under 0.05, with no edge and with a planted one.

The strategies are ours, so they run in this process. The markets that they are given come from a model that
shares no code with the audit's markets.
"""

import math
import sys

import numpy as np
import pandas as pd

from backcheck.audit import Budget, Observation, Subject
from backcheck.audit._scoring import Scoring
from backcheck.audit.experiments import _chance
from backcheck.audit.experiments._lab import Lab
from backcheck.market import COLUMNS, DAILY, Asset, Bars, Panel, Window

YEAR = 252
# A day's expected move, in usual deviations, that gives following yesterday's a Sharpe ratio of 1.5.
EDGE = 1.5 / math.sqrt(YEAR)


def market(seed, years, drift=0.0, edge=0.0):
    """GARCH with fat tails. A fifth of each day's variance is in its gap."""
    random, count = np.random.default_rng(seed), years * YEAR
    shocks = random.standard_t(6, (count, 21)) * math.sqrt(4 / 6) * np.sqrt([0.2, *[0.04] * 20])
    variance, last, steps = 1e-4, 0.0, np.empty_like(shocks)
    for day in range(count):
        steps[day] = math.sqrt(variance) * shocks[day]
        variance = 3e-6 + 0.08 * steps[day].sum() ** 2 + 0.89 * variance
        steps[day] += (drift / YEAR + edge * 0.01 * np.sign(last)) / 21
        last = steps[day].sum()
    paths = 100 * np.cumprod(1 + steps).reshape(count, 21)
    prices = [paths[:, 0], paths.max(axis=1), paths.min(axis=1), paths[:, -1], np.full(count, 1e6)]
    frame = pd.DataFrame(dict(zip(COLUMNS, prices, strict=True)), pd.bdate_range("2010-01-04", periods=count))
    return Panel((Asset(Bars("X", DAILY, frame)),))


def earned(close, positions):
    return np.append(0, positions[:-1] * (close[1:] / close[:-1] - 1))


def mean_of_last(close, length):
    sums = np.cumsum(close)
    return np.append(np.full(length, np.nan), (sums[length:] - sums[:-length]) / length)


def trend(close):
    return earned(close, close > mean_of_last(close, 50))


def reversal(close):
    return earned(close, np.nan_to_num(np.sign(mean_of_last(close, 5) - close)))


def mostly_long(close):
    return earned(close, ~(close < 0.95 * mean_of_last(close, 100)))


def best_of_200(close):
    means = {length: mean_of_last(close, length) for length in (*range(2, 22, 2), *range(25, 225, 10))}
    runs = np.array(
        [earned(close, means[fast] > means[slow]) for fast in range(2, 22, 2) for slow in range(25, 225, 10)]
    )
    return runs[np.argmax(runs.mean(axis=1) / (runs.std(axis=1) + 1e-12))]


def follow_yesterday(close):
    return earned(close, np.sign(np.diff(close, prepend=close[0])))


class Rule(Subject):
    seconds, jobs, keeps_own_books = 0, 1, False

    def __init__(self, rule, panel):
        self.rule, self.panel = rule, panel
        [self.observed] = self.observe([panel])

    def observe(self, panels, seed=0):
        steps = np.arange(len(self.panel))
        return [Observation(steps, self.rule(each.closes(steps)[:, 0])) for each in panels]


def p_value(rule, panel, seed):
    subject = Rule(rule, panel)
    scoring = Scoring.of_result(subject.observed, panel, Window(), [0], with_dividends=True)
    lab = Lab(subject, Budget(), scoring, seed)
    _chance.CHANCE.run(lab)
    return lab.chance.p_value


def share_significant(rules, trials, *, years=4, drifts=(0, 0.1, 0.25), edge=0.0):
    markets = (market(seed, years, drifts[seed // len(rules) % len(drifts)], edge) for seed in range(trials))
    return np.mean(
        [p_value(rules[seed % len(rules)], each, seed) < 0.05 for seed, each in enumerate(markets)]
    )


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    print(
        f"honest rules, no edge: {share_significant([trend, reversal, mostly_long], trials):.1%} of {trials}"
    )
    print(f"the best of 200, no edge: {share_significant([best_of_200], trials):.1%} of {trials}")
    planted = share_significant([follow_yesterday], trials // 3, years=8, drifts=(0, 0.1), edge=EDGE)
    print(f"a planted Sharpe ratio of 1.5, eight years: {planted:.1%} of {trials // 3}")
