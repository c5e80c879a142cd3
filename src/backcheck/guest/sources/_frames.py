"""Hands pandas' readers an altered table without writing it as a file and parsing it again.

In the first run, the real reader parses the real file, and the host keeps the pickled DataFrame without ever
opening it. A later run that makes the same call gets that DataFrame back, with the changed numbers put in. If
the file's columns cannot all be found in the DataFrame, each run parses an altered file as usual.
"""

import os
import pickle
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.script.job import Requests
from backcheck.guest.tables import Edits, Input, TableSample, edited_column

_READERS = ("read_csv", "read_table", "read_excel")
# With only these options, nothing in a DataFrame depends on a number but that number's own cell.
_HARMLESS_OPTIONS = {
    *(
        "sep",
        "delimiter",
        "header",
        "names",
        "index_col",
        "usecols",
        "skiprows",
        "skipinitialspace",
        "comment",
    ),
    *("parse_dates", "date_format", "dayfirst", "infer_datetime_format", "encoding", "compression", "engine"),
    *("low_memory", "decimal", "thousands", "sheet_name", "float_precision"),
}
_MAX_PICKLE_BYTES = 60 * 2**20  # The channel to the host takes a little more than this.


def patch_readers(requests: Requests, input_at: Callable[[Any], Input | None]) -> None:
    """Give pandas' readers their fast path. `input_at` finds the input behind a path that is unchanged."""
    for name in _READERS:
        setattr(pd, name, _with_fast_path(getattr(pd, name), requests, input_at))


def _with_fast_path(
    reader: Callable[..., Any], requests: Requests, input_at: Callable[[Any], Input | None]
) -> Callable[..., Any]:
    @wraps(reader)
    def read(*arguments: Any, **options: Any) -> Any:
        is_simple = (
            len(arguments) == 1 and options.keys() <= _HARMLESS_OPTIONS and _is_plain(list(options.values()))
        )
        is_path = is_simple and isinstance(arguments[0], str | os.PathLike) and "://" not in str(arguments[0])
        if not is_path or (entered := input_at(os.path.expanduser(arguments[0]))) is None:  # noqa: PTH111
            return reader(*arguments, **options)
        if entered.content is not None:
            return reader(*arguments, **options)
        name = f"{entered.key}\0{reader.__name__}{sorted(options.items())}"[:8000]
        answer = requests.ask_altered("frame", name)
        if isinstance(answer, tuple):
            requests.use(entered.key)
            return _edit(*answer)
        frame = reader(*arguments, **options)
        if answer is not None:
            requests.ask("frame", name, _pack(frame, answer))
        return frame

    return read


def _is_plain(option: Any) -> bool:
    """Return whether an option is the same in every run that has the same `repr` for it."""
    if isinstance(option, list | tuple):
        return all(map(_is_plain, option))
    return option is None or isinstance(option, str | int)


def _pack(frame: Any, samples: list[TableSample | None]) -> bytes:
    """Pickle a DataFrame with the table that it holds and the places of its columns, or return nothing."""
    if not isinstance(frame, pd.DataFrame):
        return b""
    # Bare arrays are several times quicker to unpickle and to edit than a DataFrame.
    arrays = [
        column.to_numpy() if column.dtype.kind in "fib" or column.dtype == object else column.array
        for _, column in frame.items()
    ]
    matches = [
        (number, positions)
        for number, sample in enumerate(samples)
        if sample and (positions := _find_columns(frame, arrays, sample))
    ]
    packed = pickle.dumps((frame.index, frame.columns, arrays, *matches[0])) if len(matches) == 1 else b""
    return packed if len(packed) < _MAX_PICKLE_BYTES else b""


def _find_columns(frame: pd.DataFrame, arrays: list[Any], sample: TableSample) -> dict[int, int] | None:
    """Map each column of a table that may change to its position in a DataFrame, unless that is in doubt."""
    index_kinds = {frame.index.get_level_values(level).dtype.kind for level in range(frame.index.nlevels)}
    if len(frame) != sample.row_count or "f" in index_kinds:
        return None
    titles = [str(title).strip() for title in frame.columns]
    # A reader keeps the columns in their order, so each is looked for after the one before it.
    numbers = {
        position: array[sample.rows] for position, array in enumerate(arrays) if array.dtype.kind in "fi"
    }
    has_file_titles = set(titles) <= {title.strip() for title in sample.titles}
    positions: dict[int, int] = {}
    start = 0
    for column, values in sample.values.items():
        title = sample.titles[column].strip()
        if has_file_titles and title not in (*titles, *frame.index.names):
            continue  # The program has left this column out.
        candidates = (
            position
            for position in numbers
            if position >= start and (not has_file_titles or titles[position] == title)
        )
        position = next(
            (position for position in candidates if np.allclose(numbers[position], values, 1e-12, 0, True)),
            None,
        )
        if position is None:
            return None
        positions[column], start = position, position + 1
    return positions


def _edit(packed: bytes, edits: list[Edits]) -> pd.DataFrame:
    index, titles, arrays, table, positions = pickle.loads(packed)
    for column, rows, values in edits[table].cells():
        if column in positions:
            arrays[positions[column]] = edited_column(arrays[positions[column]], rows, values)
    if len(dropped := edits[table].dropped):
        kept = np.delete(np.arange(len(index)), dropped)
        index = pd.RangeIndex(len(kept)) if isinstance(index, pd.RangeIndex) else index[kept]
        arrays = [array[kept] for array in arrays]
    # The public constructor would take as long as all the rest, and would guess again at the types of text.
    frame: pd.DataFrame = pd.DataFrame._from_arrays(arrays, titles, index, verify_integrity=False)  # type: ignore[attr-defined]
    return frame
