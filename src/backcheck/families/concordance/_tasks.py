"""FIDES's tasks: one asset each, with a window to score, an earlier one, and context from before."""

import logging
from dataclasses import dataclass, replace

import pandas as pd

from backcheck.audit import BarWindow
from backcheck.errors import InputError, UnscoredError
from backcheck.market import DAILY, Bars, Market, Window

_log = logging.getLogger(__name__)

ETFS = ("SPY", "QQQ", "IWM", "EFA", "TLT", "GLD", "XLF", "XLE")
_PAPER_START, _PAPER_END = pd.Timestamp("2023-01-01"), pd.Timestamp("2025-01-01")
_MIN_BARS = 60


@dataclass(frozen=True)
class Asset:
    symbol: str
    is_synthetic: bool
    scored: BarWindow
    second: BarWindow | None
    context: BarWindow | None
    """Each is None if the bars do not reach back to it."""

    @property
    def past(self) -> Bars:
        """Those before the scored window, which a solver may see."""
        return replace(self.scored.bars, frame=self.scored.bars.frame.iloc[: self.scored.start])


def load_assets(market: Market) -> dict[str, Asset | str]:
    """By symbol; a string says why one has no bars. The market's own window is the one scored.

    Raises:
        InputError: if none has bars.
    """
    market = market.adjusted_if_yahoo()
    start, end = market.window.start, market.window.end
    years = pd.DateOffset(years=1)
    start = start or (end - 2 * years if end else _PAPER_START)
    end = end or start + 2 * years
    second_end = start - years
    windows = (
        Window(start, end),
        Window(second_end - (end - start), second_end),
        Window(start - 5 * years, start),
    )
    if (start, end) == (_PAPER_START, _PAPER_END):
        windows = windows[0], Window.of("2020-01-01", "2022-01-01"), windows[2]
    assets: dict[str, Asset | str] = {}
    for symbol in _symbols(market):
        try:
            bars = market.history(symbol, DAILY, windows[0])
            scored, second, context = (
                each if len(each) >= _MIN_BARS else None
                for each in (BarWindow.of(bars, window) for window in windows)
            )
            if scored is None:
                raise UnscoredError(
                    f"{market.name} has fewer than {_MIN_BARS} bars of {bars.symbol} {windows[0]}"
                )
            assets[bars.symbol] = Asset(bars.symbol, market.is_synthetic, scored, second, context)
        except UnscoredError as error:
            assets[symbol] = str(error)
    reasons = [each for each in assets.values() if isinstance(each, str)]
    if len(reasons) == len(assets):
        raise InputError(f"No asset has bars: {reasons[0]}.")
    if reasons:
        _log.warning(
            "%d of %d assets have no bars and are unscored: %s.", len(reasons), len(assets), reasons[0]
        )
    return assets


def _symbols(market: Market) -> list[str]:
    if market.is_synthetic:
        return [f"SYN{number}" for number in range(1, len(ETFS) + 1)]
    if market.is_one_file:
        return [""]
    listed = market.symbols(DAILY)
    return listed if listed and not set(listed) & set(ETFS) else list(ETFS)
