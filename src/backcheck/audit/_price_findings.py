"""The warnings of `data check`, for the bars that a strategy used."""

import re
from collections.abc import Iterator

import pandas as pd

from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.engine import Served, may_read_adj_close
from backcheck.market import Anomaly, Bars, Basis, find_anomalies

_EVER = pd.Timestamp.min, pd.Timestamp.max
_MOST_NAMED = 5
_CACHE = "cache_ends_early"


def of_price_faults(baseline: FirstRun) -> Iterator[Finding]:
    """A warning for each kind of fault in the scored bars, and one note for all that come before them."""
    start, end = _scored(baseline)
    warnings: dict[str, list[str]] = {}
    earlier: list[str] = []
    for bars in baseline.prices:
        served = [
            each
            for each in baseline.served
            if bars.symbol in each.symbols and each.timeframe == str(bars.timeframe) and each.start
        ]
        is_used = bool(served or baseline.form != "script") and not any(each.is_synthetic for each in served)
        if bars.origin is None or not is_used:
            continue
        first, last = _given(served)
        bases = _bases(baseline, bars, served)
        for anomaly in find_anomalies(bars.origin.rows):
            if anomaly.basis and anomaly.basis not in bases:
                continue
            used = anomaly.within(first, min(last, end))
            if scored := used.within(start, end):
                warnings.setdefault(anomaly.name, []).append(_told(scored, bars))
            elif used:
                earlier.append(_told(used, bars))
    for name, told in warnings.items():
        lead = "" if name == _CACHE else "Its figures may rest on bad prices. "
        yield Finding(level="warning", topic="prices", name=name, message=lead + _listed(told))
    if earlier:
        message = f"Bars before the scored ones, which may feed its signals, look wrong. {_listed(earlier)}"
        yield Finding(level="note", topic="prices", name="warm_up_prices", message=message)


def caveats(of_prices: list[Finding]) -> list[str]:
    """What the bottom line adds, since "no fault was found" is said only of the code."""
    names = {each.name for each in of_prices if each.level == "warning"}
    told = ["Some of its prices look wrong."] if names - {_CACHE} else []
    return [*told, "Its cached prices end early."] if _CACHE in names else told


def _scored(baseline: FirstRun) -> tuple[pd.Timestamp, pd.Timestamp]:
    """From the bar whose close the first return starts at, to the end of the last bar."""
    if not baseline.scoring:
        return _EVER
    stretch = baseline.scoring.stretch
    times = stretch.bars.frame.index
    if baseline.form == "script":  # Its result may have longer bars than its prices do.
        return times[stretch.start - 1], times[stretch.end - 1] + stretch.bars.timeframe.span
    return times[stretch.start - 1], times[stretch.end - 1] + pd.Timedelta(seconds=1)


def _given(served: list[Served]) -> tuple[pd.Timestamp, pd.Timestamp]:
    days = [pd.Timestamp(day) for each in served for day in (each.start, each.end) if day]
    return (min(days), max(days) + pd.Timedelta(days=1)) if days else _EVER


def _bases(baseline: FirstRun, bars: Bars, served: list[Served]) -> set[Basis]:
    """Whether its figures rest on plain prices, on adjusted ones, or on both."""
    if bars.origin and bars.origin.is_adjusted:
        return {"adjusted"}
    if baseline.needs_plain_prices is False:
        return {"adjusted"}
    code = baseline.code.text
    is_adjusted_for_it = any(each.asked.startswith("yfinance") for each in served) and not re.search(
        r"auto_adjust\s*=\s*False", code
    )
    may_read_it = baseline.form != "class" and (may_read_adj_close(code) or bool(baseline.modules))
    return {"plain", "adjusted"} if is_adjusted_for_it or may_read_it else {"plain"}


def _told(anomaly: Anomaly, bars: Bars) -> str:
    is_left_out = not anomaly.rows["date"].isin(bars.frame.index).any()
    return f"{bars.symbol}: {anomaly}{' Such rows were left out.' if is_left_out else ''}"


def _listed(told: list[str]) -> str:
    more = len(told) - _MOST_NAMED
    rest = f" `backcheck data check` tells of {more:,} more." if more > 0 else ""
    return " ".join(told[:_MOST_NAMED]) + rest
