"""Defines the family `judge`, which measures how reliable a model is as a judge of strategy code.

Each case is a description of a strategy, with code that is known from running it to be right or wrong. The
judge gets the same prompt as when it grades a model's answer in the family `codegen`.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from pydantic import JsonValue

from backcheck.benchmark import (
    Attempt,
    Context,
    Entrant,
    Family,
    Grading,
    Item,
    Message,
    Section,
    Suite,
    family_as,
    tasks_for,
)
from backcheck.benchmark.fills import FillsFamily, with_judgement
from backcheck.errors import InputError
from backcheck.families.judge._cases import CASES_PER_TASK, JudgeCase, Judgement, judge_cases
from backcheck.families.judge._figures import judge_section
from backcheck.options import EvalOptions, as_names
from backcheck.storage import digest, map_in_order

# The family from whose tasks the cases are made.
_TASK_FAMILY_NAME = "codegen"


def _generate_cases(context: Context) -> tuple[list[JudgeCase], dict[str, JsonValue]]:
    """Return the cases that a run's options ask for, and the settings to record about their tasks."""
    options = context.options
    family: FillsFamily[Any] = family_as(FillsFamily, _TASK_FAMILY_NAME)  # type: ignore[type-abstract]
    task_count = math.ceil(options.limit / CASES_PER_TASK) if options.limit else None
    tasks, settings = tasks_for(family, context, task_count)
    cases_by_task = map_in_order(
        partial(judge_cases, family, Grading(context.engine, context.market, lookahead=False)),
        tasks,
        jobs=options.cores,
        progress=options.report_progress,
        label="labelling answers by execution",
    )
    return list(islice(chain(*cases_by_task), options.limit)), settings


class _Suite(Suite[Judgement]):
    """The cases of one run."""

    def __init__(self, context: Context) -> None:
        self.baselines = Judges.baselines
        if context.cases:
            cases, self.settings = list(map(JudgeCase.model_validate, context.cases)), {}
        else:
            cases, self.settings = _generate_cases(context)
        self._cases = {case.id: case for case in cases}
        self.items = {case.id: Item([Message("user", case.prompt)]) for case in cases}
        self.inputs = {f"the judges' case {case.id}": digest(case.prompt) for case in cases}

    def blank(self, **key: Any) -> Judgement:
        case = self._cases[key["item"]]
        return Judgement(
            **key,
            task_id=case.task.id,
            mutation=case.mutation,
            faithful=bool(case.verdict.faithful),
            prompt=case.task.description,
            code=case.verdict.code or "",
        )

    def is_finished(self, result: Judgement) -> bool:
        return result.accepted is not None

    async def play(self, attempt: Attempt[Judgement]) -> None:
        case = self._cases[str(attempt.result.item)]
        reply = await attempt.ask(attempt.item.messages)
        verdict = with_judgement(case.verdict, case.prompt, reply.text)
        is_right = verdict.judged == attempt.result.faithful
        attempt.keep(accepted=verdict.judged, passed=is_right, detail=verdict.judge_reason or "")


class Judges(Family[Judgement]):
    """The family `judge`.

    It has two baselines that need no model: one accepts every case, and the other rejects every case.
    """

    name = "judge"
    result = Judgement
    baselines = ("baseline/accept", "baseline/reject")
    measures_judges = True
    temperature = 0.0

    def suite(self, context: Context) -> Suite[Judgement]:
        return _Suite(context)

    def section(self, entrants: Sequence[Entrant[Judgement]]) -> Section:
        return judge_section(entrants)

    def models(self, options: EvalOptions) -> list[str]:
        """Return the judges to measure, which are named with `--judge`.

        If `judge` is the only family in the run, the judges may be named with `--model` instead. An edition
        tests each model in every family, and so as a judge too. If no judge is named and there is no
        `--agent-cmd`, return the two baselines.
        """
        judges = as_names(options.judge)
        if options.edition:
            judges = as_names([*super().models(options), *judges])
        elif len(as_names(options.suites)) == 1:
            if options.models and options.judge:
                raise InputError("Name the judges to measure with --judge or with --model, not both.")
            judges = judges or super().models(options)
        return judges if judges or options.agent_cmd else list(self.baselines)


JUDGE = Judges()
