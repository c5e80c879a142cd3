"""Judges, measured against execution, resumably."""

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from backcheck.codegen import JudgeCase, Judgement, Usage, judge_prompt, with_judgement
from backcheck.errors import UnscoredError
from backcheck.evals._models import Caller
from backcheck.evals._run import Plan, refuse_if_left_out
from backcheck.runs import Journal, Progress, RunFolder, digest

_BASELINES = ["baseline/accept", "baseline/reject"]
_JUDGEMENT = "backcheck_judgement"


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
        pairs = [(item, epoch) for item in self._cases for epoch in self._epochs]
        waiting = {
            pair for pair in pairs if not (done := self._journal.get((caller.name, *pair))) or done.unscored
        }
        label = f"{caller.name} as judge"
        progress(label, len(pairs) - len(waiting), len(pairs))
        if not waiting:
            return None

        @solver(name="judge_answer")
        def judge_answer() -> Solver:
            async def solve(state: TaskState, generate: Generate) -> TaskState:
                pair = (str(state.sample_id), state.epoch)
                judgement = self._journal.get((caller.name, *pair))
                if judgement is None or judgement.unscored:
                    judgement = await self._ask(caller, state, judgement.usage if judgement else Usage())
                    self._journal.add(judgement)
                state.store.set(_JUDGEMENT, judgement.model_dump(exclude={"prompt", "code"}))
                waiting.discard(pair)
                progress(label, len(pairs) - len(waiting), len(pairs))
                return state

            return solve

        items = {item for item, _ in waiting}
        samples = [Sample(id=item, input=prompt) for item, prompt in self._prompts.items() if item in items]
        return inspect_ai.Task(
            name="judge",
            model=caller.model,
            dataset=samples,
            solver=judge_answer(),
            scorer=_agreement(),
            epochs=len(self._epochs),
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


@scorer(name="agreement", metrics=[mean(), stderr()])
def _agreement() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        judgement = Judgement.model_validate(state.store.get(_JUDGEMENT))
        if judgement.passed is None:
            return Score.unscored(explanation=judgement.detail)
        return Score(value=int(judgement.passed), explanation=judgement.detail)

    return score
