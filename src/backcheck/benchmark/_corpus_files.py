"""Reads the rows of a corpus, which is a folder of Parquet files, so that they can be evaluated."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AliasPath, BaseModel, Field, field_validator

from backcheck.errors import InputError
from backcheck.grammars.single import Split
from backcheck.storage import validate_record

_log = logging.getLogger(__name__)

SOURCE_PREFIX = "backcheck/"
"""A row's `data_source` is this prefix and the name of its family."""
# These names of task sets keep their meaning beside a folder of the same name.
_NOT_PATHS = ("", "generated", "examples", "quantcode")


def _extra_info(name: str) -> Any:
    return Field(validation_alias=AliasPath("extra_info", name))


class _Message(BaseModel):
    role: Literal["system", "user"]
    content: str


class StoredRow(BaseModel):
    """A row as it is read from a corpus. Earlier releases did not write the fields that have defaults."""

    data_source: str
    prompt: list[_Message]
    ground_truth: Annotated[str, Field(validation_alias=AliasPath("reward_model", "ground_truth"))]
    id: Annotated[str, _extra_info("id")]
    split: Annotated[Split, _extra_info("split")]
    reference: Annotated[str | None, _extra_info("reference")] = None
    level: Annotated[int | None, _extra_info("level")] = None
    difficulty: Annotated[str | None, _extra_info("difficulty")] = None
    template: Annotated[str | None, _extra_info("template")] = None
    voice: Annotated[str | None, _extra_info("voice")] = None

    @field_validator("prompt")
    @classmethod
    def _check_roles(cls, prompt: list[_Message]) -> list[_Message]:
        if [message.role for message in prompt] not in (["user"], ["system", "user"]):
            raise ValueError("expected one user message, after at most one system message")
        return prompt

    @property
    def kind(self) -> str:
        """Return the name of the row's family."""
        return self.data_source.removeprefix(SOURCE_PREFIX)

    @property
    def system_prompt(self) -> str:
        return self.prompt[0].content if len(self.prompt) > 1 else ""

    @property
    def text(self) -> str:
        """Return the task or the question."""
        return self.prompt[-1].content


def corpus_path(source: object) -> Path | None:
    """Return the path that `source` names if it is a folder or a Parquet file, and otherwise None."""
    if not isinstance(source, str | os.PathLike) or source in _NOT_PATHS:
        return None
    path = Path(source)
    return path if path.is_dir() or path.suffix.lower() == ".parquet" else None


def read_split(folder: Path, split: str) -> Iterator[dict[str, Any]]:
    """Yield the rows of one split, in order. Raises `InputError` if the folder has no such split."""
    for shard in _shards(folder, split):
        yield from _read_shard(shard)


def rows_to_ask(corpus: Path, *, warn: bool = True) -> list[tuple[str, StoredRow]]:
    """Return the place and the content of each test row in a corpus's folder, or in one of its files.

    A file of training rows alone gives those rows, with a warning, since the user named that very file.
    """
    shards = _shards(corpus, "test") if corpus.is_dir() else [corpus]
    rows = [placed_row for shard in shards for placed_row in _placed_rows(shard)]
    if not rows:
        raise InputError(f"There are no rows in {corpus}.")
    test_rows = [(place, row) for place, row in rows if row.split == "test"]
    if warn and not test_rows:
        _log.warning("%s holds only training rows, so a score on them is not held out.", corpus)
    return test_rows or rows


def training_rows(corpus: Path) -> Iterator[StoredRow]:
    """Yield the training rows of a corpus's folder, or of the folder that holds one of its files."""
    folder = corpus if corpus.is_dir() else corpus.parent
    for shard in sorted(folder.glob("train-*.parquet")):
        yield from (row for _, row in _placed_rows(shard))


def _shards(folder: Path, split: str) -> list[Path]:
    if split not in get_args(Split) or not (paths := sorted(folder.glob(f"{split}-*.parquet"))):
        raise InputError(f"{folder} holds no {split!r:.20} split of a corpus. `backcheck corpus` writes one.")
    return paths


def _placed_rows(shard: Path) -> Iterator[tuple[str, StoredRow]]:
    for number, fields in enumerate(_read_shard(shard), 1):
        place = f"{shard}, row {number}"
        if not str(fields.get("data_source")).startswith(SOURCE_PREFIX):
            raise InputError(
                f"{place} was not written by `backcheck corpus`. Give other tasks as JSON Lines."
            )
        yield place, validate_record(fields, StoredRow, place)


def _read_shard(shard: Path) -> Iterator[dict[str, Any]]:
    if not shard.is_file():
        raise InputError(f"There is no file {shard}.")
    try:
        with pq.ParquetFile(shard) as file:
            for batch in file.iter_batches():
                yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{shard} cannot be read as Parquet. Is it damaged or cut short? {error}") from None
