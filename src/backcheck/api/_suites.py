"""From what a user asked for to the suites that will run, with their tasks, models and judges."""

import logging
import math
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from backcheck.codegen import (
    CASES_PER_TASK,
    DEFAULT_COUNT,
    Grader,
    JudgeCase,
    Task,
    generated_tasks,
    judge_cases,
)
from backcheck.engine import Engine
from backcheck.errors import InputError
from backcheck.market import Market
from backcheck.runs import Progress, map_in_order

if TYPE_CHECKING:
    from backcheck.evals import CodegenSuite, JudgeSuite, Plan, Suite

_log = logging.getLogger(__name__)

_COUNT_FOR_THE_EMBEDDED_MODEL = 6


@dataclass(frozen=True)
class Chosen:
    tasks: list[Task]
    codegen: "CodegenSuite | None"
    judge: "JudgeSuite | None"
    coding_judge: str | None

    @property
    def suites(self) -> "list[Suite]":
        return [suite for suite in (self.codegen, self.judge) if suite]


def choose_suites(
    names: list[str],
    plan: "Plan",
    engine: Engine,
    market: Market,
    *,
    tasks: dict[str, Task] | None,
    models: list[str],
    judges: list[str],
    limit: int | None,
    jobs: int,
    progress: Progress,
) -> Chosen:
    """`tasks` is None for generated ones. `limit` counts each suite's items."""
    from backcheck.evals import CodegenSuite, JudgeSuite

    count_for_judges = limit and math.ceil(limit / CASES_PER_TASK)
    count = limit if "codegen" in names else count_for_judges
    if tasks is None:
        for name in (*models, *judges):  # Building takes a while, so a missing key is found first.
            if not name.startswith("local/"):
                plan.caller(name)
        usual = _COUNT_FOR_THE_EMBEDDED_MODEL if "codegen" in names and not models else DEFAULT_COUNT
        tasks = generated_tasks(count or usual, plan.seed, engine, jobs=jobs, progress=progress)
    tasks = dict(islice(tasks.items(), count))
    grader, codegen, judge, coding_judge = Grader(engine, market), None, None, None
    if "judge" in names:
        if models and judges and "codegen" not in names:
            raise InputError("Name the judges to measure with --judge or with --model, not both.")
        needed = list(tasks.values())[:count_for_judges]
        measured = judges if "codegen" in names else judges or models
        judge = JudgeSuite(plan, _cases(needed, grader, jobs, progress)[:limit], measured)
    if "codegen" in names:
        if not all(task.answer_key for task in tasks.values()):
            if len(judges) > 1:
                raise InputError(f"Coding tasks take one judge, and {len(judges)} were named.")
            coding_judge = judges[0] if judges else None
        elif judges and not judge:
            _log.warning("Generated tasks are graded by their fills, so the judge is not called.")
        codegen = CodegenSuite(plan, grader, tasks, models, coding_judge)
    return Chosen(list(tasks.values()), codegen, judge, coding_judge)


def _cases(tasks: list[Task], grader: Grader, jobs: int, progress: Progress) -> list[JudgeCase]:
    label = "labelling answers by execution"
    by_task = map_in_order(
        lambda task: judge_cases(task, grader), tasks, jobs=jobs, progress=progress, label=label
    )
    return [case for cases in by_task for case in cases]
