"""Recovers a result's positions from how its returns respond to tiny changes of the prices.

A row is one of the result's returns, a point is a bar's open or close, and a leg is a holding between two
points. If a row is earned on one leg, its response in each run is the sum over the assets of a slope times
the nudge to that leg's move. There are two more runs than assets, so a wrong leg does not fit. That tells
apart returns dated a bar early, fills at the open, weekly results, lists of trades and overlapping holdings.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.books._grid import PriceGrid
from backcheck.audit.books._legs import Legs
from backcheck.audit.books._responses import SIZINGS, Responses, Sizing
from backcheck.audit.books._timing import Timing, close_positions, evenly_spaced, on_clock, usual_timings
from backcheck.market import Floats, Indices

SPARE_RUNS = 2
"""The runs beyond one for each asset. They check the fit."""

# A misfit is the part of a row's response that its leg leaves unexplained, as a fraction of that response.
_EXACT_MISFIT = 1e-3  # Rounding alone stays below this.
_MAX_MISFIT = 0.05  # Weights that drift with prices leave about 1%, and a wrong leg leaves about 80%.
_MIN_FITTED_FRACTION = 0.7  # The other rows may hold a fill inside the bar, as at a stop.
_ROUNDING = 1e-5  # The precision of a response, relative to a usual one.
_MAX_SLOPE = 1e3  # A larger response is a jump: the nudge flipped a decision.
_MAX_RELATIVE_ERROR = 0.05  # A slope with a larger standard error counts as unknown.
_RIDGE = 1e-12  # Keeps the equations solvable for an asset whose price did not move.
_TIMING_SAMPLE_ROWS = 80
# The search for each row's own leg is dear, so it is tried on a few rows first, and has limits.
_SEARCH_SAMPLE_ROWS = 8
_MAX_SEARCHED_ASSETS = 4
_MAX_SEARCHED_LEGS = 4_000_000
_SEARCH_REACH_BARS = 130, 3000
_MIN_NET_FRACTION = 0.7  # Of the legs' sizes, once those that are held at the same time are netted.
_NEAR_OFFSETS = (0, -1, 1, -2, 2, -3, 3)  # One end of a leg lies this many points from its row's close.


class _Fit(NamedTuple):
    slopes: Floats
    misfits: Floats
    errors: Floats


class _Match(NamedTuple):
    """A row's leg, as offsets from the close of its bar. `near` is the end at which the row is dated."""

    near: int
    far: int


def differentiate(grid: PriceGrid, observed: Observation, responses: Responses) -> Legs | None:
    """Return the legs that explain the responses, or None if too many rows fit none."""
    solver = _Solver(grid, observed, responses)
    if not len(solver.active_rows):
        return None
    if legs := solver.usual_legs():
        return legs
    return solver.searched_legs() if len(grid.assets) <= _MAX_SEARCHED_ASSETS else None


class _Solver:
    def __init__(self, grid: PriceGrid, observed: Observation, responses: Responses) -> None:
        self._grid, self._responses = grid, responses
        sizes = np.linalg.norm(responses.of_returns, axis=1)
        is_responsive = (sizes > 1e-6) & (sizes < _MAX_SLOPE)
        self._usual_size = float(np.quantile(sizes[is_responsive], 0.75)) if is_responsive.any() else 1
        # Interest and costs respond too, but far less than a position does.
        self.active_rows = np.flatnonzero(sizes > 0.01 * self._usual_size)
        # A return that is copied to the following rows, as by a forward fill, belongs to its first row's
        # date.
        changes = responses.of_returns
        is_copy = np.append(False, np.isclose(changes[1:], changes[:-1], atol=0).all(axis=1))
        is_copy &= is_responsive
        self._steps = observed.steps[np.maximum.accumulate(np.where(is_copy, 0, np.arange(len(sizes))))]

    def usual_legs(self) -> Legs | None:
        """Return the legs under the usual timing that fits best."""
        sample = evenly_spaced(self.active_rows, _TIMING_SAMPLE_ROWS)
        for timings in usual_timings(self._grid, self._steps):
            scores: dict[tuple[Timing, Sizing], float] = {}
            for timing in timings:
                starts, ends = timing.points(self._grid, self._steps, sample)
                for sizing in SIZINGS:
                    fit, is_split, _ = self._fit_or_split(sample, starts, ends, sizing)
                    if (fit.misfits < _MAX_MISFIT).mean() >= _MIN_FITTED_FRACTION:
                        # Of two fits that are as close, prefer the one with fewer legs.
                        misfits = np.maximum(fit.misfits, _EXACT_MISFIT) * (1 + 0.1 * is_split)
                        scores[timing, sizing] = float(np.log(misfits).mean())
            if scores:
                return self._timed_legs(*min(scores, key=scores.__getitem__))
        return None

    def searched_legs(self) -> Legs | None:
        """Return legs that may span many bars, by a search for the two points that fit each row exactly."""
        gaps = np.diff(np.searchsorted(self._grid.steps, self._steps[self.active_rows]), prepend=0)
        reach = 2 * int(np.clip(gaps.max(), *_SEARCH_REACH_BARS))
        sample = evenly_spaced(self.active_rows, _SEARCH_SAMPLE_ROWS)
        for sizing in SIZINGS:
            matches: list[_Match] = []
            for tried, row in enumerate(sample.tolist(), 1):
                matches += filter(None, [self._search(row, _NEAR_OFFSETS, reach, sizing)])
                if tried - len(matches) > (1 - _MIN_FITTED_FRACTION) * len(sample):
                    break
            else:
                [(commonest, count)] = Counter(matches).most_common(1)
                timing = Timing("bars", min(commonest), max(commonest))
                is_regular = count >= _MIN_FITTED_FRACTION * len(sample)
                timed = self._timed_legs(timing, sizing) if is_regular else None
                return timed or self._own_legs({match.near for match in matches}, reach, sizing)
        return None

    def _timed_legs(self, timing: Timing, sizing: Sizing) -> Legs | None:
        rows = np.arange(len(self._steps))
        starts, ends = timing.points(self._grid, self._steps)
        fit, is_split, second = self._fit_or_split(rows, starts, ends, sizing)
        middles = np.where(is_split, self._next_opens(starts), ends)
        both = _Fit(*(np.concatenate(pair) for pair in zip(fit, second, strict=True)))
        return self._legs(
            np.concatenate([rows, rows[is_split]]),
            np.concatenate([starts, middles[is_split]]),
            np.concatenate([middles, ends[is_split]]),
            both,
            sizing,
        )

    def _own_legs(self, near_offsets: set[int], reach: int, sizing: Sizing) -> Legs | None:
        if len(self.active_rows) * len(near_offsets) * 2 * reach > _MAX_SEARCHED_LEGS:
            return None
        likeliest = tuple(sorted(near_offsets, key=_NEAR_OFFSETS.index))
        matches = {row: self._search(row, likeliest, reach, sizing) for row in self.active_rows.tolist()}
        rows = np.array([row for row, match in matches.items() if match])
        offsets = np.sort([matches[row] or () for row in rows], axis=1)
        starts, ends = on_clock(self._grid.steps, self._closes(rows)[:, None] + offsets).T
        legs = self._legs(rows, starts, ends, self._fit(rows, [starts, ends], sizing), sizing)
        if legs is None:
            return None
        # An exit at a price that is set from the entry's undoes the earlier legs, and is no holding of its
        # own.
        sizes, point_count = np.nan_to_num(legs.sizes), self._grid.last_point + 1
        net, gross = (np.abs(legs.covering(values, point_count)).sum() for values in (sizes, np.abs(sizes)))
        return legs if net >= _MIN_NET_FRACTION * gross else None

    def _legs(self, rows: Indices, starts: Indices, ends: Indices, fit: _Fit, sizing: Sizing) -> Legs | None:
        is_measured = np.ones(len(self._steps), bool)
        is_measured[self.active_rows] = False
        is_measured[rows] = fit.misfits < _MAX_MISFIT
        if is_measured[self.active_rows].mean() < _MIN_FITTED_FRACTION:
            return None
        is_known = is_measured[rows, None] & (fit.errors < _MAX_RELATIVE_ERROR * self._usual_size)
        slopes = np.where(np.abs(fit.slopes) > 3 * fit.errors, fit.slopes, 0)
        errors = np.where(is_known & (slopes != 0), fit.errors, 0).sum(axis=1)
        order = np.lexsort([starts, rows])
        order = order[starts[order] < ends[order]]
        sizes = np.where(is_known, slopes, np.nan)
        return Legs(
            rows[order],
            starts[order],
            ends[order],
            sizes[order],
            errors[order],
            is_measured,
            is_fixed_stake=sizing == "stake",
        )

    def _search(self, row: int, near_offsets: tuple[int, ...], reach: int, sizing: Sizing) -> _Match | None:
        """Return the shortest leg that fits a row exactly, if there is one."""
        distances = np.column_stack([-np.arange(1, reach), np.arange(1, reach)]).ravel()
        close = self._closes(np.array([row]))
        for near in near_offsets:
            offsets = np.sort([np.full(len(distances), near), near + distances], axis=0)
            points = list(on_clock(self._grid.steps, close + offsets))
            misfits = self._fit(np.full(len(distances), row), points, sizing).misfits
            if misfits.min() < _EXACT_MISFIT / 2:
                return _Match(near, near + int(distances[misfits.argmin()]))
        return None

    def _fit_or_split(
        self, rows: Indices, starts: Indices, ends: Indices, sizing: Sizing
    ) -> tuple[_Fit, np.ndarray, _Fit]:
        """Fit each row with one leg, or with two if its position changes at the open.

        Return the fit of each row's first leg, which rows have two, and the fit of those rows' second legs.
        """
        fit = self._fit(rows, [starts, ends], sizing)
        asset_count = len(self._grid.assets)
        middles = self._next_opens(starts)
        may_split = (fit.misfits > _EXACT_MISFIT) & (starts % 2 == 1) & (ends % 2 == 1) & (middles < ends)
        may_split &= self._responses.run_count > 2 * asset_count
        split = self._fit(rows[may_split], [starts[may_split], middles[may_split], ends[may_split]], sizing)
        # Two legs leave only one run to check the fit, so they must fit as well as rows usually do.
        best_misfits = fit.misfits.copy()
        best_misfits[may_split] = split.misfits
        fitting = best_misfits[(best_misfits > 0) & (best_misfits < _MAX_MISFIT)]
        usual_misfit = max(np.quantile(fitting, 0.9) if len(fitting) else 0, _EXACT_MISFIT / 3)
        is_better = split.misfits < np.minimum(fit.misfits[may_split] / 10, 3 * usual_misfit)
        is_split = may_split.copy()
        is_split[may_split] = is_better
        slopes, misfits, errors = (values[is_better] for values in split)
        fit.slopes[is_split], fit.errors[is_split] = slopes[:, :asset_count], errors[:, :asset_count]
        fit.misfits[is_split] = misfits
        return fit, is_split, _Fit(slopes[:, asset_count:], misfits, errors[:, asset_count:])

    def _fit(self, rows: Indices, points: list[Indices], sizing: Sizing) -> _Fit:
        """Find by least squares each row's slopes on the legs between consecutive `points`."""
        nudges = self._responses.nudges
        legs = []
        for starts, ends in pairwise(points):
            at_start = nudges[starts]
            if sizing == "shares":  # The profit is a difference of two prices, and not their ratio.
                at_start = at_start / (1 + self._grid.moves(starts, ends, with_dividends=False))[:, :, None]
            legs.append(nudges[ends] - at_start)
        design = np.concatenate(legs, axis=1)
        responses = self._responses.under(sizing)[rows]
        products = design @ design.transpose(0, 2, 1) + _RIDGE * np.eye(design.shape[1])
        inverses = 1 / products if design.shape[1] == 1 else np.linalg.inv(products)
        slopes = np.einsum("rab,rb->ra", inverses, np.einsum("rak,rk->ra", design, responses))
        left_over = np.linalg.norm(responses - np.einsum("ra,rak->rk", slopes, design), axis=1)
        sizes = np.linalg.norm(responses, axis=1)
        misfits = np.where(sizes < _MAX_SLOPE, left_over / np.maximum(sizes, 0.02 * self._usual_size), 1)
        # A row's own remainder may be small by chance, so the usual misfit is a floor for its noise.
        is_fitted = (misfits < _MAX_MISFIT) & (sizes > 0.01 * self._usual_size)
        usual_misfit = np.quantile(misfits[is_fitted], 0.75) if is_fitted.any() else 0
        noise = np.maximum(np.maximum(left_over, usual_misfit * sizes), _ROUNDING * self._usual_size)
        return _Fit(slopes, misfits, noise[:, None] * np.sqrt(np.abs(np.einsum("raa->ra", inverses))))

    def _closes(self, rows: Indices) -> Indices:
        """Return the position of each row's close among the opens and closes of the assets' bars."""
        return close_positions(self._grid.steps, self._steps[rows])

    def _next_opens(self, points: Indices) -> Indices:
        return self._grid.later(points - points % 2)
