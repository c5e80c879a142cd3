"""The bars as a Backtrader feed. Runs in the sandbox."""

from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

_COLUMNS = ["open", "high", "low", "close", "volume"]


class _Feed(bt.feeds.PandasData):  # type: ignore[misc]
    """Loads what `PandasData` loads, without its lookup in the frame for each cell."""

    def start(self) -> None:
        super().start()
        frame = self.p.dataname
        times = map(bt.date2num, frame.index.to_pydatetime())
        self._rows = zip(times, *(frame[name].tolist() for name in _COLUMNS), strict=True)
        self._targets = [getattr(self.lines, name) for name in ("datetime", *_COLUMNS)]

    def _load(self) -> bool:
        row = next(self._rows, None)
        if row is None:
            return False
        for line, value in zip(self._targets, row, strict=True):
            line[0] = value
        return True


def make_feed(packed: bytes, unit: str, count: int) -> Any:
    """A feed from `Bars.packed`, marked with its true timeframe."""
    rows = len(packed) // (8 * (1 + len(_COLUMNS)))
    times = pd.DatetimeIndex(np.frombuffer(packed, "<M8[us]", rows), name="datetime")
    values = np.frombuffer(packed, "<f8", offset=8 * rows).reshape(len(_COLUMNS), rows)
    frame = pd.DataFrame(values.T, times, _COLUMNS, copy=True)
    return _Feed(dataname=frame, timeframe=getattr(bt.TimeFrame, unit.title()), compression=count)
