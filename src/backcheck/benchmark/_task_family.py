"""A family of generated tasks whose answers are graded by running them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

from pydantic import JsonValue, ValidationError

from backcheck.benchmark._attempts import Message, Workspace
from backcheck.benchmark._entrants import Entrant
from backcheck.benchmark._family import Context, Family, Grading, Suite
from backcheck.benchmark._section import Section
from backcheck.benchmark._task_figures import task_section
from backcheck.benchmark._task_results import TaskResult
from backcheck.benchmark._tasks import Task
from backcheck.benchmark._training import CorpusSettings, Row, Score, Trainable
from backcheck.benchmark._verdict import Verdict
from backcheck.errors import InputError, SandboxError
from backcheck.grammars.single import Split
from backcheck.options import EvalOptions
from backcheck.replies import fenced
from backcheck.storage import describe_invalid, digest

_Task = TypeVar("_Task", bound=Task)

REFERENCE = "baseline/reference"


class TaskFamily(Family[TaskResult], Trainable, Generic[_Task]):
    """A subclass sets `name` and `task`, and writes `generate`, `grade` and `reference`.

    Its methods are called from several threads at once.
    """

    result = TaskResult
    task: type[_Task]
    """A subclass of `Task` that holds what grading needs. No solver sees more of it than `prompt` gives."""
    system_prompt = ""
    baselines: Mapping[str, str] = {}
    """Fixed replies, by names that begin `baseline/`. `baseline/reference` is there already."""
    stages: Mapping[str, str] = {"passed": "Passes"}
    """The true-or-false fields of a verdict that a report shows, in order, with their titles."""
    measure = "passed"
    """The field of a verdict, from 0 to 1, by which entrants are ranked and compared."""
    levels: Sequence[int] = range(1, 6)
    """Those that take turns when none is asked for."""
    title = ""
    generator = ""
    """The name under which its `version` is given."""

    @abstractmethod
    def generate(self, seed: int, index: int, level: int, split: Split | None) -> _Task:
        """It depends on these alone. No task of one `split` may give away a task of the other."""

    @abstractmethod
    def grade(self, task: _Task, reply: str, grading: Grading) -> Verdict:
        """Raises `UnscoredError` or `SandboxError` for a fault of ours, and nothing for a bad reply."""

    @abstractmethod
    def reference(self, task: _Task) -> str | None:
        """A reply that earns the most, where one is known."""

    def completion(self, task: _Task) -> str:
        """The reference in the form that the prompt asks for, for a model to learn from."""
        reference = self.reference(task) or ""
        wants_a_block = "```python" in self.system_prompt + task.description
        return fenced(reference) if wants_a_block and reference and "```" not in reference else reference

    def prompt(self, task: _Task, grading: Grading) -> str:
        return task.description

    def files(self, task: _Task, grading: Grading) -> Mapping[str, str]:
        """The public ones, by name, for a solver with a workspace."""
        return {}

    def practice(self, task: _Task, reply: str, grading: Grading) -> str:
        """What a solver is told of a draft. It must reveal nothing hidden."""
        return "This task has no practice feedback."

    def is_answer(self, reply: str) -> bool:
        """Otherwise a program in the reply is run in the workspace, for a model that cannot call tools."""
        return True

    def feedback(self, task: _Task, verdict: Verdict, grading: Grading) -> str:
        """What a solver is told after a failure, before its next turn. It must reveal nothing hidden."""
        lines = [f"Your answer failed ({verdict.failure}).", verdict.detail, verdict.hint]
        return "\n".join([*filter(None, lines), "Reply with the whole corrected answer."])

    def mutants(self, task: _Task, limit: int) -> Sequence[tuple[str, str]]:
        """Up to `limit` replies that are wrong in one clause, each after the name of its kind."""
        return []

    def fingerprint(self, task: _Task, grading: Grading) -> str:
        """Of all that an answer is graded against."""
        return digest(task.model_dump(mode="json"))

    def check(self, tasks: Sequence[_Task], grading: Grading) -> Mapping[str, str]:
        """Before anything is graded: why some cannot be, by id."""
        return {}

    def described(self, task: _Task, grading: Grading) -> dict[str, JsonValue]:
        """Further fields for its results."""
        return {}

    def settings(self, tasks: Sequence[_Task]) -> dict[str, JsonValue]:
        """For the run's record."""
        return {}

    def is_open_ended(self, task: _Task) -> bool:
        """Only a judge can say whether an answer passes."""
        return False

    def reads_data(self, task: _Task) -> bool:
        """It is graded on the bars of `--data`."""
        return False

    def judging(self, task: _Task, verdict: Verdict) -> tuple[str, Callable[[str], Verdict]] | None:
        """If a judge is due: its prompt, and what makes the next verdict of its reply."""
        return None

    def built(self, seed: int, index: int, level: int | None, split: Split | None = None) -> _Task:
        """With no level, they take turns."""
        level = level or self.levels[index % len(self.levels)]
        return self.generate(seed, index, level, split).model_copy(update={"kind": self.name, "level": level})

    def models(self, options: EvalOptions) -> list[str]:
        taken = super().models(options)
        return [name for name in options.entrants() if name == REFERENCE or name in taken]

    def messages(self, prompt: str) -> list[Message]:
        system = [Message("system", self.system_prompt)] if self.system_prompt else []
        return [*system, Message("user", prompt)]

    def suite(self, context: Context) -> Suite[TaskResult]:
        from backcheck.benchmark._task_suite import TaskSuite

        return TaskSuite(self, context)

    def section(self, entrants: Sequence[Entrant[TaskResult]]) -> Section:
        return task_section(self, entrants)

    def rows(self, settings: CorpusSettings, seed: int, split: Split, unit: int) -> Iterator[Row]:
        for index in range(self.rows_in_a_unit * unit, self.rows_in_a_unit * (unit + 1)):
            yield self.row(self.built(seed, index, settings.level_of(index), split))

    def row(self, task: _Task) -> Row:
        ground_truth = task.model_dump_json()
        return Row(
            id=digest(task.model_dump(mode="json", exclude={"id"})),
            prompt=list(self.messages(task.description)),
            ground_truth=ground_truth,
            reference=self.completion(task),
            level=task.level,
            difficulty=task.difficulty or f"level {task.level}",
        )

    def task_in(self, ground_truth: str) -> _Task:
        return self.task.model_validate_json(ground_truth)

    def workspace(self, task: _Task, grading: Grading) -> Workspace:
        return Workspace(
            partial(self.files, task, grading),
            lambda reply: self.practice(task, reply, grading),
            self.is_answer,
        )

    def workspace_in(self, ground_truth: str, prompt: str, grading: Callable[[], Grading]) -> Workspace:
        return self.workspace(_task_in(self, ground_truth), grading())

    def score(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> Score:
        task = _task_in(self, ground_truth)
        try:
            verdict = self.grade(task, completion, grading())
        except SandboxError:  # A worker was lost, and the next run starts another.
            verdict = self.grade(task, completion, grading())
        return Score.of(verdict)


@lru_cache(maxsize=256)
def _task_in(family: TaskFamily[Any], ground_truth: str) -> Any:
    try:
        return family.task_in(ground_truth)
    except ValidationError as error:
        raise InputError(
            f"The ground_truth is not a {family.name} task's: {describe_invalid(error)}"
        ) from None
