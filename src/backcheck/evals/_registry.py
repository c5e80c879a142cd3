"""Inspect's entry point: the providers `local` and `baseline`, and the task `backcheck/codegen`.

Inspect imports this in every process, so the rest of Backcheck is imported only on use.
"""

from inspect_ai import Task, task
from inspect_ai.model import ModelAPI, modelapi


@modelapi(name="local")
def local() -> type[ModelAPI]:
    from backcheck.evals._local import LocalAPI

    return LocalAPI


@modelapi(name="baseline")
def baseline() -> type[ModelAPI]:
    from backcheck.evals._baselines import BaselineAPI

    return BaselineAPI


@task
def codegen(
    tasks: str = "generated",
    count: int = 60,
    data: str = "synthetic",
    turns: int = 1,
    judge: str | None = None,
    start: str | None = None,
    end: str | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    seed: int = 0,
    timeout: float = 120,
    allow_unconfined: bool = False,
) -> Task:
    """Write Backtrader strategies from descriptions.

    `count` is the number of generated tasks. Others are judged by `judge`, or the model role of that name.
    """
    from backcheck.engine import Engine
    from backcheck.evals._standalone import standalone_task
    from backcheck.market import Market
    from backcheck.runs import available_cores

    market = Market(data, start=start, end=end, adjusted=adjusted, timezone=timezone, seed=seed)
    engine = Engine(jobs=available_cores(), timeout=timeout, allow_unconfined=allow_unconfined)
    return standalone_task(tasks, engine, market, count=count, seed=seed, turns=turns, judge=judge)
