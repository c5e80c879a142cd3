"""Works out which bars the timestamps ("stamps") in a backtest's result refer to.

A user's script may label a bar in several ways: with the time in the price file, the exchange's local time,
UTC, the date alone, or the first day of the week or month. Each way is called a labelling. The labelling that
matches the most timestamps exactly is used.

A bar is identified by its step. That is its position on the clock, the timeline that all the assets share.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.market._asset import Asset, Indices
from backcheck.market._clock import Clock
from backcheck.market._sessions import Times, as_times, dates_of, to_utc
from backcheck.market._timeframe import Timeframe

# A result may have a few rows that match no bar, such as one for the starting capital. The number tolerated
# is this fraction of the rows, or this count if that is more.
_MAX_UNMATCHED_FRACTION, _MAX_UNMATCHED_COUNT = 0.01, 1


class _Labelling(NamedTuple):
    """One way to label bars. The bar with the timestamp `stamps[i]` closes at `steps[i]`. Both are sorted."""

    stamps: Times
    steps: Indices

    def count_matches(self, stamps: Times) -> int:
        nearest = self.stamps[np.minimum(np.searchsorted(self.stamps, stamps), len(self.stamps) - 1)]
        return int((nearest == stamps).sum())


class StampReader:
    """Maps the timestamps in a backtest's result to steps on the clock."""

    def __init__(self, assets: tuple[Asset, ...], clock: Clock) -> None:
        self._assets, self._clock = assets, clock
        self._latest: tuple[Times, Indices] | None = None
        """The latest timestamps and their steps. Nearly every run of a script gives the same timestamps."""

    def steps_of(self, stamps: Times) -> Indices:
        """Return the step of each timestamp's bar. A timestamp that matches no bar gets the bar before it."""
        latest = self._latest
        if latest is None or not np.array_equal(latest[0], stamps):
            latest = self._latest = stamps.copy(), self._find_steps(stamps)
        return latest[1].copy()

    def _find_steps(self, stamps: Times) -> Indices:
        are_dates = bool((stamps == dates_of(stamps)).all())
        by_timeframe = self._labellings_by_date if are_dates else self._labellings_by_time
        best_labellings = [
            max(labellings, key=lambda labelling: labelling.count_matches(stamps))
            for labellings in by_timeframe
        ]
        match_counts = np.array([labelling.count_matches(stamps) for labelling in best_labellings])
        # Weekly timestamps match daily bars too, so take the longest timeframe that matches about as many as
        # the best does. If no timeframe matches more than half of the timestamps, take the shortest
        # timeframe.
        is_near_best = match_counts >= match_counts.max() - max(
            _MAX_UNMATCHED_FRACTION * len(stamps), _MAX_UNMATCHED_COUNT
        )
        labelling = (
            best_labellings[int(is_near_best.argmax())]
            if match_counts.max() > len(stamps) / 2
            else best_labellings[-1]
        )
        return labelling.steps[np.maximum(np.searchsorted(labelling.stamps, stamps, "right") - 1, 0)]

    @cached_property
    def _timeframes(self) -> list[Timeframe]:
        """Every timeframe that a script saw, the longest first."""
        timeframes = {asset.bars.timeframe for asset in self._assets}
        timeframes.update(*(asset.period_stamps for asset in self._assets))
        return sorted(timeframes, key=lambda timeframe: timeframe.minutes, reverse=True)

    @cached_property
    def _labellings_by_date(self) -> list[list[_Labelling]]:
        """For each timeframe, its labellings by date alone. A date means that day's last intraday bar."""
        labellings = []
        for timeframe in self._timeframes:
            stamps = self._local_stamps(timeframe)
            local = {index: dates_of(times) for index, times in stamps.items()}
            written = {index: dates_of(asset.times) for index, asset in self._assets_of(timeframe)}
            labellings.append([self._labelling(local), self._labelling(local | written)])
        return labellings

    @cached_property
    def _labellings_by_time(self) -> list[list[_Labelling]]:
        """For each timeframe, its labellings by date and time."""
        labellings = []
        for timeframe in self._timeframes:
            assets = self._assets_of(timeframe)
            local = self._local_stamps(timeframe)
            written = local | {index: _written_times(asset) for index, asset in assets}
            # Backtrader converts even a daily bar's local midnight to UTC.
            utc_from_zone = {index: to_utc(times, self._assets[index].zone) for index, times in local.items()}
            utc_from_file = {
                index: asset.file_instants for index, asset in assets if asset.file_instants is not None
            }
            variants = [utc_from_zone | utc_from_file, utc_from_zone, written | utc_from_file, written, local]
            # In a market that never closes, several labellings match, and the first wins. A script that was
            # given times with no zone has them as they were written.
            if not any(asset.ticker or asset.file_instants is not None for _, asset in assets):
                variants.insert(0, written)
            # The script may use one exchange's local time, so try each exchange alone.
            if timeframe.is_intraday:
                for group in self._clock.groups:
                    variants.append({index: local[index] for index in group if index in local})
            labellings.append([self._labelling(variant) for variant in variants if variant])
        return labellings

    def _assets_of(self, timeframe: Timeframe) -> list[tuple[int, Asset]]:
        return [
            (index, asset) for index, asset in enumerate(self._assets) if asset.bars.timeframe == timeframe
        ]

    def _local_stamps(self, timeframe: Timeframe) -> dict[int, Times]:
        """Return, for each asset that was seen in `timeframe`, each bar's stamp at its exchange."""
        stamps = {}
        for index, asset in enumerate(self._assets):
            if asset.bars.timeframe == timeframe:
                stamps[index] = asset.times if timeframe.is_intraday else asset.dates
            elif timeframe in asset.period_stamps:
                stamps[index] = asset.period_stamps[timeframe]
        return stamps

    def _labelling(self, stamps: dict[int, Times]) -> _Labelling:
        """Merge the timestamps of several assets into one labelling. The keys of `stamps` are asset indices.

        If several bars have the same timestamp, that timestamp maps to the latest of their steps.
        """
        # Most assets of a large panel have the same bars, so only one of each kind needs sorting.
        distinct = {
            hash((times.tobytes(), self._clock.steps[index].tobytes())): index
            for index, times in stamps.items()
        }
        times = np.concatenate([stamps[index] for index in distinct.values()])
        steps = np.concatenate([self._clock.steps[index] for index in distinct.values()])
        # Days that the script was not given have NaT. Those sort last, and are cut off.
        order = np.lexsort((steps, times))[: (~np.isnat(times)).sum()]
        times, steps = times[order], np.maximum.accumulate(steps[order])
        is_last = np.append(times[1:] != times[:-1], True)
        return _Labelling(times[is_last], steps[is_last])


def _written_times(asset: Asset) -> Times:
    """Return each bar's timestamp as written in its file. Even a daily bar may have a time, such as 16:00."""
    if asset.bars.origin is None or asset.source:
        return asset.times
    columns = asset.bars.origin.rows.arrays
    if np.array_equal(columns["date"], asset.times):
        return np.asarray(columns["written"], "M8[us]")
    rows = asset.bars.origin.rows.table.drop_duplicates("date").set_index("date")
    written = as_times(pd.DatetimeIndex(rows["written"].reindex(asset.bars.frame.index)))
    return np.where(np.isnat(written), asset.times, written)
