"""Reads what an earlier release kept in a run folder under another file or name."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from backcheck.storage._info import RunInfo
from backcheck.storage._journal import Journal
from backcheck.storage._records import Fields, Record, read_records
from backcheck.storage.migrations._records import upgrade_result


class _TurnLine(Record):
    model: str
    item: str
    epoch: int
    number: int
    turn: Fields
    judge: str | None = None


class _Summary(Record):
    runs: tuple[RunInfo, ...] = ()


def results_from_turn_journal(folder: Path, family: str) -> list[Fields]:
    """Return a family's results from `journal.jsonl`, in which codegen kept one line for each turn."""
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


def upgrade_manifest(manifest: Fields, folder: Path) -> Fields:
    """Restore a run's seed in `run.json`, where release 2 let `--setting seed=N` overwrite it."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        options, settings = (
            json.loads((folder / "options.json").read_bytes())["options"],
            manifest["settings"],
        )
        if "seed" in options["settings"] and "generation_seed" not in settings:
            settings.update(seed=options["seed"], generation_seed=settings["seed"])
    return manifest


def options_from_summary(folder: Path) -> Fields:
    """Return a stand-in for a missing `options.json`. Only the prices were stored, in `summary.json`."""
    path = folder / "summary.json"
    runs = (
        [run for _, summary in read_records(path, _Summary) for run in summary.runs] if path.is_file() else []
    )
    return {"prices": {model: price.model_dump() for run in runs for model, price in run.prices.items()}}
