"""Record files: JSON Lines, or one JSON array, validated record by record."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from backcheck.errors import InputError
from backcheck.storage._files import atomic_write, read_text

MAX_FILE_BYTES = 1024 * 2**20
FORMAT = 1

RecordSource: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
"""A record file's path, or the records themselves."""

_Model = TypeVar("_Model", bound=BaseModel)
_SPACE = re.compile(r"\s*")


def as_text(value: str) -> str:
    """Replace lone surrogates, which JSON can spell but UTF-8 cannot store."""
    return value.encode(errors="replace").decode()


Text = Annotated[str, BeforeValidator(lambda value: as_text(value) if isinstance(value, str) else value)]
"""A string from a user or a model, safe to store."""


class Record(BaseModel):
    """One line of a file that Backcheck writes. It carries the version of its format."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"version {version} was written by a newer Backcheck; upgrade to read it")
        return version


def read_records(source: RecordSource, model: type[_Model]) -> Iterator[tuple[str, _Model]]:
    """Yield each record with its place, such as `tasks.jsonl, line 3`, for use in messages."""
    return ((place, record) for _, place, record in read_numbered(source, model))


def read_numbered(source: RecordSource, model: type[_Model]) -> Iterator[tuple[int, str, _Model]]:
    """As `read_records`, with each record's number first: its line, or its position in an array."""
    located: Iterable[tuple[int, str, object]]
    if isinstance(source, str | os.PathLike):
        located = _json_values(Path(source))
    else:
        located = ((number, f"record {number}", value) for number, value in enumerate(source, 1))
    for number, place, value in located:
        if not isinstance(value, Mapping):
            raise InputError(f"{place}: expected an object in braces, found {type(value).__name__}.")
        try:
            yield number, place, model.model_validate(value)
        except ValidationError as error:
            raise InputError(f"{place}: {describe_invalid(error)}") from None


def write_records(path: Path, records: Iterable[BaseModel]) -> None:
    """Replace `path` with the records as JSON Lines."""
    with atomic_write(path) as file:
        file.writelines(record.model_dump_json() + "\n" for record in records)


def source_name(source: RecordSource | None) -> str:
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    return "generated" if source is None else "given in Python"


def describe_invalid(error: ValidationError) -> str:
    """The first thing wrong with a record, as a sentence that names the field."""
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"the field '{field}' is missing."
    reason = first["msg"].removeprefix("Value error, ")
    if not field:
        return f"{reason}."
    return f"the field '{field}' is {first['input']!r:.60}: {reason[0].lower()}{reason[1:]}."


def _json_values(path: Path) -> Iterator[tuple[int, str, object]]:
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    decoder = json.JSONDecoder()

    def after_space(index: int) -> int:
        return _SPACE.match(text, index).end()  # type: ignore[union-attr]

    start = after_space(0)
    in_array = text.startswith("[", start)
    if in_array:
        start = after_space(start + 1)
    line, counted_to, position = 1, 0, 0
    while start < len(text) and not (in_array and text[start] == "]"):
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            reason = "nested too deeply" if isinstance(error, RecursionError) else error
            raise InputError(f"{path}, line {line}: the record is not valid JSON ({reason}).") from None
        position += 1
        yield position if in_array else line, f"{path}, line {line}", value
        start = after_space(end)
        if text.startswith(",", start):
            start = after_space(start + 1)
    if in_array and text[start:].rstrip() != "]":
        raise InputError(f"{path}: the JSON array must end the file, with ']'. Is the file cut short?")
