"""How often each judge is wrong, and about what."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean

from pydantic import BaseModel

from backcheck.families.codegen import Judgement
from backcheck.report._run import RunInfo
from backcheck.report._statistics import Rate, rate
from backcheck.runs import Usage


class JudgeSummary(BaseModel):
    label: str
    model: str
    run: str
    suite: str = "judge"
    items: int
    unscored: int
    unscored_reasons: dict[str, int]
    false_accepts: Rate | None
    """The share of wrong answers that it accepted."""
    false_rejects: Rate | None
    """The share of right answers that it rejected."""
    false_accepts_by_mutation: dict[str, Rate]
    usage: Usage
    cost: float | None

    @property
    def errors(self) -> float:
        return sum(each.value if each else 1 for each in (self.false_accepts, self.false_rejects))


def summarise_judge(label: str, info: RunInfo, judgements: list[Judgement]) -> JudgeSummary:
    wrong = [each for each in judgements if not each.faithful]
    kinds = sorted({each.mutation for each in wrong if each.mutation})
    unscored = Counter(each.detail.removeprefix("Unscored: ") for each in judgements if each.unscored)
    usage, price = sum((each.usage for each in judgements), Usage()), info.prices.get(judgements[0].model)
    return JudgeSummary(
        label=label,
        model=judgements[0].model,
        run=info.name,
        items=len(judgements),
        unscored=unscored.total(),
        unscored_reasons=dict(unscored.most_common()),
        false_accepts=_error_rate(wrong),
        false_rejects=_error_rate(each for each in judgements if each.faithful),
        false_accepts_by_mutation={
            kind: found
            for kind in kinds
            if (found := _error_rate(each for each in wrong if each.mutation == kind))
        },
        usage=usage,
        cost=price.of(usage) if price else None,
    )


def _error_rate(judgements: Iterable[Judgement]) -> Rate | None:
    """Over tasks, since the mutants of one task are not independent."""
    errors = defaultdict(list)
    for each in judgements:
        if each.passed is not None:
            errors[each.task_id].append(not each.passed)
    return rate([fmean(task) for task in errors.values()])
