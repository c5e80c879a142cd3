"""Judges, measured against execution, resumably."""

import inspect_ai
from inspect_ai.model import ChatMessageAssistant
from inspect_ai.solver import TaskState

from backcheck.errors import UnscoredError
from backcheck.evals._journalled import Outcome, journalled_task
from backcheck.evals._models import Caller
from backcheck.evals._run import Plan, refuse_if_left_out
from backcheck.families.codegen import JudgeCase, Judgement, judge_prompt, with_judgement
from backcheck.runs import Journal, Progress, RunFolder, Usage, digest

_BASELINES = ["baseline/accept", "baseline/reject"]


class JudgeSuite:
    """Each judge gets the very prompt that grading would give it. With no `judges`, it has the baselines."""

    def __init__(self, plan: Plan, cases: list[JudgeCase], judges: list[str]) -> None:
        self._plan = plan
        self._cases = {case.id: case for case in cases}
        self._prompts = {case.id: judge_prompt(case.task, case.verdict) for case in cases}
        self._callers = {name: plan.caller(name, as_judge=True) for name in judges or _BASELINES}
        self._journal = Journal(None, Judgement, Judgement.key)
        self._epochs = range(1, plan.epochs + 1)
        self.inputs = {f"the judges' case {item}": digest(prompt) for item, prompt in self._prompts.items()}

    def unfinished(self, folder: RunFolder, progress: Progress) -> list[inspect_ai.Task]:
        self._journal = folder.journal(Judgement, Judgement.key, suite="judge")
        for each in self._journal.records():
            if not each.unscored:
                parts = {
                    f"the judge {each.model}": each.model not in self._callers,
                    f"epoch {each.epoch}": each.epoch not in self._epochs,
                }
                refuse_if_left_out(folder.path, parts)
            self._plan.budget.spent += each.usage.tokens
        return [task for caller in self._callers.values() if (task := self._inspect_task(caller, progress))]

    def results(self) -> list[Judgement]:
        keys = [
            (name, item, epoch) for name in self._callers for item in self._cases for epoch in self._epochs
        ]
        return [judgement for key in keys if (judgement := self._journal.get(key))]

    def _inspect_task(self, caller: Caller, progress: Progress) -> inspect_ai.Task | None:
        def finished(item: str, epoch: int) -> Outcome | None:
            done = self._journal.get((caller.name, item, epoch))
            return Outcome(done.passed, done.detail) if done and not done.unscored else None

        async def play(item: str, state: TaskState) -> Outcome:
            earlier = self._journal.get((caller.name, item, state.epoch))
            self._journal.add(
                judgement := await self._ask(caller, state, earlier.usage if earlier else Usage())
            )
            return Outcome(judgement.passed, judgement.detail)

        return journalled_task(
            "judge",
            label=f"{caller.name} as judge",
            model=caller.model,
            prompts=self._prompts,
            epochs=len(self._epochs),
            finished=finished,
            play=play,
            progress=progress,
        )

    async def _ask(self, caller: Caller, state: TaskState, usage: Usage) -> Judgement:
        """`usage` is what earlier tries at this item took."""
        case = self._cases[str(state.sample_id)]
        accepted = None
        try:
            reply = await caller.ask(state.messages)
            usage += reply.usage
            state.messages.append(ChatMessageAssistant(content=reply.text))
            verdict = with_judgement(case.verdict, self._prompts[case.id], reply.text)
            accepted, detail = verdict.judged, verdict.judge_reason or ""
        except UnscoredError as error:
            detail = f"Unscored: {error}."
        return Judgement(
            model=caller.name,
            item=case.id,
            epoch=state.epoch,
            task_id=case.task.id,
            mutation=case.mutation,
            faithful=bool(case.verdict.faithful),
            accepted=accepted,
            passed=None if accepted is None else accepted == case.verdict.faithful,
            unscored=accepted is None,
            detail=detail,
            usage=usage,
            prompt=case.task.description,
            code=case.verdict.code or "",
        )
