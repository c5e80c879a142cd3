"""Noting where a strategy reads past the current bar. That is a lead to look-ahead, not proof."""

import sys
from functools import cache
from typing import Any

from backtrader.linebuffer import LineBuffer, _LineForward
from backtrader.lineseries import LineSeries

from backcheck.guest.loading import strategy_line
from backcheck.guest.request import STRATEGY_FILE

_MOST_READS = 5000

reads: dict[int, int] = {}
"""The line of the strategy that first read ahead, by bar; -1 stands for before the first."""


@cache
def install_watch() -> None:
    LineBuffer.__getitem__ = _line_value
    LineSeries.__getitem__ = _series_value
    LineBuffer.get = _line_values
    _LineForward.__init__ = _forward_line


def _note(bar: int) -> None:
    reader = sys._getframe(2)
    if reader.f_code.co_filename == STRATEGY_FILE and len(reads) < _MOST_READS:
        reads.setdefault(max(bar, -1), reader.f_lineno)


def _line_value(self: Any, ago: Any) -> Any:
    index = self._idx + ago
    if ago > 0 or index < 0:  # A negative index wraps round to the end of the data.
        _note(self._idx)
    return self.array[index]


def _series_value(self: Any, ago: Any) -> Any:
    line = self.lines.lines[0]
    index = line._idx + ago
    if ago > 0 or index < 0:
        _note(line._idx)
    return line.array[index]


def _line_values(self: Any, ago: Any = 0, size: Any = 1) -> Any:
    if ago > 0:
        _note(self._idx)
    return _stock_get(self, ago, size)


def _forward_line(self: Any, a: Any, ago: Any) -> None:
    if ago > 0 and (line := strategy_line(sys._getframe())):
        reads.setdefault(-1, line)
    _stock_forward_line(self, a, ago)


_stock_get, _stock_forward_line = LineBuffer.get, _LineForward.__init__
_line_values.__qualname__ = _stock_get.__qualname__  # It shows in errors about arguments.
