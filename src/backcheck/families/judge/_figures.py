"""Reports how often each judge model is wrong about code, overall and for each kind of mutant.

A mutant is a right solution with one deliberate mistake. An entrant is one judge in one run.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from backcheck.benchmark import Entrant, Section, Standing, Table, percent
from backcheck.families.judge._cases import Judgement
from backcheck.stats.ranking import ranking
from backcheck.stats.rates import Rate, rate


class JudgeStanding(Standing):
    """One judge's row in the report."""

    false_accepts: Rate | None
    """The fraction of wrong answers that the judge accepted."""
    false_rejects: Rate | None
    """The fraction of right answers that the judge rejected."""
    false_accepts_by_mutation: dict[str, Rate]

    @property
    def total_error(self) -> float:
        """Return the sum of both error rates. A missing rate counts as 1, the worst value."""
        return sum(error.value if error else 1 for error in (self.false_accepts, self.false_rejects))


def judge_section(entrants: Sequence[Entrant[Judgement]]) -> Section:
    """Return the family's section, with the most accurate judge first."""
    standings = sorted(map(_standing, entrants), key=lambda judge: judge.total_error)
    table = Table(
        ["Judge", "False accepts", "False rejects", "Items", "Unscored"],
        [
            [
                judge.label,
                percent(judge.false_accepts),
                percent(judge.false_rejects),
                judge.items,
                judge.unscored,
            ]
            for judge in standings
        ],
        "Share of wrong answers accepted and right ones rejected, with its 95% interval.",
    )
    return Section(
        standings=standings,
        ranking=ranking(entrants),
        tables=[table],
        template=Path(__file__).with_name("templates") / "judge.html",
        page=lambda: {"judgements": {entrant.label: entrant.results for entrant in entrants}},
    )


def _standing(entrant: Entrant[Judgement]) -> JudgeStanding:
    wrong = [result for result in entrant.results if not result.faithful]
    kinds = sorted({result.mutation for result in wrong if result.mutation})
    return JudgeStanding(
        **entrant.standing(),
        false_accepts=_error_rate(wrong),
        false_rejects=_error_rate(result for result in entrant.results if result.faithful),
        false_accepts_by_mutation={
            kind: error_rate
            for kind in kinds
            if (error_rate := _error_rate(result for result in wrong if result.mutation == kind))
        },
    )


def _error_rate(judgements: Iterable[Judgement]) -> Rate | None:
    """Return the fraction of judgements that are wrong.

    Errors are averaged within each task first, since the mutants of one task are not independent.
    """
    errors = defaultdict(list)
    for result in judgements:
        if result.passed is not None:
            errors[result.task_id].append(not result.passed)
    return rate([fmean(task_errors) for task_errors in errors.values()])
