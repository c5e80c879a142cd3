"""Any families and any entrants, resumably, in one start of Inspect."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any, NamedTuple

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
from backcheck.engine import Engine, Scripts
from backcheck.errors import InputError
from backcheck.evals._agent import Agent
from backcheck.evals._caller import Caller
from backcheck.evals._models import Models
from backcheck.evals._solvers import ModelSolver
from backcheck.evals._task import inspect_task, played, run_tasks
from backcheck.options import EvalOptions, names_in
from backcheck.storage import Journal, RunFolder, Usage, migrations, validate_record

_log = logging.getLogger(__name__)

EMBEDDED_MODEL = "local/SmolLM2-360M-Instruct"


class Entry(NamedTuple):
    model: str
    mode: Mode


@dataclass
class _Part:
    """One family in the run."""

    family: Family[Any]
    suite: Suite[Any]
    entries: list[Entry]
    journal: Journal[Any, Result]
    earlier: list[Entry] = field(default_factory=list)
    """Those that only an earlier start named. Their results stand as they are."""

    def results(self, entry: Entry, options: EvalOptions) -> Iterator[Result]:
        """All that the journal holds of this entrant, and what this start is to add."""
        asked = None if entry.model.startswith("baseline/") else options.model_limit
        due = set(islice(self.suite.items, asked)) if entry in self.entries else set()
        for item, epoch in product(self.suite.items, range(1, options.epochs + 1)):
            if (
                result := self.result(entry, item, epoch)
                if item in due
                else self.journal.get((*entry, item, epoch))
            ):
                yield result

    def save(self, result: Result) -> None:
        """A call that failed is no work, so a run in which all failed can be started with other settings."""
        self.journal.add(result, lasts=not result.unscored or result.usage != Usage())

    def result(self, entry: Entry, item: str, epoch: int) -> Result | None:
        kept = self.journal.get((*entry, item, epoch))
        return kept or self.suite.blank(**entry._asdict(), item=item, epoch=epoch)


class Driver:
    """Finds every missing key that it can, before the slow work of building items."""

    def __init__(self, options: EvalOptions, engine: Engine, scripts: Scripts) -> None:
        self._options, self._scripts, self.models = options, scripts, Models(options)
        self._families = families = list(map(family_named, names_in(options.suites)))
        self._agent = None if options.agent_cmd is None else Agent(options)
        self._parts: list[_Part] = []
        self._missing: set[str] = set()
        named = options.entrants()
        self.is_default = not (
            named or self._agent or options.baselines or all(each.measures_judges for each in families)
        )
        self.context = Context(options, engine, scripts, options.market(), self.models.judge)
        taken = {name for family in families for name in family.models(options)}
        if unknown := [name for name in named if name.startswith("baseline/") and name not in taken]:
            references = [REFERENCE for family in families if isinstance(family, TaskFamily)]
            known = dict.fromkeys([*references, *(name for family in families for name in family.baselines)])
            raise InputError(
                f"There is no {unknown[0]} in {' or '.join(names_in(options.suites))}. "
                f"Choose from: {', '.join(known)}."
            )
        for name, as_judge in (*product(named, [False]), *product(names_in(options.judge), [True])):
            if not name.startswith("local/"):  # Downloads come last.
                self.models.caller(name, as_judge=as_judge)

    @property
    def suites(self) -> list[Suite[Any]]:
        return [part.suite for part in self._parts]

    @property
    def agent_entry(self) -> Entry | None:
        return Entry(self._agent.name, "agent") if self._agent else None

    @property
    def earlier_models(self) -> list[str]:
        return [entry.model for part in self._parts for entry in part.earlier]

    def take_up(self, folder: RunFolder, *, only: Sequence[str], wants_few: bool) -> None:
        """Builds the items, and reads what earlier starts did. Raises `InputError` if it does not fit.

        The named models enter `only` these families, or all if there are none.
        """
        for family in self._families:
            suite = family.suite(replace(self.context, folder=folder.path, wants_few=wants_few))
            journal = folder.journal(
                family.result, Result.key, suite=family.name, upgrade=migrations.upgrade_result
            )
            entries = self._entries(family, suite) if family.name in only or not only else []
            standing = family.baselines if family.has_standing_baselines else ()
            entries = [each for each in entries if each.model not in standing]
            entries += [Entry(name, "no_tools") for name in standing]
            self._parts.append(_Part(family, suite, entries, journal))
        folder.require({name: value for suite in self.suites for name, value in suite.inputs.items()})
        self.models.keep_sent_in(folder)
        for part in self._parts:
            for fields in migrations.results_from_turn_journal(folder.path, part.family.name):
                result = validate_record(fields, part.family.result, str(folder.journal_file()))
                if part.journal.get(result.key()) is None:
                    part.journal.add(result)
            for result in part.journal.records():
                self.models.budget.spent += sum(result.judges.values(), result.usage).tokens
                if result.usage != Usage() or not result.unscored:
                    self._keep(part, result, folder)

    def run(self, folder: RunFolder) -> list[Result]:
        tasks = [task for part in self._parts for entry in part.entries if (task := self._task(part, entry))]
        if tasks:
            run_tasks(tasks, folder.path, at_once=2 * self._options.max_connections)
        return [
            self._line(part, result)
            for part in self._parts
            for entry in (*part.earlier, *part.entries)
            for result in part.results(entry, self._options)
        ]

    def solver(self, family: Family[Any], caller: Caller, mode: Mode, transcript: list[ChatMessage]) -> Ask:
        if self._agent and mode == "agent":
            return self._agent.solver(transcript)
        return ModelSolver(caller, family.temperature, self._scripts if mode == "tools" else None, transcript)

    def entries_of(self, model: str) -> list[Entry]:
        options, alone = self._options, [Entry(model, "no_tools")]
        if model.startswith("baseline/") or not (options.tools or options.tool_gain):
            return alone
        return [Entry(model, "tools"), *(alone if options.tool_gain else [])]

    def _entries(self, family: Family[Any], suite: Suite[Any]) -> list[Entry]:
        names = family.models(self._options)
        if self.is_default and not family.measures_judges:
            names = [EMBEDDED_MODEL, *suite.baselines]
        elif self._options.baselines:
            names = names_in([*names, *suite.baselines])
        for name in names:
            if name in suite.judges:
                _log.warning("%s is judging its own answers, which tends to flatter them.", name)
            try:
                if name not in self._missing:
                    self.models.caller(name, as_judge=family.measures_judges)
            except InputError as error:
                if not self.is_default or family.measures_judges:
                    raise
                _log.warning("%s Only the baselines are evaluated.", error)
                self._missing.add(name)
        return [
            *(each for name in names for each in self.entries_of(name)),
            *filter(None, [self.agent_entry]),
        ]

    def _keep(self, part: _Part, result: Result, folder: RunFolder) -> None:
        """A run can grow by entrants, items, epochs, turns or a judge. Nothing that it holds may drop out."""
        if (entry := Entry(result.model, result.mode)) not in (*part.entries, *part.earlier):
            part.earlier.append(entry)
        left_out = [
            *([f"the item {result.item}"] if str(result.item) not in part.suite.items else []),
            *([f"epoch {result.epoch}"] if result.epoch > self._options.epochs else []),
            *(f"the judge {name}" for name in result.judges if name and name not in part.suite.judges),
            part.suite.left_out(result),
        ]
        if what := next(filter(None, left_out), None):
            raise InputError(
                f"{folder.path} holds a run with other settings: it has results for {what}, which this "
                "command leaves out. Restore that to resume, or choose another output."
            )

    def _task(self, part: _Part, entry: Entry) -> inspect_ai.Task | None:
        """None if nothing is left to do."""
        suite = part.suite
        results = [
            each
            for each in part.results(entry, self._options)
            if isinstance(suite.items[str(each.item)], Item)
        ]
        waiting = {(str(each.item), each.epoch): each for each in results if not suite.is_finished(each)}
        if not waiting or entry.model in self._missing:
            return None
        label = f"{results[0].entrant} on {part.family.name}"
        self._options.tell(label, len(results) - len(waiting), len(results))
        # Inspect wants a model even where an agent answers.
        name = "baseline/reject" if entry.mode == "agent" else entry.model
        caller = self.models.caller(name, as_judge=part.family.measures_judges)

        async def play(state: TaskState) -> Result:
            # An item's finished epochs are played back from the journal, with no call.
            result = part.result(entry, str(state.sample_id), state.epoch)
            assert result
            ask = self.solver(part.family, caller, entry.mode, state.messages)
            line = await played(suite, result, ask, part.save)
            waiting.pop((str(state.sample_id), state.epoch), None)
            self._options.tell(label, len(results) - len(waiting), len(results))
            return line

        items, epochs = dict.fromkeys(item for item, _ in waiting), max(epoch for _, epoch in waiting)
        return inspect_task(
            suite, items, play, play, name=part.family.name, model=caller.model, epochs=epochs
        )

    def _line(self, part: _Part, result: Result) -> Result:
        if isinstance(reason := part.suite.items[str(result.item)], str):
            result = result.left_unscored(reason)
        elif not (part.suite.is_finished(result) or result.detail.startswith("Unscored")):
            why = "could not be loaded" if result.model in self._missing else "was not named in this command"
            result = result.left_unscored(f"{result.model} {why}")
        line: Result = part.suite.line(result)
        return line
