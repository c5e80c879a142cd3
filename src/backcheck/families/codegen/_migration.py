"""The first release kept a line for each turn, in a journal of its own."""

from collections.abc import Iterator
from pathlib import Path

from backcheck.benchmark import TaskResult, Turn, grouped
from backcheck.storage import Journal, Record


class _Attempt(Record):
    model: str
    item: str
    epoch: int
    number: int
    turn: Turn
    judge: str | None = None


def results_of_attempts(path: Path) -> Iterator[TaskResult]:
    journal = Journal(path, _Attempt, lambda each: (each.model, each.item, each.epoch, each.number))
    for turns in grouped(journal.records(), lambda each: f"{each.model}\n{each.item}\n{each.epoch}").values():
        yield TaskResult(
            **turns[0].model_dump(include={"model", "item", "epoch"}),
            task_id=turns[0].item,
            history=[each.turn for each in turns],
            judge=next((each.judge for each in turns if each.judge), None),
        )
