"""A question's bars: where to find them again, and the table that a solver is given."""

import hashlib
import io
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator

from backcheck.errors import InputError, UnscoredError
from backcheck.market import COLUMNS, DAILY, Bars, Market, Timeframe, synthetic_bars

FILE_NAME = "bars.csv"
MAX_LENGTH = 20_000
FIRST_DAY = pd.Timestamp("2021-01-04")
# In whole cents, prices would often tie with each other and with levels.
_DECIMALS = 4
_YEARS = range(1700, 2150)  # The longest series then ends within the years that pandas 2 holds.


class BarsKey(BaseModel):
    """`length` bars from `start`: of the synthetic market of `seed`, of the user's data, or in the prompt."""

    model_config = ConfigDict(frozen=True)

    source: Literal["synthetic", "data", "prompt"]
    symbol: str
    timeframe: str
    start: str
    length: Annotated[int, Field(ge=2, le=MAX_LENGTH)]
    dated: bool
    seed: int = 0
    fingerprint: str
    """Of the prices and volumes."""

    @field_validator("start")
    @classmethod
    def _is_a_time(cls, start: str) -> str:
        try:
            time = datetime.fromisoformat(start)
        except ValueError:
            raise ValueError("it must be a date, such as 2021-01-04") from None
        if time.tzinfo or time.year not in _YEARS:
            raise ValueError(f"it must be from {_YEARS[0]} to {_YEARS[-1]}, with no time zone")
        return start

    @field_validator("timeframe")
    @classmethod
    def _is_a_timeframe(cls, timeframe: str) -> str:
        try:
            Timeframe.parse(timeframe)
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return timeframe

    def load(self, market: Market, prompt: str) -> Bars:
        """Raises `UnscoredError` if they cannot be had, or are not those that the question was built on."""
        timeframe, start = Timeframe.parse(self.timeframe), pd.Timestamp(self.start)
        if self.source == "synthetic":
            bars = synthetic_market(self.seed, start, self.length)
        elif self.source == "prompt":
            bars = _read_table(prompt, timeframe, self.dated)
        elif market.is_synthetic:
            raise UnscoredError(f"it is about real {self.symbol} bars; name their file or folder with --data")
        else:
            bars = cut(market.bars(self.symbol, timeframe).between(start, None), 0, self.length)
        if values_fingerprint(bars) != self.fingerprint:
            raise UnscoredError(
                f"its {self.length} bars of {self.symbol} are not those that it was built on"
                + "; give the same --data and --adjusted as then" * (self.source == "data")
            )
        return bars


def values_fingerprint(bars: Bars) -> str:
    return hashlib.sha256(bars.packed[8 * len(bars) :]).hexdigest()[:16]


def synthetic_market(seed: int, start: pd.Timestamp, length: int) -> Bars:
    end = start + pd.Timedelta(days=length * 3 // 2 + 14)
    return cut(synthetic_bars("SYN", DAILY, seed=seed, start=start, end=end, decimals=_DECIMALS), 0, length)


def cut(bars: Bars, offset: int, length: int) -> Bars:
    return replace(bars, frame=bars.frame.iloc[offset : offset + length])


@lru_cache(maxsize=64)
def table(bars: Bars, *, dated: bool) -> str:
    """CSV that reads back to the same numbers."""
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


def table_in(prompt: str) -> str:
    return prompt.partition("```csv\n")[2].partition("```")[0]


def _read_table(prompt: str, timeframe: Timeframe, dated: bool) -> Bars:
    try:
        frame = pd.read_csv(
            io.StringIO(table_in(prompt)), index_col=0, dtype=object
        )  # Python then reads each to the last bit.
        times = pd.DatetimeIndex(frame.index) if dated else pd.date_range(FIRST_DAY, periods=len(frame))
        return Bars("", timeframe, frame[list(COLUMNS)].astype(float).set_axis(times))
    except (ValueError, KeyError):
        raise UnscoredError("the table of bars in its prompt cannot be read") from None
