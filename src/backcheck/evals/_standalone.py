"""The task that `inspect eval backcheck/FAMILY` runs. There, Inspect's own logs are the record."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.log._samples import sample_active
from inspect_ai.model import Model, get_model, model_roles
from inspect_ai.solver import TaskState

from backcheck.benchmark import Ask, Prompt, Reply, Result, Work, family_named
from backcheck.engine import Engine, Scripts
from backcheck.errors import InputError, UnscoredError
from backcheck.evals._caller import Caller
from backcheck.evals._driver import Driver, Entry
from backcheck.evals._exchange import fault_in, is_cut_off
from backcheck.evals._logs import INFO
from backcheck.evals._record import prices_in, run_info
from backcheck.evals._settings import config_of
from backcheck.evals._task import inspect_task, played
from backcheck.options import EvalOptions
from backcheck.storage import hide_from_agents


def standalone_task(name: str, **given: Any) -> inspect_ai.Task:
    family = family_named(name)
    options = EvalOptions(name, output="", **given)
    driver = Driver(options, Engine(**options.limits()), Scripts(**options.limits()))
    # Asking Inspect for a role that nobody bound would give the model under test.
    if (role := model_roles().get("judge")) and not options.judge:
        judges = [
            driver.models.adopt(each, as_judge=True).name
            for each in (role if isinstance(role, list) else [role])
        ]
        options = replace(options, judge=judges)
    suite = family.suite(replace(driver.context, options=options))

    @cache
    def caller_of(model: Model) -> Caller:
        if str(model).startswith("baseline/") and not family.models(
            replace(options, models=str(model), judge=None)
        ):
            raise InputError(f"There is no {model} in {name}.")
        return driver.models.adopt(model)

    async def result_of(state: TaskState, entry: Entry, ask: Ask) -> Result:
        if sample := sample_active():  # Inspect's log holds the task's arguments, and so its seed.
            hide_from_agents(Path(sample.log_location))
        key = {**entry._asdict(), "item": str(state.sample_id), "epoch": state.epoch}
        if result := suite.blank(**key):
            return await played(suite, result, ask, save=lambda _: None)
        return Result(suite="", **key).left_unscored(f"{entry.model} does not take this item")

    async def play(state: TaskState) -> Result:
        caller = caller_of(get_model())
        entry = driver.agent_entry or driver.entries_of(caller.name)[0]
        return await result_of(state, entry, driver.solver(family, caller, entry.mode, state.messages))

    async def grade_output(state: TaskState) -> Result:
        async def output(prompt: Prompt, work: Work) -> Reply:
            if state.output.empty:  # One of Inspect's limits ended the sample.
                raise UnscoredError("the sample ended before a reply was graded")
            if fault := fault_in(state.output):
                raise UnscoredError(fault)
            return Reply(state.output.completion, is_cut_off(state.output))

        return await result_of(state, Entry(caller_of(get_model()).name, "no_tools"), output)

    usual = {"temperature": family.temperature, "max_retries": options.max_retries}
    config = config_of(usual | options.generation() | {"system_message": None})
    info = run_info(
        replace(driver.context, options=options), [suite], driver.models, prices_in(options, None)
    )
    return inspect_task(
        suite, suite.items, play, grade_output, config=config, metadata={INFO: info.model_dump(mode="json")}
    )
