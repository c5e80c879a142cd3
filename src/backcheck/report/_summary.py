"""The figures of one or more runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from pydantic_core import to_jsonable_python

from backcheck.benchmark import Section, entrants, family_named, family_names, grouped
from backcheck.report._run import Run, entrants_field
from backcheck.storage import Record, RunInfo


@dataclass(frozen=True)
class Summary:
    runs: list[RunInfo]
    by_family: Mapping[str, Section]
    """Every family's, by the name under which it is listed."""
    warnings: list[str]

    @property
    def sections(self) -> list[Section]:
        return [each for each in self.by_family.values() if each.standings]

    def without_private_seeds(self) -> Self:
        return self

    def as_json(self) -> dict[str, Any]:
        figures: dict[str, Any] = {**dict(Record()), "runs": self.runs}
        for name, section in self.by_family.items():
            figures |= {name: section.standings, **section.figures}
        figures["leaderboard"] = [row for section in self.sections for row in section.leaderboard()]
        figures["pairs"] = [
            {"suite": section.standings[0].suite, **dict(pair)}
            for section in self.sections
            for pair in section.ranking.pairs
        ]
        found: dict[str, Any] = to_jsonable_python(figures | {"warnings": self.warnings}, inf_nan_mode="null")
        return found


def summarise(runs: Sequence[Run]) -> Summary:
    sections = {}
    for name in family_names():
        family = family_named(name)
        found = entrants((run.info, [line for line in run.lines if line.suite == name]) for run in runs)
        sections[entrants_field(name)] = family.section(found)
    infos = [run.info for run in runs]
    return Summary(infos, sections, list(dict.fromkeys(_warnings(infos, list(sections.values())))))


def _warnings(runs: Sequence[RunInfo], sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        yield from section.warnings
        for each in section.standings:
            if each.unscored:
                yield (
                    f"{each.label}: {each.unscored} of {each.items} items are unscored, and left out of the "
                    f"figures that they did not reach. Most often, {next(iter(each.unscored_reasons))}"
                )
    yield from (remark for run in runs for sent in run.sent for remark in sent.remarks())
    for run in runs:
        for model, sent in grouped(run.sent, lambda each: each.model).items():
            if len(served := sorted({each.served for each in sent if each.served})) > 1:
                yield f"{model} was served as more than one version: {', '.join(served)}."
    for setting in ("temperature", "system_prompt"):
        by_run = [
            frozenset(getattr(each, setting) for each in run.sent if each.model != run.judge) for run in runs
        ]
        # A run may have several, since each family has its own temperature.
        if any(one.isdisjoint(other) for one, other in combinations(filter(None, by_run), 2)):
            yield f"The runs differ in their {setting.replace('_', ' ')}."
    if any(run.settings.get("confined") is False for run in runs):
        yield "Strategies ran unconfined, so they could reach files and the network."
