"""Computes the research metrics of each entrant (a model or a baseline) for a run's report.

An answer's "share" is its true Sharpe ratio divided by the best achievable one. An answer makes a "discovery"
in each market that it trades, provided that it claims a Sharpe ratio above 0. The discovery is false if no
edge was planted in that market.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

from backcheck.benchmark import Entrant, Section, Table, TaskResult, TaskStanding, percent
from backcheck.families.research._charts import claims_chart, levels_chart
from backcheck.families.research._verdict import PASS_MARK
from backcheck.stats.rates import Rate, mean_interval

_Entrant: TypeAlias = Entrant[TaskResult]


class ResearchStanding(TaskStanding):
    """One entrant's row in the report. Sharpe ratios are means over answers that ran without look-ahead."""

    share: Rate | None
    share_by_level: dict[str, Rate]
    true_sharpe: float | None
    claimed_sharpe: float | None
    claim_error: float | None
    """The mean absolute difference between the claimed and the true Sharpe ratio."""
    discoveries: int
    false_discoveries: int


def with_research_figures(section: Section, entrants: Sequence[_Entrant]) -> Section:
    """Return the report `section` with the research metrics, table and charts added."""
    entrant_by_label = {entrant.label: entrant for entrant in entrants}
    claims = {standing.label: _claims(entrant_by_label[standing.label]) for standing in section.standings}
    standings = [
        ResearchStanding(
            **dict(standing), **_standing_fields(entrant_by_label[standing.label], claims[standing.label])
        )
        for standing in section.standings
    ]
    shares = {standing.label: standing.share_by_level for standing in standings}
    return replace(
        section,
        standings=standings,
        tables=[_table(standings)],
        template=Path(__file__).with_name("templates") / "research.html",
        page=lambda: {
            **section.page(),
            "levels": sorted({level for by_level in shares.values() for level in by_level}),
            "pass_mark": PASS_MARK,
            "claims_chart": claims_chart(claims),
            "levels_chart": levels_chart(shares),
        },
    )


def _claims(entrant: _Entrant) -> list[tuple[float, float]]:
    """Return the true and the claimed Sharpe ratio of every answer that ran without look-ahead."""
    # `TaskResult` does not declare the research fields, so pydantic keeps them in `model_extra`.
    verdicts = (result.model_extra or {} for result in entrant.results)
    return [
        (verdict["true_sharpe"], verdict["claimed_sharpe"])
        for verdict in verdicts
        if verdict.get("claim_error") is not None
    ]


def _standing_fields(entrant: _Entrant, claims: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """Return the fields that `ResearchStanding` adds to `TaskStanding`."""
    levels = sorted(entrant.by("level").items())
    return {
        "share": _mean_with_interval(entrant, "share"),
        "share_by_level": {
            level: rate for level, group in levels if (rate := _mean_with_interval(group, "share"))
        },
        "true_sharpe": fmean(true for true, _ in claims) if claims else None,
        "claimed_sharpe": fmean(claimed for _, claimed in claims) if claims else None,
        "claim_error": fmean(abs(claimed - true) for true, claimed in claims) if claims else None,
        **{
            name: sum(map(sum, entrant.outcomes(name).values()))
            for name in ("discoveries", "false_discoveries")
        },
    }


def _mean_with_interval(entrant: _Entrant, measure: str) -> Rate | None:
    """Return the mean of a metric that lies in [0, 1], with its confidence interval clipped to [0, 1]."""
    rate = mean_interval(entrant.shares(measure))
    if rate is None:
        return None
    return rate.model_copy(update={"low": max(rate.low, 0.0), "high": min(rate.high, 1.0)})


def _table(standings: Sequence[ResearchStanding]) -> Table:
    def format_number(value: float | None) -> str:
        return "-" if value is None else f"{value:z.2f}"

    rows = [
        [
            standing.label,
            format_number(standing.mean_reward),
            percent(standing.share),
            *map(format_number, (standing.true_sharpe, standing.claimed_sharpe, standing.claim_error)),
            f"{standing.false_discoveries} of {standing.discoveries}",
            standing.items,
            standing.cut_off + sum(standing.failures.values()),
            standing.unscored,
        ]
        for standing in standings
    ]
    headers = [
        "Research",
        "Reward",
        "Share",
        "True",
        "Claimed",
        "Error",
        "False",
        "Items",
        "Failed",
        "Unscored",
    ]
    note = (
        "The share of the best Sharpe ratio, with its 95% interval; mean true and claimed Sharpe ratios, and "
        "the mean absolute error; false discoveries."
    )
    return Table(headers, rows, note)
