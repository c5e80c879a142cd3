"""Evaluating models, from the first call to the report."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.api._arguments import file_errors_explained, takes
from backcheck.engine import Engine, Scripts
from backcheck.errors import InputError
from backcheck.families import default_families
from backcheck.options import EvalOptions, names_in
from backcheck.report import Run, Summary, summarise, write_html, write_run
from backcheck.runs import Price, RunFolder, RunInfo, digest, versions


@takes(EvalOptions)
def evaluate(options: EvalOptions) -> dict[str, Any]:
    """Evaluate models, and write the results and the report to the folder `output`. The same call resumes.

    Args:
        suites: The families' names. By default `"codegen"`, that of `tasks`, or `"quiz"` if `questions`,
            tools or an agent is given.
        models: Inspect's names for them. By default, the embedded model and the baselines.
        judge: The judge of open-ended tasks, one or two for concordance, or those that `"judge"` measures.
        tasks: A task file, its records, `"generated"` (the default), `"examples"` or `"quantcode"`.
        questions: A question file or its records. By default, they are generated.
        prices: For each model or judge, the price of a million input tokens and of a million output tokens.
        progress: Called with a label, the number of items done and the total.

    The other arguments are those of `backcheck eval`.

    Returns:
        The content of `summary.json`.

    Raises:
        InputError: for a file, key or argument that cannot be used, before any model is called.
        SandboxError: if this system cannot confine code and `allow_unconfined` is not set.
    """
    return evaluated(options).as_json()


@file_errors_explained()
def evaluated(options: EvalOptions) -> Summary:
    from backcheck.evals import Driver

    if not isinstance(options.tasks, str | os.PathLike | None):  # Several families may read them.
        options = replace(options, tasks=list(options.tasks))
    options = replace(options, suites=default_families(options))
    prices = _prices(options)
    fixed: dict[str, JsonValue] = {
        "temperature": options.temperature,
        "seed": options.seed,
        "timeout_seconds": options.timeout,
    }
    with Engine(**options.limits()) as engine, Scripts(**options.limits()) as scripts:
        driver = Driver(options, engine, scripts)
        with RunFolder(Path(options.output), settings=fixed | {"max_tokens": options.max_tokens}) as folder:
            try:
                driver.take_up(folder)
            except InputError:
                folder.discard_if_unused()
                raise
            lines, suites = driver.run(folder), driver.suites
            info = RunInfo(
                name=folder.path.resolve().name,
                judge=next((each.judges[0] for each in suites if each.judges), None),
                turns=options.turns,
                epochs=options.epochs,
                prices=prices,
                versions=versions(),
                sent=driver.models.sent(),
                settings={
                    **{name: value for suite in reversed(suites) for name, value in suite.settings.items()},
                    "max_tokens": driver.models.reply_limits() or None,
                    **(_data_settings(options) if any(suite.reads_data for suite in suites) else {}),
                    "inputs_hash": digest(
                        {name: value for suite in suites for name, value in suite.inputs.items()}
                    ),
                    **{name: value for name, value in fixed.items() if value is not None},
                    "judge_temperature": 0 if options.judge else None,
                    "token_budget": options.token_budget,
                    "confined": engine.confined,
                },
            )
            summary = summarise([run := Run(info, lines)])
            write_run(folder.path, run, summary.as_json())
            write_html(folder.path / "report.html", summary)
    return summary


def _data_settings(options: EvalOptions) -> dict[str, JsonValue]:
    return {
        "data": Path(options.data).name or os.fspath(options.data),
        "start": None if options.start is None else str(options.start),
        "end": None if options.end is None else str(options.end),
        "adjusted": options.adjusted,
        "timezone": options.timezone,
    }


def _prices(options: EvalOptions) -> dict[str, Price]:
    prices = {}
    for model, pair in (options.prices or {}).items():
        if model not in (*names_in(options.models), *names_in(options.judge)):
            raise InputError(f"There is a price for {model}, which is neither a named model nor the judge.")
        try:
            prices[model] = Price(**dict(zip(("input", "output"), pair, strict=True)))
        except (ValueError, TypeError):
            raise InputError(f"The price of {model} must be two numbers of 0 or more, not {pair}.") from None
    return prices
