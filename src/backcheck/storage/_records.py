"""Reads and writes record files, which are JSON Lines or one JSON array, and validates each record.

A record's place is a text for error messages that says where it is, such as "tasks.jsonl, line 3". A `model`
here is a pydantic class.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from backcheck.errors import InputError
from backcheck.storage._files import atomic_write, read_text

MAX_FILE_BYTES = 1024 * 2**20
FORMAT = 1
"""The version of the record format that this release writes."""

RecordSource: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
"""A record file's path, or the records themselves."""

Fields: TypeAlias = dict[str, Any]
Upgrade: TypeAlias = Callable[[Fields], Fields]
"""A function that brings a stored record up to the current format. The default, `dict`, only copies it."""

_Model = TypeVar("_Model", bound=BaseModel)
_RECORD_START = re.compile(r"[^\s,]")


def as_text(value: str) -> str:
    """Replace lone surrogates, which JSON can hold as escapes but UTF-8 cannot encode."""
    return value.encode(errors="replace").decode()


Text = Annotated[str, BeforeValidator(lambda value: as_text(value) if isinstance(value, str) else value)]
"""A string field whose lone surrogates are replaced, so that it can always be written as UTF-8."""


class Record(BaseModel):
    """One line of a file that Backcheck writes. The field `format` is the version of its format."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"version {version} was written by a newer Backcheck; upgrade to read it")
        return version


def read_records(
    source: RecordSource, model: type[_Model], *, upgrade: Upgrade = dict
) -> Iterator[tuple[str, _Model]]:
    """Yield `(place, record)` for each record."""
    return (
        (place, validate_record(value, model, place, upgrade)) for _, place, value in _raw_records(source)
    )


def read_numbered(source: RecordSource, model: type[_Model]) -> Iterator[tuple[int, str, _Model]]:
    """Yield `(number, place, record)`. The number is the record's line, or its position in an array."""
    return (
        (number, place, validate_record(value, model, place)) for number, place, value in _raw_records(source)
    )


def validate_record(value: object, model: type[_Model], place: str, upgrade: Upgrade = dict) -> _Model:
    """Return `value` as a `model`, or raise an `InputError` that names its place."""
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: expected an object in braces, found {type(value).__name__}.")
    try:
        return model.model_validate(upgrade(dict(value)))
    except ValidationError as error:
        raise InputError(f"{place}: {describe_invalid(error)}") from None


def write_records(path: Path, records: Iterable[BaseModel]) -> None:
    """Replace `path` with the records as JSON Lines."""
    with atomic_write(path) as file:
        file.writelines(record.model_dump_json() + "\n" for record in records)


def source_name(source: RecordSource | None) -> str:
    """Return the name that a report shows for a source of records. None means that they were generated."""
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    return "generated" if source is None else "given in Python"


def describe_invalid(error: ValidationError) -> str:
    """Describe the first thing wrong with a record, in a sentence that names the field."""
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"the field '{field}' is missing."
    reason = first["msg"].removeprefix("Value error, ")
    if not field:
        return f"{reason}."
    return f"the field '{field}' is {first['input']!r:.60}: {reason[0].lower()}{reason[1:]}."


def _raw_records(source: RecordSource) -> Iterator[tuple[int, str, object]]:
    """Yield the number, the place and the unvalidated value of each record."""
    prefix = ""
    if isinstance(source, str | os.PathLike):
        prefix = f"{Path(source)}, "
        text = read_text(Path(source), max_bytes=MAX_FILE_BYTES)
        if not re.match(r"\s*\[", text):
            return _json_lines(text, prefix)
        with _json_errors_as_input_errors(os.fspath(source)):
            source = json.loads(text)
    return ((number, f"{prefix}record {number}", value) for number, value in enumerate(source, 1))


def _json_lines(text: str, prefix: str) -> Iterator[tuple[int, str, object]]:
    """Decode one record after another. A record may span lines, as those that jq prints do."""
    decoder = json.JSONDecoder()
    line = 1
    start = end = 0
    while match := _RECORD_START.search(text, end):
        line += text.count("\n", start, match.start())
        start = match.start()
        with _json_errors_as_input_errors(place := f"{prefix}line {line}"):
            value, end = decoder.raw_decode(text, start)
        yield line, place, value


@contextmanager
def _json_errors_as_input_errors(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        reason = "nested too deeply" if isinstance(error, RecursionError) else error
        is_at_end = isinstance(error, json.JSONDecodeError) and not error.doc[error.pos :].strip()
        hint = " Is the file cut short?" if is_at_end else ""
        raise InputError(f"{place}: the record is not valid JSON ({reason}).{hint}") from None
