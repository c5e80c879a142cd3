"""Holds what the stand-ins for yfinance and for the price services both do with a ticker's bars."""

from typing import Any

import numpy as np

from backcheck.guest.script.job import Requests

NO_BARS = (0, -1)
"""The window of a ticker of which a script has received no bars."""


def record_window(requests: Requests, key: str, window: tuple[int, int]) -> None:
    """Widen the range of a ticker's bars that the script has received. The times are in microseconds."""
    windows = [bounds for bounds in (requests.used.get(key), window) if bounds and bounds != NO_BARS]
    times = [time for bounds in windows for time in bounds]
    requests.used[key] = (min(times), max(times)) if times else NO_BARS


def cash_multipliers(multipliers: Any) -> Any:
    """Return the multipliers for dividends and capital gains, given those for the prices.

    A payment gets the multiplier of the previous close, so that its yield is unchanged. If Close and Adj
    Close have different multipliers, the altered closes already include the payments. The payments are then
    multiplied by 0.
    """
    if multipliers is None:
        return 1
    are_reinvested = not np.array_equal(multipliers[:, 3], multipliers[:, 5])
    return 0 if are_reinvested else np.append(1, multipliers[:-1, 3])
