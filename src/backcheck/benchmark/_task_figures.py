"""How far each entrant's answers to a family's tasks get, and how the entrants compare."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeAlias

from backcheck.benchmark._entrants import Entrant, Standing, grouped, percent
from backcheck.benchmark._ranking import ranking
from backcheck.benchmark._section import Section, Table
from backcheck.benchmark._task_results import TaskResult
from backcheck.stats.rates import Rate, pass_at, rate
from backcheck.storage import Usage

if TYPE_CHECKING:
    from backcheck.benchmark._task_family import TaskFamily

TEMPLATES = Path(__file__).with_name("templates")
"""Any family's templates may include these."""
_GROUPINGS = ("level", "difficulty", "source", "timeframe")
_ORDER = {name: place for place, name in enumerate(["easy", "medium", "hard", *"12345"])}

_Entrant: TypeAlias = Entrant[TaskResult]
Funnel: TypeAlias = dict[str, Rate | None]
"""A rate for each stage, over the tasks where that stage is known; None where it is known for none."""


class TaskStanding(Standing):
    judge: str | None
    success_stage: str
    """The last stage that was checked. Success by turn and pass@k count this one."""
    generated_items: int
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
    judge_usage: Usage
    grading_seconds: float
    judge_cost: float | None


def task_section(family: "TaskFamily[Any]", entrants: Sequence[_Entrant]) -> Section:
    """Best first."""
    stages, entrants, shown = dict(family.stages), list(map(_checked, entrants)), entrants
    order = [_measure(family.measure, *entrants), *[each for each in reversed(stages) if each != "passed"]]
    ranked = sorted(
        entrants, key=lambda each: [fmean(each.shares(name) or [-1]) for name in order], reverse=True
    )
    standings = [_standing(each, list(stages)) for each in ranked]
    ranks = ranking(ranked, lambda group: _measure(family.measure, *group))
    if not all(generated := [result.generated for each in entrants for result in each.results]):
        stages["passed"] = "Passes" if any(generated) else "Judge"
    values = {
        "title": family.title or family.name.capitalize(),
        "stages": stages,
        "results": {each.label: each.results for each in shown},
    }
    return Section(
        standings=standings,
        # `summary.json` has always had these, as `comparisons`, for the family that it lists as `models`.
        figures={"comparisons": ranks.pairs} if family.listed_as == "models" else {},
        warnings=list(_warnings(entrants, standings)),
        tables=[_table(family.name.capitalize(), standings, stages)],
        ranking=ranks,
        template=TEMPLATES / "tasks.html",
        page=lambda: values,
    )


def _checked(entrant: _Entrant) -> _Entrant:
    """With no judge, an open-ended task can fail but never pass, so it is left out of that stage."""
    results = [
        each if entrant.info.judge or each.generated else each.model_copy(update={"passed": None})
        for each in entrant.results
    ]
    return replace(entrant, results=results)


def _measure(usual: str, *group: _Entrant) -> str:
    """The last stage that was checked for all of these, on at least some of their tasks."""
    is_checked = all(each.info.judge or any(result.generated for result in each.results) for each in group)
    return usual if is_checked else "traded"


def _funnel(entrant: _Entrant, stages: Sequence[str]) -> Funnel:
    return {stage: rate(entrant.shares(stage)) for stage in stages}


def _standing(entrant: _Entrant, stages: Sequence[str]) -> TaskStanding:
    info, results, stage = entrant.info, entrant.results, _measure("passed", entrant)
    rewards = [result.reward for result in results if result.reward is not None]
    outcomes = list(entrant.outcomes(stage).values())
    turns = [turn for result in results for turn in result.history]
    judge_usage = sum((turn.judge_usage for turn in turns), Usage())
    failures = Counter(result.failure for result in results if result.failure)
    cut_off = failures.pop("cut_off", 0)
    as_the_paper_has_it = [
        each if each.judged is None else each.model_copy(update={"passed": each.judged}) for each in results
    ]
    return TaskStanding(
        **entrant.standing(),
        judge=info.judge,
        success_stage=stage,
        generated_items=sum(result.generated for result in results),
        mean_reward=fmean(rewards) if rewards else None,
        stages=_funnel(entrant, stages),
        paper_passed=_funnel(replace(entrant, results=as_the_paper_has_it), ["passed"])["passed"],
        by={name: _breakdown(entrant.by(name), stages) for name in _GROUPINGS},
        success_by_turn=_success_by_turn(results, stage, info.turns),
        pass_at_k={
            k: fmean(pass_at(k, epochs) for epochs in enough)
            for k in range(1, info.epochs + 1)
            if (enough := [epochs for epochs in outcomes if len(epochs) >= k])
        },
        failures=dict(failures.most_common()),
        cut_off=cut_off,
        replies_cut_off=sum(turn.cut_off for turn in turns),
        judge_usage=judge_usage,
        grading_seconds=sum(turn.grading_seconds for turn in turns),
        judge_cost=info.cost(info.judge, judge_usage),
    )


def _breakdown(groups: dict[str, _Entrant], stages: Sequence[str]) -> dict[str, Funnel]:
    names = sorted(groups, key=lambda name: (_ORDER.get(name, len(_ORDER)), -len(groups[name].results), name))
    return {name: _funnel(groups[name], stages) for name in names}


def _success_by_turn(results: Sequence[TaskResult], stage: str, turns: int) -> list[float]:
    known = (result for result in results if getattr(result, stage) is not None)
    tasks = list(grouped(known, lambda result: str(result.item)).values())
    return [
        fmean(fmean(getattr(result, stage) and result.turns <= turn for result in epochs) for epochs in tasks)
        for turn in range(1, turns + 1)
        if tasks
    ]


def _warnings(entrants: Sequence[_Entrant], standings: Sequence[TaskStanding]) -> Iterator[str]:
    if unchecked := [each.label for each in standings if each.success_stage != "passed"]:
        yield f"The ranking is by trading, not passing, since no task of {unchecked[0]} could pass."
    if any(not each.judge and each.generated_items < each.items for each in standings):
        yield (
            "Where no judge ran, nothing checked that a strategy matches its task: a stock template "
            "passes the first three stages."
        )
    for each in standings:
        if each.paper_passed and each.stages.get("passed") not in (None, each.paper_passed):
            yield (
                f"{each.label}: answers that peek at the future fail here. QuantCode-Bench has no such "
                f"check, and by its definition {each.paper_passed.value:.0%} pass the judge."
            )
        if each.model == each.judge:
            yield f"{each.label} judged its own answers, which tends to flatter them."
    if len({frozenset(result.fingerprint for result in each.results) for each in entrants}) > 1:
        yield "The entrants differ in tasks or bars. Only the paired differences compare like with like."
    for setting in ("judge", "turns"):
        if len({getattr(each.info, setting) for each in entrants}) > 1:
            yield f"The runs differ in their {setting}."


def _table(name: str, standings: Sequence[TaskStanding], stages: dict[str, str]) -> Table:
    def cell(each: TaskStanding, stage: str) -> str:
        is_checked = stage != "passed" or each.judge or each.generated_items
        found, first = each.stages[stage], next(iter(each.stages.values()))
        fewer = f" of {found.tasks}" if found and first and found.tasks < first.tasks else ""
        return percent(found) + fewer if is_checked else "not run"

    rows = [
        [
            each.label,
            *(cell(each, stage) for stage in stages),
            "-" if each.mean_reward is None else f"{each.mean_reward:.2f}",
            each.items,
            each.cut_off,
            each.unscored,
        ]
        for each in standings
    ]
    heads = [name, *stages.values(), "Reward", "Items", "Cut off", "Unscored"]
    return Table(heads, rows, "Share of tasks passing each stage, with its 95% interval.")
