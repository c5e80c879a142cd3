"""Bars from Yahoo, through yfinance, kept in Parquet so that a run can be repeated on the very same ones."""

import logging
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from backcheck.errors import InputError, UnscoredError
from backcheck.market._bars import Bars
from backcheck.market._timeframe import Timeframe
from backcheck.storage import atomic_path, cache_folder

_INTERVALS = ("1m", "2m", "5m", "15m", "30m", "1h", "90m", "1d", "1wk", "1mo", "3mo")
_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9^=.&-]{0,19}")
_SECONDS = 10
_MARK = b"backcheck.yahoo"
_HOLIDAYS = 2
_DAYS_FRESH = 7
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
        if len(frame) < 2 or frame["Close"].count() < 2:
            raise UnscoredError(f"Yahoo has no {timeframe} bars of {symbol}")
        with atomic_path(path) as draft:
            table = pyarrow.Table.from_pandas(frame)
            pyarrow.parquet.write_table(
                table.replace_schema_metadata(table.schema.metadata | {_MARK: b""}), draft
            )
            if path.exists():
                earlier = path.parent / time.strftime(
                    "fetched-%Y%m%d-%H%M%S", time.gmtime(path.stat().st_mtime)
                )
                earlier.mkdir(exist_ok=True)
                path.replace(earlier / path.name)
    return path


def is_from_yahoo(path: Path) -> bool:
    """Whether it lies in the cache, or `yahoo_file` wrote it to another folder."""
    if path.suffix != ".parquet":
        return False
    is_cached = path.resolve().is_relative_to(cache_folder("yahoo").resolve())
    return is_cached or _MARK in (pyarrow.parquet.read_schema(path).metadata or {})


def shortfall(path: Path, bars: Bars, end: pd.Timestamp | None) -> str | None:
    """A warning if a cached file's `bars` stop before `end`, or with no end, before the present."""
    today, fetched = pd.Timestamp.now().normalize(), pd.Timestamp.fromtimestamp(path.stat().st_mtime)
    if not len(bars) or (end is None and (today - fetched).days < _DAYS_FRESH):
        return None
    times, timeframe, until = pd.DatetimeIndex(bars.frame.index), bars.timeframe, min(end or today, today)
    following = (times[-1] + timeframe.span).ceil("D")
    week = (
        "1111111" if (times.day_of_week == 5).any() and timeframe.unit in ("days", "minutes") else "1111100"
    )
    missing = np.busday_count(following.date(), until.ceil("D").date(), week)
    # Days that had passed when it was fetched may have had no trading.
    if missing <= (0 if fetched < until else _HOLIDAYS):
        return None
    return (
        f"The cached {timeframe} bars of {bars.symbol} end on {bars.label(-1)}, before "
        f"{'the end of the window' if end else 'today'}. They were fetched on {fetched.date()}: "
        f"`backcheck data fetch {bars.symbol} --timeframe {timeframe} --refresh` gets any later ones."
    )


class _NoBarsError(Exception):
    """Yahoo answered that it has none."""


class _StrictClient:
    """yfinance's HTTP client, raising on an error reply, which yfinance takes for a missing symbol."""

    def __init__(self, client: Any, symbol: str) -> None:
        self._client, self._symbol = client, symbol

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def get(self, *arguments: Any, **options: Any) -> Any:
        reply = self._client.get(*arguments, **options)
        status, (code, description) = reply.status_code, _error_in(reply)
        if status < 400 and not code:
            return reply
        if status == 404 or code == "Not Found" or description.startswith("Data doesn't exist"):
            raise _NoBarsError
        said = ": ".join(filter(None, [f"HTTP {status}" * (status >= 400), code, description]))
        raise InputError(
            f"Yahoo answered the request for {self._symbol} with an error ({said:.300}). "
            f"{'Try again later. ' * (status >= 500 or status == 429)}{_USE_A_FOLDER}"
        )

    cache_get = get  # Its own cache would keep an error for the life of the process.


def _error_in(reply: Any) -> tuple[str, str]:
    """The code and the description, which stand under `chart` or `finance`; empty if there is no error."""
    try:
        error = next(iter(reply.json().values()))["error"]
        return str(error["code"]), str(error.get("description") or "")
    except (ValueError, TypeError, LookupError, AttributeError, StopIteration):
        return "", ""


def _download(symbol: str, timeframe: Timeframe) -> pd.DataFrame:
    import yfinance
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    # By default it logs a failure and returns an empty frame, so that an outage looks like an unknown symbol.
    debug, logger = yfinance.config.debug, logging.getLogger("yfinance")
    before = debug.hide_exceptions, logger.disabled
    debug.hide_exceptions, logger.disabled = False, True
    try:
        ticker = yfinance.Ticker(symbol)
        ticker._data = _StrictClient(ticker._data, symbol)
        # With "max" it asks for as much as Yahoo keeps of the interval. It adjusts prices unless told not to.
        frame: pd.DataFrame = ticker.history(
            period="max", interval=str(timeframe), auto_adjust=False, actions=False, timeout=_SECONDS
        )
    except YFRateLimitError:
        raise InputError(
            f"Yahoo is limiting requests. Try again later; what was fetched is kept. {_USE_A_FOLDER}"
        ) from None
    except (YFTickerMissingError, _NoBarsError):
        return pd.DataFrame()
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - its HTTP client and its parser each have errors of their own.
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            return pd.DataFrame()
        raise InputError(
            f"Cannot get {symbol} from Yahoo ({type(error).__name__}: {error!s:.200}). {_USE_A_FOLDER}"
        ) from None
    finally:
        debug.hide_exceptions, logger.disabled = before
    # Yahoo writes an overflow as the text "Infinity".
    return pd.DataFrame(frame.apply(pd.to_numeric, errors="coerce")).replace([np.inf, -np.inf], np.nan)


def _finished(frame: pd.DataFrame, timeframe: Timeframe) -> pd.DataFrame:
    """Without a last bar that is still forming. The times keep the exchange's zone."""
    if frame.empty:
        return frame
    times = pd.DatetimeIndex(frame.index)
    is_forming = times[-1] + timeframe.span > pd.Timestamp.now(times.tz)
    return frame.iloc[: len(frame) - is_forming].rename_axis("Date")
