"""Defines the base class of a family of generated tasks whose answers are graded by running them.

A subclass says how to generate and grade a task. From those methods, the base class implements evaluation
(`suite`), reports (`section`) and training (`rows` and `score`).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import ValidationError

from backcheck.benchmark._attempts import Workspace
from backcheck.benchmark._entrants import Entrant
from backcheck.benchmark._family import Context, Grading, Suite
from backcheck.benchmark._registry import family_as
from backcheck.benchmark._section import Section
from backcheck.benchmark._task_figures import task_section
from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._task_results import TaskResult
from backcheck.benchmark._task_suite import TaskSuite
from backcheck.benchmark._tasks import Task
from backcheck.benchmark._training import CorpusSettings, Row, Score
from backcheck.errors import InputError, SandboxError
from backcheck.grammars.single import Split
from backcheck.options import EvalOptions
from backcheck.storage import describe_invalid, digest

_Task = TypeVar("_Task", bound=Task)


class TaskFamily(TaskHooks[_Task]):
    """A subclass sets `name` and `task`, and writes `generate`, `grade` and `reference`.

    The base class `TaskHooks` documents what else may be set.
    """

    def models(self, options: EvalOptions) -> list[str]:
        accepted = super().models(options)
        return [name for name in options.entrants() if name in self.computed_baselines or name in accepted]

    def suite(self, context: Context) -> Suite[TaskResult]:
        return TaskSuite(self, context)

    def section(self, entrants: Sequence[Entrant[TaskResult]]) -> Section:
        return task_section(self, entrants)

    def rows(self, settings: CorpusSettings, seed: int, split: Split, unit: int) -> Iterator[Row]:
        """Yield the training rows of batch number `unit`, for the train or the test `split`."""
        for index in range(self.rows_in_a_unit * unit, self.rows_in_a_unit * (unit + 1)):
            yield self.row(self.built(seed, index, settings.level_of(index), split))

    def row(self, task: _Task) -> Row:
        """Return the task as a row of a corpus."""
        return Row(
            id=digest(task.model_dump(mode="json", exclude={"id", "system_prompt"})),
            prompt=list(self.messages(task, task.description)),
            ground_truth=task.model_dump_json(exclude={"system_prompt"}),
            reference=self.completion(task) if self.teaches_reference else None,
            level=task.level,
            difficulty=task.difficulty or f"level {task.level}",
            voice=task.voice,
            held_out=task.voice in self.held_out_voices,
        )

    def row_workspace(self, ground_truth: str, prompt: str, grading: Callable[[], Grading]) -> Workspace:
        return self.workspace(_parse_ground_truth(self, ground_truth), grading())

    def score(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> Score:
        task = _parse_ground_truth(self, ground_truth)
        try:
            verdict = self.grade(task, completion, grading())
        except SandboxError:  # A sandbox worker died. Retry once, which starts a new one.
            verdict = self.grade(task, completion, grading())
        return Score.of(verdict)


def family_of(task: Task) -> TaskFamily[Any]:
    return family_as(TaskFamily, task.kind)  # type: ignore[type-abstract]


@lru_cache(maxsize=256)
def _parse_ground_truth(family: TaskFamily[Any], ground_truth: str) -> Any:
    try:
        return family.task_from_ground_truth(ground_truth)
    except ValidationError as error:
        raise InputError(
            f"The ground_truth is not that of a {family.name} task: {describe_invalid(error)}"
        ) from None
