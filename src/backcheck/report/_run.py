"""Writes and reads a finished evaluation's `results.jsonl` and `summary.json`.

Each result names its benchmark family in the field `suite`. An entrant is a model, agent or baseline under
test.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, RootModel, field_validator

from backcheck.benchmark import Result, family_named, family_names
from backcheck.errors import InputError
from backcheck.storage import Record, RunInfo, atomic_write, migrations, read_records, write_records


@dataclass(frozen=True)
class Run:
    """A finished run: how it was made, and its results."""

    info: RunInfo
    lines: Sequence[Result]
    """The results, one for each line of `results.jsonl`."""


class _ResultLine(RootModel[Result]):
    """A line of `results.jsonl`, validated as a result of the family that it names."""

    @field_validator("root", mode="before")
    @classmethod
    def _by_suite(cls, record: Mapping[str, object]) -> Any:
        if (name := str(record.get("suite"))) not in family_names():
            raise ValueError(f"its suite is {name!r:.40}, and no such family is registered or installed")
        return family_named(name).result.model_validate(record)


class _StoredSummary(Record):
    """The parts of `summary.json` that are read back. All metrics are computed again from the results."""

    model_config = ConfigDict(extra="allow")

    runs: Annotated[list[RunInfo], Field(min_length=1, max_length=1)]

    def result_count(self, suite: str) -> int:
        """Return the number of results that this summary counts for a family."""
        standings = getattr(self, entrants_field(suite), [])
        try:
            return sum(int(standing["items"]) for standing in standings)
        except (KeyError, TypeError, ValueError):
            return 0


def entrants_field(family: str) -> str:
    """Return the field of `summary.json` that lists a family's entrants."""
    return {"codegen": "models", "judge": "judges"}.get(family, family)


def write_run(folder: Path, run: Run, summary: Mapping[str, Any]) -> None:
    write_records(folder / "results.jsonl", run.lines)
    with atomic_write(folder / "summary.json") as file:
        file.write(json.dumps(summary, indent=2, ensure_ascii=False) + "\n")


def read_run(folder: Path) -> Run:
    """Read a finished run. Raise `InputError` if results are missing, duplicated or from another run."""
    if not (folder / "summary.json").is_file():
        if (folder / "run.json").is_file():
            raise InputError(f"The run in {folder} has not finished. Run its command again to resume it.")
        raise InputError(f"{folder} is not a run's folder: it has no summary.json.")
    stored = read_records(folder / "summary.json", _StoredSummary, upgrade=migrations.upgrade_summary)
    summaries = [summary for _, summary in stored]
    results_file = folder / "results.jsonl"
    advice = "Run its command again to rewrite the results."
    results: dict[object, Result] = {}
    for location, record in read_records(results_file, _ResultLine, upgrade=migrations.upgrade_result):
        result = record.root
        if results.setdefault((result.suite, result.key()), result) is not result:
            raise InputError(
                f"{location}: a duplicate result for {result.model} on item {result.item!r:.60}, "
                f"epoch {result.epoch}. {advice}"
            )
    if not summaries or not results:
        raise InputError(f"The results in {folder} are empty. Run its command again to rewrite them.")
    counts = Counter(result.suite for result in results.values())
    for suite in family_names():
        if counts[suite] != (expected := summaries[0].result_count(suite)):
            cause = "some are missing" if counts[suite] < expected else "some are not from this run"
            raise InputError(
                f"{results_file} has {counts[suite]} {suite} results, and summary.json counts {expected}: "
                f"{cause}. {advice}"
            )
    return Run(summaries[0].runs[0], list(results.values()))
