"""Holds the public functions that check a price file and download prices from Yahoo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from backcheck.api._arguments import explain_file_errors
from backcheck.errors import InputError, UnscoredError
from backcheck.market import (
    DAILY,
    DateOrder,
    check_date_order,
    check_file,
    check_timezone,
    parse_timeframe,
    yahoo_file,
)
from backcheck.options import PathLike, as_names


@explain_file_errors()
def check_data(
    file: PathLike, *, timezone: str | None = None, date_order: DateOrder | None = None
) -> dict[str, Any]:
    """Parse a price file, summarise its bars, and warn of anomalies in them.

    Returns:
        What `backcheck data check --json` prints.

    Raises:
        InputError: if the file cannot be read at all.
    """
    return check_file(Path(file), timezone=check_timezone(timezone), date_order=check_date_order(date_order))


@explain_file_errors()
def fetch_data(
    symbols: str | Sequence[str],
    *,
    timeframe: str = "1d",
    output: PathLike | None = None,
    refresh: bool = False,
) -> list[Path]:
    """Download each symbol's whole history from Yahoo, unless it is cached, and return the files' paths.

    Args:
        output: A folder to use in place of the cache that `data="yahoo"` reads.
        refresh: Download again. The old file is kept as a backup.
    """
    interval = parse_timeframe(timeframe) or DAILY
    folder = None if output is None else Path(output)
    paths, errors = [], []
    for symbol in as_names(symbols):
        try:
            paths.append(yahoo_file(symbol, interval, folder=folder, refresh=refresh))
        except UnscoredError as error:  # The download failed. Go on to the other symbols.
            errors.append(str(error))
    if errors:
        others = " The others were fetched." if paths else ""
        raise InputError(f"{'; '.join(errors)}.{others}")
    return paths
