"""Evaluating models, from the first call to the report."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from backcheck.api._arguments import file_errors_explained, takes
from backcheck.api._earlier import read_earlier, remember
from backcheck.benchmark import default_families
from backcheck.engine import Engine, Scripts
from backcheck.errors import InputError
from backcheck.options import EvalOptions, names_in
from backcheck.report import Run, Summary, summarise, write_html, write_run
from backcheck.storage import RunFolder


@takes(EvalOptions)
def evaluate(options: EvalOptions) -> dict[str, Any]:
    """Evaluate models, and write the results and the report to the folder `output`. The same call resumes.

    To add a model to a run, give only `models` and `output`.

    Args:
        suites: The families' names. By default `"codegen"`, that of `tasks`, or `"quiz"` if `questions`,
            tools or an agent is given.
        models: Inspect's names for them. By default, the embedded model and the baselines.
        judge: The judge of open-ended tasks, one or two for concordance, or those that `"judge"` measures.
        tasks: A task file, its records, `"generated"` (the default), `"examples"` or `"quantcode"`.
        questions: A question file or its records. By default, they are generated.
        settings: Generation settings by Inspect's names. None stands for one that must not be sent.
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
    from backcheck.evals import Driver, fixed_settings, parse_prices, run_info

    path = Path(options.output)
    earlier, named_suites = read_earlier(path), names_in(options.suites)
    is_adding = earlier.is_added_to_by(options)
    options = earlier.completed(options) if is_adding else options
    for name in ("tasks", "questions"):  # They are read more than once.
        if not isinstance(records := getattr(options, name), str | os.PathLike | None):
            options = replace(options, **{name: list(records)})  # type: ignore[arg-type]
    options = replace(options, suites=default_families(options))
    prices = earlier.prices | parse_prices(options, earlier.models)
    with Engine(**options.limits()) as engine, Scripts(**options.limits()) as scripts:
        driver = Driver(options, engine, scripts)
        has_few = driver.uses_embedded_model or (is_adding and earlier.has_few)
        with RunFolder(path, settings=fixed_settings(options)) as folder:
            try:
                driver.prepare(folder, only=named_suites, wants_few=has_few)
            except InputError:
                folder.discard_if_unused()
                raise
            answered = {
                name
                for each in driver.earlier_models
                for name in (each, each.partition("@reasoning_effort=")[0])
            }
            models = names_in(
                [*(name for name in earlier.models if name in answered), *names_in(options.models)]
            )
            now = {"models": models, "prices": prices, "has_few": has_few}
            remember(path, options, earlier.model_copy(update=now))
            lines = driver.run(folder)
            run = Run(run_info(driver.context, driver.suites, driver.models, prices), lines)
            summary = summarise([run])
            write_run(path, run, summary.as_json())
            write_html(path / "report.html", summary)
    return summary
