"""Simulate markets in which no strategy has an edge, starting from the user's own bars.

Each market keeps the real calendar, volumes and correlation between assets. Each bar keeps its volatility and
the size of its gap, which is the move from the previous close to the open. The gap's direction is a coin
toss. From the open, the price follows a Brownian path, whose extremes are the high and the low. So, unless
drift is added, the price is a martingale even inside a bar, and no order can expect a profit.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline. An asset's
`values` have the columns open, high, low, close and volume, which are altered by multiplying each value by
its own factor.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from backcheck.market import Floats, Panel

# The number of points that are drawn on each bar's path. The high and low between two points are then drawn
# from their exact distribution.
_PATH_POINTS = 8
# Gaps are clipped to this size, so that a gap up that is turned into a gap down leaves the price above 0.
_MAX_GAP = 0.9
# This limit keeps a price factor, and its square, inside the range of a float.
_MAX_LOG_FACTOR = 200
# The estimate of a bar's variance can be negative, so it is raised to at least this fraction of the squared
# open-to-close return.
_VARIANCE_FLOOR = 0.1


class LazyFactors(Sequence[Floats]):
    """Each asset's factors, computed when they are asked for, so that a large panel takes little memory."""

    def __init__(self, panel: Panel, compute: Callable[[int], Floats]) -> None:
        self._assets, self._compute = range(len(panel.assets)), compute

    def __len__(self) -> int:
        return len(self._assets)

    def __getitem__(self, asset: Any) -> Any:
        return self._compute(self._assets[asset])


def log_moves(values: Floats) -> Floats:
    """Return four log returns for each bar: its gap, and its high, low and close relative to its open.

    A move from or to a price that is not above 0 counts as zero.
    """
    # Column-major arrays make the arithmetic on whole columns several times quicker.
    with np.errstate(all="ignore"):
        prices = np.log(values[:, :4], order="F")
        is_sound = np.isfinite(prices).all()
        if not is_sound:
            prices = np.where(np.isfinite(prices), prices, prices[:, 3:])
        moves = prices - prices[:, :1]
        moves[1:, 0] = prices[1:, 0] - prices[:-1, 3]
    return moves if is_sound else np.where(np.isfinite(moves), moves, 0)


def factors_for_moves(values: Floats, moves: Floats, first: int = 0) -> Floats:
    """Return the factors to multiply `values` by, so that the bars from index `first` on have `moves`."""
    logs = np.zeros(values.shape, order="F")
    change = np.subtract(moves, log_moves(values), out=logs[:, :4])[first:]
    logs[:first] = 0
    change[:, 0] = np.cumsum(change[:, 0] + change[:, 3]) - change[:, 3]
    change[:, 1:] += change[:, :1]
    return np.asarray(np.exp(np.clip(logs, -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR, out=logs), out=logs))


class NoEdge:
    """The markets with no edge for one panel. `window` is the first and the last step that is scored."""

    def __init__(self, panel: Panel, window: tuple[int, int], seed: int) -> None:
        self._panel, self._window, self._seed = panel, window, seed
        # A session is a set of bars that close at the same instant. Only bars of one session are correlated,
        # since otherwise the earlier bar would predict the later one. Each array here gives the session index
        # of each of an asset's bars.
        self._sessions = [panel.sessions(number) for number in range(len(panel.assets))]
        self._shape = panel.session_count, len(panel.assets)
        self._shock_mixing_matrix = self._correlation_root()

    def market(self, number: int, *, drifts: bool) -> Panel:
        """Return one market. With `drifts`, each asset has its real gain and volatility over the window."""
        seed = [self._seed, number, drifts]
        rng = np.random.default_rng(seed)
        signs = rng.choice(np.array([-1, 1], np.int8), self._shape[0])
        shocks = rng.standard_normal(self._shape, np.float32) @ self._shock_mixing_matrix.T

        def draw_factors(asset: int) -> Floats:
            values, sessions = self._panel.assets[asset].values, self._sessions[asset]
            real = log_moves(values)
            gaps = np.log1p(signs[sessions] * np.clip(np.expm1(real[:, 0]), -_MAX_GAP, _MAX_GAP))
            volatility = _volatility(real)
            closes = volatility * shocks[sessions, asset] - volatility**2 / 2
            if drifts:
                self._add_drift(asset, real, gaps, closes, volatility)
            extremes = _extremes(closes, volatility, np.random.default_rng([*seed, asset + 1]))
            return factors_for_moves(values, np.array([gaps, *extremes, closes]).T)

        return self._panel.altered(LazyFactors(self._panel, draw_factors))

    def _add_drift(self, asset: int, real: Floats, gaps: Floats, closes: Floats, volatility: Floats) -> None:
        """Rescale `gaps`, `closes` and `volatility` in place to the mean and deviation of the `real` moves.

        The bars before, inside and after the window are rescaled separately.
        """
        edges = [0, *(self._panel.first_after(asset, step) for step in self._window), len(gaps)]
        for part in (slice(start, end) for start, end in pairwise(edges) if end > start):
            real_gaps, real_closes = real[part, 0], real[part, 3]
            scale = (real_gaps + real_closes).std() / ((gaps[part] + closes[part]).std() or 1)
            for drawn, target in ((gaps[part], real_gaps), (closes[part], real_closes)):
                drawn[:] = scale * (drawn - drawn.mean()) + target.mean()
            volatility[part] *= scale

    def _correlation_root(self) -> np.ndarray:
        """Return the matrix that gives independent shocks the real correlation between the assets."""
        closes, volatilities = np.zeros((2, *self._shape))
        for asset, sessions in enumerate(self._sessions):
            moves = log_moves(self._panel.assets[asset].values)
            closes[sessions, asset], volatilities[sessions, asset] = moves[:, 3], _volatility(moves)
        correlation = np.clip(closes.T @ closes / np.maximum(volatilities.T @ volatilities, 1e-300), -1, 1)
        np.fill_diagonal(correlation, 1)
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
        return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True), np.float32)


def _volatility(moves: Floats) -> Floats:
    """Return each bar's Garman-Klass volatility, scaled so that the total open-to-close variance matches."""
    _, highs, lows, closes = moves.T
    variance = 0.5 * (highs - lows) ** 2 - (2 * np.log(2) - 1) * closes**2
    variance = np.maximum(variance, _VARIANCE_FLOOR * closes**2)
    return np.asarray(np.sqrt(variance * (closes**2).sum() / (variance.sum() or 1)))


def _extremes(closes: Floats, volatility: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw the high and the low of a Brownian path from 0 to each close."""
    # The path is walked one point at a time, in single precision, since these draws are most of a market's
    # cost.
    step = (volatility / np.sqrt(_PATH_POINTS)).astype(np.float32)
    ends, twice_variance = closes.astype(np.float32), 2 * step**2
    level, highs, lows = np.zeros((3, len(closes)), np.float32)
    for points_left in range(_PATH_POINTS, 0, -1):
        increment = (ends - level) / points_left
        if points_left > 1:
            increment += step * (1 - 1 / points_left) ** 0.5 * rng.standard_normal(len(closes), np.float32)
        exponentials = rng.standard_exponential((2, len(closes)), np.float32)
        above, below = np.sqrt(increment**2 + twice_variance * exponentials) / 2
        middle = level + increment / 2
        np.maximum(highs, middle + above, out=highs)
        np.minimum(lows, middle - below, out=lows)
        level += increment
    return np.maximum(highs, closes), np.minimum(lows, closes)
