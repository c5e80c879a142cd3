"""Implements `backcheck eval`, which tests language models and writes the results and a report.

A family, or suite, is one kind of benchmark item, such as `codegen` or `quiz`. The embedded model is the
small local model that is tested by default. A baseline is an answer that needs no model.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from backcheck.api._arguments import explain_file_errors, with_options
from backcheck.api._earlier import StoredOptions, read_stored_options, store_options
from backcheck.api._seeds import with_stored_seed
from backcheck.engine import Engine
from backcheck.errors import InputError
from backcheck.families.defaults import default_families
from backcheck.options import EvalOptions, as_names
from backcheck.report import Run, Summary, summarise, write_html, write_run
from backcheck.storage import RunFolder


@with_options(EvalOptions)
def evaluate(options: EvalOptions) -> dict[str, Any]:
    """Evaluate models, and write the results and the report to the folder `output`.

    Repeat an interrupted call to resume it. To add a model to a run, give only `models` and `output`.

    Args:
        suites: The families' names. By default they are those of `tasks`, or `"quiz"` if `questions`
            is given, or all of them if `edition` is given, or else `"codegen"`.
        models: The models' names in Inspect. By default, the embedded model and the baselines.
        judge: A model that assesses answers. Open-ended tasks take one judge, and the family `concordance`
            takes one or two. In the family `judge`, these are the models under test.
        edition: `"small"` or `"full"`, for a frozen public set of items that is the same for every user.
        tasks: A task file, its records, `"generated"` (the default), `"examples"` or `"quantcode"`.
        questions: A question file or its records. By default, they are generated.
        settings: Generation settings by Inspect's names. A setting of None is not sent.
        prices: For each model or judge, the price of a million input tokens and of a million output tokens.
        labels: For each model, a short name for the report to show.
        progress: Called with a label, the number of items done and the total.

    The other arguments are those of `backcheck eval`.

    Returns:
        The content of `summary.json`.

    Raises:
        InputError: for a file, key or argument that cannot be used, before any model is called.
        SandboxError: if this system has no sandbox and `allow_unconfined` is not set.
    """
    return run_evaluation(options).as_json()


@explain_file_errors()
def run_evaluation(options: EvalOptions) -> Summary:
    """Run an evaluation as `evaluate` does, and return the summary as an object."""
    from backcheck.evals import Driver, fixed_settings, parse_prices, run_info

    path = Path(options.output)
    stored = read_stored_options(path)
    requested_suites = as_names(options.suites)
    if edition := stored.edition_for(options):
        edition.check_options(options)
    extends_run = stored.is_extended_by(options)
    requested_options = options
    options = stored.fill_in(requested_options) if extends_run else with_stored_seed(requested_options, path)
    if edition:
        if not requested_suites:
            all_families = list(edition.counts)
            options = replace(options, suites=all_families if requested_options.edition else stored.suites)
        options = edition.run_options(options)
    if options.agent_cmd and options.seed == 0 and requested_options.seed != 0:
        raise InputError(
            f"The run in {path} has the public seed 0, from which an agent can rebuild every answer. "
            "Choose a new folder, or pass --seed 0 to run the agent on these items anyway."
        )
    for name in ("tasks", "questions"):  # The records may come from an iterator, and are read more than once.
        if not isinstance(records := getattr(options, name), str | os.PathLike | None):
            options = replace(options, **{name: list(records)})  # type: ignore[arg-type]
    labels = stored.labels | dict(options.labels or {})
    options = replace(options, suites=default_families(options), labels=labels)
    prices = stored.prices | parse_prices(options, stored.models)
    with Engine(**options.limits()) as engine:
        driver = Driver(options, engine)
        # The embedded model is slow, so a run that includes it has fewer items.
        has_few = driver.uses_embedded_model or (extends_run and stored.has_few)
        with RunFolder(path, settings=fixed_settings(options)) as folder:
            try:
                driver.prepare(folder, family_names=requested_suites, use_few_items=has_few)
            except InputError:
                folder.discard_if_unused()
                raise
            models = as_names(
                [*_models_with_results(stored, driver.earlier_models), *as_names(options.models)]
            )
            store_options(path, options, models=models, prices=prices, has_few=has_few)
            results = driver.run(folder)
            run = Run(run_info(driver.context, driver.suites, driver.models, prices), results)
            summary = summarise([run])
            write_run(path, run, summary.as_json())
            write_html(path / "report.html", summary)
    return summary


def _models_with_results(stored: StoredOptions, entrants: list[str]) -> list[str]:
    """Return the stored models that already have results.

    `entrants` lists the names under which results are stored. Such a name may have a suffix that the stored
    name lacks, as in `openai/gpt-5@reasoning_effort=high`.
    """
    names = {*entrants, *(entrant.partition("@reasoning_effort=")[0] for entrant in entrants)}
    return [model for model in stored.models if model in names]
