"""The task that `inspect eval backcheck/codegen` runs. There, Inspect's own logs are the record."""

from dataclasses import replace
from functools import cache

import inspect_ai
from inspect_ai.model import GenerateConfig, Model, get_model, model_roles
from inspect_ai.solver import Generate, Solver, TaskState, solver

from backcheck.engine import Engine
from backcheck.errors import InputError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._episode import Attempt, Episodes
from backcheck.evals._exchange import fault_in, is_cut_off
from backcheck.evals._guard import guarded
from backcheck.evals._models import Caller, Sampling, open_model, warn_if_own_judge
from backcheck.evals._task import dataset, offer_reference, stages, write_and_repair
from backcheck.families.codegen import Grader, Turn, Verdict, generated_tasks, load_tasks
from backcheck.market import Market
from backcheck.runs import Journal, available_cores


@solver(name="guard_model")
def _guard_model() -> Solver:
    """So that a provider's fault is seen under a user's own solver too."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        guarded(get_model())
        return state

    return solve


def standalone_task(
    source: str, engine: Engine, market: Market, *, count: int, seed: int, turns: int, judge: str | None
) -> inspect_ai.Task:
    grader, sampling, budget = Grader(engine, market), Sampling(), TokenBudget()
    tasks = (
        generated_tasks(count, seed, jobs=available_cores()) if source == "generated" else load_tasks(source)
    )
    missing = grader.check_bars(list(tasks.values()))
    tasks = {item: task for item, task in tasks.items() if item not in missing}
    # Asking Inspect for a role that nobody bound would give the model under test.
    judge_model = open_model(judge, sampling.for_judge()) if judge else model_roles().get("judge")
    if isinstance(judge_model, list):
        raise InputError("Coding tasks take one judge.")
    if judge_model and not judge:
        judge_model.config = sampling.for_judge().config().merge(judge_model.config)
    judge_caller = Caller(judge_model, budget) if judge_model else None
    episodes = Episodes(
        grader=grader, journal=Journal(None, Attempt, Attempt.key), judge=judge_caller, turns=turns
    )

    @cache
    def caller_of(model: Model) -> Caller:
        warn_if_own_judge([str(model)], judge_caller.name if judge_caller else None)
        return Caller(model, budget)

    async def play(state: TaskState) -> Verdict:
        afresh = replace(episodes, journal=Journal(None, Attempt, Attempt.key))
        return await afresh.play(
            caller_of(get_model()), tasks[str(state.sample_id)], state.epoch, state.messages
        )

    async def grade_output(state: TaskState) -> Verdict:
        item = str(state.sample_id)
        if state.output.empty:  # One of Inspect's limits ended the sample.
            return Verdict(task_id=item).left_unscored("the sample ended before a reply was graded")
        if fault := fault_in(state.output):
            return Verdict(task_id=item).left_unscored(fault)
        turn = Turn(reply=state.output.completion, cut_off=is_cut_off(state.output))
        attempt = Attempt(
            model=caller_of(get_model()).name, item=item, epoch=state.epoch, number=1, turn=turn
        )
        return await episodes.grade(tasks[item], attempt, keep=lambda _: None)

    return inspect_ai.Task(
        dataset=dataset(tasks, grader),
        setup=[_guard_model(), offer_reference(tasks)],
        solver=write_and_repair(play),
        scorer=stages(
            grade_output, can_pass=judge_caller is not None or all(task.answer_key for task in tasks.values())
        ),
        config=GenerateConfig(temperature=sampling.temperature, max_retries=sampling.max_retries),
    )
