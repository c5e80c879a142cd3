"""Records which bars a quiz question is about, loads them again, and writes them as CSV.

The CSV table is given to the solver, which is the model that answers the question.
"""

import hashlib
import io
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, TypeAlias

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator

from backcheck.errors import InputError, UnscoredError
from backcheck.market import COLUMNS, DAILY, Bars, Market, Timeframe, synthetic_bars

BarsSource: TypeAlias = Literal["synthetic", "data", "prompt"]

FILE_NAME = "bars.csv"
MAX_LENGTH = 20_000
FIRST_DAY = pd.Timestamp("2021-01-04")
# Synthetic prices have four decimals. Prices in whole cents would often tie with each other or with a
# strategy's threshold, and the answer would then depend on how the tie is broken.
_DECIMALS = 4
# A series of `MAX_LENGTH` days that starts in these years fits in pandas 2's timestamps (1677 to 2262).
_START_YEARS = range(1700, 2150)


class BarsKey(BaseModel):
    """Identifies a question's bars, which are `length` bars from the time `start`."""

    model_config = ConfigDict(frozen=True)

    source: BarsSource
    """Where the bars come from: generated from `seed`, read from the user's data, or listed in the prompt."""
    symbol: str
    timeframe: str
    start: str
    length: Annotated[int, Field(ge=2, le=MAX_LENGTH)]
    dated: bool
    """True if the solver sees dates, and not bar numbers."""
    seed: int = 0
    fingerprint: str
    """A hash of the prices and volumes."""

    @field_validator("start")
    @classmethod
    def _check_start(cls, start: str) -> str:
        try:
            time = datetime.fromisoformat(start)
        except ValueError:
            raise ValueError("it must be a date, such as 2021-01-04") from None
        if time.tzinfo or time.year not in _START_YEARS:
            raise ValueError(f"it must be from {_START_YEARS[0]} to {_START_YEARS[-1]}, with no time zone")
        return start

    @field_validator("timeframe")
    @classmethod
    def _check_timeframe(cls, timeframe: str) -> str:
        try:
            Timeframe.parse(timeframe)
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return timeframe

    def load(self, market: Market, prompt: str) -> Bars:
        """Return the bars. Raises `UnscoredError` if they are missing, or differ from the original bars."""
        timeframe = Timeframe.parse(self.timeframe)
        start = pd.Timestamp(self.start)
        if self.source == "synthetic":
            bars = synthetic_market(self.seed, start, self.length)
        elif self.source == "prompt":
            bars = _read_table(prompt, timeframe, self.dated)
        elif market.is_synthetic:
            raise UnscoredError(f"it is about real {self.symbol} bars; name their file or folder with --data")
        else:
            bars = market.excerpt(self.symbol, timeframe, start, self.length)
        if values_fingerprint(bars) != self.fingerprint:
            message = f"its {self.length} bars of {self.symbol} are not those that it was built on"
            if self.source == "data":
                message += "; give the same --data and --adjusted as then"
            raise UnscoredError(message)
        return bars


def values_fingerprint(bars: Bars) -> str:
    """Return a hash of the prices and volumes, without the timestamps.

    `bars.packed` starts with an 8-byte timestamp for each bar, which the slice skips.
    """
    return hashlib.sha256(bars.packed[8 * len(bars) :]).hexdigest()[:16]


def synthetic_market(seed: int, start: pd.Timestamp, length: int) -> Bars:
    """Return `length` synthetic daily bars from `start`."""
    # The extra calendar days allow for weekends and holidays.
    end = start + pd.Timedelta(days=length * 3 // 2 + 14)
    return cut(synthetic_bars("SYN", DAILY, seed=seed, start=start, end=end, decimals=_DECIMALS), 0, length)


def cut(bars: Bars, offset: int, length: int) -> Bars:
    """Return up to `length` bars, from the row `offset` on."""
    return replace(bars, frame=bars.frame.iloc[offset : offset + length])


@lru_cache(maxsize=64)
def table(bars: Bars, *, dated: bool) -> str:
    """Return the bars as CSV text that reads back to exactly the same numbers."""
    rows = (
        ",".join(
            [
                bars.label(index) if dated else str(index + 1),
                *(repr(value).removesuffix(".0") for value in row),
            ]
        )
        for index, row in enumerate(bars.frame.to_numpy().tolist())
    )
    return "\n".join([",".join(["date" if dated else "bar", *COLUMNS]), *rows]) + "\n"


def extract_table(prompt: str) -> str:
    """Return the CSV text of the bars in a prompt."""
    return prompt.partition("```csv\n")[2].partition("```")[0]


def _read_table(prompt: str, timeframe: Timeframe, dated: bool) -> Bars:
    try:
        # Read as text, because Python converts each number exactly and pandas' fast parser may not.
        frame = pd.read_csv(io.StringIO(extract_table(prompt)), index_col=0, dtype=object)
        times = pd.DatetimeIndex(frame.index) if dated else pd.date_range(FIRST_DAY, periods=len(frame))
        return Bars("", timeframe, frame[list(COLUMNS)].astype(float).set_axis(times))
    except (ValueError, KeyError):
        raise UnscoredError("the table of bars in its prompt cannot be read") from None
