"""Runs every entrant on every benchmark family, in one call of Inspect AI, resuming from the run's folder.

An item is one task or question. A family is one kind of item, such as `codegen` or `quiz`. A `Suite` holds
the items of one family that this run asks. To play an item is to ask it and grade the answer.

An entrant is a model, an agent or a baseline (an answer that needs no model) under test. An `Entry`
identifies an entrant. If the command names no entrant, the small local `EMBEDDED_MODEL` is tested.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import inspect_ai
from inspect_ai.model import ChatMessage
from inspect_ai.solver import TaskState

from backcheck.benchmark import (
    Ask,
    Context,
    Family,
    Item,
    Mode,
    Result,
    Suite,
    TaskFamily,
    family_named,
)
from backcheck.editions import open_suite
from backcheck.engine import Engine
from backcheck.errors import InputError
from backcheck.evals._agent import Agent
from backcheck.evals._caller import Caller
from backcheck.evals._family_run import Entry, FamilyRun
from backcheck.evals._models import Models
from backcheck.evals._solvers import ModelSolver
from backcheck.evals._task import inspect_task, play_item, run_tasks
from backcheck.options import EvalOptions, as_names
from backcheck.storage import RunFolder, migrations

_log = logging.getLogger(__name__)

EMBEDDED_MODEL = "local/SmolLM2-360M-Instruct"
# Inspect calls an item in progress a sample. With two, one can wait on the model while the other is graded.
_SAMPLES_PER_CONNECTION = 2


class Driver:
    """Runs an evaluation: call `prepare`, then `run`.

    The constructor creates each named model's client, so that a missing API key is reported early.
    """

    def __init__(self, options: EvalOptions, engine: Engine) -> None:
        self._options = options
        self.models = Models(options)
        self._families = [family_named(name) for name in as_names(options.suites)]
        self._agent = None if options.agent_cmd is None else Agent(options)
        self._family_runs: list[FamilyRun] = []
        self._unavailable_models: set[str] = set()
        has_entrants = options.entrants() or self._agent or options.baselines
        self.uses_embedded_model = not has_entrants and not all(
            family.measures_judges for family in self._families
        )
        self.context = Context(options, engine, options.market(), self.models.judge)
        self._refuse_unknown_baselines()
        for names, as_judge in ((options.entrants(), False), (as_names(options.judge), True)):
            for name in names:
                if not name.startswith("local/"):  # Downloads can wait until all else is checked.
                    self.models.caller(name, as_judge=as_judge)

    @property
    def suites(self) -> dict[str, Suite[Any]]:
        """The items of each family, by the family's name."""
        return {run.family.name: run.suite for run in self._family_runs}

    @property
    def agent_entry(self) -> Entry | None:
        return Entry(self._agent.name, "agent") if self._agent else None

    @property
    def earlier_models(self) -> list[str]:
        """The models that have stored results and that this command does not name."""
        return [entry.model for run in self._family_runs for entry in run.earlier_entries]

    def prepare(self, folder: RunFolder, *, family_names: Sequence[str], use_few_items: bool) -> None:
        """Build the items and read the stored results. Raise `InputError` if the two do not match.

        The models that this command names are tested on the families in `family_names`, or on all families if
        it is empty. `use_few_items` lowers the default number of items, because `EMBEDDED_MODEL` is slow.
        """
        for family in self._families:
            suite = open_suite(family, replace(self.context, folder=folder.path, wants_few=use_few_items))
            journal = folder.journal(
                family.result, Result.key, name=family.name, upgrade=migrations.upgrade_result
            )
            is_requested = family.name in family_names or not family_names
            entries = self._named_entries(family, suite) if is_requested else []
            # Some families include their baselines in every run, whether or not the command names them.
            always_run_baselines = family.baselines if family.has_standing_baselines else ()
            entries = [entry for entry in entries if entry.model not in always_run_baselines]
            entries += [Entry(name, "no_tools") for name in always_run_baselines]
            self._family_runs.append(FamilyRun(family, suite, self._options, entries, journal))
        # This raises if an item's inputs differ from those that the stored results were made with.
        folder.require({name: value for run in self._family_runs for name, value in run.suite.inputs.items()})
        self.models.persist_sent_settings(folder)
        for run in self._family_runs:
            run.resume(folder)
            self.models.budget.spent += run.tokens_spent()

    def run(self, folder: RunFolder) -> list[Result]:
        """Play every unfinished item, and return all the results, as they go into `results.jsonl`."""
        tasks = [
            task
            for run in self._family_runs
            for entry in run.entries
            if (task := self._inspect_task_for(run, entry))
        ]
        if tasks:
            run_tasks(tasks, folder.path, max_samples=_SAMPLES_PER_CONNECTION * self._options.max_connections)
        for run in self._family_runs:
            run.save_errors(folder)
        return [
            self._final_result(run.suite, result)
            for run in self._family_runs
            for entry in (*run.earlier_entries, *run.entries)
            for result in run.results(entry)
        ]

    def solver(self, family: Family[Any], caller: Caller, mode: Mode, transcript: list[ChatMessage]) -> Ask:
        """Return the function through which a family asks an entrant for replies."""
        if self._agent and mode == "agent":
            return self._agent.solver(transcript)
        engine = self.context.engine if mode == "tools" else None
        return ModelSolver(caller, family.temperature, engine, transcript)

    def entries_of(self, model: str) -> list[Entry]:
        """Return a model's entries: one with tools, one without tools, or both."""
        if model.startswith("baseline/"):
            return [Entry(model, "no_tools")]
        if self._options.tool_gain:
            return [Entry(model, "tools"), Entry(model, "no_tools")]
        return [Entry(model, "tools" if self._options.tools else "no_tools")]

    def _refuse_unknown_baselines(self) -> None:
        accepted = {name for family in self._families for name in family.models(self._options)}
        for name in self._options.entrants():
            if name.startswith("baseline/") and name not in accepted:
                task_families = [family for family in self._families if isinstance(family, TaskFamily)]
                known = [baseline for family in task_families for baseline in family.computed_baselines]
                known += [baseline for family in self._families for baseline in family.baselines]
                raise InputError(
                    f"There is no {name} in {' or '.join(as_names(self._options.suites))}. "
                    f"Choose from: {', '.join(dict.fromkeys(known))}."
                )

    def _named_entries(self, family: Family[Any], suite: Suite[Any]) -> list[Entry]:
        """Return the entrants that this command tests on `family`, and create their models' clients."""
        uses_default_entrants = self.uses_embedded_model and not family.measures_judges
        names = family.models(self._options)
        if uses_default_entrants:
            names = [EMBEDDED_MODEL, *suite.baselines]
        elif self._options.baselines:
            names = as_names([*names, *suite.baselines])
        for name in names:
            if name in suite.judges:
                _log.warning("%s is judging its own answers, which tends to flatter them.", name)
            try:
                if name not in self._unavailable_models:
                    self.models.caller(name, as_judge=family.measures_judges)
            except InputError as error:
                if not uses_default_entrants:
                    raise
                _log.warning("%s Only the baselines are evaluated.", error)
                self._unavailable_models.add(name)
        entries = [entry for name in names for entry in self.entries_of(name)]
        return [*entries, self.agent_entry] if self.agent_entry else entries

    def _inspect_task_for(self, run: FamilyRun, entry: Entry) -> inspect_ai.Task | None:
        """Return an Inspect task for an entrant's unfinished items, or None if there are none."""
        family, suite = run.family, run.suite
        # For an item that cannot be scored, `suite.items` holds the reason as a string. Skip those items.
        results = [result for result in run.results(entry) if isinstance(suite.items[str(result.item)], Item)]
        unfinished = [(str(result.item), result.epoch) for result in results if not suite.is_finished(result)]
        if not unfinished or entry.model in self._unavailable_models:
            return None
        remaining = set(unfinished)
        # Inspect requires a model even when an agent answers. "baseline/reject" is a placeholder: it gives a
        # fixed reply, and so needs no API key.
        model = "baseline/reject" if entry.mode == "agent" else entry.model
        caller = self.models.caller(model, as_judge=family.measures_judges)

        def report_progress() -> None:
            label = f"{results[0].entrant} on {family.name}"
            self._options.report_progress(label, len(results) - len(remaining), len(results))

        async def play(state: TaskState) -> Result:
            # Inspect runs every epoch (repeat) of an item, even a finished one. A finished epoch has a
            # stored result, so no model is called for it.
            result = run.result(entry, str(state.sample_id), state.epoch)
            assert result
            final_result = await play_item(
                suite, result, self.solver(family, caller, entry.mode, state.messages), run.save
            )
            remaining.discard((str(state.sample_id), state.epoch))
            report_progress()
            return final_result

        report_progress()
        items = dict.fromkeys(item for item, _ in unfinished)
        epochs = max(epoch for _, epoch in unfinished)
        # The fourth argument, `grade_output`, is called only if a user replaces the task's solver. That
        # cannot happen here, so `play` is passed again as a placeholder.
        return inspect_task(suite, items, play, play, name=family.name, model=caller.model, epochs=epochs)

    def _final_result(self, suite: Suite[Any], result: Result) -> Result:
        """Return the result to write to `results.jsonl`. An item that was never played is marked unscored."""
        if isinstance(reason := suite.items[str(result.item)], str):
            result = result.left_unscored(reason)
        elif not (suite.is_finished(result) or result.detail.startswith("Unscored")):
            is_unavailable = result.model in self._unavailable_models
            reason = "could not be loaded" if is_unavailable else "was not named in this command"
            result = result.left_unscored(f"{result.model} {reason}")
        final_result: Result = suite.line(result)  # Adds the fields that `results.jsonl` needs.
        return final_result
