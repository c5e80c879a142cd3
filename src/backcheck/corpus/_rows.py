"""A corpus's rows are built in units, each of which depends on the settings and its number alone."""

from backcheck.benchmark import CorpusSettings, Row, Trainable
from backcheck.engine import tune_this_process
from backcheck.grammars.single import Split
from backcheck.storage import Record, digest


class Unit(Record):
    split: Split
    number: int
    rows: list[Row]

    def key(self) -> tuple[Split, int]:
        return self.split, self.number


def build_unit(family: Trainable, settings: CorpusSettings, key: tuple[Split, int]) -> Unit:
    """For a worker process: it tunes Backtrader there."""
    tune_this_process()
    split, number = key
    seed = int(digest(["corpus", settings.seed, split]), 16)
    return Unit(split=split, number=number, rows=list(family.rows(settings, seed, split, number)))
