"""Holds one benchmark family's part of a run: its items, its entrants and their stored results.

An entrant is a model, agent or baseline under test. An epoch is one independent repeat of an item. The
journal is the append-only file that a run resumes from.
"""

from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from backcheck.benchmark import Family, Mode, Result, Suite
from backcheck.errors import InputError
from backcheck.options import EvalOptions
from backcheck.storage import (
    Journal,
    RunFolder,
    Usage,
    migrations,
    read_records,
    validate_record,
    write_records,
)


class Entry(NamedTuple):
    """An entrant's identity: a model, and whether it works alone, with tools or as an agent."""

    model: str
    mode: Mode


@dataclass
class FamilyRun:
    """One family in a run.

    A later command may add entrants, items, epochs, turns or a judge, but may not drop stored results.
    """

    family: Family[Any]
    suite: Suite[Any]
    options: EvalOptions
    entries: list[Entry]
    """The entrants that this command names."""
    journal: Journal[Any, Result]
    earlier_entries: list[Entry] = field(default_factory=list)
    """The entrants that only an earlier command named.

    Their stored results are reported, but not extended.
    """

    def resume(self, folder: RunFolder) -> None:
        """Load the stored results. Raise `InputError` if this command would drop any."""
        for fields in migrations.results_from_turn_journal(folder.path, self.family.name):
            result = validate_record(fields, self.family.result, str(folder.journal_file()))
            if self.journal.get(result.key()) is None:
                self.journal.add(result)
        for result in filter(_is_worth_saving, self.journal.records()):
            if (entry := Entry(result.model, result.mode)) not in (*self.entries, *self.earlier_entries):
                self.earlier_entries.append(entry)
            if left_out := self._describe_dropped_work(result):
                raise InputError(
                    f"{folder.path} holds a run with other settings: it has results for {left_out}, which "
                    "this command leaves out. Restore that to resume, or choose another output."
                )
        self._resume_failures(self._failures_file(folder))

    def tokens_spent(self) -> int:
        """Return the tokens that the stored results took, the judges' included."""
        return sum(sum(result.judges.values(), result.usage).tokens for result in self.journal.records())

    def results(self, entry: Entry) -> list[Result]:
        """Return an entrant's stored results, and a blank result for each item that it has yet to answer."""
        limit = None if entry.model.startswith("baseline/") else self.options.model_limit
        items_to_answer = set(islice(self.suite.items, limit)) if entry in self.entries else set()
        results = (
            self.result(entry, item, epoch)
            if item in items_to_answer
            else self.journal.get((*entry, item, epoch))
            for item, epoch in product(self.suite.items, range(1, self.options.epochs + 1))
        )
        return [result for result in results if result]

    def result(self, entry: Entry, item: str, epoch: int) -> Result | None:
        """Return the stored result or else a blank one, or None if the entrant skips this item."""
        stored = self.journal.get((*entry, item, epoch))
        return stored or self.suite.blank(**entry._asdict(), item=item, epoch=epoch)

    def save(self, result: Result) -> None:
        # A result whose calls all failed stays in memory only. A run that has only such results can then
        # be restarted with other settings.
        self.journal.add(result, persist=_is_worth_saving(result))

    def save_errors(self, folder: RunFolder) -> None:
        """Store the unscored results, for later commands to report."""
        stored = {(result.model, result.mode) for result in filter(_is_worth_saving, self.journal.records())}
        for entry in filter(stored.__contains__, self.entries):
            for result in self.results(entry):
                if isinstance(reason := self.suite.items[str(result.item)], str):
                    result = result.left_unscored(reason)
                if not _is_worth_saving(result):
                    self.journal.add(result)
        failures = [result for result in self.journal.records() if (result.model, result.mode) not in stored]
        if failures:
            write_records(self._failures_file(folder), failures)
        else:
            self._failures_file(folder).unlink(missing_ok=True)

    def _failures_file(self, folder: RunFolder) -> Path:
        """Return the file for the entrants whose every call failed. Unlike a journal, it fixes no setting."""
        return folder.path / f"failures-{self.family.name}.jsonl"

    def _resume_failures(self, path: Path) -> None:
        """Load the results of the unnamed entrants whose every call failed, on the items that still stand."""
        if not path.is_file():
            return
        known_entries = {*self.entries, *self.earlier_entries}
        for _, result in read_records(path, self.family.result, upgrade=migrations.upgrade_result):
            entry, item = Entry(result.model, result.mode), str(result.item)
            if entry in known_entries or item not in self.suite.items or result.epoch > self.options.epochs:
                continue
            self.journal.add(result, persist=False)
            if entry not in self.earlier_entries:
                self.earlier_entries.append(entry)

    def _describe_dropped_work(self, result: Result) -> str | None:
        """Name a part of a stored result that this command does not ask for, if there is any."""
        if str(result.item) not in self.suite.items:
            return f"the item {result.item}"
        if result.epoch > self.options.epochs:
            return f"epoch {result.epoch}"
        for judge in result.judges:
            if judge and judge not in self.suite.judges:
                return f"the judge {judge}"
        return self.suite.left_out(result)


def _is_worth_saving(result: Result) -> bool:
    """Return whether a result is worth keeping: it was scored, or some call to a model succeeded."""
    return not result.unscored or result.usage != Usage()
