"""How much of the edge each entrant captured, how far its claims were off, and what it found falsely."""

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
    share: Rate | None
    share_by_level: dict[str, Rate]
    true_sharpe: float | None
    claimed_sharpe: float | None
    claim_error: float | None
    """The mean absolute one. It and the two above are of the answers that ran without look-ahead."""
    discoveries: int
    false_discoveries: int


def with_own_figures(section: Section, entrants: Sequence[_Entrant]) -> Section:
    """`section` is what any family of tasks has."""
    by_label = {each.label: each for each in entrants}
    claims = {each.label: _claims(by_label[each.label]) for each in section.standings}
    standings = [
        ResearchStanding(**dict(each), **_figures(by_label[each.label], claims[each.label]))
        for each in section.standings
    ]
    shares = {each.label: each.share_by_level for each in standings}
    return replace(
        section,
        standings=standings,
        tables=[_table(standings)],
        template=Path(__file__).with_name("templates") / "research.html",
        page=lambda: {
            **section.page(),
            "levels": sorted({level for each in shares.values() for level in each}),
            "pass_mark": PASS_MARK,
            "claims_chart": claims_chart(claims),
            "levels_chart": levels_chart(shares),
        },
    )


def _claims(entrant: _Entrant) -> list[tuple[float, float]]:
    """The true and the claimed Sharpe ratio of each answer that was scored on them."""
    verdicts = (each.model_extra or {} for each in entrant.results)
    return [
        (each["true_sharpe"], each["claimed_sharpe"])
        for each in verdicts
        if each.get("claim_error") is not None
    ]


def _figures(entrant: _Entrant, claims: Sequence[tuple[float, float]]) -> dict[str, Any]:
    levels = sorted(entrant.by("level").items())
    return {
        "share": _mean(entrant, "share"),
        "share_by_level": {level: rate for level, each in levels if (rate := _mean(each, "share"))},
        "true_sharpe": fmean(true for true, _ in claims) if claims else None,
        "claimed_sharpe": fmean(claimed for _, claimed in claims) if claims else None,
        "claim_error": fmean(abs(claimed - true) for true, claimed in claims) if claims else None,
        **{
            name: sum(map(sum, entrant.outcomes(name).values()))
            for name in ("discoveries", "false_discoveries")
        },
    }


def _mean(entrant: _Entrant, measure: str) -> Rate | None:
    """Of a measure that lies from 0 to 1."""
    rate = mean_interval(entrant.shares(measure))
    return rate and rate.model_copy(update={"low": max(rate.low, 0.0), "high": min(rate.high, 1.0)})


def _table(standings: Sequence[ResearchStanding]) -> Table:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:z.2f}"

    rows = [
        [
            each.label,
            number(each.mean_reward),
            percent(each.share),
            *map(number, (each.true_sharpe, each.claimed_sharpe, each.claim_error)),
            f"{each.false_discoveries} of {each.discoveries}",
            each.items,
            each.cut_off + sum(each.failures.values()),
            each.unscored,
        ]
        for each in standings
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
