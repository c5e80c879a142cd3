"""Builds a corpus's rows in small batches, called units, which workers can build in any order."""

from backcheck.benchmark import CorpusSettings, Row, Trainable
from backcheck.engine import tune_this_process
from backcheck.grammars.single import Split
from backcheck.storage import Record, digest


class Unit(Record):
    """A batch of rows. It depends only on the corpus's settings, its split and its number."""

    split: Split
    number: int
    rows: list[Row]

    def key(self) -> tuple[Split, int]:
        return self.split, self.number


def build_unit(family: Trainable, settings: CorpusSettings, key: tuple[Split, int]) -> Unit:
    """Build one unit. Call this only in a worker process, because it patches Backtrader for speed."""
    tune_this_process()
    split, number = key
    seed = int(digest(["corpus", settings.seed, split]), 16)
    return Unit(split=split, number=number, rows=list(family.rows(settings, seed, split, number)))
