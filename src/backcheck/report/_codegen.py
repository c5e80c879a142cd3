"""How far each model's strategies get, and how the models compare."""

from collections import Counter
from itertools import combinations
from statistics import fmean
from typing import TypeAlias

from pydantic import BaseModel

from backcheck.families.codegen import Result
from backcheck.report._entrants import Entrant, grouped
from backcheck.report._run import RunInfo
from backcheck.report._statistics import Rate, paired_difference, pass_at, rate, sign_test
from backcheck.runs import Usage

STAGES = ("compiled", "ran", "traded", "passed")
_GROUPINGS = ("difficulty", "source", "timeframe")

Funnel: TypeAlias = dict[str, Rate | None]
"""A rate for each stage, over the tasks where that stage is known; None where it is known for none."""


class ModelSummary(BaseModel):
    label: str
    model: str
    run: str
    suite: str = "codegen"
    judge: str | None
    success_stage: str
    """The last stage that was checked. Success by turn and pass@k count this one."""
    items: int
    generated_items: int
    unscored: int
    unscored_reasons: dict[str, int]
    stages: Funnel
    paper_passed: Rate | None
    """As the last stage, but with the judge's verdict standing for answers that peek."""
    mean_reward: float | None
    by: dict[str, dict[str, Funnel]]
    success_by_turn: list[float]
    pass_at_k: dict[int, float]
    failures: dict[str, int]
    """Kinds of wrong last replies. Those cut off are counted in `cut_off` instead."""
    cut_off: int
    replies_cut_off: int
    usage: Usage
    judge_usage: Usage
    grading_seconds: float
    cost: float | None
    judge_cost: float | None


class Comparison(BaseModel):
    """`first` minus `second`, on the tasks that both had with the same prompt and bars."""

    first: str
    second: str
    stage: str
    difference: Rate
    wins: int
    losses: int
    p_value: float


def summarise_codegen(everyone: list[Entrant[Result]]) -> tuple[list[ModelSummary], list[Comparison]]:
    """The models, best first, and each pair of them."""
    ranked = [(entrant, _summarise_model(entrant)) for entrant in everyone]
    stage = _last_stage(*everyone)
    ranked.sort(
        key=lambda pair: [_value(pair[1].stages[each]) for each in (stage, "traded", "ran", "compiled")],
        reverse=True,
    )
    pairs = combinations([entrant for entrant, _ in ranked], 2)
    return [summary for _, summary in ranked], [found for pair in pairs if (found := _compare(*pair))]


def _last_stage(*group: Entrant[Result]) -> str:
    """The last stage that was checked for every item of them all."""
    is_checked = all(each.info.judge or result.generated for each in group for result in each.results)
    return "passed" if is_checked else "traded"


def _value(found: Rate | None) -> float:
    return found.value if found else -1


def _outcomes(results: list[Result], stage: str) -> dict[str, list[bool]]:
    """For each task, the stage's outcome in each epoch in which it is known."""
    known = (result for result in results if getattr(result, stage) is not None)
    tasks = grouped(known, lambda result: f"{result.item}/{result.fingerprint}")
    return {task: [getattr(result, stage) for result in epochs] for task, epochs in tasks.items()}


def _funnel(results: list[Result], info: RunInfo) -> Funnel:
    checked = [result for result in results if info.judge or result.generated]
    return {
        stage: rate(
            [fmean(epochs) for epochs in _outcomes(checked if stage == "passed" else results, stage).values()]
        )
        for stage in STAGES
    }


def _summarise_model(entrant: Entrant[Result]) -> ModelSummary:
    info, results = entrant.info, entrant.results
    stage = _last_stage(entrant)
    rewards = [result.reward for result in results if result.reward is not None]
    outcomes = list(_outcomes(results, stage).values())
    turns = [turn for result in results for turn in result.history]
    usage = sum((turn.usage for turn in turns), Usage())
    judge_usage = sum((turn.judge_usage for turn in turns), Usage())
    price, judge_price = info.prices.get(results[0].model), info.prices.get(info.judge or "")
    failures = Counter(result.failure for result in results if result.failure)
    cut_off = failures.pop("cut_off", 0)
    unscored = Counter(result.detail.removeprefix("Unscored: ") for result in results if result.unscored)
    return ModelSummary(
        label=entrant.label,
        model=results[0].model,
        run=info.name,
        judge=info.judge,
        success_stage=stage,
        items=len(results),
        generated_items=sum(result.generated for result in results),
        mean_reward=fmean(rewards) if rewards else None,
        unscored=unscored.total(),
        unscored_reasons=dict(unscored.most_common()),
        stages=_funnel(results, info),
        paper_passed=_funnel(list(map(_as_the_paper_has_it, results)), info)["passed"],
        by={field: _breakdown(results, info, field) for field in _GROUPINGS},
        success_by_turn=_success_by_turn(results, stage, info.turns),
        pass_at_k={
            k: fmean(pass_at(k, epochs) for epochs in enough)
            for k in range(1, info.epochs + 1)
            if (enough := [epochs for epochs in outcomes if len(epochs) >= k])
        },
        failures=dict(failures.most_common()),
        cut_off=cut_off,
        replies_cut_off=sum(turn.cut_off for turn in turns),
        usage=usage,
        judge_usage=judge_usage,
        grading_seconds=sum(turn.grading_seconds for turn in turns),
        cost=price.of(usage) if price else None,
        judge_cost=judge_price.of(judge_usage) if judge_price else None,
    )


def _as_the_paper_has_it(result: Result) -> Result:
    return result if result.judged is None else result.model_copy(update={"passed": result.judged})


def _breakdown(results: list[Result], info: RunInfo, field: str) -> dict[str, Funnel]:
    groups = grouped(results, lambda result: getattr(result, field))
    order = {"easy": 0, "medium": 1, "hard": 2}
    names = sorted(groups, key=lambda name: (order.get(name, 3), -len(groups[name]), name))
    return {name: _funnel(groups[name], info) for name in names}


def _success_by_turn(results: list[Result], stage: str, turns: int) -> list[float]:
    known = (result for result in results if getattr(result, stage) is not None)
    tasks = list(grouped(known, lambda result: str(result.item)).values())
    return [
        fmean(fmean(getattr(result, stage) and result.turns <= turn for result in epochs) for epochs in tasks)
        for turn in range(1, turns + 1)
        if tasks
    ]


def _compare(first: Entrant[Result], second: Entrant[Result]) -> Comparison | None:
    stage = _last_stage(first, second)
    ours, theirs = _outcomes(first.results, stage), _outcomes(second.results, stage)
    differences = [fmean(ours[task]) - fmean(theirs[task]) for task in ours if task in theirs]
    if not differences:
        return None
    wins, losses = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    return Comparison(
        first=first.label,
        second=second.label,
        stage=stage,
        difference=paired_difference(differences),
        wins=wins,
        losses=losses,
        p_value=sign_test(wins, losses),
    )
