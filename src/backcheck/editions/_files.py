"""Reads and writes the files that hold an edition's items, one compressed JSON file for each family."""

import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple


class FrozenItems(NamedTuple):
    """One family's items, in the order in which they are asked."""

    records: list[dict[str, Any]]
    """The tasks, questions or judges' cases. Concordance has none, as its items follow from a seed."""
    hashes: list[str]
    """The hashes that the family gave the items' prompts and answer keys when they were frozen."""

    def first(self, count: int) -> "FrozenItems":
        return FrozenItems(self.records[:count], self.hashes[:count])


def read_items(folder: Path, family: str) -> FrozenItems:
    """Return all of a family's items in an edition's folder."""
    return FrozenItems(**json.loads(gzip.decompress(_file_of(folder, family).read_bytes())))


def write_items(folder: Path, family: str, items: FrozenItems) -> None:
    """Write a family's items. The file holds no date, so the same items give the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    _file_of(folder, family).write_bytes(gzip.compress(json.dumps(items._asdict()).encode(), mtime=0))


def _file_of(folder: Path, family: str) -> Path:
    return folder / f"{family}.json.gz"
