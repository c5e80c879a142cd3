"""Bars from Yahoo, through yfinance, kept in Parquet so that a run can be repeated on the very same ones."""

import logging
import re
import time
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError, UnscoredError
from backcheck.market._timeframe import Timeframe
from backcheck.runs import atomic_path, cache_folder

_INTERVALS = ("1m", "2m", "5m", "15m", "30m", "1h", "90m", "1d", "1wk", "1mo", "3mo")
_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9^=.&-]{0,19}")
_SECONDS = 10
_USE_A_FOLDER = (
    "To work without Yahoo, give --data a folder of SYMBOL_INTERVAL.csv files, such as AAPL_1d.csv."
)


def yahoo_file(
    symbol: str, timeframe: Timeframe, *, folder: Path | None = None, refresh: bool = False
) -> Path:
    """All the history that Yahoo offers, downloaded once. A refresh moves the old file aside.

    Raises:
        UnscoredError: if Yahoo has no such bars.
        InputError: if it cannot be reached, or refuses.
    """
    if not _SYMBOL.fullmatch(symbol := symbol.strip().upper()):
        raise UnscoredError(f"{symbol!r:.40} is not a Yahoo symbol")
    if str(timeframe) not in _INTERVALS:
        raise UnscoredError(f"Yahoo has no {timeframe} bars, only {', '.join(_INTERVALS)}")
    path = (folder or cache_folder("yahoo")) / f"{symbol}_{timeframe}.parquet"
    if refresh or not path.exists():
        frame = _finished(_download(symbol, timeframe), timeframe)
        if len(frame) < 2:
            raise UnscoredError(f"Yahoo has no {timeframe} bars of {symbol}")
        with atomic_path(path) as draft:
            frame.to_parquet(draft)
            if path.exists():
                earlier = path.parent / time.strftime(
                    "fetched-%Y%m%d-%H%M%S", time.gmtime(path.stat().st_mtime)
                )
                earlier.mkdir(exist_ok=True)
                path.replace(earlier / path.name)
    return path


def _download(symbol: str, timeframe: Timeframe) -> pd.DataFrame:
    import yfinance
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    # By default it logs a failure and returns an empty frame, so that an outage looks like an unknown symbol.
    debug, logger = yfinance.config.debug, logging.getLogger("yfinance")
    before = debug.hide_exceptions, logger.disabled
    debug.hide_exceptions, logger.disabled = False, True
    try:
        # With "max" it asks for as much as Yahoo keeps of the interval. It adjusts prices unless told not to.
        frame: pd.DataFrame = yfinance.Ticker(symbol).history(
            period="max", interval=str(timeframe), auto_adjust=False, actions=False, timeout=_SECONDS
        )
    except YFRateLimitError:
        raise InputError(
            f"Yahoo is limiting requests. Try again later; what was fetched is kept. {_USE_A_FOLDER}"
        ) from None
    except YFTickerMissingError:
        return pd.DataFrame()
    except Exception as error:  # noqa: BLE001 - its HTTP client and its parser each have errors of their own.
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            return pd.DataFrame()
        raise InputError(
            f"Cannot get {symbol} from Yahoo ({type(error).__name__}: {error!s:.200}). {_USE_A_FOLDER}"
        ) from None
    finally:
        debug.hide_exceptions, logger.disabled = before
    return frame


def _finished(frame: pd.DataFrame, timeframe: Timeframe) -> pd.DataFrame:
    """Without a last bar that is still forming. The times keep the exchange's zone."""
    if frame.empty:
        return frame
    times = pd.DatetimeIndex(frame.index)
    is_forming = times[-1] + timeframe.span > pd.Timestamp.now(times.tz)
    return frame.iloc[: len(frame) - is_forming].rename_axis("Date")
