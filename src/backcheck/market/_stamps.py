"""Works out which bars a result's stamps name.

A script may stamp a bar with its file's time, its exchange's time, UTC, its date alone, or the first day of
its week or month. Each way is tried, and the one that names the most bars exactly is taken.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.market._asset import Asset, Indices
from backcheck.market._clock import Clock
from backcheck.market._sessions import Times, as_times, dates_of, to_utc
from backcheck.market._timeframe import Timeframe

# A script may add a row for its starting capital, or a few like it, which name no bar.
_STRAY_SHARE, _STRAY_STAMPS = 0.01, 1


class _Naming(NamedTuple):
    """One way to stamp bars: the stamps in order, and the step at which each one's bar closes."""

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
        """Return the step at which each stamp's bar closes. A stamp that names no bar gets the bar before."""
        are_dates = bool((stamps == dates_of(stamps)).all())
        by_timeframe = self._namings_by_date if are_dates else self._namings
        best = [max(namings, key=lambda naming: naming.count_matches(stamps)) for namings in by_timeframe]
        matches = np.array([naming.count_matches(stamps) for naming in best])
        # Weekly stamps also name daily bars, so the longest timeframe that fits is meant.
        fits = matches >= matches.max() - max(_STRAY_SHARE * len(stamps), _STRAY_STAMPS)
        naming = best[int(fits.argmax())] if matches.max() > len(stamps) / 2 else best[-1]
        return naming.steps[np.maximum(np.searchsorted(naming.stamps, stamps, "right") - 1, 0)]

    @cached_property
    def _timeframes(self) -> list[Timeframe]:
        """Every timeframe that a script saw, the longest first."""
        timeframes = {asset.bars.timeframe for asset in self._assets}
        timeframes.update(*(asset.period_stamps for asset in self._assets))
        return sorted(timeframes, key=lambda timeframe: timeframe.minutes, reverse=True)

    @cached_property
    def _namings_by_date(self) -> list[list[_Naming]]:
        """For each timeframe, the ways to stamp its bars with dates. A date names its last intraday bar."""
        namings = []
        for timeframe in self._timeframes:
            stamps = self._local_stamps(timeframe)
            local = {number: dates_of(times) for number, times in stamps.items()}
            written = {number: dates_of(asset.times) for number, asset in self._assets_of(timeframe)}
            namings.append([self._naming(local), self._naming(local | written)])
        return namings

    @cached_property
    def _namings(self) -> list[list[_Naming]]:
        """For each timeframe, the ways to stamp its bars with times of day."""
        namings = []
        for timeframe in self._timeframes:
            assets = self._assets_of(timeframe)
            local = self._local_stamps(timeframe)
            written = local | {number: _written_times(asset) for number, asset in assets}
            # Backtrader converts even a daily bar's local midnight to UTC.
            converted = {number: to_utc(times, self._assets[number].zone) for number, times in local.items()}
            by_offset = {
                number: asset.file_instants for number, asset in assets if asset.file_instants is not None
            }
            spellings = [converted | by_offset, converted, written | by_offset, written, local]
            if timeframe.is_intraday:  # The same time of day is another instant at each exchange.
                for group in self._clock.groups:
                    spellings.append({number: local[number] for number in group if number in local})
            namings.append([self._naming(spelling) for spelling in spellings if spelling])
        return namings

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

    def _naming(self, stamps: dict[int, Times]) -> _Naming:
        """Merge the stamps of several assets. A stamp that bars share gets the latest of their steps."""
        times = np.concatenate(list(stamps.values()))
        steps = np.concatenate([self._clock.steps[number] for number in stamps])
        order = np.lexsort((steps, times))[: (~np.isnat(times)).sum()]  # Days that were not served sort last.
        times, steps = times[order], np.maximum.accumulate(steps[order])
        is_last = np.append(times[1:] != times[:-1], True)
        return _Naming(times[is_last], steps[is_last])


def _written_times(asset: Asset) -> Times:
    """Return each bar's stamp as its file has it. A daily bar's may have a time of day, such as 16:00."""
    if asset.bars.origin is None or asset.source:
        return asset.times
    rows = asset.bars.origin.rows.table.drop_duplicates("date").set_index("date")
    written = as_times(pd.DatetimeIndex(rows["written"].reindex(asset.bars.frame.index)))
    return np.where(np.isnat(written), asset.times, written)
