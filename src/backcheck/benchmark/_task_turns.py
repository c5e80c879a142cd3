"""Gives the views of a task family's results that its report needs: by turn, by group, and without a judge.

A stored result holds the verdict on an entrant's last reply, and the history of all its turns.
"""

from dataclasses import replace
from statistics import fmean
from typing import TypeAlias

from backcheck.benchmark._entrants import Entrant, grouped
from backcheck.benchmark._task_results import TaskResult
from backcheck.benchmark._verdict import Verdict
from backcheck.stats.rates import pass_at

TaskEntrant: TypeAlias = Entrant[TaskResult]

BREAKDOWN_FIELDS = ("level", "difficulty", "source", "timeframe", "voice")
_GROUP_ORDER = {name: position for position, name in enumerate(["easy", "medium", "hard", *"12345"])}


def could_pass(entrant: TaskEntrant) -> bool:
    """Return False if the entrant had only open-ended tasks, and no judge."""
    return bool(entrant.info.judge) or any(result.generated for result in entrant.results)


def with_passes_counted(entrant: TaskEntrant) -> TaskEntrant:
    """Return the entrant with `passed` and `paper_passed` as a report counts them.

    Without a judge, an answer to an open-ended task can fail but can never pass, so such tasks are left out.
    For `paper_passed`, as in QuantCode-Bench, the judge alone decides, even if the answer looks ahead.
    """

    def counted(result: TaskResult) -> TaskResult:
        passed = result.passed if entrant.info.judge or result.generated else None
        paper_passed = passed if result.judged is None else result.judged
        return result.model_copy(update={"passed": passed, "paper_passed": paper_passed})

    return replace(entrant, results=[counted(result) for result in entrant.results])


def at_first_turn(entrant: TaskEntrant) -> TaskEntrant:
    """Return the entrant as it stood after its first reply to each task."""

    def first(result: TaskResult) -> TaskResult:
        if not result.history:
            return result
        verdict = result.history[0].verdict or Verdict(task_id=result.task_id)
        # An error in a later turn takes nothing away from the first one.
        is_unscored = result.unscored and not verdict.failure
        return result.model_copy(update={**dict(verdict), "unscored": is_unscored})

    return with_passes_counted(replace(entrant, results=[first(result) for result in entrant.results]))


def success_by_turn(entrant: TaskEntrant, stage: str) -> list[float]:
    """Return the fraction of the tasks that had passed `stage` by each turn."""
    known = (result for result in entrant.results if getattr(result, stage) is not None)
    tasks = list(grouped(known, lambda result: str(result.item)).values())
    if not tasks:
        return []
    return [
        fmean(fmean(getattr(result, stage) and result.turns <= turn for result in epochs) for epochs in tasks)
        for turn in range(1, entrant.info.turns + 1)
    ]


def pass_at_k(entrant: TaskEntrant, stage: str) -> dict[int, float]:
    """Return, for each k, the chance that one of k epochs of a task passes `stage`."""
    outcomes = list(entrant.outcomes(stage).values())
    return {
        k: fmean(pass_at(k, epochs) for epochs in with_k_epochs)
        for k in range(1, entrant.info.epochs + 1)
        if (with_k_epochs := [epochs for epochs in outcomes if len(epochs) >= k])
    }


def groups_of(entrant: TaskEntrant, field: str) -> dict[str, TaskEntrant]:
    """Split an entrant's results by `field`.

    Difficulties and levels are sorted from easy to hard, and other groups from large to small.
    """
    groups = entrant.by(field)
    names = sorted(
        groups, key=lambda name: (_GROUP_ORDER.get(name, len(_GROUP_ORDER)), -len(groups[name].results), name)
    )
    return {name: groups[name] for name in names}
