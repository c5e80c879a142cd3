"""Markets with no edge, made from the user's own bars.

Each keeps the calendar, the volumes, every bar's volatility and gap, and the correlation between assets.
A gap's direction is a coin's toss. From the open, the price follows a Brownian path, whose extremes are the
high and the low. So it is a martingale, also inside the bar, and no order of any kind can expect a profit.
"""

from itertools import pairwise

import numpy as np

from backcheck.market import Floats, Panel

_PATH_STEPS = 8


def log_moves(values: Floats) -> Floats:
    """Each bar's gap from the last close, and its high, low and close from its open; 0 for bad prices."""
    with np.errstate(all="ignore"):
        prices = np.log(values[:, :4])
        prices = np.where(np.isfinite(prices), prices, prices[:, 3:])
        moves = prices - prices[:, :1]
        moves[:, 0] = prices[:, 0] - np.append(prices[0, 0], prices[:-1, 3])
    return np.where(np.isfinite(moves), moves, 0)


def factors_of(values: Floats, moves: Floats, first: int) -> Floats:
    """What turns `values` into bars with those moves, from the bar `first` on."""
    change = moves - log_moves(values)
    change[:first] = 0
    opens = np.cumsum(change[:, 0] + change[:, 3]) - change[:, 3]
    logs = np.column_stack([opens, opens[:, None] + change[:, 1:], np.zeros(len(values))])
    return np.asarray(np.exp(np.clip(logs, -200, 200)))


class NoEdge:
    """`window` is the first and the last step that the result covers."""

    def __init__(self, panel: Panel, window: tuple[int, int], seed: int) -> None:
        self._panel, self._window, self._seed = panel, window, seed
        self._steps = [panel.steps(number) for number in range(len(panel.assets))]
        self._moves = [log_moves(asset.values) for asset in panel.assets]
        self._volatilities = [_volatility(moves) for moves in self._moves]
        self._mixing = self._correlation_root()

    def market(self, number: int, *, drifts: bool) -> Panel:
        """With `drifts`, each asset gains over the window just what it really did, at its real volatility."""
        random = np.random.default_rng([self._seed, number, drifts])
        signs = random.choice([-1, 1], len(self._panel))
        shocks = random.standard_normal((len(self._panel), len(self._steps))) @ self._mixing.T
        factors = []
        for asset, (steps, real, volatility) in enumerate(
            zip(self._steps, self._moves, self._volatilities, strict=True)
        ):
            gaps = np.log1p(signs[steps] * np.clip(np.expm1(real[:, 0]), -0.9, 0.9))
            closes = volatility * shocks[steps, asset] - volatility**2 / 2
            if drifts:
                gaps, closes, volatility = self._with_drift(asset, gaps, closes, volatility.copy())
            moves = np.column_stack([gaps, *_extremes(closes, volatility, random), closes])
            factors.append(factors_of(self._panel.assets[asset].values, moves, 0))
        return self._panel.altered(self._agreeing(factors))

    def _with_drift(
        self, asset: int, gaps: Floats, closes: Floats, volatility: Floats
    ) -> tuple[Floats, Floats, Floats]:
        edges = [0, *(self._panel.first_after(asset, step) for step in self._window), len(gaps)]
        for part in (slice(start, end) for start, end in pairwise(edges) if end > start):
            real, made = self._moves[asset][part][:, [0, 3]], np.column_stack([gaps[part], closes[part]])
            scale = real.sum(axis=1).std() / (made.sum(axis=1).std() or 1)
            gaps[part], closes[part] = (scale * (made - made.mean(axis=0)) + real.mean(axis=0)).T
            volatility[part] *= scale
        return gaps, closes, volatility

    def _correlation_root(self) -> Floats:
        closes, volatilities = np.zeros((2, len(self._panel), len(self._steps)))
        for asset, steps in enumerate(self._steps):
            closes[steps, asset], volatilities[steps, asset] = (
                self._moves[asset][:, 3],
                self._volatilities[asset],
            )
        correlation = np.clip(closes.T @ closes / np.maximum(volatilities.T @ volatilities, 1e-300), -1, 1)
        np.fill_diagonal(correlation, 1)
        sizes, directions = np.linalg.eigh(correlation)
        root = directions * np.sqrt(np.maximum(sizes, 0))
        return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))

    def _agreeing(self, factors: list[Floats]) -> list[Floats]:
        """A symbol's longer bars follow its shortest, where it has several timeframes."""
        assets = self._panel.assets
        for number, asset in enumerate(assets):
            twins = [at for at, each in enumerate(assets) if each.bars.symbol == asset.bars.symbol]
            finest = min(twins, key=lambda at: assets[at].spans[1][0] - assets[at].spans[0][0])
            if assets[finest].bars.timeframe == asset.bars.timeframe:
                continue
            closings, theirs = assets[finest].spans[1], factors[finest]
            first, end = (np.searchsorted(closings, each, "right") for each in asset.spans)
            opens, closes = theirs[np.minimum(first, len(theirs) - 1), 0], theirs[np.maximum(end - 1, 0), 3]
            opens = np.where(first < len(theirs), opens, closes)
            sides = [opens, np.maximum(opens, closes), np.minimum(opens, closes), closes]
            factors[number] = np.column_stack([*sides, np.ones(len(opens))])
        return factors


def _volatility(moves: Floats) -> Floats:
    """Of each bar from its open, by Garman and Klass, and in sum what the closes show."""
    variance = np.maximum(
        0.5 * (moves[:, 1] - moves[:, 2]) ** 2 - (2 * np.log(2) - 1) * moves[:, 3] ** 2,
        0.1 * moves[:, 3] ** 2,
    )
    return np.asarray(np.sqrt(variance * (moves[:, 3] ** 2).sum() / (variance.sum() or 1)))


def _extremes(closes: Floats, volatility: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """The high and the low of a Brownian path from 0 to each close, drawn exactly between its points."""
    size, deviation = (_PATH_STEPS, len(closes)), volatility / np.sqrt(_PATH_STEPS)
    noise = random.standard_normal(size)
    steps = deviation * (noise - noise.mean(axis=0)) + closes / _PATH_STEPS
    middles = np.cumsum(steps, axis=0) - steps / 2
    above, below = (
        np.sqrt(steps**2 + 2 * deviation**2 * random.standard_exponential(size)) / 2 for _ in range(2)
    )
    return (middles + above).max(axis=0), (middles - below).min(axis=0)
