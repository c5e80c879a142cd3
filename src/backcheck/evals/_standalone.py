"""Builds the task for `inspect eval backcheck/FAMILY`, which runs a benchmark from Inspect AI directly.

The results then go to Inspect's logs, and there is no run folder.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.log._samples import sample_active
from inspect_ai.model import Model, get_model, model_roles
from inspect_ai.solver import TaskState

from backcheck.benchmark import Ask, Prompt, Reply, Result, Work, family_named
from backcheck.editions import edition_named, open_suite
from backcheck.engine import Engine
from backcheck.errors import InputError, UnscoredError
from backcheck.evals._caller import Caller
from backcheck.evals._driver import Driver
from backcheck.evals._exchange import is_cut_off, provider_error
from backcheck.evals._family_run import Entry
from backcheck.evals._logs import RUN_INFO_FIELD
from backcheck.evals._record import parse_prices, run_info
from backcheck.evals._settings import generate_config
from backcheck.evals._task import inspect_task, play_item
from backcheck.options import EvalOptions
from backcheck.storage import hide_from_agents


def standalone_task(name: str, **arguments: Any) -> inspect_ai.Task:
    """Return the task of the family `name`. The `arguments` are those of `evaluate`."""
    family = family_named(name)
    options = EvalOptions(name, output="", **arguments)
    if options.edition is not None:
        edition = edition_named(options.edition)
        edition.check_options(options)
        options = edition.run_options(options)
    driver = Driver(options, Engine(**options.limits()))
    # Use `model_roles`, since `get_model(role=...)` falls back to the model under test if no judge was set.
    if (role := model_roles().get("judge")) and not options.judge:
        judges = role if isinstance(role, list) else [role]
        options = replace(options, judge=[driver.models.adopt(judge, as_judge=True).name for judge in judges])
    context = replace(driver.context, options=options)
    suite = open_suite(family, context)

    @cache
    def caller_of(model: Model) -> Caller:
        accepted = family.models(replace(options, models=str(model), judge=None))
        if str(model).startswith("baseline/") and not accepted:
            raise InputError(f"There is no {model} in {name}.")
        return driver.models.adopt(model)

    async def play_sample(state: TaskState, entry: Entry, ask: Ask) -> Result:
        if sample := sample_active():  # Inspect's log holds the task's arguments, and so its seed.
            hide_from_agents(Path(sample.log_location))
        key = {**entry._asdict(), "item": str(state.sample_id), "epoch": state.epoch}
        if result := suite.blank(**key):
            return await play_item(suite, result, ask, save=lambda _: None)
        # The empty `suite` field tells `read_log` to leave this result out.
        return Result(suite="", **key).left_unscored(f"{entry.model} does not take this item")

    async def play(state: TaskState) -> Result:
        """Ask the model or the agent one item, and grade its answer."""
        caller = caller_of(get_model())
        entry = driver.agent_entry or driver.entries_of(caller.name)[0]
        return await play_sample(state, entry, driver.solver(family, caller, entry.mode, state.messages))

    async def grade_output(state: TaskState) -> Result:
        """Grade the reply that a user's own Inspect solver has already produced."""

        async def return_existing_reply(prompt: Prompt, work: Work) -> Reply:
            if state.output.empty:  # One of Inspect's limits ended the sample.
                raise UnscoredError("the sample ended before a reply was graded")
            if reason := provider_error(state.output):
                raise UnscoredError(reason)
            return Reply(state.output.completion, is_cut_off(state.output))

        return await play_sample(state, Entry(caller_of(get_model()).name, "no_tools"), return_existing_reply)

    defaults = {"temperature": family.temperature, "max_retries": options.max_retries}
    config = generate_config(defaults | options.generation_settings() | {"system_message": None})
    info = run_info(context, {name: suite}, driver.models, parse_prices(options, None))
    return inspect_task(
        suite,
        suite.items,
        play,
        grade_output,
        config=config,
        metadata={RUN_INFO_FIELD: info.model_dump(mode="json")},
    )
