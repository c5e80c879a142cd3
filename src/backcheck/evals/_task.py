"""Wraps one model's work on one benchmark family as an Inspect AI task, and runs such tasks.

An item is one task or question, and a family is one kind of item. A `Suite` holds the items of one family
that this run asks. To play an item is to ask it and grade the answer. Inspect calls an item a sample.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from backcheck.benchmark import Ask, Attempt, Item, Result, Suite
from backcheck.errors import BackcheckError, SandboxError, UnscoredError
from backcheck.evals._guard import guard_requests
from backcheck.evals._solvers import as_chat

_RESULT_FIELD = "backcheck_result"

Play = Callable[[TaskState], Awaitable[Result]]
"""A function that produces the result of one of Inspect's samples."""


async def play_item(suite: Suite[Any], result: Result, ask: Ask, save: Callable[[Result], None]) -> Result:
    """Play an item from where `result` left off. The result that is returned is finished or unscored."""
    item = suite.items[str(result.item)]
    if isinstance(item, Item) and not suite.is_finished(result):
        attempt = Attempt(result.model_copy(update={"unscored": False, "detail": ""}), item, ask, save)
        try:
            await suite.play(attempt)
        except (UnscoredError, SandboxError) as error:
            attempt.keep(**dict(attempt.result.left_unscored(str(error).rstrip("."))))
        result = attempt.result
    final_result: Result = suite.line(result)
    return final_result


def inspect_task(
    suite: Suite[Any], items: Iterable[str], play: Play, grade_output: Play, **options: Any
) -> inspect_ai.Task:
    """Return a task whose solver is `play`.

    If a user replaces that solver, `grade_output` grades the replacement's output.
    """

    @solver(name="guard_model")
    def guard() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            guard_requests(get_model())  # As a setup step, this also runs if a user replaces the solver.
            return state

        return solve

    @solver(name="answer")
    def answer() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            state.store.set(_RESULT_FIELD, (await play(state)).model_dump(mode="json"))
            if replies := [message for message in state.messages if message.role == "assistant"]:
                state.output = ModelOutput.from_content(str(state.model), replies[-1].text)
            return state

        return solve

    @scorer(name="stages", metrics={name: [mean(), stderr()] for name in suite.scores})
    def stages() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            final_result = state.store.get(_RESULT_FIELD) or (await grade_output(state)).model_dump(
                mode="json"
            )
            details = {
                "answer": final_result.get("code"),
                "explanation": final_result["detail"],
                "metadata": final_result,
            }
            if final_result["unscored"]:
                return Score.unscored(**details)
            return Score(value={name: _as_number(final_result.get(name)) for name in suite.scores}, **details)

        return score

    samples = [
        Sample(id=name, input=as_chat(item.messages), metadata=dict(item.metadata))
        for name in items
        if isinstance(item := suite.items[name], Item)
    ]
    return inspect_ai.Task(dataset=samples, setup=guard(), solver=answer(), scorer=stages(), **options)


def _as_number(value: float | None) -> float:
    return int(value) if isinstance(value, bool) else value or 0


def run_tasks(tasks: Sequence[inspect_ai.Task], folder: Path, *, max_samples: int) -> None:
    """Run the tasks side by side, with up to `max_samples` samples at once in each. Logs go in `folder`."""
    logs = inspect_ai.eval(
        list(tasks),
        model=None,
        log_dir=str(folder.resolve() / "logs"),
        display="none",
        log_realtime=False,
        ctl_server=False,
        max_tasks=len(tasks),
        max_samples=max_samples,
    )
    if error := next((log.error for log in logs if log.status == "error"), None):
        raise BackcheckError(f"The run stopped: {error.message}. Run the same command to resume.")
    if len(logs) < len(tasks) or any(log.status != "success" for log in logs):
        raise KeyboardInterrupt  # Inspect swallows the interrupt that cancelled these tasks.
