"""Evaluating models, from the first call to the report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_calls,
    check_range,
    file_errors_explained,
    names_in,
    versions,
)
from backcheck.api._suites import SUITES, Chooser, Request
from backcheck.engine import DEFAULT_TIMEOUT, Engine, Scripts
from backcheck.errors import InputError
from backcheck.market import DateLike, DateOrder, Market
from backcheck.report import Price, Run, RunInfo, summarise, write_html, write_run
from backcheck.runs import Progress, RecordSource, RunFolder, available_cores, digest, no_progress


@file_errors_explained()
def evaluate(
    suites: str | Sequence[str] | None = None,
    *,
    output: PathLike,
    models: str | Sequence[str] | None = None,
    judge: str | Sequence[str] | None = None,
    tasks: RecordSource | None = None,
    questions: RecordSource | None = None,
    tools: bool = False,
    tool_gain: bool = False,
    agent_cmd: str | None = None,
    agent_timeout: float = 600,
    data: PathLike = "synthetic",
    start: DateLike | None = None,
    end: DateLike | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    turns: int = 1,
    epochs: int = 1,
    limit: int | None = None,
    seed: int = 0,
    temperature: float | None = None,
    max_tokens: int | None = None,
    token_budget: int | None = None,
    prices: Mapping[str, tuple[float, float]] | None = None,
    max_retries: int = 4,
    max_connections: int = 12,
    call_timeout: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    allow_unconfined: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Evaluate models, and write the results and the report to the folder `output`. The same call resumes.

    Args:
        suites: Any of `"quiz"`, `"codegen"`, `"concordance"` and `"judge"`. By default `"codegen"`, or
            `"quiz"` if one of its arguments is given.
        models: Inspect's names for them. By default, the embedded model and the baselines.
        judge: The judge of open-ended tasks, one or two for concordance, or those that `"judge"` measures.
        tasks: A task file, its records, `"generated"` (the default), `"examples"` or `"quantcode"`.
        questions: A question file or its records. By default, they are generated.
        prices: For each model or judge, the price of a million input tokens and of a million output tokens.
        call_timeout: Seconds to wait for one request; by default 600, and no limit for a `local/` model.
        progress: Called with a model's name, the number of items done and the total.

    The other arguments are those of `backcheck eval`.

    Returns:
        The content of `summary.json`.

    Raises:
        InputError: for a file, key or argument that cannot be used, before any model is called.
        SandboxError: if this system cannot confine code and `allow_unconfined` is not set.
    """
    quiz_options = {
        "--questions": questions,
        "--tools": tools,
        "--tool-gain": tool_gain,
        "--agent-cmd": agent_cmd is not None,
    }
    names, judges = _suite_names(suites, quiz_options), names_in(judge)
    for name, value, low, high in (
        ("turns", turns, 1, 10),
        ("epochs", epochs, 1, 1000),
        ("limit", limit, 1, 10**9),
        ("temperature", temperature, 0, 2),
        ("max_connections", max_connections, 1, MAX_JOBS),
        ("call_timeout", call_timeout, 0.1, 86_400),
        ("agent_timeout", agent_timeout, 0.1, 86_400),
    ):
        check_range(name, value, low, high)
    check_calls(max_tokens=max_tokens, token_budget=token_budget, max_retries=max_retries, jobs=jobs)
    price_list = _price_list(prices or {}, names_in(models) + judges)
    market = Market(
        data, start=start, end=end, adjusted=adjusted, timezone=timezone, date_order=date_order, seed=seed
    )
    jobs, progress = jobs or available_cores(), progress or no_progress
    RunFolder.check_free(Path(output))

    from backcheck.evals import Agent, Plan, Sampling, TokenBudget, run_suites

    sampling = Sampling(
        temperature=Sampling.temperature if temperature is None else temperature,
        max_tokens=max_tokens,
        max_retries=max_retries,
        max_connections=max_connections,
        call_timeout=call_timeout,
    )
    plan = Plan(turns=turns, epochs=epochs, seed=seed, sampling=sampling, budget=TokenBudget(token_budget))
    fixed: dict[str, JsonValue] = {"temperature": temperature, "seed": seed, "timeout_seconds": timeout}
    request = Request(
        suites=names,
        models=names_in(models),
        judges=judges,
        tasks=None if tasks == "generated" else tasks,
        questions=questions,
        modes=["tools", "no_tools"] if tool_gain else ["tools" if tools else "no_tools"],
        agent=None if agent_cmd is None else Agent(agent_cmd, timeout=agent_timeout, jobs=jobs),
        limit=limit,
        temperature=temperature,
        jobs=jobs,
        progress=progress,
    )
    with (
        Engine(jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined) as engine,
        Scripts(jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined) as scripts,
    ):
        chosen = Chooser(request, plan, engine, scripts, market).choose()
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
                versions=versions(),
                sent=plan.sent.records(),
                settings={
                    **chosen.settings,
                    **(data_settings if chosen.reads_data else {}),
                    "inputs_hash": digest(inputs),
                    **{name: value for name, value in fixed.items() if value is not None},
                    "judge_temperature": 0 if judges else None,
                    "token_budget": token_budget,
                    "confined": engine.confined,
                },
            )
            run = Run(info, [line for suite in chosen.suites for line in suite.results()])
            summary = summarise([run])
            write_run(folder.path, run, summary)
            write_html(folder.path / "report.html", [run], summary)
    return summary.model_dump(mode="json")


def _suite_names(suites: str | Sequence[str] | None, quiz_options: Mapping[str, object]) -> list[str]:
    given = [name for name, value in quiz_options.items() if value]
    names = names_in(suites) or ["quiz" if given else "codegen"]
    if unknown := [name for name in names if name not in SUITES]:
        raise InputError(f"There is no suite named {unknown[0]!r}. The suites are: {', '.join(SUITES)}.")
    if given and "quiz" not in names:
        raise InputError(f"{given[0]} is for the quiz, which is not among the suites.")
    return names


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
