"""Simulate markets in which no strategy has an edge, starting from the user's own bars.

Each market keeps the real calendar, volumes and correlation between assets. Each bar keeps its volatility and
the size of its gap, which is the move from the previous close to the open. The gap's direction is a coin
toss. From the open, the price follows a Brownian path, whose extremes are the high and the low. So, unless
drift is added, the price is a martingale even inside a bar, and no order can expect a profit.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline. An asset's
`values` have the columns open, high, low, close and volume, which are altered by multiplying each value by
its own factor.
"""

from itertools import pairwise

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


def log_moves(values: Floats) -> Floats:
    """Return four log returns for each bar: its gap, and its high, low and close relative to its open.

    A move from or to a price that is not above 0 counts as zero.
    """
    with np.errstate(all="ignore"):
        prices = np.log(values[:, :4])
        prices = np.where(np.isfinite(prices), prices, prices[:, 3:])
        moves = prices - prices[:, :1]
        moves[:, 0] = prices[:, 0] - np.append(prices[0, 0], prices[:-1, 3])
    return np.where(np.isfinite(moves), moves, 0)


def factors_for_moves(values: Floats, moves: Floats, first: int = 0) -> Floats:
    """Return the factors to multiply `values` by, so that the bars from index `first` on have `moves`."""
    change = moves - log_moves(values)
    change[:first] = 0
    opens = np.cumsum(change[:, 0] + change[:, 3]) - change[:, 3]
    logs = np.column_stack([opens, opens[:, None] + change[:, 1:], np.zeros(len(values))])
    return np.asarray(np.exp(np.clip(logs, -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR)))


class NoEdge:
    """The markets with no edge for one panel. `window` is the first and the last step that is scored."""

    def __init__(self, panel: Panel, window: tuple[int, int], seed: int) -> None:
        self._panel, self._window, self._seed = panel, window, seed
        # A session is a set of bars that close at the same instant. Only bars of one session are correlated,
        # since otherwise the earlier bar would predict the later one. Each array here gives the session index
        # of each of an asset's bars.
        self._sessions = [panel.sessions(number) for number in range(len(panel.assets))]
        self._shape = panel.session_count, len(panel.assets)
        self._moves = [log_moves(asset.values) for asset in panel.assets]
        self._volatilities = [_volatility(moves) for moves in self._moves]
        self._shock_mixing_matrix = self._correlation_root()

    def market(self, number: int, *, drifts: bool) -> Panel:
        """Return one market. With `drifts`, each asset has its real gain and volatility over the window."""
        rng = np.random.default_rng([self._seed, number, drifts])
        signs = rng.choice([-1, 1], self._shape[0])
        shocks = rng.standard_normal(self._shape) @ self._shock_mixing_matrix.T
        factors = []
        for asset, sessions in enumerate(self._sessions):
            real_gaps = np.clip(np.expm1(self._moves[asset][:, 0]), -_MAX_GAP, _MAX_GAP)
            gaps = np.log1p(signs[sessions] * real_gaps)
            volatility = self._volatilities[asset].copy()
            closes = volatility * shocks[sessions, asset] - volatility**2 / 2
            if drifts:
                self._add_drift(asset, gaps, closes, volatility)
            moves = np.column_stack([gaps, *_extremes(closes, volatility, rng), closes])
            factors.append(factors_for_moves(self._panel.assets[asset].values, moves))
        self._align_timeframes(factors)
        return self._panel.altered(factors)

    def _add_drift(self, asset: int, gaps: Floats, closes: Floats, volatility: Floats) -> None:
        """Rescale `gaps`, `closes` and `volatility` in place to match the real mean and standard deviation.

        The bars before, inside and after the window are rescaled separately.
        """
        edges = [0, *(self._panel.first_after(asset, step) for step in self._window), len(gaps)]
        for part in (slice(start, end) for start, end in pairwise(edges) if end > start):
            real = self._moves[asset][part][:, [0, 3]]
            drawn = np.column_stack([gaps[part], closes[part]])
            scale = real.sum(axis=1).std() / (drawn.sum(axis=1).std() or 1)
            gaps[part], closes[part] = (scale * (drawn - drawn.mean(axis=0)) + real.mean(axis=0)).T
            volatility[part] *= scale

    def _correlation_root(self) -> Floats:
        """Return the matrix that gives independent shocks the real correlation between the assets."""
        closes, volatilities = np.zeros((2, *self._shape))
        for asset, sessions in enumerate(self._sessions):
            closes[sessions, asset] = self._moves[asset][:, 3]
            volatilities[sessions, asset] = self._volatilities[asset]
        correlation = np.clip(closes.T @ closes / np.maximum(volatilities.T @ volatilities, 1e-300), -1, 1)
        np.fill_diagonal(correlation, 1)
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
        return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))

    def _align_timeframes(self, factors: list[Floats]) -> None:
        """If a symbol has several timeframes, give its longer bars the `factors` of its shortest bars."""
        panel = self._panel
        lengths = [panel.spans(number)[1][0] - panel.spans(number)[0][0] for number in range(len(factors))]
        for number, asset in enumerate(panel.assets):
            same_symbol = [
                other for other in range(len(factors)) if panel.assets[other].bars.symbol == asset.bars.symbol
            ]
            finest = min(same_symbol, key=lengths.__getitem__)
            if panel.assets[finest].bars.timeframe == asset.bars.timeframe:
                continue
            finest_factors = factors[finest]
            first, end = (
                np.searchsorted(panel.spans(finest)[1], times, "right") for times in panel.spans(number)
            )
            closes = finest_factors[np.maximum(end - 1, 0), 3]
            opens = np.where(
                first < len(finest_factors),
                finest_factors[np.minimum(first, len(finest_factors) - 1), 0],
                closes,
            )
            prices = [opens, np.maximum(opens, closes), np.minimum(opens, closes), closes]
            factors[number] = np.column_stack([*prices, np.ones(len(opens))])


def _volatility(moves: Floats) -> Floats:
    """Return each bar's Garman-Klass volatility, scaled so that the total open-to-close variance matches."""
    _, highs, lows, closes = moves.T
    variance = 0.5 * (highs - lows) ** 2 - (2 * np.log(2) - 1) * closes**2
    variance = np.maximum(variance, _VARIANCE_FLOOR * closes**2)
    return np.asarray(np.sqrt(variance * (closes**2).sum() / (variance.sum() or 1)))


def _extremes(closes: Floats, volatility: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw the high and the low of a Brownian path from 0 to each close."""
    size = _PATH_POINTS, len(closes)
    deviation = volatility / np.sqrt(_PATH_POINTS)
    noise = rng.standard_normal(size)
    increments = deviation * (noise - noise.mean(axis=0)) + closes / _PATH_POINTS
    middles = np.cumsum(increments, axis=0) - increments / 2
    above, below = (
        np.sqrt(increments**2 + 2 * deviation**2 * rng.standard_exponential(size)) / 2 for _ in range(2)
    )
    return (middles + above).max(axis=0), (middles - below).min(axis=0)
