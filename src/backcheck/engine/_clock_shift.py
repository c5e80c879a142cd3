"""Finds out whether a script dates its results on another clock than its prices, or on other bars.

pyupbit gives Korean times with no zone, and scripts often add some hours to an exchange's UTC. In a market
that never closes, such a time still names a bar, but the wrong one. An honest result would then seem to
depend on later bars, or a real look-ahead would be hidden. The same goes for a list with no dates that
covers only a part of the bars, such as a training period. The sizes of the returns show which bars they were
earned on.
"""

import math

import numpy as np

from backcheck.engine._whole_script_report import Result
from backcheck.guest.script.survey import Target
from backcheck.market import Floats, Panel, Times

_NO_SHIFT = np.timedelta64(0, "us")
# The offsets of the world's time zones from UTC, in half hours. Of those that lead to the same bars, the
# largest leads to their very starts, so it comes first.
_SHIFTS = np.arange(28, -25, -1) * np.timedelta64(30, "m")
# A position of constant size gives a correlation of 1 on the right bars. Clustered volatility gives up to
# about 0.4 on any others.
_MIN_CORRELATION, _MAX_CHANCE_CORRELATION = 0.7, 0.5
_MIN_RETURNS, _MAX_RETURNS = 30, 2000
# A curve is moved to other bars if the ranks of its returns' sizes correlate this well with their moves. That
# does not happen by chance, however many places are tried.
_MIN_RANK_CORRELATION = 0.85
_MAX_ALLOWED_OFFSET = 2  # In bars. The experiments allow for returns that are dated so little too early.
# These limits bound the time of the search for those bars.
_MAX_RANKED_RETURNS, _MAX_SEARCHED_ASSETS = 64, 30


class ClockShifts:
    """The shift of each of a script's results. It is found in the result's first run, on the real prices."""

    def __init__(self) -> None:
        self._shifts: dict[Target, np.timedelta64] = {}
        self._calendars: dict[Target, Times | None] = {}
        """For a result that belongs on other bars, the times of all bars up to its last."""

    def of(self, target: Target) -> np.timedelta64:
        return self._shifts.get(target, _NO_SHIFT)

    def undo(self, target: Target, result: Result | None, panel: Panel) -> Result | None:
        """Return the result of a run on `panel`, with its times on the clock of its prices."""
        if result is None or (result.times is not None and len(result.times) != len(result.values) * 8):
            return result
        curve, times = result.values, None
        if result.times is not None:
            times = np.frombuffer(result.times, "<M8[us]")
            if target not in self._shifts:
                self._shifts[target] = _find_shift(times, curve, panel)
            times = times - self._shifts[target]
        if target not in self._calendars:
            self._calendars[target] = None if result.trading else _find_calendar(times, curve, panel)
        if (calendar := self._calendars[target]) is not None:
            times = calendar[-len(curve) :] if len(curve) <= len(calendar) else None
        return result.model_copy(update={"times": None if times is None else times.tobytes()})


def _find_calendar(times: Times | None, curve: Floats, panel: Panel) -> Times | None:
    """Return the times of the bars up to a curve's last, if it earns the moves of other bars than `times`."""
    rows = 1 + np.flatnonzero((curve[1:] != curve[:-1]) & (curve[:-1] > 0))
    if len(rows) < _MIN_RETURNS:
        return None
    rows = rows[:: math.ceil(len(rows) / _MAX_RANKED_RETURNS)]
    sizes = _ranks(np.abs(curve[rows] / curve[rows - 1] - 1))
    calendar = None
    for index, asset in enumerate(panel.assets[:_MAX_SEARCHED_ASSETS]):
        # A curve may have one value before its first bar, and one for a sale after its last.
        closes, own_times = np.pad(asset.values[:, 3], 1, "edge"), np.pad(asset.times, 1, "edge")
        if len(curve) > len(closes):
            continue
        with np.errstate(all="ignore"):
            moves = _ranks(np.abs(np.nan_to_num(np.diff(np.log(closes), prepend=np.nan))))
        if times is not None:
            bars = np.searchsorted(panel.steps(index), panel.steps_of(times)[rows], "right")
            offsets = np.arange(-_MAX_ALLOWED_OFFSET, _MAX_ALLOWED_OFFSET + 1)
            nearby_moves = moves.take(offsets[:, None] + bars, mode="clip")
            if _correlations(nearby_moves, sizes).max() > _MAX_CHANCE_CORRELATION:
                return None
        correlations = _correlations(moves[np.arange(len(closes) - len(curve) + 1)[:, None] + rows], sizes)
        if calendar is None and correlations.max() > _MIN_RANK_CORRELATION:
            calendar = own_times[: correlations.argmax() + len(curve)].astype("<M8[us]")
    return calendar


def _ranks(values: Floats) -> Floats:
    return np.searchsorted(np.sort(values), values).astype(float)


def _correlations(rows: Floats, values: Floats) -> Floats:
    """Return the correlation of each row of a table with `values`."""
    rows, values = rows - rows.mean(axis=1, keepdims=True), values - values.mean()
    scales = np.linalg.norm(rows, axis=1) * np.linalg.norm(values)
    return np.asarray(rows @ values / np.where(scales > 0, scales, np.inf))


def _find_shift(times: Times, curve: Floats, panel: Panel) -> np.timedelta64:
    """Return how far an equity curve's times are ahead of the times of its bars."""
    assets = [index for index, asset in enumerate(panel.assets) if asset.bars.timeframe.is_intraday]
    rows = 1 + np.flatnonzero((curve[1:] != curve[:-1]) & (curve[:-1] > 0))[-_MAX_RETURNS:]
    if not assets or len(rows) < _MIN_RETURNS:
        return _NO_SHIFT
    sizes = np.abs(curve[rows] / curve[rows - 1] - 1)
    moves = np.zeros(len(panel))
    with np.errstate(all="ignore"):
        for index in assets:
            closes = panel.assets[index].values[:, 3]
            np.add.at(moves, panel.steps(index)[1:], np.nan_to_num(np.abs(np.diff(np.log(closes))), posinf=0))

        def correlation(shift: np.timedelta64) -> float:
            steps = panel.steps_of(times - shift)[rows]  # A part of the times could be read in another zone.
            return float(np.nan_to_num(np.corrcoef(sizes, moves[steps])[0, 1]))

        if correlation(_NO_SHIFT) > _MAX_CHANCE_CORRELATION:
            return _NO_SHIFT
        shift: np.timedelta64 = max(_SHIFTS, key=correlation)
        if correlation(shift) < _MIN_CORRELATION:
            return _NO_SHIFT
    # Returns from open to open, or those of the next bar, put that estimate a bar off. The last row is exact
    # if the result runs to the last bar.
    bar = np.timedelta64(min(panel.assets[index].bars.timeframe.count for index in assets), "m")
    at_end: np.timedelta64 = times.max() - max(panel.assets[index].times[-1] for index in assets)
    if at_end in _SHIFTS and abs(at_end - shift) <= bar:
        # A result that is dated one bar early needs no shift, since the experiments allow for that.
        return _NO_SHIFT if at_end == -bar else at_end
    return shift if abs(shift) > bar else _NO_SHIFT
