"""Runs every entrant on every benchmark family, in one call of Inspect AI, resuming from the run's folder.

An entrant is a model, agent or baseline under test, and an `Entry` identifies one. A family is one kind of
item, and its suite is its items in this run. The embedded model is the small local one that runs when no
entrant is named. To play an item is to ask it and grade the answer.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import inspect_ai
from inspect_ai.model import ChatMessage
from inspect_ai.solver import TaskState

from backcheck.benchmark import (
    REFERENCE,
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
_SAMPLES_PER_CONNECTION = 2  # One sample can wait on the model while another is graded.


class Driver:
    """Runs an evaluation: call `prepare`, then `run`.

    The constructor opens the named models, so that a missing API key shows before items are built.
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
    def suites(self) -> list[Suite[Any]]:
        return [run.suite for run in self._family_runs]

    @property
    def agent_entry(self) -> Entry | None:
        return Entry(self._agent.name, "agent") if self._agent else None

    @property
    def earlier_models(self) -> list[str]:
        """The models that have stored results and that this command does not name."""
        return [entry.model for run in self._family_runs for entry in run.earlier_entries]

    def prepare(self, folder: RunFolder, *, only: Sequence[str], wants_few: bool) -> None:
        """Build the items and read the stored results. Raise `InputError` if the two do not match.

        `only` names the families that this command's models are tested on, or is empty for all families.
        `wants_few` reduces the default number of items, for the slow embedded model.
        """
        for family in self._families:
            suite = family.suite(replace(self.context, folder=folder.path, wants_few=wants_few))
            journal = folder.journal(
                family.result, Result.key, suite=family.name, upgrade=migrations.upgrade_result
            )
            entries = self._named_entries(family, suite) if family.name in only or not only else []
            permanent_baselines = family.baselines if family.has_standing_baselines else ()
            entries = [entry for entry in entries if entry.model not in permanent_baselines]
            entries += [Entry(name, "no_tools") for name in permanent_baselines]
            self._family_runs.append(FamilyRun(family, suite, self._options, entries, journal))
        # This raises if an item's inputs differ from those that the stored results were made with.
        folder.require({name: value for suite in self.suites for name, value in suite.inputs.items()})
        self.models.store_sent_in(folder)
        for run in self._family_runs:
            run.resume(folder)
            self.models.budget.spent += run.tokens_spent()

    def run(self, folder: RunFolder) -> list[Result]:
        """Play all that is unfinished, and return the lines of `results.jsonl`."""
        tasks = [
            task for run in self._family_runs for entry in run.entries if (task := self._task(run, entry))
        ]
        if tasks:
            run_tasks(tasks, folder.path, max_samples=_SAMPLES_PER_CONNECTION * self._options.max_connections)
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
        """Return the ways in which a model enters: with tools, without them, or both."""
        if model.startswith("baseline/"):
            return [Entry(model, "no_tools")]
        if self._options.tool_gain:
            return [Entry(model, "tools"), Entry(model, "no_tools")]
        return [Entry(model, "tools" if self._options.tools else "no_tools")]

    def _refuse_unknown_baselines(self) -> None:
        accepted = {name for family in self._families for name in family.models(self._options)}
        for name in self._options.entrants():
            if name.startswith("baseline/") and name not in accepted:
                known = [REFERENCE for family in self._families if isinstance(family, TaskFamily)]
                known += [baseline for family in self._families for baseline in family.baselines]
                raise InputError(
                    f"There is no {name} in {' or '.join(as_names(self._options.suites))}. "
                    f"Choose from: {', '.join(dict.fromkeys(known))}."
                )

    def _named_entries(self, family: Family[Any], suite: Suite[Any]) -> list[Entry]:
        """Return the entrants that this command gives a family, and open their models."""
        is_default = self.uses_embedded_model and not family.measures_judges
        names = family.models(self._options)
        if is_default:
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
                if not is_default:
                    raise
                _log.warning("%s Only the baselines are evaluated.", error)
                self._unavailable_models.add(name)
        entries = [entry for name in names for entry in self.entries_of(name)]
        return [*entries, self.agent_entry] if self.agent_entry else entries

    def _task(self, run: FamilyRun, entry: Entry) -> inspect_ai.Task | None:
        """Return an Inspect task for an entrant's unfinished items, or None if there are none."""
        family, suite = run.family, run.suite
        # An item that cannot be scored has a string, the reason, in place of an `Item`.
        results = [result for result in run.results(entry) if isinstance(suite.items[str(result.item)], Item)]
        unfinished = [(str(result.item), result.epoch) for result in results if not suite.is_finished(result)]
        if not unfinished or entry.model in self._unavailable_models:
            return None
        remaining = set(unfinished)
        # Inspect wants a model even where an agent answers.
        model = "baseline/reject" if entry.mode == "agent" else entry.model
        caller = self.models.caller(model, as_judge=family.measures_judges)

        def report_progress() -> None:
            label = f"{results[0].entrant} on {family.name}"
            self._options.report_progress(label, len(results) - len(remaining), len(results))

        async def play(state: TaskState) -> Result:
            # Inspect runs every epoch of an item. The finished ones come from the journal, with no call.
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
        # No user can swap the solver here, so the second `play`, which would grade its output, is a filler.
        return inspect_task(suite, items, play, play, name=family.name, model=caller.model, epochs=epochs)

    def _final_result(self, suite: Suite[Any], result: Result) -> Result:
        """Return a result as `results.jsonl` has it, with the reason if it was never played."""
        if isinstance(reason := suite.items[str(result.item)], str):
            result = result.left_unscored(reason)
        elif not (suite.is_finished(result) or result.detail.startswith("Unscored")):
            is_unavailable = result.model in self._unavailable_models
            reason = "could not be loaded" if is_unavailable else "was not named in this command"
            result = result.left_unscored(f"{result.model} {reason}")
        final_result: Result = suite.line(result)
        return final_result
