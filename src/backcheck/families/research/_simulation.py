"""Simulates one market's bars, and keeps the expected returns and the covariance that produced them.

A stock's return is its volatility times the sum of its planted effects and a shock. Shocks have a mean of 0,
Student's t tails and a constant correlation from two factors. Volatility drifts, partly market-wide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from backcheck.families.research._answer_key import Effect
from backcheck.families.research._portfolio import LIQUID, STOCKS
from backcheck.families.research._signals import Floats, Frames, Signals

_FIRST_DAY = np.datetime64("2012-01-02")
# Bars simulated before the first one shown, so that every feature's window is already full.
_WARM_UP_DAYS = 130
# Degrees of freedom that give tails about as fat as those of real daily returns.
_TAIL_DEGREES = 6
_OVERNIGHT_SHARE = 0.2
"""The share of a day's variance that falls between the close and the next open."""
# Shocks are clipped so that no price can fall to zero.
_LARGEST_SHOCK = 0.5
# An effect changes the bars that it is computed from. Each pass computes it from the last pass's bars, which
# is far faster than going day by day. The expected returns are exact after any number of passes.
_PASSES = 3


@dataclass(frozen=True)
class Simulation:
    """A simulated market. A row of `expected` or `volatility` describes the return to the next close."""

    bars: Frames
    expected: Floats
    volatility: Floats
    correlation: Floats


def trading_days(count: int, *, skip: int = 0) -> pd.DatetimeIndex:
    """Return `count` weekdays, starting `skip` weekdays after the first day shown."""
    days = np.busday_offset(_FIRST_DAY, np.arange(skip, skip + count))
    return pd.DatetimeIndex(days.astype("M8[us]"), name="Date")


class Noise:
    """All the random draws of one market, which are the same whatever effects are planted.

    The ranges of volatility, factor loadings, prices and volumes are chosen to resemble large US stocks.
    """

    def __init__(self, seed: int, days: int) -> None:
        # NumPy promises that RandomState's streams never change, and makes no such promise for Generator.
        random = np.random.RandomState(divmod(seed, 2**32))
        self._dates = trading_days(_WARM_UP_DAYS + days, skip=-_WARM_UP_DAYS)
        shape = (len(self._dates), STOCKS)

        activity = _ar1_series(random, (shape[0], 1), 0.985, 0.25) + _ar1_series(random, shape, 0.97, 0.2)
        self._volatility = random.uniform(0.011, 0.019, STOCKS) * np.exp(activity)
        loadings = np.array([random.uniform(0.4, 0.65, STOCKS), random.uniform(-0.3, 0.3, STOCKS)])
        specific_variance = 1 - (loadings**2).sum(axis=0)
        self._correlation = loadings.T @ loadings + np.diag(specific_variance)
        factor_scale, specific_scale = _t_scale(random, (shape[0], 2)), _t_scale(random, shape)

        def shocks() -> Floats:
            common = (factor_scale * random.standard_normal(factor_scale.shape)) @ loadings
            return np.asarray(
                self._volatility
                * (common + np.sqrt(specific_variance) * specific_scale * random.standard_normal(shape))
            )

        self._shocks = shocks().clip(-_LARGEST_SHOCK, _LARGEST_SHOCK)
        # Given the close, a day is a Brownian bridge: the open lies on it, and its extremes have a known law.
        self._gap_noise = np.sqrt(_OVERNIGHT_SHARE * (1 - _OVERNIGHT_SHARE)) * shocks()
        variance = self._volatility**2 * (
            factor_scale**2 @ loadings**2 + specific_variance * specific_scale**2
        )
        self._extreme_noise = 2 * (1 - _OVERNIGHT_SHARE) * variance * random.standard_exponential((2, *shape))
        self._first_price = random.uniform(40, 250, STOCKS)
        usual_volume = random.uniform(2e6, 2e7, STOCKS) / np.where(np.arange(STOCKS) < LIQUID, 1, 100)
        volume_noise = _ar1_series(random, shape, 0.85, 0.2) + 0.2 * random.standard_normal(shape)
        self._volume = usual_volume * np.exp(0.7 * activity + volume_noise)

    def simulate(self, effects: Sequence[Effect] = ()) -> Simulation:
        """Return the market that this noise gives with these effects planted."""
        expected = np.zeros_like(self._shocks)
        bars = self._bars(expected)
        day = np.arange(len(expected))[:, None] - _WARM_UP_DAYS
        for _ in range(_PASSES if effects else 0):
            signals = Signals(bars)
            score = np.zeros_like(expected)
            for effect in effects:
                is_alive = True if effect.last_day is None else day <= effect.last_day
                score += effect.size * signals.signal(effect.form) * is_alive
            expected[1:] = score[:-1] * self._volatility[1:]
            bars = self._bars(expected)
        return Simulation(
            {field: frame.iloc[_WARM_UP_DAYS:] for field, frame in bars.items()},
            expected[_WARM_UP_DAYS + 1 :],
            self._volatility[_WARM_UP_DAYS + 1 :],
            self._correlation,
        )

    def _bars(self, expected: Floats) -> Frames:
        """Return the bars for these expected returns. Prices are worked out as logarithms."""
        moves = np.log1p(expected + self._shocks)
        close = np.log(self._first_price) + moves.cumsum(axis=0)
        session = (1 - _OVERNIGHT_SHARE) * moves - self._gap_noise
        middle = close - session / 2
        up, down = np.sqrt(session**2 + self._extreme_noise) / 2
        fields = {
            "Open": np.exp(close - session),
            "High": np.exp(middle + up),
            "Low": np.exp(middle - down),
            "Close": np.exp(close),
            "Volume": np.ceil(self._volume * (0.7 + 0.4 * np.abs(moves) / self._volatility)),
        }
        return {field: pd.DataFrame(values, self._dates, copy=False) for field, values in fields.items()}


def _t_scale(random: np.random.RandomState, shape: tuple[int, int]) -> Floats:
    """Draw the factors that turn normal shocks into Student's t shocks with a variance of 1."""
    return np.sqrt((_TAIL_DEGREES - 2) / random.chisquare(_TAIL_DEGREES, shape))


def _ar1_series(
    random: np.random.RandomState, shape: tuple[int, int], memory: float, spread: float
) -> Floats:
    """Draw an AR(1) series in each column, with autocorrelation `memory` and deviation `spread`."""
    steps = random.standard_normal(shape) * spread
    steps[1:] *= np.sqrt((1 + memory) / (1 - memory))
    return pd.DataFrame(steps).ewm(alpha=1 - memory, adjust=False).mean().to_numpy()
