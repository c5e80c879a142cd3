"""The family `judge`. Each judge gets the very prompt that grading would give it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from backcheck.benchmark import Attempt, Context, Entrant, Family, Item, Message, Section, Suite
from backcheck.benchmark._task_suite import tasks_for
from backcheck.errors import InputError
from backcheck.families.codegen import CODEGEN, Grader, judge_prompt, with_judgement
from backcheck.families.judge._cases import CASES_PER_TASK, Judgement, judge_cases
from backcheck.families.judge._figures import judge_section
from backcheck.options import EvalOptions, names_in
from backcheck.storage import digest, map_in_order


class _Suite(Suite[Judgement]):
    def __init__(self, context: Context) -> None:
        self.baselines = Judges.baselines
        options, grader = context.options, Grader(context.engine, context.market, lookahead=False)
        count = options.limit and math.ceil(options.limit / CASES_PER_TASK)
        tasks, self.settings = tasks_for(CODEGEN, context, count)
        label, run = "labelling answers by execution", partial(judge_cases, grader=grader)
        by_task = map_in_order(run, tasks, jobs=options.cores, progress=options.tell, label=label)
        self._cases = {case.id: case for case in [case for each in by_task for case in each][: options.limit]}
        self._prompts = {item: judge_prompt(case.task, case.verdict) for item, case in self._cases.items()}
        self.items = {item: Item([Message("user", prompt)]) for item, prompt in self._prompts.items()}
        self.inputs = {f"the judges' case {item}": digest(prompt) for item, prompt in self._prompts.items()}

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
        item = str(attempt.result.item)
        reply = await attempt.ask(attempt.item.messages)
        verdict = with_judgement(self._cases[item].verdict, self._prompts[item], reply.text)
        is_right = verdict.judged == attempt.result.faithful
        attempt.keep(accepted=verdict.judged, passed=is_right, detail=verdict.judge_reason or "")


class Judges(Family[Judgement]):
    name, listed_as, result = "judge", "judges", Judgement
    baselines = ("baseline/accept", "baseline/reject")
    measures_judges, temperature = True, 0.0

    def suite(self, context: Context) -> Suite[Judgement]:
        return _Suite(context)

    def section(self, entrants: Sequence[Entrant[Judgement]]) -> Section:
        return judge_section(entrants)

    def models(self, options: EvalOptions) -> list[str]:
        is_alone = len(names_in(options.suites)) == 1
        if options.models and options.judge and is_alone:
            raise InputError("Name the judges to measure with --judge or with --model, not both.")
        named = names_in(options.judge) or (super().models(options) if is_alone else [])
        return named or ([] if options.agent_cmd else list(self.baselines))


JUDGE = Judges()
