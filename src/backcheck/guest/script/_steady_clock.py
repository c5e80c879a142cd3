"""Gives a program the same time of day in every run, and makes its sleeps cost nothing.

A program that asks a service for bars up to now must ask for the same bars in each run. So the clock stands
still, except that it jumps ahead by each sleep, and by one tick whenever the program's own code reads it.
"""

import ctypes
import datetime
import gc
import sys
import time
from collections.abc import Callable
from typing import Any

from backcheck.guest.location import audited_file

_TICK_SECONDS = 0.001
"""A tick keeps elapsed times above 0, and ends a loop that waits for the clock."""
_MAX_SLEEP_SECONDS = 2 * 86_400
"""This allows a minute's pause after each of thousands of downloads."""


class EndlessWait(BaseException):
    """Ends a program that would wait for new prices for ever."""


def stop_clock(start: float) -> None:
    """Patch `time` and `datetime`. `start` is the time at which each run starts, in seconds since 1970."""
    slept = ticked = 0.0

    def sleep(seconds: float) -> None:
        nonlocal slept
        slept += seconds
        if slept > _MAX_SLEEP_SECONDS:
            raise EndlessWait("it sleeps for more than two days in all, as a loop for live trading does")

    def read_clock() -> float:
        """Return the time for the caller of one of the patched functions."""
        nonlocal ticked
        caller = sys._getframe(1).f_back
        if caller and audited_file(caller) is not None:
            ticked += _TICK_SECONDS
        return start + slept + ticked

    def with_sleeps(timer: Callable[[], float]) -> Callable[..., float]:
        return _as_builtin(lambda: timer() + slept)

    def now_by_default(convert: Callable[[float], object]) -> Callable[..., object]:
        return _as_builtin(lambda seconds=None: convert(read_clock() if seconds is None else seconds))

    format_time = time.strftime
    vars(time).update(
        sleep=_as_builtin(sleep),
        time=_as_builtin(lambda: read_clock()),
        time_ns=_as_builtin(lambda: int(read_clock() * 1e9)),
        monotonic=with_sleeps(time.monotonic),
        perf_counter=with_sleeps(time.perf_counter),
        strftime=_as_builtin(lambda pattern, moment=None: format_time(pattern, moment or time.localtime())),
        **{name: now_by_default(getattr(time, name)) for name in ("localtime", "gmtime", "ctime")},
    )
    _patch_native_class(
        datetime.datetime,
        now=classmethod(lambda cls, tz=None: cls.fromtimestamp(read_clock(), tz)),
        utcnow=classmethod(lambda cls: cls.fromtimestamp(read_clock())),  # The sandbox's time zone is UTC.
    )
    _patch_native_class(datetime.date, today=classmethod(lambda cls: cls.fromtimestamp(read_clock())))


def _as_builtin(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a callable that, like a built-in function, gets no `self` when a class holds it."""
    return staticmethod(function)


def _patch_native_class(native_class: type, **methods: object) -> None:
    """Replace methods of a built-in class. A subclass would miss the modules that hold the class."""
    [attributes] = gc.get_referents(vars(native_class))
    attributes.update(methods)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(native_class))
