"""Lists the methods that the author of a task family must write, and those that the author may override.

A family is one kind of benchmark task. A solver is the model or agent that answers a task, and a verdict is
the outcome of grading its reply. `TaskFamily` builds evaluation, reports and training on these hooks.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import JsonValue

from backcheck.benchmark._attempts import Message, Workspace
from backcheck.benchmark._copying import COPY, Example
from backcheck.benchmark._family import Family, Grading
from backcheck.benchmark._task_results import TaskResult, TaskStanding
from backcheck.benchmark._tasks import Task
from backcheck.benchmark._training import Trainable
from backcheck.benchmark._verdict import Verdict
from backcheck.grammars.single import Split
from backcheck.replies import fenced
from backcheck.storage import digest

_Task = TypeVar("_Task", bound=Task)

REFERENCE = "baseline/reference"
"""The baseline that answers each task with its reference solution."""


class TaskHooks(Family[TaskResult], Trainable, Generic[_Task]):
    """The hooks of a task family. They must be thread-safe, as several threads call them at once."""

    result = TaskResult
    task: type[_Task]
    """The subclass of `Task` that holds what grading needs. A solver sees only what `prompt` returns."""
    system_prompt = ""
    """The system prompt of every task, unless `system_prompt_for` is overridden."""
    baselines: Mapping[str, str] = {}
    """Fixed replies, under names that begin with `baseline/`. `baseline/reference` is always available."""
    stages: Mapping[str, str] = {"passed": "Passes"}
    """The true-or-false fields of a verdict that a report shows, in order, with their titles."""
    measure = "passed"
    """The field of a verdict, from 0 to 1, by which entrants are ranked and compared."""
    levels: Sequence[int] = range(1, 6)
    """The levels of difficulty that tasks cycle through when no level is asked for."""
    title = ""
    """The family's heading in the HTML report. By default it is the capitalised name."""
    generator = ""
    """The name of the task generator, which `tasks build` prints beside `version`."""
    teaches_reference = True
    """False if a model must not imitate the reference, as when it is told the answer. Corpora omit it."""
    example_count = 20
    """The number of training rows generated at each level for `baseline/copy`, if there is no corpus."""
    synonyms: Mapping[str, str] = {}
    """Names in capitals that `baseline/copy` may swap for one another, each with its wordings' pattern."""

    @abstractmethod
    def generate(self, seed: int, index: int, level: int, split: Split) -> _Task:
        """Return a task that depends only on the arguments.

        `split` is "train" for a corpus's training rows, and "test" for every other task. A task of one split
        must not reveal the answer to a task of the other, even with other numbers.
        """

    @abstractmethod
    def grade(self, task: _Task, reply: str, grading: Grading) -> Verdict:
        """Grade a reply. Raise `UnscoredError` or `SandboxError` for our errors, never for a bad reply."""

    @abstractmethod
    def reference(self, task: _Task) -> str | None:
        """Return a reply that earns the highest reward, if one is known."""

    def completion(self, task: _Task) -> str:
        """Return the reference solution as a training example, in the format that the prompt asks for."""
        reference = self.reference(task) or ""
        wants_a_block = "```python" in self.system_text(task) + task.description
        return fenced(reference) if wants_a_block and reference and "```" not in reference else reference

    def example(self, seed: int, index: int, level: int) -> Example:
        """Return the text and completion of a training task. Override this if there is a cheaper way."""
        task = self.built(seed, index, level, "train")
        return Example(task.description, self.completion(task))

    def task_from_ground_truth(self, ground_truth: str) -> _Task:
        """Rebuild a task from the `ground_truth` of a corpus's row."""
        return self.task.model_validate_json(ground_truth)

    def system_prompt_for(self, task: _Task) -> str:
        """Return the system prompt for a task that has stored none."""
        return self.system_prompt

    def prompt(self, task: _Task, grading: Grading) -> str:
        return task.description

    def files(self, task: _Task, grading: Grading) -> Mapping[str, str]:
        """Return the text of the public files, by name, for a solver that has a workspace."""
        return {}

    def practice(self, task: _Task, reply: str, grading: Grading) -> str:
        """Return feedback on a draft answer. The feedback must reveal nothing hidden."""
        return "This task has no practice feedback."

    def is_answer(self, reply: str) -> bool:
        """Return whether a reply is a final answer.

        If it is not, the program in the reply is run as a tool call. This helps models that cannot call
        tools.
        """
        return True

    def feedback(self, task: _Task, verdict: Verdict, grading: Grading) -> str:
        """Return what a solver is told after a failure. The text must reveal nothing hidden."""
        lines = [f"Your answer failed ({verdict.failure}).", verdict.detail, verdict.hint]
        return "\n".join([*filter(None, lines), "Reply with the whole corrected answer."])

    def mutants(self, task: _Task, limit: int) -> Sequence[tuple[str, str]]:
        """Return up to `limit` wrong answers, as (kind of mistake, reply). Each has one mistake."""
        return []

    def fingerprint(self, task: _Task, grading: Grading) -> str:
        """Return a hash of everything that an answer to the task is graded against."""
        return digest(task.model_dump(mode="json"))

    def check(self, tasks: Sequence[_Task], grading: Grading) -> Mapping[str, str]:
        """Map the id of each task that cannot be graded to the reason. This is called before grading."""
        return {}

    def described(self, task: _Task, grading: Grading) -> dict[str, JsonValue]:
        """Return further fields to store with each result of the task."""
        return {}

    def settings(self, tasks: Sequence[_Task]) -> dict[str, JsonValue]:
        """Return further settings to store in the run's record."""
        return {}

    def warnings(self, standings: Sequence[TaskStanding]) -> Iterable[str]:
        """Return further warnings for the report."""
        return ()

    def named_tasks(self, name: str) -> Path | str:
        """Return the file of the task set called `name`, or `name` itself if there is no such set."""
        return name

    def is_open_ended(self, task: _Task) -> bool:
        """Return whether only a judge can say if an answer passes."""
        return False

    def reads_data(self, task: _Task) -> bool:
        """Return whether the task is graded on the bars of `--data`."""
        return False

    def judging(self, task: _Task, verdict: Verdict) -> tuple[str, Callable[[str], Verdict]] | None:
        """Return None if no judge model is needed, and otherwise a pair.

        The pair is the judge's prompt, and a function that turns the judge's reply into the updated verdict.
        """
        return None

    @property
    def computed_baselines(self) -> list[str]:
        """Return the names of the baselines whose reply depends on the task."""
        return [REFERENCE, COPY] if self.teaches_reference else [REFERENCE]

    def built(self, seed: int, index: int, level: int | None, split: Split = "test") -> _Task:
        """Generate a task, and fill in its `kind`, `level` and `system_prompt`.

        If `level` is None, `index` picks the level, cycling through `levels`.
        """
        level = level or self.levels[index % len(self.levels)]
        task = self.generate(seed, index, level, split).model_copy(update={"kind": self.name, "level": level})
        return task.model_copy(update={"system_prompt": self.system_text(task) or None})

    def messages(self, task: _Task, prompt: str) -> list[Message]:
        """Return the messages that put `prompt` to a solver, after the task's system prompt."""
        system = [Message("system", text)] if (text := self.system_text(task)) else []
        return [*system, Message("user", prompt)]

    def system_text(self, task: _Task) -> str:
        """Return the system prompt that a solver gets: the task's stored one, or else the family's."""
        return self.system_prompt_for(task) if task.system_prompt is None else task.system_prompt

    def workspace(self, task: _Task, grading: Grading) -> Workspace:
        return Workspace(
            partial(self.files, task, grading),
            lambda reply: self.practice(task, reply, grading),
            self.is_answer,
        )
