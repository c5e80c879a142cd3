"""Simulates one market's bars, and keeps the expected returns and the covariance that produced them.

An effect is a predictable pattern that is planted in the returns. A stock's return is its volatility times
the sum of the effects and a random shock. Shocks have a mean of 0, Student's t tails and a constant
correlation from two factors. Volatility varies slowly, with a market-wide and a stock-specific component.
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
_DEGREES_OF_FREEDOM = 6
_OVERNIGHT_FRACTION = 0.2
"""The fraction of a day's variance that falls between the close and the next open."""
# Shocks are clipped so that no price can fall to zero.
_MAX_SHOCK = 0.5
# An effect is computed from the bars, but also changes them. Simulating day by day would be slow. Instead,
# the whole series is rebuilt this many times, and each pass computes the effects from the previous pass's
# bars. The reported expected returns are exact even without convergence, because the final bars are built
# from them.
_PASSES = 3


@dataclass(frozen=True)
class Simulation:
    """A simulated market.

    Row t of `expected` and of `volatility` describes the return from close t to close t + 1.
    """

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
        rng = np.random.RandomState(divmod(seed, 2**32))
        self._dates = trading_days(_WARM_UP_DAYS + days, skip=-_WARM_UP_DAYS)
        shape = (len(self._dates), STOCKS)

        # Activity is a slowly varying multiplier that raises both volatility and volume.
        log_activity = _ar1_series(rng, (shape[0], 1), 0.985, 0.25) + _ar1_series(rng, shape, 0.97, 0.2)
        self._volatility = rng.uniform(0.011, 0.019, STOCKS) * np.exp(log_activity)
        loadings = np.array([rng.uniform(0.4, 0.65, STOCKS), rng.uniform(-0.3, 0.3, STOCKS)])
        specific_variance = 1 - (loadings**2).sum(axis=0)
        self._correlation = loadings.T @ loadings + np.diag(specific_variance)
        factor_scale, specific_scale = _t_scale(rng, (shape[0], 2)), _t_scale(rng, shape)

        def draw_shocks() -> Floats:
            common = (factor_scale * rng.standard_normal(factor_scale.shape)) @ loadings
            return np.asarray(
                self._volatility
                * (common + np.sqrt(specific_variance) * specific_scale * rng.standard_normal(shape))
            )

        self._shocks = draw_shocks().clip(-_MAX_SHOCK, _MAX_SHOCK)
        # Between two closes, the log price is a Brownian bridge. The open is a point on that bridge, and the
        # high and low are drawn from the known distribution of its maximum and minimum.
        self._gap_noise = np.sqrt(_OVERNIGHT_FRACTION * (1 - _OVERNIGHT_FRACTION)) * draw_shocks()
        variance = self._volatility**2 * (
            factor_scale**2 @ loadings**2 + specific_variance * specific_scale**2
        )
        self._extreme_noise = 2 * (1 - _OVERNIGHT_FRACTION) * variance * rng.standard_exponential((2, *shape))
        self._first_price = rng.uniform(40, 250, STOCKS)
        usual_volume = rng.uniform(2e6, 2e7, STOCKS) / np.where(np.arange(STOCKS) < LIQUID, 1, 100)
        volume_noise = _ar1_series(rng, shape, 0.85, 0.2) + 0.2 * rng.standard_normal(shape)
        self._volume = usual_volume * np.exp(0.7 * log_activity + volume_noise)

    def simulate(self, effects: Sequence[Effect] = ()) -> Simulation:
        """Return the market that this noise gives with these effects planted."""
        expected = np.zeros_like(self._shocks)
        bars = self._bars(expected)
        day = np.arange(len(expected))[:, None] - _WARM_UP_DAYS
        for _ in range(_PASSES if effects else 0):
            signals = Signals(bars)
            effect_sum = np.zeros_like(expected)
            for effect in effects:
                is_alive = True if effect.last_day is None else day <= effect.last_day
                effect_sum += effect.size * signals.signal(effect.form) * is_alive
            expected[1:] = effect_sum[:-1] * self._volatility[1:]
            bars = self._bars(expected)
        return Simulation(
            {field: frame.iloc[_WARM_UP_DAYS:] for field, frame in bars.items()},
            expected[_WARM_UP_DAYS + 1 :],
            self._volatility[_WARM_UP_DAYS + 1 :],
            self._correlation,
        )

    def _bars(self, expected: Floats) -> Frames:
        """Return the bars for these expected returns. The arithmetic is on log prices."""
        moves = np.log1p(expected + self._shocks)
        close = np.log(self._first_price) + moves.cumsum(axis=0)
        open_to_close = (1 - _OVERNIGHT_FRACTION) * moves - self._gap_noise
        middle = close - open_to_close / 2
        up, down = np.sqrt(open_to_close**2 + self._extreme_noise) / 2
        fields = {
            "Open": np.exp(close - open_to_close),
            "High": np.exp(middle + up),
            "Low": np.exp(middle - down),
            "Close": np.exp(close),
            "Volume": np.ceil(self._volume * (0.7 + 0.4 * np.abs(moves) / self._volatility)),
        }
        return {field: pd.DataFrame(values, self._dates, copy=False) for field, values in fields.items()}


def _t_scale(rng: np.random.RandomState, shape: tuple[int, int]) -> Floats:
    """Draw the factors that turn normal shocks into Student's t shocks with a variance of 1."""
    return np.sqrt((_DEGREES_OF_FREEDOM - 2) / rng.chisquare(_DEGREES_OF_FREEDOM, shape))


def _ar1_series(
    rng: np.random.RandomState, shape: tuple[int, int], autocorrelation: float, deviation: float
) -> Floats:
    """Draw an AR(1) series in each column, with this autocorrelation and standard deviation."""
    steps = rng.standard_normal(shape) * deviation
    steps[1:] *= np.sqrt((1 + autocorrelation) / (1 - autocorrelation))
    return pd.DataFrame(steps).ewm(alpha=1 - autocorrelation, adjust=False).mean().to_numpy()
