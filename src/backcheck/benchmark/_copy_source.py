"""Chooses the training rows from which `baseline/copy` answers: a corpus's own, or else generated ones."""

import threading
from itertools import islice
from pathlib import Path
from typing import Any

from backcheck.benchmark._copying import Copier, Example
from backcheck.benchmark._corpus_files import training_rows
from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._tasks import Task

# Reading more of a corpus would take minutes, and the first rows hold all the common structures.
MAX_CORPUS_ROWS = 20_000
# The seed is fixed, so that the baseline is the same entrant in every run.
_SEED = 0


class CopyBaseline:
    """Answers one family's tasks. `corpus` is the folder or file that they came from, if any."""

    def __init__(self, family: TaskHooks[Any], corpus: Path | None) -> None:
        self._family = family
        rows = islice(training_rows(corpus), MAX_CORPUS_ROWS) if corpus else ()
        self._corpus_examples = [
            Example(row.text, row.reference) for row in rows if row.kind == family.name and row.reference
        ]
        self._copiers: dict[int | None, Copier] = {}
        self._lock = threading.Lock()

    @property
    def source(self) -> str:
        """Return a phrase for the run's record that says which rows are copied."""
        if self._corpus_examples:
            return f"{len(self._corpus_examples):,} training rows of the corpus"
        return f"{self._family.example_count:,} generated training rows of each level"

    def answer(self, task: Task) -> str:
        level = None if self._corpus_examples else task.level or self._family.levels[0]
        with self._lock:
            if level not in self._copiers:
                self._copiers[level] = Copier(self._examples(level), self._family.synonyms)
        return self._copiers[level].answer(task.description)

    def _examples(self, level: int | None) -> list[Example]:
        if level is None:
            return self._corpus_examples
        return [self._family.example(_SEED, index, level) for index in range(self._family.example_count)]
