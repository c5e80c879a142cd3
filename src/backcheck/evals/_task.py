"""The coding protocol as an Inspect dataset, solver and scorer."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ModelOutput
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from backcheck.evals._baselines import REFERENCE_KEY
from backcheck.families.codegen import SYSTEM_PROMPT, Grader, Task, Verdict, reference_solution, task_prompt

Grading: TypeAlias = Callable[[TaskState], Awaitable[Verdict]]

_VERDICT = "backcheck_verdict"


def dataset(tasks: Mapping[str, Task], grader: Grader) -> MemoryDataset:
    samples = [
        Sample(
            id=item,
            input=[
                ChatMessageSystem(content=SYSTEM_PROMPT),
                ChatMessageUser(content=task_prompt(task, grader.bars(task))),
            ],
            metadata=task.model_dump(include={"symbol", "timeframe", "difficulty", "source"}),
        )
        for item, task in tasks.items()
    ]
    return MemoryDataset(samples, name="codegen")


def offer_reference(tasks: Mapping[str, Task]) -> Solver:
    """Hands `baseline/reference`, and no other model, the task's solution."""

    @solver(name="offer_reference")
    def build() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if str(state.model) == "baseline/reference" and (key := tasks[str(state.sample_id)].answer_key):
                state.store.set(REFERENCE_KEY, reference_solution(key))
            return state

        return solve

    return build()


def write_and_repair(play: Grading) -> Solver:
    @solver(name="write_and_repair")
    def build() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            state.store.set(_VERDICT, (await play(state)).model_dump())
            if replies := [message for message in state.messages if message.role == "assistant"]:
                state.output = ModelOutput.from_content(str(state.model), replies[-1].text)
            return state

        return solve

    return build()


def stages(grade_output: Grading | None, *, can_pass: bool) -> Scorer:
    """Scores the solver's verdict. `grade_output` serves when a user has put in another solver."""
    names = ["compiled", "ran", "traded", *["passed"] * can_pass]

    @scorer(name="stages", metrics={name: [mean(), stderr()] for name in names})
    def build() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            if grade_output and _VERDICT not in state.store:
                verdict = await grade_output(state)
            else:
                verdict = Verdict.model_validate(state.store.get(_VERDICT))
            details = verdict.model_dump(exclude={"code"})
            if verdict.unscored:
                return Score.unscored(answer=verdict.code, explanation=verdict.detail, metadata=details)
            value = {name: int(details[name]) for name in names}
            return Score(value=value, answer=verdict.code, explanation=verdict.detail, metadata=details)

        return score

    return build()
