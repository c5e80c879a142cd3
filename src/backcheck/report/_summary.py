"""Computes the metrics and warnings of one or more evaluation runs, from which every report is made.

A report has a section for each set of items in each benchmark family. An entrant is a model, agent or
baseline under test, and its standing is its row of metrics. `run.sent` lists the generation settings that a
run's requests carried.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic_core import to_jsonable_python

from backcheck.benchmark import Section, Standing, entrants, family_named, family_names, grouped, short_label
from backcheck.report._item_sets import sections_by_item_set
from backcheck.report._run import Run, entrants_field
from backcheck.storage import Record, RunInfo

# A stored reason is free text, which may quote a provider. The first phrase that it holds gives its kind.
_CAUSES_BY_PHRASE = {
    "timed out": "calls timed out",
    "the call to": "calls failed",
    "the judge": "the judge gave no verdict",
    "the agent": "the agent did not finish",
    "the budget": "the budget of tokens was spent",
    "could not be loaded": "the model could not be loaded",
    "was not named": "they were not asked",
}
_OTHER_CAUSE = "they could not be graded"


@dataclass(frozen=True)
class Summary:
    """All that a report says about its runs."""

    runs: list[RunInfo]
    by_family: Mapping[str, Section]
    """The section on all the entrants of every family, including empty ones.

    The key is the field of `summary.json` that lists the family's entrants, such as "models".
    """
    sections: list[Section]
    """The sections that are shown and ranked: one for each set of items in each family that has entrants."""

    def warnings(self, *, quotes_errors: bool = False) -> list[str]:
        """Return every warning. In a report of several sections, a section's own begin with its title.

        `quotes_errors` gives the text of an error in place of its kind, for the user who has to mend it.
        """
        section_warnings = (
            f"{section.short_title}: {warning}" if len(self.sections) > 1 else warning
            for section in self.sections
            for warning in _section_warnings(section, quotes_errors=quotes_errors)
        )
        set_warnings = (
            f"The runs of {section.family} differ in tasks or bars, so each set of items is ranked apart."
            for section in self.sections
            if section.item_set
        )
        return list(dict.fromkeys([*set_warnings, *section_warnings, *_run_warnings(self.runs)]))

    def warnings_about(self, section: Section) -> list[str]:
        """Return the warnings that bear on one section's figures."""
        warnings = [*_section_warnings(section, quotes_errors=False), *_run_warnings(section.runs)]
        return list(dict.fromkeys(warnings))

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
            fields | {"warnings": self.warnings(quotes_errors=True)}, inf_nan_mode="null"
        )
        return content


def summarise(runs: Sequence[Run]) -> Summary:
    """Compute each family's metrics over the entrants of all the runs."""
    by_family, sections = {}, []
    for name in family_names():
        family_entrants = entrants(
            (run.info, [result for result in run.lines if result.suite == name]) for run in runs
        )
        whole = by_family[entrants_field(name)] = family_named(name).section(family_entrants)
        if family_entrants:
            sections += sections_by_item_set(whole, family_entrants)
    return Summary([run.info for run in runs], by_family, sections)


def _section_warnings(section: Section, *, quotes_errors: bool) -> Iterator[str]:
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
            count = f"{standing.label}: {standing.unscored:,} of {standing.items:,} items are unscored"
            if quotes_errors:
                yield f"{count}. Most often, {next(iter(standing.unscored_reasons))}"
            else:
                yield f"{count} ({_kinds_of_cause(standing)})."


def _kinds_of_cause(standing: Standing) -> str:
    """Say in a few words why an entrant's items are unscored, with the commonest kind of cause first."""
    counts: Counter[str] = Counter()
    for reason, count in standing.unscored_reasons.items():
        causes = (cause for phrase, cause in _CAUSES_BY_PHRASE.items() if phrase in reason)
        counts[next(causes, _OTHER_CAUSE)] += count
    return "; ".join(cause for cause, _ in counts.most_common())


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
