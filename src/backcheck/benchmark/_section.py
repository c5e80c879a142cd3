"""A family's part of a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from backcheck.benchmark._entrants import Standing
from backcheck.stats.ranking import Ranking


@dataclass(frozen=True)
class Table:
    heads: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Section:
    standings: Sequence[Standing]
    figures: Mapping[str, object] = field(default_factory=dict)
    """Further fields of `summary.json`."""
    warnings: Sequence[str] = ()
    tables: Sequence[Table]
    """For the terminal."""
    ranking: Ranking
    template: Path
    """It draws the figures. One beside it, whose name ends in `_items.html`, draws the items."""
    page: Callable[[], Mapping[str, object]] = dict
    """Further values for both."""

    def leaderboard(self) -> list[dict[str, Any]]:
        """Best first. Equal scores share a rank."""
        standings, scores = {each.label: each for each in self.standings}, self.ranking.scores
        return [
            {
                **standings[label].model_dump(include={"suite", "label", "model", "run"}),
                "rank": 1 + sum(other.value > score.value for other in scores.values() if other)
                if score
                else None,
                "measure": self.ranking.measure,
                **{name: getattr(score, name, None) for name in ("value", "low", "high")},
                "scored": score.tasks if score else 0,
                **standings[label].model_dump(include={"unscored", "cost"}),
                **standings[label].usage.model_dump(exclude={"seconds"}),
            }
            for label, score in scores.items()
        ]
