"""Computes the metrics and warnings of one or more evaluation runs, from which every report is made.

A report has a section for each benchmark family. An entrant is a model, agent or baseline under test, and its
standing is its row of metrics. `run.sent` lists the generation settings that a run's requests carried.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic_core import to_jsonable_python

from backcheck.benchmark import Section, entrants, family_named, family_names, grouped, short_label
from backcheck.report._run import Run, entrants_field
from backcheck.storage import Record, RunInfo


@dataclass(frozen=True)
class Summary:
    """All that a report says about its runs."""

    runs: list[RunInfo]
    by_family: Mapping[str, Section]
    """The section of every family, including empty ones.

    The key is the field of `summary.json` that lists the family's entrants, such as "models".
    """

    @property
    def warnings(self) -> list[str]:
        """Return every warning. In a report on several families, a family's own begin with its name."""
        family_warnings = (
            f"{section.family.capitalize()}: {warning}" if len(self.sections) > 1 else warning
            for section in self.sections
            for warning in _family_warnings(section)
        )
        return list(dict.fromkeys([*family_warnings, *_run_warnings(self.runs)]))

    def warnings_about(self, section: Section) -> list[str]:
        """Return the warnings that bear on one family's figures."""
        return list(dict.fromkeys([*_family_warnings(section), *_run_warnings(section.runs)]))

    @property
    def sections(self) -> list[Section]:
        """The sections that have entrants."""
        return [section for section in self.by_family.values() if section.standings]

    def as_json(self) -> dict[str, Any]:
        """Return the content of `summary.json`."""
        fields: dict[str, Any] = {**dict(Record()), "runs": self.runs}
        for name, section in self.by_family.items():
            fields |= {name: section.standings, **section.figures}
        fields["leaderboard"] = [row for section in self.sections for row in section.leaderboard()]
        fields["pairs"] = [
            {"suite": section.family, **dict(pair)} for section in self.sections for pair in section.pairs
        ]
        content: dict[str, Any] = to_jsonable_python(
            fields | {"warnings": self.warnings}, inf_nan_mode="null"
        )
        return content


def summarise(runs: Sequence[Run]) -> Summary:
    """Compute each family's metrics over the entrants of all the runs."""
    sections = {}
    for name in family_names():
        family_entrants = entrants(
            (run.info, [result for result in run.lines if result.suite == name]) for run in runs
        )
        sections[entrants_field(name)] = family_named(name).section(family_entrants)
    return Summary([run.info for run in runs], sections)


def _family_warnings(section: Section) -> Iterator[str]:
    yield from section.warnings
    yield from _differences_between(section.runs)
    for entrant in section.entrants:
        if entrant.left_tools_unused:
            model = short_label(entrant.model, entrant.info.labels)
            yield f"{model} never called a tool, so no gain from tools is reported."
        if entrant.is_partial:
            yield (
                f"{entrant.label} has results on only {entrant.items_asked:,} of the "
                f"{entrant.items_offered:,} items, so its figures are not those of the whole set."
            )
    for standing in section.standings:
        if standing.unscored:
            commonest_reason = next(iter(standing.unscored_reasons))
            yield (
                f"{standing.label}: {standing.unscored} of {standing.items} items are unscored, and left "
                f"out of the figures that they did not reach. Most often, {commonest_reason}"
            )


def _run_warnings(runs: Sequence[RunInfo]) -> Iterator[str]:
    yield from (remark for run in runs for sent in run.sent for remark in sent.remarks())
    for run in runs:
        for model, requests in grouped(run.sent, lambda sent: sent.model).items():
            if len(served := sorted({sent.served for sent in requests if sent.served})) > 1:
                yield f"{model} was served as more than one version: {', '.join(served)}."
    if any(run.settings.get("confined") is False for run in runs):
        yield "Strategies ran unconfined, so they could reach files and the network."


def _differences_between(runs: Sequence[RunInfo]) -> Iterator[str]:
    """Yield a warning for each setting that makes the runs of one family unfit to compare."""
    for setting in ("temperature", "system_prompt"):
        by_run = [
            frozenset(getattr(sent, setting) for sent in run.sent if sent.model != run.judge) for run in runs
        ]
        # Each family has its own temperature, so warn only if two runs have no value in common.
        if any(first.isdisjoint(second) for first, second in combinations(filter(None, by_run), 2)):
            yield f"The runs differ in their {setting.replace('_', ' ')}."
    if len({run.edition_hash for run in runs}) > 1:
        yield "The runs differ in their edition."
    if len({run.versions.get("backcheck") for run in runs}) > 1:
        yield "The runs differ in their version of Backcheck."
