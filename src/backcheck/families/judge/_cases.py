"""Answers whose correctness is known by execution, on which a judge can be measured."""

from dataclasses import dataclass

from backcheck.benchmark import Result, TaskId, Verdict
from backcheck.errors import InputError
from backcheck.families.codegen import CodingTask, Grader, reference_solution, wrong_solutions
from backcheck.storage import Text

CASES_PER_TASK = 4


@dataclass(frozen=True)
class JudgeCase:
    id: str
    task: CodingTask
    mutation: str | None
    verdict: Verdict


class Judgement(Result):
    """What one judge made of one answer. It has `passed` if it agreed with execution."""

    suite: str = "judge"
    task_id: TaskId
    mutation: str | None
    """None for a reference solution."""
    faithful: bool
    accepted: bool | None = None
    prompt: Text = ""
    code: Text = ""

    @property
    def unit(self) -> str:
        return str(self.task_id)


def judge_cases(task: CodingTask, grader: Grader) -> list[JudgeCase]:
    """The task's reference solution and some mutants, each run. A judge sees only answers that trade."""
    if task.answer_key is None:
        raise InputError(f"Judges are measured on generated tasks, and task {task.id} is not one.")
    answers = [
        (None, reference_solution(task.answer_key)),
        *wrong_solutions(task.answer_key, CASES_PER_TASK - 1),
    ]
    cases = [
        JudgeCase(f"{task.id}/{number}", task, mutation, grader.execute(task, code))
        for number, (mutation, code) in enumerate(answers)
    ]
    return [case for case in cases if case.verdict.traded]
