"""Summarises a research run: each entrant's share of the edge, claim errors and false discoveries."""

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
    """Add the research figures to the report `section` that every task family has."""
    by_label = {entrant.label: entrant for entrant in entrants}
    claims = {standing.label: _claims(by_label[standing.label]) for standing in section.standings}
    standings = [
        ResearchStanding(**dict(standing), **_figures(by_label[standing.label], claims[standing.label]))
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
    verdicts = (result.model_extra or {} for result in entrant.results)
    return [
        (verdict["true_sharpe"], verdict["claimed_sharpe"])
        for verdict in verdicts
        if verdict.get("claim_error") is not None
    ]


def _figures(entrant: _Entrant, claims: Sequence[tuple[float, float]]) -> dict[str, Any]:
    levels = sorted(entrant.by("level").items())
    return {
        "share": _mean(entrant, "share"),
        "share_by_level": {level: rate for level, group in levels if (rate := _mean(group, "share"))},
        "true_sharpe": fmean(true for true, _ in claims) if claims else None,
        "claimed_sharpe": fmean(claimed for _, claimed in claims) if claims else None,
        "claim_error": fmean(abs(claimed - true) for true, claimed in claims) if claims else None,
        **{
            name: sum(map(sum, entrant.outcomes(name).values()))
            for name in ("discoveries", "false_discoveries")
        },
    }


def _mean(entrant: _Entrant, measure: str) -> Rate | None:
    """Return the mean of a measure that lies from 0 to 1, with its interval clipped to that range."""
    rate = mean_interval(entrant.shares(measure))
    if rate is None:
        return None
    return rate.model_copy(update={"low": max(rate.low, 0.0), "high": min(rate.high, 1.0)})


def _table(standings: Sequence[ResearchStanding]) -> Table:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:z.2f}"

    rows = [
        [
            standing.label,
            number(standing.mean_reward),
            percent(standing.share),
            *map(number, (standing.true_sharpe, standing.claimed_sharpe, standing.claim_error)),
            f"{standing.false_discoveries} of {standing.discoveries}",
            standing.items,
            standing.cut_off + sum(standing.failures.values()),
            standing.unscored,
        ]
        for standing in standings
    ]
    heads = [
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
    return Table(heads, rows, note)
