"""Turns the results of a family of tasks into its section of a report.

An entrant is a model, agent or baseline under test, and its standing is its row of metrics. An answer goes
through stages, such as compiled, ran and passed, and a funnel is the pass rate at each stage. A generated
task is graded by running the answer. An answer to an open-ended task passes only if a judge model accepts it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from backcheck.benchmark._section import Section
from backcheck.benchmark._table import Line
from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._task_results import Funnel, TaskStanding
from backcheck.benchmark._task_tables import TaskTables
from backcheck.benchmark._task_turns import (
    BREAKDOWN_FIELDS,
    TaskEntrant,
    at_first_turn,
    could_pass,
    groups_of,
    pass_at_k,
    success_by_turn,
    with_passes_counted,
)
from backcheck.benchmark.cells import measure_cell, percent, score_text
from backcheck.stats.ranking import mean_score, ranking
from backcheck.stats.rates import rate
from backcheck.storage import Usage


def task_section(family: TaskHooks[Any], entrants: Sequence[TaskEntrant]) -> Section:
    """Return the family's section, with the best entrant first and those with too few scores last."""
    stages = dict(family.stages)
    earlier_stages = [stage for stage in reversed(stages) if stage != "passed"]

    def choose_measure(group: Sequence[TaskEntrant], default_measure: str = family.measure) -> str:
        """Return the field to rank `group` by, which is normally `default_measure`.

        An entrant with only open-ended tasks and no judge cannot pass any task. The last stage before
        `passed` is then used instead.
        """
        return default_measure if all(map(could_pass, group)) else next(iter(earlier_stages), default_measure)

    # An entrant with only some of the tasks gets no rank, and so has no say in what the others are ranked by.
    measure = choose_measure([entrant for entrant in entrants if not entrant.is_partial] or entrants)
    ranked = sorted(
        map(with_passes_counted, entrants),
        key=lambda entrant: [
            entrant.can_be_ranked,
            *(mean_score(entrant, name) for name in (measure, *earlier_stages)),
        ],
        reverse=True,
    )
    standings = [_standing(entrant, stages, choose_measure([entrant], "passed")) for entrant in ranked]
    is_generated = [result.generated for entrant in entrants for result in entrant.results]
    if not all(is_generated):
        stages["passed"] = "Passes" if any(is_generated) else "Judge"
    as_text = percent if measure in stages else score_text
    headline = stages.get(measure, measure.capitalize())
    return Section(
        title=family.title or family.name.capitalize(),
        entrants=ranked,
        standings=standings,
        warnings=[*family.warnings(standings), *_warnings(entrants, standings)],
        rankings=[ranking(ranked, measure, choose_measure)],
        headlines=[
            Line(entrant.label, {headline: measure_cell(entrant, measure, as_text)}) for entrant in ranked
        ],
        tables=TaskTables(ranked, standings, stages).all(measure),
        items_template=Path(__file__).with_name("templates") / "tasks_items.html",
    )


def _funnel(entrant: TaskEntrant, stages: Iterable[str]) -> Funnel:
    return {stage: rate(entrant.shares(stage)) for stage in stages}


def _failures(entrant: TaskEntrant) -> dict[str, int]:
    """Count the replies with each kind of failure, the commonest first."""
    return dict(Counter(result.failure for result in entrant.results if result.failure).most_common())


def _standing(entrant: TaskEntrant, stages: dict[str, str], success_stage: str) -> TaskStanding:
    info, results = entrant.info, entrant.results
    rewards = [result.reward for result in results if result.reward is not None]
    turns = [turn for result in results for turn in result.history]
    judge_usage = sum((turn.judge_usage for turn in turns), Usage())
    failures = _failures(entrant)
    cut_off = failures.pop("cut_off", 0)
    first_turn = at_first_turn(entrant)
    return TaskStanding(
        **entrant.standing(),
        judge=info.judge,
        success_stage=success_stage,
        generated_items=sum(result.generated for result in results),
        mean_reward=fmean(rewards) if rewards else None,
        stages=_funnel(entrant, stages),
        first_turn_stages=_funnel(first_turn, stages),
        paper_passed=rate(entrant.shares("paper_passed")),
        by={
            field: {name: _funnel(group, stages) for name, group in groups_of(entrant, field).items()}
            for field in BREAKDOWN_FIELDS
        },
        success_by_turn=success_by_turn(entrant, success_stage),
        pass_at_k=pass_at_k(entrant, success_stage),
        failures=failures,
        first_turn_failures=_failures(first_turn),
        cut_off=cut_off,
        replies_cut_off=sum(turn.cut_off for turn in turns),
        judge_usage=judge_usage,
        grading_seconds=sum(turn.grading_seconds for turn in turns),
        judge_cost=info.cost(info.judge, judge_usage),
    )


def _warnings(entrants: Sequence[TaskEntrant], standings: Sequence[TaskStanding]) -> Iterator[str]:
    for standing in standings:
        if standing.model == standing.judge:
            yield f"{standing.label} judged its own answers, which tends to flatter them."
    if len({frozenset(result.fingerprint for result in entrant.results) for entrant in entrants}) > 1:
        yield "The entrants differ in tasks or bars. Only the paired differences compare like with like."
    for setting in ("judge", "turns"):
        if len({getattr(entrant.info, setting) for entrant in entrants}) > 1:
            yield f"The runs differ in their {setting}."
