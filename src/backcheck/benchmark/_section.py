"""Defines a section, the part of a report on one benchmark family: its metrics, tables and templates.

An entrant is a model, agent or baseline under test, and its standing is its row of metrics.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from backcheck.benchmark._entrants import Standing
from backcheck.stats.ranking import Ranking


@dataclass(frozen=True)
class Table:
    heads: Sequence[str]
    """The column headings."""
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Section:
    standings: Sequence[Standing]
    figures: Mapping[str, object] = field(default_factory=dict)
    """Further fields of `summary.json`."""
    warnings: Sequence[str] = ()
    tables: Sequence[Table]
    """The tables that are printed in the terminal."""
    ranking: Ranking
    template: Path
    """The template `NAME.html` for the metrics. `NAME_items.html`, beside it, renders each item."""
    page: Callable[[], Mapping[str, object]] = dict
    """A function that returns further variables for both templates."""

    def leaderboard(self) -> list[dict[str, Any]]:
        """Return a row for each entrant, best first. Equal scores share a rank."""
        standings = {standing.label: standing for standing in self.standings}
        values = [score.value for score in self.ranking.scores.values() if score]
        return [
            {
                **standings[label].model_dump(include={"suite", "label", "model", "run"}),
                "rank": 1 + sum(value > score.value for value in values) if score else None,
                "measure": self.ranking.measure,
                **{name: getattr(score, name, None) for name in ("value", "low", "high")},
                "scored": score.tasks if score else 0,
                **standings[label].model_dump(include={"unscored", "cost"}),
                **standings[label].usage.model_dump(exclude={"seconds"}),
            }
            for label, score in self.ranking.scores.items()
        ]
