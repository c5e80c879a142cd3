"""Records where a strategy reads a future bar from a Backtrader series (which Backtrader calls a line).

Such a read does not prove look-ahead. It only tells the audit which bars to test and which source line to
suspect. `ago` is Backtrader's offset from the current bar: 0 is now, -1 the past and 1 the future.
"""

import sys
from functools import cache
from typing import Any

from backtrader.linebuffer import LineBuffer, _LineForward
from backtrader.lineseries import LineSeries

from backcheck.guest.loading import strategy_line
from backcheck.guest.request import STRATEGY_FILE

ANY_BAR = -1  # A special key of `reads_ahead`.
# Bounds the size of the report.
_MAX_READS = 5000
# Looking back past the first bar gives a negative index, which wraps round to the end of the data. Wrapping
# by up to this many bars is a common accident that affects only the current bar. Wrapping further could be a
# way to fetch future bars and use them at any time.
_MAX_ACCIDENTAL_WRAP = 30

reads_ahead: dict[int, int] = {}
"""For each bar on which the strategy read a future bar, the source line that first did so.

The key `ANY_BAR` is added if the strategy could store the future value and use it on other bars too.
"""

_unwatched_get, _unwatched_forward_line = LineBuffer.get, _LineForward.__init__


@cache
def install_watch() -> None:
    """Replace Backtrader's ways of reading a line with versions that also fill `reads_ahead`."""
    LineBuffer.__getitem__ = _line_value
    LineSeries.__getitem__ = _series_value
    LineBuffer.get = _line_values
    _LineForward.__init__ = _forward_line


def _record_read(bar: int, ago: int) -> None:
    reading_frame = sys._getframe(2)
    if ago > 0 or bar + ago < -_MAX_ACCIDENTAL_WRAP:
        # Search the whole stack, since a library may be reading on the strategy's behalf.
        if source_line := strategy_line(reading_frame):
            reads_ahead.setdefault(ANY_BAR, source_line)
    else:
        source_line = reading_frame.f_lineno if reading_frame.f_code.co_filename == STRATEGY_FILE else None
    if source_line and len(reads_ahead) < _MAX_READS:
        reads_ahead.setdefault(max(bar, 0), source_line)


def _line_value(self: Any, ago: Any) -> Any:
    index = self._idx + ago
    if ago > 0 or index < 0:
        _record_read(self._idx, ago)
    return self.array[index]


def _series_value(self: Any, ago: Any) -> Any:
    line = self.lines.lines[0]
    index = line._idx + ago
    if ago > 0 or index < 0:
        _record_read(line._idx, ago)
    return line.array[index]


def _line_values(self: Any, ago: Any = 0, size: Any = 1) -> Any:
    if ago > 0:
        _record_read(self._idx, ago)
    elif self._idx + ago < -1:  # Both ends of the slice wrap round.
        _record_read(self._idx, ago - size + 1)
    return _unwatched_get(self, ago, size)


def _forward_line(self: Any, a: Any, ago: Any) -> None:
    """Record a use of `line(1)`, Backtrader's way to shift a whole series so that it shows future bars."""
    if ago > 0 and (source_line := strategy_line(sys._getframe())):
        reads_ahead.setdefault(ANY_BAR, source_line)
    _unwatched_forward_line(self, a, ago)


_line_values.__qualname__ = _unwatched_get.__qualname__  # The name shows in errors about arguments.
