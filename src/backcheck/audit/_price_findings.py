"""Turns anomalies, which are things that look wrong in a price file, into findings of an audit.

A finding is a statement in the audit's report. These findings never change the audit's verdict: a separate
experiment tests whether the result depends on bad prices. Plain prices are not adjusted for dividends.
Backcheck serves prices to a script by intercepting its downloads and file reads.
"""

import re
from collections.abc import Iterator

import pandas as pd

from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.engine import Served, may_read_adj_close
from backcheck.market import Anomaly, Bars, Basis, find_anomalies

_ALL_TIME = pd.Timestamp.min, pd.Timestamp.max
_MAX_LISTED = 5  # More sentences than this would bury the other findings.


def price_findings(first_run: FirstRun) -> Iterator[Finding]:
    """Yield a warning per kind of anomaly in the scored bars, and notes on warm-up and corrected bars."""
    start, end = _scored_times(first_run)
    sentences_by_anomaly: dict[str, list[str]] = {}
    warm_up_sentences: list[str] = []
    corrections: list[str] = []
    for bars in first_run.prices:
        requests = [served for served in first_run.served if _is_request_for(served, bars)]
        is_used = bool(requests) or first_run.form != "script"
        if bars.origin is None or not is_used or any(served.is_synthetic for served in requests):
            continue
        corrections += [f"{bars.symbol}: {correction}" for correction in bars.origin.rows.corrections]
        first, last = _served_times(requests)
        bases = _bases_used(first_run, bars, requests)
        for anomaly in find_anomalies(bars.origin.rows):
            if anomaly.basis and anomaly.basis not in bases:
                continue
            in_used_bars = anomaly.within(first, min(last, end))
            if in_scored_bars := in_used_bars.within(start, end):
                sentences_by_anomaly.setdefault(anomaly.name, []).append(_describe(in_scored_bars, bars))
            elif in_used_bars:
                warm_up_sentences.append(_describe(in_used_bars, bars))
    for name, sentences in sentences_by_anomaly.items():
        message = f"The figures may rest on bad prices. {_join(sentences)}"
        yield Finding(level="warning", topic="prices", name=name, message=message)
    if warm_up_sentences:
        message = (
            f"Bars before the scored ones, which may feed the signals, look wrong. {_join(warm_up_sentences)}"
        )
        yield Finding(level="note", topic="prices", name="warm_up_prices", message=message)
    if corrections:
        yield Finding(level="note", topic="prices", name="corrected_prices", message=_join(corrections))


def price_caveats(price_findings: list[Finding]) -> list[str]:
    """Return the sentence, if any, that the audit's summary adds about doubtful prices."""
    is_warned = any(finding.level == "warning" for finding in price_findings)
    return ["Some of its prices look wrong."] if is_warned else []


def _is_request_for(served: Served, bars: Bars) -> bool:
    return bool(served.start) and bars.symbol in served.symbols and served.timeframe == str(bars.timeframe)


def _scored_times(first_run: FirstRun) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the start and end of the scored period. It starts one bar before the first scored return."""
    if not first_run.scoring:
        return _ALL_TIME
    stretch = first_run.scoring.stretch
    times = stretch.bars.frame.index
    if first_run.form == "script":  # A scored bar may span many price bars, as a month spans days.
        return times[stretch.start - 1], times[stretch.end - 1] + stretch.bars.timeframe.span
    return times[stretch.start - 1], times[stretch.end - 1] + pd.Timedelta(seconds=1)


def _served_times(requests: list[Served]) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the start and end of the period of prices that a script was given, in whole days."""
    days = [pd.Timestamp(day) for served in requests for day in (served.start, served.end) if day]
    return (min(days), max(days) + pd.Timedelta(days=1)) if days else _ALL_TIME


def _bases_used(first_run: FirstRun, bars: Bars, requests: list[Served]) -> set[Basis]:
    """Return which prices the metrics may depend on: the plain prices, the adjusted prices, or both."""
    if (bars.origin and bars.origin.is_adjusted) or first_run.needs_plain_prices is False:
        return {"adjusted"}
    if first_run.form != "script":  # A class or a function trades plain prices, and is credited dividends.
        return {"plain", "adjusted"}
    code = first_run.code.text
    downloads = any(served.asked.startswith("yfinance") for served in requests)
    downloads_adjusted = downloads and not re.search(r"auto_adjust\s*=\s*False", code)
    may_read_column = may_read_adj_close(code) or bool(first_run.modules)
    return {"plain", "adjusted"} if downloads_adjusted or may_read_column else {"plain"}


def _describe(anomaly: Anomaly, bars: Bars) -> str:
    if anomaly.rows["date"].isin(bars.frame.index).any():
        return f"{bars.symbol}: {anomaly}"
    return f"{bars.symbol}: {anomaly} Such rows were left out."


def _join(sentences: list[str]) -> str:
    listed = " ".join(sentences[:_MAX_LISTED])
    if len(sentences) > _MAX_LISTED:
        return f"{listed} `backcheck data check` shows {len(sentences) - _MAX_LISTED:,} more."
    return listed
