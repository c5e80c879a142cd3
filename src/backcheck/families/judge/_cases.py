"""A judge's cases are answers to generated tasks, each labelled right or wrong by running it."""

from dataclasses import dataclass
from typing import Any

from backcheck.benchmark import Grading, Result, Task, TaskId, Verdict
from backcheck.benchmark.fills import FillsFamily
from backcheck.storage import Text

# The reference solution, and three mutants.
CASES_PER_TASK = 4


@dataclass(frozen=True)
class JudgeCase:
    id: str
    task: Task
    mutation: str | None
    verdict: Verdict


class Judgement(Result):
    """A judgement is one judge's opinion of one answer. `passed` is true if it agrees with execution."""

    suite: str = "judge"
    task_id: TaskId
    mutation: str | None
    """The kind of mutant, or None for a reference solution."""
    faithful: bool
    accepted: bool | None = None
    prompt: Text = ""
    code: Text = ""

    @property
    def unit(self) -> str:
        return str(self.task_id)


def judge_cases(family: FillsFamily[Any], grading: Grading, task: Task) -> list[JudgeCase]:
    """Grade the task's reference solution and some mutants. Only answers that trade ever reach a judge."""
    key = family.answer_key(task)
    answers = [(None, key.grammar.source(key.rules)), *key.wrong_solutions(CASES_PER_TASK - 1)]
    cases = [
        JudgeCase(f"{task.id}/{number}", task, mutation, family.grade(task, code, grading))
        for number, (mutation, code) in enumerate(answers)
    ]
    return [case for case in cases if case.verdict.traded]
