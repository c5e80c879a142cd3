"""Computes the figures and the warnings of one or more runs, from which every form of report is made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic_core import to_jsonable_python

from backcheck.benchmark import Section, entrants, family_named, family_names, grouped
from backcheck.report._run import Run, entrants_field
from backcheck.storage import Record, RunInfo


@dataclass(frozen=True)
class Summary:
    """All that a report says about its runs."""

    runs: list[RunInfo]
    by_family: Mapping[str, Section]
    """Every family's section, even if empty, by the field of `summary.json` that lists its entrants."""
    warnings: list[str]

    @property
    def sections(self) -> list[Section]:
        """The sections that have entrants."""
        return [section for section in self.by_family.values() if section.standings]

    def as_json(self) -> dict[str, Any]:
        """Return the content of `summary.json`."""
        figures: dict[str, Any] = {**dict(Record()), "runs": self.runs}
        for name, section in self.by_family.items():
            figures |= {name: section.standings, **section.figures}
        figures["leaderboard"] = [row for section in self.sections for row in section.leaderboard()]
        figures["pairs"] = [
            {"suite": section.standings[0].suite, **dict(pair)}
            for section in self.sections
            for pair in section.ranking.pairs
        ]
        content: dict[str, Any] = to_jsonable_python(
            figures | {"warnings": self.warnings}, inf_nan_mode="null"
        )
        return content


def summarise(runs: Sequence[Run]) -> Summary:
    """Compute each family's figures over the entrants of all the runs."""
    sections = {}
    for name in family_names():
        family_entrants = entrants(
            (run.info, [line for line in run.lines if line.suite == name]) for run in runs
        )
        sections[entrants_field(name)] = family_named(name).section(family_entrants)
    infos = [run.info for run in runs]
    return Summary(infos, sections, list(dict.fromkeys(_warnings(infos, list(sections.values())))))


def _warnings(runs: Sequence[RunInfo], sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        yield from section.warnings
        for standing in section.standings:
            if standing.unscored:
                commonest_reason = next(iter(standing.unscored_reasons))
                yield (
                    f"{standing.label}: {standing.unscored} of {standing.items} items are unscored, and left "
                    f"out of the figures that they did not reach. Most often, {commonest_reason}"
                )
    yield from (remark for run in runs for sent in run.sent for remark in sent.remarks())
    for run in runs:
        for model, requests in grouped(run.sent, lambda sent: sent.model).items():
            if len(served := sorted({sent.served for sent in requests if sent.served})) > 1:
                yield f"{model} was served as more than one version: {', '.join(served)}."
    for setting in ("temperature", "system_prompt"):
        by_run = [
            frozenset(getattr(sent, setting) for sent in run.sent if sent.model != run.judge) for run in runs
        ]
        # A run may have several values, since each family has its own temperature.
        if any(first.isdisjoint(second) for first, second in combinations(filter(None, by_run), 2)):
            yield f"The runs differ in their {setting.replace('_', ' ')}."
    if any(run.settings.get("confined") is False for run in runs):
        yield "Strategies ran unconfined, so they could reach files and the network."
