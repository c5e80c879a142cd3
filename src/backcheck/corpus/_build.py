"""Filling a folder with shards, in an order that does not depend on which worker finishes first."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from backcheck.benchmark import Row, Trainable
from backcheck.corpus._rows import Unit
from backcheck.corpus._shards import Shard, write_shard
from backcheck.grammars.single import Split
from backcheck.storage import Progress, RunFolder

Builder: TypeAlias = Callable[[Sequence[tuple[Split, int]]], Iterator[Unit]]
"""Builds these units, in any order."""


def build_shards(
    folder: RunFolder, family: Trainable, counts: Mapping[Split, int], build: Builder, progress: Progress
) -> list[Shard]:
    """Shards that the folder holds are kept, up to the first that is missing or changed."""
    filling = _Filling(folder, family, build, progress)
    shards = [shard for split, count in counts.items() for shard in filling.split(split, count)]
    filling.units.retain(lambda _: False)
    return shards


class _Filling:
    def __init__(self, folder: RunFolder, family: Trainable, build: Builder, progress: Progress) -> None:
        self._folder, self._family, self._build, self._progress = folder.path, family, build, progress
        self._shards = folder.journal(Shard, Shard.key, suite="shards")
        self.units = folder.journal(Unit, Unit.key, suite="units")
        """Those that are built and not yet in a shard."""
        self._seen: set[int] = set()
        intact = (each for each in self._shards.records() if each.is_intact(folder.path))
        self._kept = next((folder.path / each.file for each in intact), None)
        """An earlier release may have written it, with fewer columns."""

    def split(self, split: Split, count: int) -> Iterator[Shard]:
        written = unit = number = 0
        while (shard := self._shards.get(_name(split, number))) and shard.is_intact(self._folder):
            self._seen.update(int(each, 16) for each in shard.ids(self._folder))
            written, unit, number = written + shard.rows, shard.next_unit, number + 1
            yield shard
        rows: list[Row] = []
        self._progress(split, written, count)
        while written < count:
            # Another round is needed only to make up for duplicates.
            needed = math.ceil((count - written - len(rows)) / self._family.rows_in_a_unit)
            for built in self._in_order(split, range(unit, unit + needed)):
                unit += 1
                rows += [row for row in built.rows if self._is_new(row)][: count - written - len(rows)]
                if len(rows) >= min(self._family.rows_in_a_shard, count - written):
                    path = self._folder / _name(split, number)
                    self._shards.add(
                        shard := write_shard(
                            path, self._family, split, rows, first=written, next_unit=unit, like=self._kept
                        )
                    )
                    self.units.retain(lambda each, done=unit: each.split != split or each.number >= done)  # type: ignore[misc]
                    written, number, rows = written + len(rows), number + 1, []
                    yield shard
                self._progress(split, written + len(rows), count)

    def _in_order(self, split: Split, numbers: range) -> Iterator[Unit]:
        missing = [(split, number) for number in numbers if self.units.get((split, number)) is None]
        arriving = self._build(missing) if missing else iter(())
        for number in numbers:
            while (unit := self.units.get((split, number))) is None:
                self.units.add(next(arriving))
            yield unit

    def _is_new(self, row: Row) -> bool:
        before = len(self._seen)
        self._seen.add(int(row.id, 16))
        return len(self._seen) > before


def _name(split: Split, number: int) -> str:
    return f"{split}-{number:05}.parquet"
