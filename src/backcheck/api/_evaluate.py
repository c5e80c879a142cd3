"""Evaluating models, from the first call to the report."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck._version import __version__
from backcheck.api._arguments import MAX_JOBS, PathLike, check_range, file_errors_explained
from backcheck.api._suites import choose_suites
from backcheck.codegen import CASH, COMMISSION, Task, load_tasks, tasks_hash
from backcheck.engine import DEFAULT_TIMEOUT, Engine
from backcheck.errors import InputError
from backcheck.market import DateLike, Market
from backcheck.report import Price, Run, RunInfo, summarise, write_html, write_run
from backcheck.runs import Progress, RecordSource, RunFolder, available_cores, digest, no_progress

_SUITES = ("codegen", "judge")


@file_errors_explained()
def evaluate(
    suites: str | Sequence[str] = "codegen",
    *,
    output: PathLike,
    models: str | Sequence[str] | None = None,
    judge: str | Sequence[str] | None = None,
    tasks: RecordSource | None = None,
    data: PathLike = "synthetic",
    start: DateLike | None = None,
    end: DateLike | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    turns: int = 1,
    epochs: int = 1,
    limit: int | None = None,
    seed: int = 0,
    temperature: float = 0.1,
    max_tokens: int | None = None,
    token_budget: int | None = None,
    prices: Mapping[str, tuple[float, float]] | None = None,
    max_retries: int = 4,
    max_connections: int = 12,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    allow_unconfined: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Evaluate models, and write the results and the report to the folder `output`. The same call resumes.

    Args:
        suites: `"codegen"`, `"judge"` or both.
        models: Inspect's names for them. By default, the embedded model and the baselines.
        judge: The judge of open-ended tasks, or the judges that the suite `"judge"` measures.
        tasks: A task file, its records, `"generated"` (the default), `"examples"` or `"quantcode"`.
        prices: For each model or judge, the price of a million input tokens and of a million output tokens.
        progress: Called with a model's name, the number of items done and the total.

    The other arguments are those of `backcheck eval`.

    Returns:
        The content of `summary.json`.

    Raises:
        InputError: for a file, key or argument that cannot be used, before any model is called.
        SandboxError: if this system cannot confine code and `allow_unconfined` is not set.
    """
    if unknown := [suite for suite in _names(suites) if suite not in _SUITES]:
        raise InputError(f"There is no suite named {unknown[0]!r}. The suites are: {', '.join(_SUITES)}.")
    judges = _names(judge)
    for name, value, low, high in (
        ("turns", turns, 1, 10),
        ("epochs", epochs, 1, 1000),
        ("limit", limit, 1, 10**9),
        ("temperature", temperature, 0, 2),
        ("max_tokens", max_tokens, 1, 10**7),
        ("token_budget", token_budget, 1, 10**15),
        ("max_retries", max_retries, 0, 100),
        ("max_connections", max_connections, 1, MAX_JOBS),
        ("jobs", jobs, 1, MAX_JOBS),
    ):
        check_range(name, value, low, high)
    price_list = _price_list(prices or {}, _names(models) + judges)
    market = Market(data, start=start, end=end, adjusted=adjusted, timezone=timezone, seed=seed)
    given = None if tasks is None or tasks == "generated" else load_tasks(tasks)
    jobs, progress = jobs or available_cores(), progress or no_progress

    from backcheck.evals import Plan, Sampling, TokenBudget, run_suites

    sampling = Sampling(
        temperature=temperature,
        max_tokens=max_tokens,
        max_retries=max_retries,
        max_connections=max_connections,
    )
    plan = Plan(turns=turns, epochs=epochs, seed=seed, sampling=sampling, budget=TokenBudget(token_budget))
    fixed: dict[str, JsonValue] = {"temperature": temperature, "seed": seed, "timeout_seconds": timeout}
    with Engine(jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined) as engine:
        chosen = choose_suites(
            _names(suites) or ["codegen"],
            plan,
            engine,
            market,
            tasks=given,
            models=_names(models),
            judges=judges,
            limit=limit,
            jobs=jobs,
            progress=progress,
        )
        inputs = {name: value for suite in chosen.suites for name, value in suite.inputs.items()}
        with RunFolder(Path(output), settings=fixed | {"max_tokens": max_tokens}, inputs=inputs) as folder:
            run_suites(chosen.suites, plan, folder, progress)
            data_settings: dict[str, JsonValue] = {
                "data": Path(data).name or os.fspath(data),
                "start": None if start is None else str(start),
                "end": None if end is None else str(end),
                "adjusted": adjusted,
                "timezone": timezone,
            }
            info = RunInfo(
                name=folder.path.resolve().name,
                judge=chosen.coding_judge,
                turns=turns,
                epochs=epochs,
                prices=price_list,
                versions=_versions(),
                settings={
                    **_task_settings(tasks, chosen.tasks),
                    **({} if all(task.answer_key for task in chosen.tasks) else data_settings),
                    "tasks_and_bars_hash": digest(inputs),
                    "cash": CASH,
                    "commission": COMMISSION,
                    **fixed,
                    "judge_temperature": 0 if chosen.coding_judge or chosen.judge else None,
                    "max_tokens": dict(chosen.codegen.reply_limits()) or None if chosen.codegen else None,
                    "token_budget": token_budget,
                    "confined": engine.confined,
                },
            )
            run = Run(
                info,
                chosen.codegen.results() if chosen.codegen else [],
                chosen.judge.results() if chosen.judge else [],
            )
            summary = summarise([run])
            write_run(folder.path, run, summary)
            write_html(folder.path / "report.html", [run], summary)
    return summary.model_dump(mode="json")


def _task_settings(source: RecordSource | None, tasks: list[Task]) -> dict[str, JsonValue]:
    suites = {f"{key.suite} version {key.version}" for task in tasks if (key := task.answer_key)}
    name = "generated" if source is None else "given in Python"
    return {
        "tasks": Path(source).name if isinstance(source, str | os.PathLike) else name,
        "suite": ", ".join(sorted(suites)) or None,
        "task_count": len(tasks),
        "tasks_hash": tasks_hash(tasks),
    }


def _names(names: str | Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names or []))


def _price_list(prices: Mapping[str, tuple[float, float]], models: list[str]) -> dict[str, Price]:
    price_list = {}
    for model, pair in prices.items():
        if model not in models:
            raise InputError(f"There is a price for {model}, which is neither a named model nor the judge.")
        try:
            price_list[model] = Price(**dict(zip(("input", "output"), pair, strict=True)))
        except (ValueError, TypeError):
            raise InputError(f"The price of {model} must be two numbers of 0 or more, not {pair}.") from None
    return price_list


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("backtrader", "inspect-ai", "numpy", "pandas")}
    return {"backcheck": __version__, "python": platform.python_version(), **packages}
