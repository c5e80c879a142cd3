"""Fills a training corpus's folder with shards, which are Parquet files of rows.

Workers build the rows in numbered batches, called units. Units are written in order of number, so the result
does not depend on which worker finishes first. A split is the train set or the test set.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from backcheck.benchmark import Row, Trainable
from backcheck.corpus._rows import Unit
from backcheck.corpus._shards import Shard, write_shard
from backcheck.grammars.single import Split
from backcheck.storage import Progress, RunFolder

Builder: TypeAlias = Callable[[Sequence[tuple[Split, int]]], Iterator[Unit]]
"""A function that takes (split, unit number) pairs, builds those units, and yields them in any order."""


def build_shards(
    folder: RunFolder, family: Trainable, counts: Mapping[Split, int], build: Builder, progress: Progress
) -> list[Shard]:
    """Write `counts[split]` rows for each split. Existing shards are kept, up to the first damaged one."""
    writer = _ShardWriter(folder, family, build, progress)
    shards = [shard for split, count in counts.items() for shard in writer.write_split(split, count)]
    writer.pending_units.retain(lambda _: False)  # Keep none: every row that is needed is in a shard.
    return shards


class _ShardWriter:
    """Gathers built units into shards, drops duplicate rows, and records each step so that it can resume."""

    def __init__(self, folder: RunFolder, family: Trainable, build: Builder, progress: Progress) -> None:
        self._folder = folder.path
        self._family = family
        self._build = build
        self._progress = progress
        self._shards = folder.journal(Shard, Shard.key, name="shards")
        self.pending_units = folder.journal(Unit, Unit.key, name="units")
        """The units that have been built but are not yet in a shard."""
        self._row_ids: set[int] = set()
        intact = (shard for shard in self._shards.records() if shard.is_intact(folder.path))
        # The path of a shard that is already written, or None. An older release may have written it with
        # other columns, so new shards copy its schema.
        self._schema_source = next((folder.path / shard.file for shard in intact), None)

    def write_split(self, split: Split, count: int) -> Iterator[Shard]:
        """Yield the shards that hold `count` rows of this split, writing those that are missing."""
        rows_written = next_unit = shard_number = 0
        while (shard := self._shards.get(_shard_name(split, shard_number))) and shard.is_intact(self._folder):
            self._row_ids.update(int(row_id, 16) for row_id in shard.row_ids(self._folder))
            rows_written += shard.rows
            next_unit = shard.next_unit
            shard_number += 1
            yield shard
        rows: list[Row] = []
        self._progress(split, rows_written, count)
        while rows_written < count:
            # This loop repeats only if duplicate rows were dropped, and more units must replace them.
            units_needed = math.ceil((count - rows_written - len(rows)) / self._family.rows_in_a_unit)
            for unit in self._units_in_order(split, range(next_unit, next_unit + units_needed)):
                next_unit += 1
                new_rows = [row for row in unit.rows if self._is_new(row)]
                rows += new_rows[: count - rows_written - len(rows)]
                if len(rows) >= min(self._family.rows_in_a_shard, count - rows_written):
                    yield self._write_shard(split, shard_number, rows, rows_written, next_unit)
                    rows_written += len(rows)
                    shard_number += 1
                    rows = []
                self._progress(split, rows_written + len(rows), count)

    def _write_shard(
        self, split: Split, number: int, rows: list[Row], first_index: int, next_unit: int
    ) -> Shard:
        shard = write_shard(
            self._folder / _shard_name(split, number),
            self._family,
            split,
            rows,
            first_index=first_index,
            next_unit=next_unit,
            existing_shard=self._schema_source,
        )
        self._shards.add(shard)
        self.pending_units.retain(lambda unit: unit.split != split or unit.number >= next_unit)
        return shard

    def _units_in_order(self, split: Split, numbers: range) -> Iterator[Unit]:
        missing = [(split, number) for number in numbers if self.pending_units.get((split, number)) is None]
        built_units = self._build(missing) if missing else iter(())
        for number in numbers:
            while (unit := self.pending_units.get((split, number))) is None:
                self.pending_units.add(next(built_units))
            yield unit

    def _is_new(self, row: Row) -> bool:
        """Return whether no earlier row has this row's id, and remember the id."""
        row_id = int(row.id, 16)
        is_new = row_id not in self._row_ids
        self._row_ids.add(row_id)
        return is_new


def _shard_name(split: Split, number: int) -> str:
    return f"{split}-{number:05}.parquet"
