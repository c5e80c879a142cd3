"""Reads the folders of earlier releases' runs, which kept some data in other files or under other names."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from backcheck.storage._info import RunInfo
from backcheck.storage._journal import Journal
from backcheck.storage._records import Fields, Record, read_records
from backcheck.storage.migrations._records import upgrade_result


class _TurnLine(Record):
    """A line of the old journal: turn `number` of one model's conversation about one task (`item`)."""

    model: str
    item: str
    epoch: int
    number: int
    turn: Fields
    judge: str | None = None


class _Summary(Record):
    runs: tuple[RunInfo, ...] = ()


def results_from_turn_journal(folder: Path, family: str) -> list[Fields]:
    """Return the results of a family (a kind of benchmark) from an old `journal.jsonl`.

    Only the family `codegen` wrote that file. It has a line for each turn, and these are joined into one
    result for each model, task and epoch (repeat).
    """
    if family != "codegen":
        return []
    journal = Journal(
        folder / "journal.jsonl", _TurnLine, lambda line: (line.model, line.item, line.epoch, line.number)
    )
    results: dict[object, Fields] = defaultdict(lambda: {"history": [], "judge": None})
    for line in journal.records():
        result = results[line.model, line.item, line.epoch]
        result.update(model=line.model, item=line.item, task_id=line.item, epoch=line.epoch)
        result["history"].append(line.turn)
        result["judge"] = result["judge"] or line.judge
    return [upgrade_result(result) for result in results.values()]


def has_results_without_items(folder: Path, family: str) -> bool:
    """Return whether release 1 left results for a family's items. It kept no items, only their seed."""
    journals = (
        ("journal.jsonl", "journal-judge.jsonl") if family == "codegen" else (f"journal-{family}.jsonl",)
    )
    has_results = any((folder / name).exists() for name in journals)
    return has_results and not (folder / "options.json").exists()  # Later releases write this file.


def upgrade_manifest(manifest: Fields, folder: Path) -> Fields:
    """Repair the seed in a `run.json` of release 2.

    There, the model's sampling seed (`--setting seed=N`) overwrote the seed of the run's tasks. The former
    moves to `generation_seed`, and the latter is restored from `options.json`.
    """
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        options, settings = (
            json.loads((folder / "options.json").read_bytes())["options"],
            manifest["settings"],
        )
        if "seed" in options["settings"] and "generation_seed" not in settings:
            settings.update(seed=options["seed"], generation_seed=settings["seed"])
    return manifest


def options_from_summary(folder: Path) -> Fields:
    """Return the options of a run that has no `options.json`.

    Only the token prices can be recovered, from its `summary.json`.
    """
    path = folder / "summary.json"
    runs = (
        [run for _, summary in read_records(path, _Summary) for run in summary.runs] if path.is_file() else []
    )
    return {"prices": {model: price.model_dump() for run in runs for model, price in run.prices.items()}}
