"""A finished run's files: `results.jsonl` and `summary.json`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeAlias, TypeVar

from pydantic import BaseModel, Field, JsonValue, RootModel, field_validator

from backcheck.errors import InputError
from backcheck.families.codegen import Judgement, Result
from backcheck.families.concordance import ConcordanceResult
from backcheck.families.quiz import QuizResult
from backcheck.runs import Record, Sent, Text, Usage, atomic_write, read_records, write_records

_PerMillion = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(BaseModel):
    """For a million tokens."""

    input: _PerMillion
    output: _PerMillion

    def of(self, usage: Usage) -> float:
        return (usage.input_tokens * self.input + usage.output_tokens * self.output) / 1e6


class RunInfo(BaseModel):
    """What it takes to repeat a run, and to read its figures."""

    name: Text
    judge: str | None
    turns: int
    epochs: int
    settings: dict[str, JsonValue]
    versions: dict[str, str]
    prices: dict[str, Price] = {}
    sent: list[Sent] = []
    """What the requests carried; `settings` has what was asked for."""


Line: TypeAlias = QuizResult | ConcordanceResult | Result | Judgement
_KINDS: dict[object, type[Line]] = {"quiz": QuizResult, "concordance": ConcordanceResult, "judge": Judgement}
_Kind = TypeVar("_Kind", bound=Line)


@dataclass(frozen=True)
class Run:
    info: RunInfo
    lines: list[Line]

    def of(self, kind: type[_Kind]) -> list[_Kind]:
        return [line for line in self.lines if isinstance(line, kind)]


class _Line(RootModel[Line]):
    @field_validator("root", mode="before")
    @classmethod
    def _by_suite(cls, record: Mapping[str, object]) -> Line:
        return _KINDS.get(str(record.get("suite")), Result).model_validate(record)


class _Counted(BaseModel):
    items: int


class _Header(Record):
    runs: Annotated[list[RunInfo], Field(min_length=1, max_length=1)]
    models: list[_Counted] = []  # noqa: RUF012 - pydantic copies defaults.
    judges: list[_Counted] = []  # noqa: RUF012
    quiz: list[_Counted] = []  # noqa: RUF012
    concordance: list[_Counted] = []  # noqa: RUF012

    def counts(self) -> dict[str, int]:
        """The lines that each suite wrote."""
        suites = {
            "codegen": self.models,
            "judge": self.judges,
            "quiz": self.quiz,
            "concordance": self.concordance,
        }
        return {suite: sum(each.items for each in entrants) for suite, entrants in suites.items()}


def write_run(folder: Path, run: Run, summary: BaseModel) -> None:
    write_records(folder / "results.jsonl", run.lines)
    with atomic_write(folder / "summary.json") as file:
        file.write(summary.model_dump_json(indent=2) + "\n")


def read_run(folder: Path) -> Run:
    if not (folder / "summary.json").is_file():
        if (folder / "run.json").is_file():
            raise InputError(f"The run in {folder} has not finished. Run its command again to resume it.")
        raise InputError(f"{folder} is not a run's folder: it has no summary.json.")
    headers = [header for _, header in read_records(folder / "summary.json", _Header)]
    results, mend = folder / "results.jsonl", "Run its command again to rewrite the results."
    lines: dict[object, Line] = {}
    for place, record in read_records(results, _Line):
        line = record.root
        if lines.setdefault((line.suite, line.key()), line) is not line:
            raise InputError(
                f"{place}: a duplicate result for {line.model} on item {line.item!r:.60}, "
                f"epoch {line.epoch}. {mend}"
            )
    if not headers or not lines:
        raise InputError(f"The results in {folder} are empty. Run its command again to rewrite them.")
    found = Counter(line.suite for line in lines.values())
    for suite, count in headers[0].counts().items():
        if found[suite] != count:
            raise InputError(
                f"{results} has {found[suite]} {suite} results, and summary.json counts {count}: "
                f"{'some are missing' if found[suite] < count else 'some are not from this run'}. {mend}"
            )
    return Run(headers[0].runs[0], list(lines.values()))
