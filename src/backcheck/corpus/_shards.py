"""Writes and reads a training corpus's Parquet files, called shards.

The shards have the columns that verl, a reinforcement-learning library, expects.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from backcheck.benchmark import SOURCE_PREFIX, Row, Trainable
from backcheck.grammars.single import Split
from backcheck.storage import Record, atomic_path

_TEXT = pa.string()
_EXTRA_INFO = {
    "id": _TEXT,
    "difficulty": _TEXT,
    "template": _TEXT,
    "family": _TEXT,
    "held_out": pa.bool_(),
    "rules_hash": _TEXT,
    "markets": pa.list_(_TEXT),
    "reference": _TEXT,
    "level": pa.int64(),
    "voice": _TEXT,
}


def _schema(existing_shard: Path | None) -> pa.Schema:
    extra = {
        "format": pa.int64(),
        "index": pa.int64(),
        "split": _TEXT,
        "episode_only": pa.bool_(),
        **_EXTRA_INFO,
    }
    names = list(extra)
    if existing_shard:
        names = [column.name for column in pq.read_schema(existing_shard).field("extra_info").type]
    return pa.schema(
        {
            "data_source": _TEXT,
            "prompt": pa.list_(pa.struct({"role": _TEXT, "content": _TEXT})),
            "ability": _TEXT,
            "reward_model": pa.struct({"style": _TEXT, "ground_truth": _TEXT}),
            "extra_info": pa.struct(
                {name: arrow_type for name, arrow_type in extra.items() if name in names}
            ),
        }
    )


class Shard(Record):
    """Describes one Parquet file of a corpus."""

    file: str
    split: Split
    rows: int
    """The number of rows in the file."""
    sha256: str
    next_unit: int
    """Rows are built in numbered batches, called units. The next shard starts with the unit of this number.
    """

    def key(self) -> str:
        return self.file

    def is_intact(self, folder: Path) -> bool:
        return (folder / self.file).is_file() and _sha256(folder / self.file) == self.sha256

    def row_ids(self, folder: Path) -> list[str]:
        with pq.ParquetFile(folder / self.file) as shard:
            return [row["extra_info"]["id"] for row in shard.read(["extra_info.id"]).to_pylist()]


def write_shard(
    path: Path,
    family: Trainable,
    split: Split,
    rows: Sequence[Row],
    *,
    first_index: int,
    next_unit: int,
    existing_shard: Path | None,
) -> Shard:
    """Write `rows` to a Parquet file, numbering them from `first_index`.

    The file gets the columns of `existing_shard`, if there is one, because `datasets` cannot load a corpus
    whose shards have different columns.
    """
    records = [
        {
            "data_source": SOURCE_PREFIX + family.name,
            "prompt": [{"role": role, "content": content} for role, content in row.prompt],
            "ability": family.ability,
            "reward_model": {"style": "rule", "ground_truth": row.ground_truth},
            "extra_info": {
                "format": Record().format,  # The version of the file format.
                "index": index,
                "split": split,
                "episode_only": family.episodes_only,
                **row.model_dump(include=set(_EXTRA_INFO)),
            },
        }
        for index, row in enumerate(rows, first_index)
    ]
    with atomic_path(path) as draft:
        pq.write_table(
            pa.Table.from_pylist(records, _schema(existing_shard)),
            draft,
            compression="zstd",
        )
    return Shard(file=path.name, split=split, rows=len(rows), sha256=_sha256(path), next_unit=next_unit)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
