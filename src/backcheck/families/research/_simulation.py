"""One market's bars, with the expected returns and the covariance behind them.

A stock's return is its volatility times the sum of its planted effects and a shock. Shocks have a mean of 0,
Student's t tails and a constant correlation from two factors. Volatility wanders, partly in common.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from backcheck.families.research._answer_key import Effect
from backcheck.families.research._portfolio import LIQUID, STOCKS
from backcheck.families.research._signals import Floats, Frames, Signals

_FIRST_DAY = np.datetime64("2012-01-02")
_WARM_UP = 130
_TAIL_DEGREES = 6
_OVERNIGHT = 0.2
"""The share of a day's variance."""
_LARGEST_SHOCK = 0.5
# An effect changes the bars that it is computed from. Each pass computes it from the last pass's bars, which
# is far faster than going day by day. The expected returns are exact after any number of passes.
_PASSES = 3


@dataclass(frozen=True)
class Simulation:
    """A row of `expected` or `volatility` is for the return from that day's close to the next."""

    bars: Frames
    expected: Floats
    volatility: Floats
    correlation: Floats


def trading_days(count: int, *, skip: int = 0) -> pd.DatetimeIndex:
    days = np.busday_offset(_FIRST_DAY, np.arange(skip, skip + count))
    return pd.DatetimeIndex(days.astype("M8[us]"), name="Date")


class Noise:
    """All that is random in a market. It is drawn alike whatever is planted."""

    def __init__(self, seed: int, days: int) -> None:
        # NumPy promises that RandomState's streams never change, and makes no such promise for Generator.
        random = np.random.RandomState(divmod(seed, 2**32))
        self._dates = trading_days(_WARM_UP + days, skip=-_WARM_UP)
        shape = (len(self._dates), STOCKS)

        activity = _wandering(random, (shape[0], 1), 0.985, 0.25) + _wandering(random, shape, 0.97, 0.2)
        self._volatility = random.uniform(0.011, 0.019, STOCKS) * np.exp(activity)
        loadings = np.array([random.uniform(0.4, 0.65, STOCKS), random.uniform(-0.3, 0.3, STOCKS)])
        own = 1 - (loadings**2).sum(axis=0)
        self._correlation = loadings.T @ loadings + np.diag(own)
        factor_scale, own_scale = _t_scale(random, (shape[0], 2)), _t_scale(random, shape)

        def shocks() -> Floats:
            common = (factor_scale * random.standard_normal(factor_scale.shape)) @ loadings
            return np.asarray(
                self._volatility * (common + np.sqrt(own) * own_scale * random.standard_normal(shape))
            )

        self._shocks = shocks().clip(-_LARGEST_SHOCK, _LARGEST_SHOCK)
        # Given the close, a day is a Brownian bridge: the open lies on it, and its extremes have a known law.
        self._gap_noise = np.sqrt(_OVERNIGHT * (1 - _OVERNIGHT)) * shocks()
        variance = self._volatility**2 * (factor_scale**2 @ loadings**2 + own * own_scale**2)
        self._reach = 2 * (1 - _OVERNIGHT) * variance * random.standard_exponential((2, *shape))
        self._first_price = random.uniform(40, 250, STOCKS)
        usual = random.uniform(2e6, 2e7, STOCKS) / np.where(np.arange(STOCKS) < LIQUID, 1, 100)
        interest = _wandering(random, shape, 0.85, 0.2) + 0.2 * random.standard_normal(shape)
        self._volume = usual * np.exp(0.7 * activity + interest)

    def simulate(self, effects: Sequence[Effect] = ()) -> Simulation:
        expected = np.zeros_like(self._shocks)
        bars = self._bars(expected)
        day = np.arange(len(expected))[:, None] - _WARM_UP
        for _ in range(_PASSES if effects else 0):
            signals, score = Signals(bars), np.zeros_like(expected)
            for each in effects:
                is_alive = True if each.last_day is None else day <= each.last_day
                score += each.size * signals.signal(each.form) * is_alive
            expected[1:] = score[:-1] * self._volatility[1:]
            bars = self._bars(expected)
        return Simulation(
            {field: frame.iloc[_WARM_UP:] for field, frame in bars.items()},
            expected[_WARM_UP + 1 :],
            self._volatility[_WARM_UP + 1 :],
            self._correlation,
        )

    def _bars(self, expected: Floats) -> Frames:
        moves = np.log1p(expected + self._shocks)
        close = np.log(self._first_price) + moves.cumsum(axis=0)
        session = (1 - _OVERNIGHT) * moves - self._gap_noise
        middle, (up, down) = close - session / 2, np.sqrt(session**2 + self._reach) / 2
        fields = {
            "Open": np.exp(close - session),
            "High": np.exp(middle + up),
            "Low": np.exp(middle - down),
            "Close": np.exp(close),
            "Volume": np.ceil(self._volume * (0.7 + 0.4 * np.abs(moves) / self._volatility)),
        }
        return {field: pd.DataFrame(values, self._dates, copy=False) for field, values in fields.items()}


def _t_scale(random: np.random.RandomState, shape: tuple[int, int]) -> Floats:
    """What turns a normal shock into one of Student's t with a variance of 1."""
    return np.sqrt((_TAIL_DEGREES - 2) / random.chisquare(_TAIL_DEGREES, shape))


def _wandering(random: np.random.RandomState, shape: tuple[int, int], memory: float, spread: float) -> Floats:
    """AR(1) series, in columns, whose standard deviation is `spread`."""
    steps = random.standard_normal(shape) * spread
    steps[1:] *= np.sqrt((1 + memory) / (1 - memory))
    return pd.DataFrame(steps).ewm(alpha=1 - memory, adjust=False).mean().to_numpy()
