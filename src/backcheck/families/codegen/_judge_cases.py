"""Answers whose correctness is known by execution, on which a judge can be measured."""

from dataclasses import dataclass

from backcheck.errors import InputError
from backcheck.families.codegen._grader import Grader
from backcheck.families.codegen._solutions import reference_solution, wrong_solutions
from backcheck.families.codegen._tasks import Task, TaskId
from backcheck.families.codegen._verdict import Verdict
from backcheck.runs import Record, Text, Usage

CASES_PER_TASK = 4


@dataclass(frozen=True)
class JudgeCase:
    id: str
    task: Task
    mutation: str | None
    verdict: Verdict


class Judgement(Record):
    """A line of `results.jsonl`: what one judge made of one answer, in one epoch."""

    suite: str = "judge"
    model: str
    item: str
    epoch: int
    task_id: TaskId
    mutation: str | None
    """None for a reference solution."""
    faithful: bool
    accepted: bool | None = None
    passed: bool | None = None
    """Whether the judge agreed with execution."""
    unscored: bool = False
    detail: Text = ""
    usage: Usage = Usage()
    prompt: Text = ""
    code: Text = ""

    def key(self) -> tuple[str, str, int]:
        return self.model, self.item, self.epoch


def judge_cases(task: Task, grader: Grader) -> list[JudgeCase]:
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
