"""Downloads bars from Yahoo through yfinance, and caches them in Parquet so that a run can be repeated."""

import json
import logging
import re
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from backcheck.errors import InputError, UnscoredError
from backcheck.market._timeframe import Timeframe
from backcheck.storage import atomic_path, cache_folder

_INTERVALS = ("1m", "2m", "5m", "15m", "30m", "1h", "90m", "4h", "1d", "1wk", "1mo", "3mo")
_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9^=.&-]{0,19}")
_TIMEOUT_SECONDS = 10
# The key in a Parquet file's metadata that marks it as downloaded here.
_METADATA_KEY = b"backcheck.yahoo"
# Runs within a day share one download, so that their results are comparable.
_FRESH_FOR = pd.Timedelta(days=1)
# No exchange's holidays last this long, so a symbol with no bar for that time had stopped trading.
_DELISTED_AFTER = pd.Timedelta(days=14)
_SATURDAY = 5
# The download period for intervals at which "max" fails. Yahoo keeps only 730 days of 4-hour bars, but
# yfinance would ask for 99 years of them.
_PERIODS = {"4h": "729d"}
_OFFLINE_HINT = (
    "To work without Yahoo, give --data a folder of SYMBOL_INTERVAL.csv files, such as AAPL_1d.csv."
)


def yahoo_file(
    symbol: str,
    timeframe: Timeframe,
    *,
    folder: Path | None = None,
    refresh: bool = False,
    until: pd.Timestamp | None = None,
) -> Path:
    """Return a file of all the history that Yahoo offers, downloading it unless it is cached.

    `until` is the end of the window that is needed, and may lie in the future. A cached file that was
    fetched too early for it is downloaded again, as it is with `refresh`, and the old file is moved aside.

    Raises:
        UnscoredError: if Yahoo has no such bars.
        InputError: if Yahoo cannot be reached or refuses, or a cached file ends early and cannot be renewed.
    """
    if not _SYMBOL.fullmatch(symbol := symbol.strip().upper()):
        raise UnscoredError(f"{symbol!r:.40} is not a Yahoo symbol")
    if str(timeframe) not in _INTERVALS:
        raise UnscoredError(f"Yahoo has no {timeframe} bars, only {', '.join(_INTERVALS)}")
    path = (folder or cache_folder("yahoo")) / f"{symbol}_{timeframe}.parquet"
    if refresh or not path.exists():
        _fetch(symbol, timeframe, path)
    elif (
        until is not None
        and (covered_until := complete_until(path, timeframe)) is not None
        and until > covered_until
    ):
        _renew(symbol, timeframe, path)
    return path


def complete_until(path: Path, timeframe: Timeframe) -> pd.Timestamp | None:
    """Return the time up to which a cached file has all of Yahoo's bars, in the exchange's local time.

    Returns None if the file is up to date. A file covers the time up to its download even if its bars stop
    earlier, as a delisted symbol's do.
    """
    timestamps = _timestamps_in(path)
    covered_until = timestamps[-1].tz_localize(None) + timeframe.span
    if fetched := _fetch_time(path):
        if pd.Timestamp.now("UTC") - fetched < _FRESH_FOR:
            return None
        # The bar that was still open at the time of the download was not saved, so subtract one bar.
        covered_until = max(
            covered_until, fetched.tz_convert(timestamps.tz).tz_localize(None) - timeframe.span
        )
    # A file that is complete up to a weekend is complete up to Monday, unless the asset trades on weekends.
    if covered_until.day_of_week >= _SATURDAY and not (timestamps.day_of_week >= _SATURDAY).any():
        return covered_until.normalize() + pd.offsets.Week(weekday=0)
    return covered_until


def yahoo_price_hint(path: Path) -> int | None:
    """Return the decimal places that Yahoo suggests for a file's prices, if it was downloaded here."""
    hint: int | None = _metadata_in(path).get("price_hint")
    return hint


def _fetch(symbol: str, timeframe: Timeframe, path: Path) -> None:
    frame, price_hint = _download(symbol, timeframe)
    frame = _without_unfinished_bar(frame, timeframe)
    if len(frame) < 2 or frame["Close"].count() < 2:
        raise UnscoredError(f"Yahoo has no {timeframe} bars of {symbol}")
    metadata = json.dumps({"fetched": time.time(), "price_hint": price_hint}).encode()
    with atomic_path(path) as temporary_path:
        table = pyarrow.Table.from_pandas(frame)
        pyarrow.parquet.write_table(
            table.replace_schema_metadata(table.schema.metadata | {_METADATA_KEY: metadata}), temporary_path
        )
        if path.exists():
            archive = path.parent / time.strftime("fetched-%Y%m%d-%H%M%S", time.gmtime(path.stat().st_mtime))
            archive.mkdir(exist_ok=True)
            path.replace(archive / path.name)


def _renew(symbol: str, timeframe: Timeframe, path: Path) -> None:
    """Download a cached file again because it ends too early. Raise `InputError` if that fails.

    The one exception is a symbol that was already delisted when the cached file was downloaded. That file is
    complete, so it is kept.
    """
    last_bar = _timestamps_in(path)[-1]
    problem = f"The cached {timeframe} bars of {symbol} end on {last_bar.date()}, before the window does"
    remedy = f"To use the cached bars as they are, give --data {path.parent}"
    try:
        _fetch(symbol, timeframe, path)
    except UnscoredError:
        fetched = _fetch_time(path)
        if not (fetched and fetched.tz_convert(last_bar.tz) > last_bar + timeframe.span + _DELISTED_AFTER):
            raise InputError(f"{problem}, and Yahoo no longer has the symbol. {remedy}") from None
    except InputError as error:
        cause = str(error).removesuffix(_OFFLINE_HINT)
        raise InputError(f"{problem}, and they cannot be renewed. {cause}{remedy}") from None


def _timestamps_in(path: Path) -> pd.DatetimeIndex:
    try:
        timestamps = pd.DatetimeIndex(pd.read_parquet(path, columns=[]).index)
    except (ValueError, TypeError, pyarrow.ArrowException):
        timestamps = pd.DatetimeIndex([])
    if timestamps.empty:
        raise InputError(f"The cached file {path} is damaged. Delete it, and it will be downloaded again.")
    return timestamps if timestamps.tz else timestamps.tz_localize("UTC")


def _metadata_in(path: Path) -> dict[str, Any]:
    """Return the metadata that `_fetch` stored in a file. Files of earlier releases have none."""
    if path.suffix != ".parquet":
        return {}
    metadata: dict[str, Any] = json.loads(
        (pyarrow.parquet.read_schema(path).metadata or {}).get(_METADATA_KEY) or "{}"
    )
    return metadata


def _fetch_time(path: Path) -> pd.Timestamp | None:
    """Return when a file was downloaded. Its modification time is not enough, since copying resets it."""
    fetched = _metadata_in(path).get("fetched")
    return pd.Timestamp(min(fetched, path.stat().st_mtime), unit="s", tz="UTC") if fetched else None


def is_from_yahoo(path: Path) -> bool:
    """Return whether a file lies in the cache, or was written to another folder by `yahoo_file`."""
    if path.suffix != ".parquet":
        return False
    is_cached = path.resolve().is_relative_to(cache_folder("yahoo").resolve())
    return is_cached or _METADATA_KEY in (pyarrow.parquet.read_schema(path).metadata or {})


class _NoBarsError(Exception):
    """Yahoo answered that it has no such bars."""


class _StrictClient:
    """Wraps yfinance's HTTP client so that an HTTP error raises an exception.

    Otherwise yfinance would report any such error as a missing symbol.
    """

    def __init__(self, client: Any, symbol: str) -> None:
        self._client, self._symbol = client, symbol

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def get(self, *arguments: Any, **options: Any) -> Any:
        reply = self._client.get(*arguments, **options)
        status = reply.status_code
        code, description = _error_in(reply)
        if status < HTTPStatus.BAD_REQUEST and not code:
            return reply
        if (
            status == HTTPStatus.NOT_FOUND
            or code == "Not Found"
            or description.startswith("Data doesn't exist")
        ):
            raise _NoBarsError
        details = [f"HTTP {status}"] if status >= HTTPStatus.BAD_REQUEST else []
        reason = ": ".join(filter(None, [*details, code, description]))
        is_temporary = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
        advice = f"Try again later. {_OFFLINE_HINT}" if is_temporary else _OFFLINE_HINT
        raise InputError(
            f"Yahoo answered the request for {self._symbol} with an error ({reason:.300}). {advice}"
        )

    cache_get = get  # yfinance's own cache would keep an error for the life of the process.


def _error_in(reply: Any) -> tuple[str, str]:
    """Return the code and the description of the error in a reply. Both are empty if it has none."""
    try:
        error = next(iter(reply.json().values()))["error"]
        return str(error["code"]), str(error.get("description") or "")
    except (ValueError, TypeError, LookupError, AttributeError, StopIteration):
        return "", ""


def _download(symbol: str, timeframe: Timeframe) -> tuple[pd.DataFrame, int | None]:
    """Return Yahoo's unadjusted bars with their dividends and splits, and its `priceHint`."""
    import yfinance
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    # By default yfinance logs a failure and returns an empty frame, as it does for an unknown symbol.
    debug, logger = yfinance.config.debug, logging.getLogger("yfinance")
    saved_settings = debug.hide_exceptions, logger.disabled
    debug.hide_exceptions, logger.disabled = False, True
    try:
        ticker = yfinance.Ticker(symbol)
        ticker._data = _StrictClient(ticker._data, symbol)
        period = _PERIODS.get(str(timeframe), "max")
        frame: pd.DataFrame = ticker.history(
            period=period, interval=str(timeframe), auto_adjust=False, actions=True, timeout=_TIMEOUT_SECONDS
        )
        price_hint = ticker.get_history_metadata().get("priceHint")
    except YFRateLimitError:
        raise InputError(
            f"Yahoo is limiting requests. Try again later; what was fetched is kept. {_OFFLINE_HINT}"
        ) from None
    except (YFTickerMissingError, _NoBarsError):
        return pd.DataFrame(), None
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - its HTTP client and its parser each have errors of their own.
        if getattr(getattr(error, "response", None), "status_code", None) == HTTPStatus.NOT_FOUND:
            return pd.DataFrame(), None
        raise InputError(
            f"Cannot get {symbol} from Yahoo ({type(error).__name__}: {error!s:.200}). {_OFFLINE_HINT}"
        ) from None
    finally:
        debug.hide_exceptions, logger.disabled = saved_settings
    # Yahoo writes an overflow as the text "Infinity".
    numbers = pd.DataFrame(frame.apply(pd.to_numeric, errors="coerce"))
    return numbers.replace([np.inf, -np.inf], np.nan), price_hint


def _without_unfinished_bar(frame: pd.DataFrame, timeframe: Timeframe) -> pd.DataFrame:
    """Drop the last bar if it has not closed yet. The times keep the exchange's zone."""
    if frame.empty:
        return frame
    times = pd.DatetimeIndex(frame.index)
    is_unfinished = times[-1] + timeframe.span > pd.Timestamp.now(times.tz)
    return frame.iloc[: len(frame) - is_unfinished].rename_axis("Date")
