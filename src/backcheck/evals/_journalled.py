"""An Inspect task over the items that a suite's journal does not yet hold."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from backcheck.runs import Progress

_OUTCOME = "backcheck_outcome"


class Outcome(NamedTuple):
    value: float | None
    """None if the item is unscored."""
    detail: str


def journalled_task(
    name: str,
    *,
    label: str,
    model: Model | None,
    prompts: Mapping[str, str],
    epochs: int,
    finished: Callable[[str, int], Outcome | None],
    play: Callable[[str, TaskState], Awaitable[Outcome]],
    progress: Progress,
) -> inspect_ai.Task | None:
    """None if nothing is left to do. `finished` looks an item and epoch up; `play` does one and keeps it."""
    total = len(prompts) * epochs
    waiting = {
        (item, epoch) for item in prompts for epoch in range(1, epochs + 1) if not finished(item, epoch)
    }
    progress(label, total - len(waiting), total)
    if not waiting:
        return None

    @solver(name=name)
    def answer() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            item = str(state.sample_id)
            state.store.set(_OUTCOME, list(finished(item, state.epoch) or await play(item, state)))
            waiting.discard((item, state.epoch))
            progress(label, total - len(waiting), total)
            return state

        return solve

    items = {item for item, _ in waiting}
    samples = [Sample(id=item, input=prompt) for item, prompt in prompts.items() if item in items]
    return inspect_ai.Task(
        name=name, model=model, dataset=samples, solver=answer(), scorer=_outcome(), epochs=epochs
    )


@scorer(name="outcome", metrics=[mean(), stderr()])
def _outcome() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        value, detail = state.store.get(_OUTCOME)
        return Score.unscored(explanation=detail) if value is None else Score(value=value, explanation=detail)

    return score
