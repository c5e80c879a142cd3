"""Turns the results of a family of tasks into its section of a report.

An entrant is a model, agent or baseline under test, and its standing is its row of metrics. An answer goes
through stages, such as compiled, ran and passed, and a funnel is the pass rate at each stage. A generated
task is graded by running the answer. An answer to an open-ended task passes only if a judge model accepts it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

from backcheck.benchmark._entrants import Entrant, grouped, percent
from backcheck.benchmark._section import Section, Table
from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._task_results import Funnel, TaskResult, TaskStanding
from backcheck.stats.ranking import mean_score, ranking
from backcheck.stats.rates import pass_at, rate
from backcheck.storage import Usage

TEMPLATES = Path(__file__).with_name("templates")
"""Any family's templates may include the templates in this folder."""
_BREAKDOWN_FIELDS = ("level", "difficulty", "source", "timeframe")
_LABEL_ORDER = {label: position for position, label in enumerate(["easy", "medium", "hard", *"12345"])}

_Entrant: TypeAlias = Entrant[TaskResult]


def task_section(family: TaskHooks[Any], entrants: Sequence[_Entrant]) -> Section:
    """Return the family's section, with the best entrant first."""
    stages = dict(family.stages)
    earlier_stages = [stage for stage in reversed(stages) if stage != "passed"]

    def choose_measure(group: Sequence[_Entrant], default_measure: str = family.measure) -> str:
        """Return the field to rank `group` by, which is normally `default_measure`.

        An entrant with only open-ended tasks and no judge cannot pass any task. The last stage before
        `passed` is then used instead.
        """
        return (
            default_measure if all(map(_could_pass, group)) else next(iter(earlier_stages), default_measure)
        )

    comparable = [_without_unjudged_passes(entrant) for entrant in entrants]
    sort_by = [choose_measure(comparable), *earlier_stages]
    ranked = sorted(
        comparable, key=lambda entrant: [mean_score(entrant, measure) for measure in sort_by], reverse=True
    )
    standings = [_standing(entrant, stages, choose_measure([entrant], "passed")) for entrant in ranked]
    is_generated = [result.generated for entrant in entrants for result in entrant.results]
    if not all(is_generated):
        stages["passed"] = "Passes" if any(is_generated) else "Judge"
    page = {
        "title": family.title or family.name.capitalize(),
        "stages": stages,
        "results": {entrant.label: entrant.results for entrant in entrants},
    }
    return Section(
        standings=standings,
        warnings=[*family.warnings(standings), *_warnings(entrants, standings)],
        tables=[_table(family.name.capitalize(), standings, stages)],
        ranking=ranking(ranked, choose_measure),
        template=TEMPLATES / "tasks.html",
        page=lambda: page,
    )


def _could_pass(entrant: _Entrant) -> bool:
    return bool(entrant.info.judge) or any(result.generated for result in entrant.results)


def _without_unjudged_passes(entrant: _Entrant) -> _Entrant:
    """Leave open-ended tasks out of `passed` if no judge ran.

    Without a judge, an answer to such a task can fail but can never pass.
    """
    results = [
        result if entrant.info.judge or result.generated else result.model_copy(update={"passed": None})
        for result in entrant.results
    ]
    return replace(entrant, results=results)


def _funnel(entrant: _Entrant, stages: Iterable[str]) -> Funnel:
    return {stage: rate(entrant.shares(stage)) for stage in stages}


def _standing(entrant: _Entrant, stages: dict[str, str], success_stage: str) -> TaskStanding:
    info, results = entrant.info, entrant.results
    rewards = [result.reward for result in results if result.reward is not None]
    outcomes = list(entrant.outcomes(success_stage).values())
    turns = [turn for result in results for turn in result.history]
    judge_usage = sum((turn.judge_usage for turn in turns), Usage())
    failures = Counter(result.failure for result in results if result.failure)
    cut_off = failures.pop("cut_off", 0)
    # The QuantCode-Bench paper lets the judge alone decide, even if the answer looks ahead.
    by_judge_alone = [
        result if result.judged is None else result.model_copy(update={"passed": result.judged})
        for result in results
    ]
    return TaskStanding(
        **entrant.standing(),
        judge=info.judge,
        success_stage=success_stage,
        generated_items=sum(result.generated for result in results),
        mean_reward=fmean(rewards) if rewards else None,
        stages=_funnel(entrant, stages),
        paper_passed=rate(replace(entrant, results=by_judge_alone).shares("passed")),
        by={field: _breakdown(entrant.by(field), stages) for field in _BREAKDOWN_FIELDS},
        success_by_turn=_success_by_turn(results, success_stage, info.turns),
        pass_at_k={
            k: fmean(pass_at(k, epochs) for epochs in with_k_epochs)
            for k in range(1, info.epochs + 1)
            if (with_k_epochs := [epochs for epochs in outcomes if len(epochs) >= k])
        },
        failures=dict(failures.most_common()),
        cut_off=cut_off,
        replies_cut_off=sum(turn.cut_off for turn in turns),
        judge_usage=judge_usage,
        grading_seconds=sum(turn.grading_seconds for turn in turns),
        judge_cost=info.cost(info.judge, judge_usage),
    )


def _breakdown(groups: dict[str, _Entrant], stages: dict[str, str]) -> dict[str, Funnel]:
    """Return each group's funnel.

    Difficulties and levels are sorted from easy to hard, and other groups from large to small.
    """
    labels = sorted(
        groups,
        key=lambda label: (_LABEL_ORDER.get(label, len(_LABEL_ORDER)), -len(groups[label].results), label),
    )
    return {label: _funnel(groups[label], stages) for label in labels}


def _success_by_turn(results: Sequence[TaskResult], stage: str, turns: int) -> list[float]:
    """Return the fraction of the tasks that had passed `stage` by each turn."""
    known = (result for result in results if getattr(result, stage) is not None)
    tasks = list(grouped(known, lambda result: str(result.item)).values())
    if not tasks:
        return []
    return [
        fmean(fmean(getattr(result, stage) and result.turns <= turn for result in epochs) for epochs in tasks)
        for turn in range(1, turns + 1)
    ]


def _warnings(entrants: Sequence[_Entrant], standings: Sequence[TaskStanding]) -> Iterator[str]:
    for standing in standings:
        if standing.model == standing.judge:
            yield f"{standing.label} judged its own answers, which tends to flatter them."
    if len({frozenset(result.fingerprint for result in entrant.results) for entrant in entrants}) > 1:
        yield "The entrants differ in tasks or bars. Only the paired differences compare like with like."
    for setting in ("judge", "turns"):
        if len({getattr(entrant.info, setting) for entrant in entrants}) > 1:
            yield f"The runs differ in their {setting}."


def _table(name: str, standings: Sequence[TaskStanding], stages: dict[str, str]) -> Table:
    rows = [
        [
            standing.label,
            *(_stage_cell(standing, stage) for stage in stages),
            "-" if standing.mean_reward is None else f"{standing.mean_reward:.2f}",
            standing.items,
            standing.cut_off,
            standing.unscored,
        ]
        for standing in standings
    ]
    heads = [name, *stages.values(), "Reward", "Items", "Cut off", "Unscored"]
    return Table(heads, rows, "Share of tasks passing each stage, with its 95% interval.")


def _stage_cell(standing: TaskStanding, stage: str) -> str:
    """Format a stage's pass rate.

    The number of tasks is added if this stage was checked on fewer tasks than the first stage was.
    """
    if stage == "passed" and not (standing.judge or standing.generated_items):
        return "not run"
    stage_rate, first_rate = standing.stages[stage], next(iter(standing.stages.values()))
    if stage_rate and first_rate and stage_rate.tasks < first_rate.tasks:
        return f"{percent(stage_rate)} of {stage_rate.tasks}"
    return percent(stage_rate)
