"""Recovers a result's positions from a variable of the program that explains its returns.

Each variable is tried with every usual way of dating returns and of shifting positions. A row is one of the
result's returns, and a leg is a holding from one open or close to a later one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit._position_table import PositionTable
from backcheck.audit.books._grid import PriceGrid
from backcheck.audit.books._legs import Legs
from backcheck.audit.books._timing import Timing, evenly_spaced, usual_timings
from backcheck.market import Floats, Indices

_SAMPLE_ROWS = 40
# A variable is tried if it leaves less than this fraction of the returns unexplained. Costs are part of that.
_MAX_MISFIT = 0.3
_SCALE_TOLERANCE = 0.035  # A scale this near a round number is taken to be that number.
_MIN_ACTIVE_ROWS = 20  # Some variable could explain fewer returns by chance.


class _Candidate(NamedTuple):
    """A variable's values, with a column for each asset of the grid."""

    steps: Indices
    weights: Floats

    def at(self, steps: Indices) -> Floats:
        """Return the latest weights at each step."""
        rows = np.searchsorted(self.steps, steps, "right") - 1
        return np.asarray(self.weights[np.maximum(rows, 0)] * (rows >= 0)[:, None])


class _Reading(NamedTuple):
    """A way to read a candidate as the positions."""

    misfit: float
    candidate: _Candidate
    timing: Timing
    lookup: int
    """Which of `_lookup_steps` says where the weights of each leg are."""
    scale: float


def legs_of_variable(grid: PriceGrid, observed: Observation, tables: Sequence[PositionTable]) -> Legs | None:
    """Return the legs by the variable that best explains the returns, or None if none comes near."""
    candidates = [candidate for table in tables for candidate in _candidates(grid, table)]
    sizes = np.abs(observed.returns)
    if not candidates or np.count_nonzero(sizes) < _MIN_ACTIVE_ROWS:
        return None
    # The large returns measure a variable's scale, and the others show whether it is 0 where it should be.
    large_rows = np.flatnonzero(sizes >= np.median(sizes[sizes > 0]))
    sample = np.union1d(*(evenly_spaced(rows, _SAMPLE_ROWS) for rows in (large_rows, np.arange(len(sizes)))))
    growth = np.cumprod(np.append(1, np.maximum(1 + observed.returns[:-1], 1e-9)))
    for timings in usual_timings(grid, observed.steps):
        # A program that adds up its returns holds its weights of the starting capital, and not of the
        # account.
        readings = [
            (reading, is_fixed_stake)
            for is_fixed_stake, returns in ((False, observed.returns), (True, observed.returns * growth))
            for timing in timings
            for reading in _readings(grid, observed.steps, returns, sample, timing, candidates)
        ]
        if readings:
            best, is_fixed_stake = min(readings, key=lambda pair: max(pair[0].misfit, 1e-9))
            starts, ends = best.timing.points(grid, observed.steps)
            weights = best.scale * best.candidate.at(_lookup_steps(observed.steps, starts, ends)[best.lookup])
            weights = weights / growth[:, None] if is_fixed_stake else weights
            [rows] = np.nonzero(starts < ends)
            return Legs(
                rows,
                starts[rows],
                ends[rows],
                weights[rows],
                errors=np.zeros(len(rows)),
                is_measured=np.ones(len(starts), bool),
                are_slopes=False,
                is_fixed_stake=is_fixed_stake,
            )
    return None


def _candidates(grid: PriceGrid, table: PositionTable) -> Iterator[_Candidate]:
    """Yield a table's values as weights and, if they only pick assets, those assets in equal parts."""
    values = np.nan_to_num(table.values, posinf=0, neginf=0)
    if len(grid.assets) == 1:
        yield from (_Candidate(table.steps, column[:, None]) for column in values.T if column.any())
        return
    symbols = [grid.panel.assets[asset].bars.symbol.upper() for asset in grid.assets]
    asset_by_symbol = {symbol: number for number, symbol in enumerate(symbols)}
    # Columns such as "w_SPY" and "w_TLT" belong together: their labels are the same but for the symbol.
    groups: dict[str, dict[int, int]] = {}
    for column, label in enumerate(label.upper() for label in table.columns):
        words = [label, *re.split(r"[\s_,()']+", label)]
        if symbol := next((word for word in words if word in asset_by_symbol), None):
            groups.setdefault(label.replace(symbol, "", 1), {})[asset_by_symbol[symbol]] = column
    if not groups and len(table.columns) == len(symbols):
        orders = np.arange(len(symbols)), np.argsort(symbols)
        groups = {str(order): dict(zip(order.tolist(), range(len(order)), strict=True)) for order in orders}
    for columns in groups.values():
        weights = np.zeros((len(values), len(symbols)))
        weights[:, list(columns)] = values[:, list(columns.values())]
        yield _Candidate(table.steps, weights)
        totals = np.abs(weights).sum(axis=1, keepdims=True)
        if np.isin(weights[-_SAMPLE_ROWS:], (-1, 0, 1)).all() and totals.max() > 1:
            yield _Candidate(table.steps, weights / np.maximum(totals, 1))


def _lookup_steps(row_steps: Indices, starts: Indices, ends: Indices) -> list[Indices]:
    """Return the steps at which a variable may hold each leg's weights, as it is shifted or not."""
    return [ends // 2, starts // 2, starts // 2 - 1, row_steps]


def _readings(
    grid: PriceGrid,
    row_steps: Indices,
    returns: Floats,
    sample: Indices,
    timing: Timing,
    candidates: Sequence[_Candidate],
) -> Iterator[_Reading]:
    """Yield each reading of the candidates that roughly gives the returns of the sampled rows."""
    starts, ends = timing.points(grid, row_steps, sample)
    returns = returns[sample]
    is_large = np.abs(returns) >= np.quantile(np.abs(returns), 0.6)
    for with_dividends in (True, False) if grid.has_dividends else (True,):
        moves = grid.moves(starts, ends, with_dividends=with_dividends)
        for lookup, steps in enumerate(_lookup_steps(row_steps[sample], starts, ends)):
            for candidate in candidates:
                profits = (candidate.at(steps) * moves).sum(axis=1)
                is_measurable = is_large & (profits != 0)
                if is_measurable.sum() < is_large.sum() / 2:
                    continue
                scale = _rounded(
                    float(np.median(returns[is_measurable] / profits[is_measurable])), len(grid.assets)
                )
                misfit = float(np.abs(returns - scale * profits).mean() / np.abs(returns).mean())
                if misfit < _MAX_MISFIT:
                    yield _Reading(misfit, candidate, timing, lookup, scale)


def _rounded(scale: float, asset_count: int) -> float:
    """Return the round number that a measured scale stands for. Costs bias the measurement a little."""
    for number in (round(scale), 1 / asset_count):
        if abs(scale - number) < _SCALE_TOLERANCE * abs(number):
            return number
    return round(scale, 2) if abs(scale) > 0.2 else scale
