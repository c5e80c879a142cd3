"""Makes the cases on which a judge model is tested: code that is labelled right or wrong by running it.

A task describes a strategy. Its reference solution implements it, and a mutant is that solution with one
deliberate mistake.
"""

from typing import Any

from backcheck.benchmark import Grading, Result, Task, TaskId, Verdict
from backcheck.benchmark.fills import FillsFamily, judge_prompt
from backcheck.storage import Record, Text

# The reference solution, and three mutants.
CASES_PER_TASK = 4


class JudgeCase(Record):
    """One program for a judge to assess. `mutation` is the kind of mistake, or None for the reference."""

    id: str
    task: Task
    mutation: str | None
    verdict: Verdict
    """The grade from running the program, which says whether the program is really right."""
    prompt: Text
    """What the judge is asked. An edition stores it, since Python's versions print code differently."""


class Judgement(Result):
    """One judge's opinion of one program.

    `passed` is true if the opinion matches what running the program showed.
    """

    suite: str = "judge"
    task_id: TaskId
    mutation: str | None
    """The kind of mutant, or None for a reference solution."""
    faithful: bool
    """True if running the code showed that it trades as the task describes."""
    accepted: bool | None = None
    """Whether the judge said that the code is right, or None if it has given no opinion."""
    prompt: Text = ""
    code: Text = ""

    @property
    def unit(self) -> str:
        """The task's id. The cases of one task are correlated, so statistics treat them as one sample."""
        return str(self.task_id)


def judge_cases(family: FillsFamily[Any], grading: Grading, task: Task) -> list[JudgeCase]:
    """Return a case for the task's reference solution and for up to three of its mutants.

    Code that makes no trade is left out, because grading rejects it without asking a judge.
    """
    key = family.answer_key(task)
    answers = [(None, key.grammar.source(key.rules)), *key.wrong_solutions(CASES_PER_TASK - 1)]
    cases = []
    for number, (mutation, code) in enumerate(answers):
        if (verdict := family.grade(task, code, grading)).traded:
            prompt = judge_prompt(task, verdict, family.house_rules(task))
            case_id = f"{task.id}/{number}"
            cases.append(JudgeCase(id=case_id, task=task, mutation=mutation, verdict=verdict, prompt=prompt))
    return cases
