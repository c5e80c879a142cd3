"""Note where a strategy reads a line past the current bar. That only tells the host where to look."""

import sys
from functools import cache
from typing import Any

from backtrader.linebuffer import LineBuffer, _LineForward
from backtrader.lineseries import LineSeries

from backcheck.guest.loading import strategy_line
from backcheck.guest.request import STRATEGY_FILE

_ANY_BAR = -1
# Bounds the size of the report.
_MOST_READS = 5000
# A look-back on the first bars wraps round to the end of the data. A short one is a common slip, which shows
# where it happens. A long one could fetch bars for use at any time.
_LONGEST_SLIP = 30

reads: dict[int, int] = {}
"""For each bar, the line of the strategy that first read a later bar on it.

The key -1 is added if what was read could be used on any bar.
"""

_unwatched_get, _unwatched_forward_line = LineBuffer.get, _LineForward.__init__


@cache
def install_watch() -> None:
    """Replace Backtrader's ways of reading a line with ones that fill `reads`."""
    LineBuffer.__getitem__ = _line_value
    LineSeries.__getitem__ = _series_value
    LineBuffer.get = _line_values
    _LineForward.__init__ = _forward_line


def _note(bar: int, ago: int) -> None:
    reader = sys._getframe(2)
    if ago > 0 or bar + ago < -_LONGEST_SLIP:  # A library may be reading on the strategy's behalf.
        if line := strategy_line(reader):
            reads.setdefault(_ANY_BAR, line)
    else:
        line = reader.f_lineno if reader.f_code.co_filename == STRATEGY_FILE else None
    if line and len(reads) < _MOST_READS:
        reads.setdefault(max(bar, 0), line)


def _line_value(self: Any, ago: Any) -> Any:
    index = self._idx + ago
    if ago > 0 or index < 0:
        _note(self._idx, ago)
    return self.array[index]


def _series_value(self: Any, ago: Any) -> Any:
    line = self.lines.lines[0]
    index = line._idx + ago
    if ago > 0 or index < 0:
        _note(line._idx, ago)
    return line.array[index]


def _line_values(self: Any, ago: Any = 0, size: Any = 1) -> Any:
    if ago > 0:
        _note(self._idx, ago)
    elif self._idx + ago < -1:  # Both ends of the slice wrap round.
        _note(self._idx, ago - size + 1)
    return _unwatched_get(self, ago, size)


def _forward_line(self: Any, a: Any, ago: Any) -> None:
    if ago > 0 and (line := strategy_line(sys._getframe())):
        reads.setdefault(_ANY_BAR, line)
    _unwatched_forward_line(self, a, ago)


_line_values.__qualname__ = _unwatched_get.__qualname__  # The name shows in errors about arguments.
