"""Computes the research metrics of each entrant (a model or a baseline) for a run's report.

An answer's "share" is its true Sharpe ratio divided by the best achievable one. An answer makes a "discovery"
in each market that it trades, provided that it claims a Sharpe ratio above 0. The discovery is false if no
edge was planted in that market.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeAlias

from backcheck.benchmark import Cell, Chart, Entrant, Heading, Line, Section, Table, TaskResult, TaskStanding
from backcheck.benchmark.cells import EMPTY, count_cell, measure_cell, number_cell, score_text, tally_cell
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
    """Return the report `section` with the research metrics, tables and charts added."""
    entrant_by_label = {entrant.label: entrant for entrant in entrants}
    claims = {standing.label: _claims(entrant_by_label[standing.label]) for standing in section.standings}
    standings = [
        ResearchStanding(
            **dict(standing), **_standing_fields(entrant_by_label[standing.label], claims[standing.label])
        )
        for standing in section.standings
    ]
    shares = {
        standing.label: standing.share_by_level
        for standing in standings
        if not entrant_by_label[standing.label].has_many_unscored
    }
    stages, *breakdowns = section.tables
    stages_caption = f"{stages.caption} An answer passes with a reward of {PASS_MARK} or more."
    return replace(
        section,
        standings=standings,
        tables=[
            _edges_table(section.entrants, standings),
            _levels_table(section.entrants),
            replace(stages, caption=stages_caption),
            *breakdowns,
        ],
        charts=lambda: [
            Chart(
                "Claimed against true Sharpe ratio",
                "A point for each answer. Those in the shaded half claim too much.",
                claims_chart(claims),
            ),
            Chart(
                "Share captured, by level",
                "Entrants with many unscored tasks are left out.",
                levels_chart(shares),
            ),
        ],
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


def _share_cell(entrant: _Entrant) -> Cell:
    return measure_cell(entrant, "share", mean=_mean_with_interval(entrant, "share"))


def _failure_remarks(standing: ResearchStanding) -> list[str]:
    failed = standing.cut_off + sum(standing.failures.values())
    return [f"{failed} failed"] if failed else []


def _edges_table(entrants: Sequence[_Entrant], standings: Sequence[ResearchStanding]) -> Table:
    lines = [
        Line(
            entrant.label,
            {
                Heading("Reward"): measure_cell(entrant, "reward", score_text),
                Heading("Share"): _share_cell(entrant),
                Heading("True", "Sharpe ratio"): number_cell(standing.true_sharpe),
                Heading("Claimed", "Sharpe ratio"): number_cell(standing.claimed_sharpe),
                Heading("Claim error"): number_cell(standing.claim_error),
                Heading("False discoveries"): tally_cell(standing.false_discoveries, standing.discoveries),
                Heading("Items"): count_cell(standing.items),
            },
            remarks=_failure_remarks(standing),
        )
        for entrant, standing in zip(entrants, standings, strict=True)
    ]
    caption = (
        "Reward is the mean reward, from 0 to 1, and share is the share of the best Sharpe ratio that was "
        "captured, each with its 95% interval. An answer that fails or looks ahead has no share. The Sharpe "
        "ratios, and the absolute error of the claimed one, are means over the other answers. A discovery is "
        "a market that is traded under a positive claim, and is false if that market has no edge."
    )
    return Table("edges", "Share, claim error and false discoveries", caption, lines)


def _levels_table(entrants: Sequence[_Entrant]) -> Table:
    groups = {entrant.label: entrant.by("level") for entrant in entrants}
    levels = sorted({level for by_level in groups.values() for level in by_level})
    lines = [
        Line(
            label,
            {
                f"Level {level}": _share_cell(by_level[level]) if level in by_level else EMPTY
                for level in levels
            },
        )
        for label, by_level in groups.items()
    ]
    caption = "The share of the best Sharpe ratio that was captured at each level, with its 95% interval."
    return Table("share-by-level", "Share by level", caption, lines)
