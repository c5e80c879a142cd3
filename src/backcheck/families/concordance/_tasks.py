"""Loads the assets of a concordance run, and sets the windows on which each is scored.

A concordance run asks a model for one strategy for each asset, following the FIDES paper.
"""

import logging
from dataclasses import dataclass, replace

import pandas as pd

from backcheck.audit import BarWindow
from backcheck.errors import InputError, UnscoredError
from backcheck.market import DAILY, Bars, Market, Window

_log = logging.getLogger(__name__)

# The assets and the windows that the FIDES paper uses.
ETFS = ("SPY", "QQQ", "IWM", "EFA", "TLT", "GLD", "XLF", "XLE")
_PAPER_START = pd.Timestamp("2023-01-01")
_PAPER_WINDOW = Window(_PAPER_START, pd.Timestamp("2025-01-01"))
_PAPER_SECOND_WINDOW = Window.of("2020-01-01", "2022-01-01")
_YEAR = pd.DateOffset(years=1)
_SCORED_YEARS = 2
_CONTEXT_YEARS = 5
# About three months. A Sharpe ratio over fewer bars means little.
_MIN_BARS = 60


@dataclass(frozen=True)
class Asset:
    """One asset's bars, with three windows (date ranges) over them.

    The second window and the context window are None if they would hold too few bars.
    """

    symbol: str
    is_synthetic: bool
    scored_window: BarWindow
    """The window on which the strategy is scored. Its `bars` also hold the earlier history."""
    second_window: BarWindow | None
    """An earlier window of the same length, on which the strategy is scored again."""
    context_window: BarWindow | None
    """The years before the scored window, which the prompt summarises."""

    @property
    def past(self) -> Bars:
        """The bars before the scored window, which a model with tools may see."""
        window = self.scored_window
        return replace(window.bars, frame=window.bars.frame.iloc[: window.start])


def load_assets(market: Market) -> dict[str, Asset | str]:
    """Return each symbol's asset, or the reason why it has no bars. Raises `InputError` if none has bars."""
    market = market.adjusted_if_yahoo()
    windows = _windows(market.window)
    assets: dict[str, Asset | str] = {}
    for symbol in _symbols(market):
        try:
            asset = _load_asset(market, symbol, windows)
            assets[asset.symbol] = asset
        except UnscoredError as error:
            assets[symbol] = str(error)
    reasons = [reason for reason in assets.values() if isinstance(reason, str)]
    if len(reasons) == len(assets):
        raise InputError(f"No asset has bars: {reasons[0]}.")
    if reasons:
        _log.warning(
            "%d of %d assets have no bars and are unscored: %s.", len(reasons), len(assets), reasons[0]
        )
    return assets


def _windows(requested: Window) -> tuple[Window, Window, Window]:
    """Return the scored window, the second window and the context window, as `Asset` defines them.

    The scored window follows the user's dates in `requested`, and the other two are placed before it.
    """
    start = requested.start
    if start is None:
        start = requested.end - _SCORED_YEARS * _YEAR if requested.end else _PAPER_START
    end = requested.end or start + _SCORED_YEARS * _YEAR
    scored = Window(start, end)
    second_end = start - _YEAR
    second = (
        _PAPER_SECOND_WINDOW if scored == _PAPER_WINDOW else Window(second_end - (end - start), second_end)
    )
    return scored, second, Window(start - _CONTEXT_YEARS * _YEAR, start)


def _load_asset(market: Market, symbol: str, windows: tuple[Window, Window, Window]) -> Asset:
    bars = market.history(symbol, DAILY, windows[0])
    bar_windows = [BarWindow.of(bars, window) for window in windows]
    scored, second, context = (window if len(window) >= _MIN_BARS else None for window in bar_windows)
    if scored is None:
        raise UnscoredError(f"{market.name} has fewer than {_MIN_BARS} bars of {bars.symbol} {windows[0]}")
    return Asset(bars.symbol, market.is_synthetic, scored, second, context)


def _symbols(market: Market) -> list[str]:
    """Return the symbols to load, which by default are the paper's ETFs.

    Synthetic data gets invented symbols. If the user's data holds none of the ETFs, its own symbols are used.
    """
    if market.is_synthetic:
        return [f"SYN{number}" for number in range(1, len(ETFS) + 1)]
    if market.is_one_file:
        return [""]  # The empty symbol selects the file's only series.
    listed = market.symbols(DAILY)
    return listed if listed and not set(listed) & set(ETFS) else list(ETFS)
