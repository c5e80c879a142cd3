"""Works out which bars the timestamps ("stamps") of a backtest's result refer to.

A script may label a bar with its file's time, its exchange's time, UTC, its date alone, or the first day of
its week or month. Each such labelling is tried, and the one that matches the most timestamps exactly wins.
Bars are identified by their step: their position on the clock, the timeline that all the assets share.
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
    """One way to label bars: the sorted timestamps, and the step at which each one's bar closes."""

    stamps: Times
    steps: Indices

    def count_matches(self, stamps: Times) -> int:
        nearest = self.stamps[np.minimum(np.searchsorted(self.stamps, stamps), len(self.stamps) - 1)]
        return int((nearest == stamps).sum())


class StampReader:
    """Maps the stamps of results to the steps of one panel's clock."""

    def __init__(self, assets: tuple[Asset, ...], clock: Clock) -> None:
        self._assets, self._clock = assets, clock

    def steps_of(self, stamps: Times) -> Indices:
        """Return the step of each timestamp's bar. A timestamp that matches no bar gets the bar before it."""
        are_dates = bool((stamps == dates_of(stamps)).all())
        by_timeframe = self._labellings_by_date if are_dates else self._labellings_by_time
        best = [
            max(labellings, key=lambda labelling: labelling.count_matches(stamps))
            for labellings in by_timeframe
        ]
        matches = np.array([labelling.count_matches(stamps) for labelling in best])
        # Weekly timestamps match daily bars too, so take the longest timeframe that fits. If no timeframe
        # matches more than half of the timestamps, take the shortest.
        fits = matches >= matches.max() - max(_MAX_UNMATCHED_FRACTION * len(stamps), _MAX_UNMATCHED_COUNT)
        labelling = best[int(fits.argmax())] if matches.max() > len(stamps) / 2 else best[-1]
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
            local = {number: dates_of(times) for number, times in stamps.items()}
            written = {number: dates_of(asset.times) for number, asset in self._assets_of(timeframe)}
            labellings.append([self._labelling(local), self._labelling(local | written)])
        return labellings

    @cached_property
    def _labellings_by_time(self) -> list[list[_Labelling]]:
        """For each timeframe, its labellings by date and time."""
        labellings = []
        for timeframe in self._timeframes:
            assets = self._assets_of(timeframe)
            local = self._local_stamps(timeframe)
            written = local | {number: _written_times(asset) for number, asset in assets}
            # Backtrader converts even a daily bar's local midnight to UTC.
            converted = {number: to_utc(times, self._assets[number].zone) for number, times in local.items()}
            by_offset = {
                number: asset.file_instants for number, asset in assets if asset.file_instants is not None
            }
            variants = [converted | by_offset, converted, written | by_offset, written, local]
            if timeframe.is_intraday:  # The same time of day is another instant at each exchange.
                for group in self._clock.groups:
                    variants.append({number: local[number] for number in group if number in local})
            labellings.append([self._labelling(variant) for variant in variants if variant])
        return labellings

    def _assets_of(self, timeframe: Timeframe) -> list[tuple[int, Asset]]:
        return [
            (number, asset) for number, asset in enumerate(self._assets) if asset.bars.timeframe == timeframe
        ]

    def _local_stamps(self, timeframe: Timeframe) -> dict[int, Times]:
        """Return, for each asset that was seen in `timeframe`, each bar's stamp at its exchange."""
        stamps = {}
        for number, asset in enumerate(self._assets):
            if asset.bars.timeframe == timeframe:
                stamps[number] = asset.times if timeframe.is_intraday else asset.dates
            elif timeframe in asset.period_stamps:
                stamps[number] = asset.period_stamps[timeframe]
        return stamps

    def _labelling(self, stamps: dict[int, Times]) -> _Labelling:
        """Merge timestamps, given by asset number, into one labelling.

        If several bars have the same timestamp, it gets the latest of their steps.
        """
        times = np.concatenate(list(stamps.values()))
        steps = np.concatenate([self._clock.steps[number] for number in stamps])
        # Days that the script was not given have NaT. Those sort last, and are cut off.
        order = np.lexsort((steps, times))[: (~np.isnat(times)).sum()]
        times, steps = times[order], np.maximum.accumulate(steps[order])
        is_last = np.append(times[1:] != times[:-1], True)
        return _Labelling(times[is_last], steps[is_last])


def _written_times(asset: Asset) -> Times:
    """Return each bar's stamp as its file has it. A daily bar's may have a time of day, such as 16:00."""
    if asset.bars.origin is None or asset.source:
        return asset.times
    rows = asset.bars.origin.rows.table.drop_duplicates("date").set_index("date")
    written = as_times(pd.DatetimeIndex(rows["written"].reindex(asset.bars.frame.index)))
    return np.where(np.isnat(written), asset.times, written)
