"""Defines a section, the part of a report on one benchmark family: its metrics, tables and charts.

An entrant is a model, agent or baseline under test, and its standing is its row of metrics.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from backcheck.benchmark._entrants import Entrant, Standing
from backcheck.benchmark._table import Line, Table
from backcheck.stats.ranking import Comparison, Ranking
from backcheck.storage import RunInfo


class Chart(NamedTuple):
    title: str
    caption: str
    svg: str | None
    """The drawing, or None if there is nothing to draw."""


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    entrants: Sequence[Entrant[Any]]
    standings: Sequence[Standing]
    figures: Mapping[str, object] = field(default_factory=dict)
    """Further fields of `summary.json`."""
    warnings: Sequence[str] = ()
    rankings: Sequence[Ranking]
    """One ranking, or one for each score of a family that keeps several apart and so gives no rank."""
    headlines: Sequence[Line]
    """Each entrant's cells in the overview of all families."""
    leaderboard_fields: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    """Further fields of each entrant's row in the leaderboard, by label."""
    tables: Sequence[Table]
    """The family's own tables. The first is its main one, to which the report adds the ranks."""
    charts: Callable[[], Sequence[Chart]] = tuple
    items_template: Path
    """The template that shows each item on the page. It gets `entrants`, and the variables of `page`."""
    page: Callable[[], Mapping[str, object]] = dict
    item_set: str = ""
    """The name of a run that has the section's items. The report sets it if the family has several sets."""
    set_number: int = 1

    @property
    def family(self) -> str:
        return self.standings[0].suite

    @property
    def name(self) -> str:
        """Return the name that begins the names of the section's files, such as "codegen" or "codegen-2"."""
        return self.family if self.set_number == 1 else f"{self.family}-{self.set_number}"

    @property
    def short_title(self) -> str:
        return f"{self.family.capitalize()} on {self.item_set}" if self.item_set else self.family.capitalize()

    @property
    def runs(self) -> list[RunInfo]:
        return list({id(entrant.info): entrant.info for entrant in self.entrants}.values())

    @property
    def ranking(self) -> Ranking | None:
        """Return the ranking that orders the entrants, or None if the family has no single score."""
        return self.rankings[0] if len(self.rankings) == 1 else None

    @property
    def ranks(self) -> dict[str, int]:
        return self.ranking.ranks if self.ranking else {}

    @property
    def pairs(self) -> list[Comparison]:
        return [pair for ranking in self.rankings for pair in ranking.pairs]

    @property
    def labels(self) -> list[str]:
        """Return the entrants' labels in the order in which they are shown."""
        return list(self.ranking.scores) if self.ranking else [entrant.label for entrant in self.entrants]

    def leaderboard(self) -> list[dict[str, Any]]:
        """Return a row for each entrant. The best is first, and those with too few scores are last."""
        standings = {standing.label: standing for standing in self.standings}
        entrants = {entrant.label: entrant for entrant in self.entrants}
        return [
            {
                **standings[label].model_dump(include={"suite", "label", "model", "run"}),
                **self._score_fields(entrants[label]),
                **standings[label].model_dump(include={"unscored", "cost"}),
                **standings[label].usage.model_dump(exclude={"seconds"}),
                **standings[label].model_dump(include={"items_asked", "items_offered"}),
                "item_set": self.set_number,
                **self.leaderboard_fields.get(label, {}),
            }
            for label in self.labels
        ]

    def _score_fields(self, entrant: Entrant[Any]) -> dict[str, Any]:
        """Return the leaderboard's fields on an entrant's score, which is None if only bounds are known."""
        fields = dict.fromkeys(("rank", "measure", "value", "low", "high", "at_least", "at_most"))
        if (ranking := self.ranking) is None:
            return fields | {
                "scored": len({result.unit for result in entrant.results if not result.unscored})
            }
        score = ranking.scores[entrant.label]
        if bounds := entrant.bounds(ranking.measure):
            fields |= {"at_least": bounds[0], "at_most": bounds[1]}
        elif score:
            fields |= score.model_dump(exclude={"tasks"})
        return fields | {
            "rank": ranking.ranks.get(entrant.label),
            "measure": ranking.measure,
            "scored": score.tasks if score else 0,
        }
