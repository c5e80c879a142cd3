"""How often each judge is wrong, and about what."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from backcheck.benchmark import Entrant, Rate, Section, Standing, Table, percent, ranking, rate
from backcheck.families.judge._cases import Judgement


class JudgeStanding(Standing):
    false_accepts: Rate | None
    """The share of wrong answers that it accepted."""
    false_rejects: Rate | None
    """The share of right answers that it rejected."""
    false_accepts_by_mutation: dict[str, Rate]

    @property
    def errors(self) -> float:
        return sum(each.value if each else 1 for each in (self.false_accepts, self.false_rejects))


def judge_section(entrants: Sequence[Entrant[Judgement]]) -> Section:
    """Fewest errors first."""
    standings = sorted(map(_standing, entrants), key=lambda each: each.errors)
    table = Table(
        ["Judge", "False accepts", "False rejects", "Items", "Unscored"],
        [
            [each.label, percent(each.false_accepts), percent(each.false_rejects), each.items, each.unscored]
            for each in standings
        ],
        "Share of wrong answers accepted and right ones rejected, with its 95% interval.",
    )
    return Section(
        standings=standings,
        ranking=ranking(entrants),
        tables=[table],
        template=Path(__file__).with_name("templates") / "judge.html",
        page=lambda: {"judgements": {each.label: each.results for each in entrants}},
    )


def _standing(entrant: Entrant[Judgement]) -> JudgeStanding:
    wrong = [each for each in entrant.results if not each.faithful]
    kinds = sorted({each.mutation for each in wrong if each.mutation})
    return JudgeStanding(
        **entrant.standing(),
        false_accepts=_error_rate(wrong),
        false_rejects=_error_rate(each for each in entrant.results if each.faithful),
        false_accepts_by_mutation={
            kind: found
            for kind in kinds
            if (found := _error_rate(each for each in wrong if each.mutation == kind))
        },
    )


def _error_rate(judgements: Iterable[Judgement]) -> Rate | None:
    """Over tasks, since the mutants of one task are not independent."""
    errors = defaultdict(list)
    for each in judgements:
        if each.passed is not None:
            errors[each.task_id].append(not each.passed)
    return rate([fmean(task) for task in errors.values()])
