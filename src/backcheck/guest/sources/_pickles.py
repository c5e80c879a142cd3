"""Takes the tables out of a user's pickle, and writes the pickle again with other numbers.

Unpickling can run any code, so it happens only here in the sandbox. The host gets the tables as JSON.
"""

import base64
import bz2
import datetime
import gzip
import io
import json
import lzma
import pickle
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backcheck.guest.tables import Edits, edited_column, in_type_of

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MAX_DEPTH = 5
_MIN_DATES = 20  # Settings have a few dates, and a series has more.
_MAX_DESCRIPTION_BYTES = 60 * 2**20  # The channel to the host takes a little more than this.


class _Place(NamedTuple):
    """A table in a pickle, and the way to put another in its place."""

    name: str
    frame: pd.DataFrame
    put: Callable[[pd.DataFrame], None]


def describe_pickle(content: bytes) -> bytes:
    """Return a pickle's tables as JSON. Return nothing if it may have some that cannot be taken out."""
    try:
        root, _ = _load(content)
        places = list(_find(root, "", _MAX_DEPTH))
        frames = [
            {"name": place.name[:200], "columns": _describe(place.frame)} for place in filter(None, places)
        ]
    except Exception:  # noqa: BLE001 - a pickle may raise anything. The program will meet the same error.
        return b""
    description = json.dumps({"frames": frames, "has_other_dates": None in places}).encode()
    return description if len(description) < _MAX_DESCRIPTION_BYTES else b""


def edit_pickle(content: bytes, edits: dict[str, Edits]) -> bytes:
    """Return the pickle with edits made to its tables, which are named by their order in its description."""
    root, dump = _load(content)
    for number, place in enumerate(list(filter(None, _find(root, "", _MAX_DEPTH)))):
        if table_edits := edits.get(str(number)):
            place.put(_edited_frame(place.frame, table_edits))
    return dump(root[0])


def _edited_frame(frame: pd.DataFrame, edits: Edits) -> pd.DataFrame:
    """Put new values into a DataFrame, and return it without its dropped rows."""
    titles, frame.columns = frame.columns, pd.RangeIndex(frame.shape[1])  # Titles may repeat.
    for column, rows, values in edits.cells():
        # The description has the levels of the index first.
        if (position := column - frame.index.nlevels) < 0:
            continue
        old = frame[position]
        if old.dtype.kind in "iuf":
            numbers = (
                old.to_numpy() if isinstance(old.dtype, np.dtype) else old.to_numpy(float, na_value=np.nan)
            )
            frame[position] = edited_column(numbers, rows, values)
        else:
            cells = old.to_numpy(object, copy=True)
            cells[rows] = [
                in_type_of(cell, value, edits.decimal_point)
                for cell, value in zip(cells[rows], values.tolist(), strict=True)
            ]
            frame[position] = cells
    frame.columns = titles
    return frame.iloc[np.delete(np.arange(len(frame)), edits.dropped)] if len(edits.dropped) else frame


def _load(content: bytes) -> tuple[list[Any], Callable[[Any], bytes]]:
    """Return a list that holds the pickled object, and a function that pickles an object in the same way."""
    compression = next((module for magic, module in _COMPRESSIONS.items() if content.startswith(magic)), None)
    stream = io.BytesIO(compression.decompress(content) if compression else content)
    if b"joblib.numpy_pickle" in stream.getvalue():
        import joblib  # type: ignore[import-untyped]

        loaded = joblib.load(stream)
    else:
        loaded = pd.read_pickle(stream)  # Unlike `pickle.load`, this also reads the frames of older releases.
    rest = stream.read()

    def dump(value: Any) -> bytes:
        pickled = pickle.dumps(value) + rest
        return compression.compress(pickled) if compression else pickled

    return [loaded], dump


def _find(holder: Any, name: str, depth: int) -> Iterator[_Place | None]:
    """Yield each table in a list or a dict. A tuple or an object that holds tables is searched too.

    Yield None for anything else that holds dates.
    """
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        value, own_name = holder[key], str(key) if isinstance(holder, dict) else name

        def put(new: Any, key: Any = key) -> None:
            holder[key] = new

        if place := _as_table(value, own_name, put):
            yield place
        elif _holds_dates(value):
            yield None
        elif depth and type(value) is tuple:
            items = list(value)
            for place in _find(items, own_name, depth - 1):
                yield place and place._replace(
                    put=_then(place.put, lambda items=items, put=put: put(tuple(items)))
                )
        elif depth and isinstance(value, dict | list):
            yield from _find(value, own_name, depth - 1)
        elif depth and not callable(value) and isinstance(getattr(value, "__dict__", None), dict):
            yield from _find(vars(value), own_name, depth - 1)


def _holds_dates(value: Any) -> bool:
    if isinstance(value, np.ndarray | pd.Index):
        return "M8" in str(getattr(value.dtype, "descr", "M8" if value.dtype.kind == "M" else ""))
    if isinstance(value, dict | list):
        first = next(iter(value), None)
        is_date = isinstance(first, datetime.date | np.datetime64) or (
            isinstance(first, str) and _ISO_DATE.match(first)
        )
        return len(value) >= _MIN_DATES and bool(is_date)
    return type(value).__module__.startswith(("polars", "pyarrow", "xarray"))


def _then(
    first: Callable[[pd.DataFrame], None], second: Callable[..., None]
) -> Callable[[pd.DataFrame], None]:
    def both(frame: pd.DataFrame) -> None:
        first(frame)
        second()

    return both


def _as_table(value: Any, name: str, put: Callable[[Any], None]) -> _Place | None:
    """Return a DataFrame, a Series, or a list of rows such as an exchange's candles, as a table."""
    if isinstance(value, pd.DataFrame):
        return _Place(name, value, put)
    if isinstance(value, pd.Series):
        title = "" if value.name is None else value.name
        return _Place(
            name, value.to_frame(title), lambda frame: put(pd.Series(frame.iloc[:, 0], name=value.name))
        )
    if not (isinstance(value, list) and len(value) > 1 and type(row := value[0]) in (list, tuple, dict)):
        return None
    if not all(type(item) is type(row) for item in value) or not all(
        map(pd.api.types.is_scalar, row.values() if isinstance(row, dict) else row)
    ):
        return None
    frame = pd.DataFrame(value)
    if isinstance(row, dict):
        return _Place(name, frame, lambda frame: put(frame.to_dict("records")))
    untitled = frame.set_axis([""] * frame.shape[1], axis="columns")
    return _Place(
        name, untitled, lambda frame: put(list(map(type(row), frame.itertuples(index=False, name=None))))
    )


def _describe(frame: pd.DataFrame) -> list[dict[str, Any]]:
    levels = [
        (name or "", frame.index.get_level_values(level)) for level, name in enumerate(frame.index.names)
    ]
    return [_describe_column(title, pd.Series(values)) for title, values in (*levels, *frame.items())]


def _describe_column(title: Any, column: "pd.Series[Any]") -> dict[str, Any]:
    described: dict[str, Any] = {
        "levels": [str(level)[:200] for level in (title if isinstance(title, tuple) else [title])]
    }
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp(how="end").dt.normalize()
    if column.dtype.kind == "M":
        zone = column.dt.tz and str(column.dt.tz)
        times = (column.dt.tz_convert(None) if zone else column).to_numpy().astype("<M8[us]")
        # A fixed offset has no name that another release is sure to know, so such times go as text.
        if not zone or zone == "UTC" or zone.replace("/", "").replace("_", "").isalpha():
            return described | {
                "kind": "times",
                "packed": base64.b64encode(times.tobytes()).decode(),
                "zone": zone,
            }
    if column.dtype.kind in "iuf":
        packed = column.to_numpy("<f8", na_value=np.nan).tobytes()
        return described | {"kind": "numbers", "packed": base64.b64encode(packed).decode()}
    return described | {"kind": "text", "text": [str(cell)[:200] for cell in column.tolist()]}
