"""Defines the `research` task family, in which a model looks for trading edges in simulated markets.

The model returns portfolio weights and the Sharpe ratio that it expects. The answer is graded on later bars,
which are hidden from the model. This module plugs these tasks into Backcheck's evaluation and training code.
The base classes, `TaskFamily` and `TaskHooks`, document the methods.
"""

import json
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from backcheck.benchmark import Entrant, Grading, Row, Section, Task, TaskFamily, TaskResult, Verdict
from backcheck.families.research._answer_key import SUITE, VERSION, AnswerKey
from backcheck.families.research._baselines import BASELINES, informed_solution
from backcheck.families.research._figures import with_research_figures
from backcheck.families.research._generation import generate_key
from backcheck.families.research._grading import fingerprint, grade
from backcheck.families.research._practice import practise
from backcheck.families.research._prompts import public_files, task_text
from backcheck.families.research._running import is_answer
from backcheck.grammars.single import Split
from backcheck.replies import fenced

# A row's ground truth begins with this field. The rows of version 1 lack it, and keep their one-turn reward.
_EPISODE_MARK = {"needs_episode": True}


class ResearchTask(Task):
    answer_key: AnswerKey


class Research(TaskFamily[ResearchTask]):
    """Generates and grades research tasks, and reports on their results."""

    name = "research"
    title = "Finding edges"
    measure = "reward"
    task = ResearchTask
    generator = SUITE
    version = VERSION
    corpus_facts = (
        "Simulated markets with planted edges and decoys. An answer is graded by its true Sharpe ratio on "
        "hidden bars, and by how near its claim is to that. The ground truth holds the markets' seeds and "
        "effects, and the splits share no market.\n\nEvery row is an episode, to be played with "
        "`backcheck.episodes`: its bars are files in the model's workspace, and its prompt only says what to "
        "do with them. The reward functions refuse it in a single turn. No row has a reference, since ours "
        "is told the effects' forms, and would teach a model to claim what it has not found."
    )
    teaches_reference = False
    episodes_only = True
    baselines: Mapping[str, str] = {
        f"baseline/{name.replace('_', '-')}": fenced(code) for name, code in BASELINES.items()
    }
    stages: Mapping[str, str] = {"compiled": "Compiles", "ran": "Runs", "passed": "Passes"}

    def generate(self, seed: int, index: int, level: int, split: Split) -> ResearchTask:
        key = generate_key(seed, index, level, split)
        return ResearchTask(
            id=f"{index:04}-{fingerprint(key)[:6]}",
            description=task_text(level),
            source="generated",
            answer_key=key,
        )

    def grade(self, task: ResearchTask, reply: str, grading: Grading) -> Verdict:
        return grade(task.answer_key, reply, grading.engine, task_id=task.id, lookahead=grading.lookahead)

    def reference(self, task: ResearchTask) -> str:
        return fenced(informed_solution(task.answer_key))

    def files(self, task: ResearchTask, grading: Grading) -> Mapping[str, str]:
        return public_files(task.answer_key)

    def practice(self, task: ResearchTask, reply: str, grading: Grading) -> str:
        return practise(task.answer_key, reply, grading.engine)

    def is_answer(self, reply: str) -> bool:
        return is_answer(reply)

    def fingerprint(self, task: ResearchTask, grading: Grading) -> str:
        return fingerprint(task.answer_key)

    def settings(self, tasks: Sequence[ResearchTask]) -> dict[str, JsonValue]:
        versions = {f"{task.answer_key.suite} version {task.answer_key.version}" for task in tasks}
        return {"research_suite": ", ".join(sorted(versions))}

    def section(self, entrants: Sequence[Entrant[TaskResult]]) -> Section:
        return with_research_figures(super().section(entrants), entrants)

    @property
    def corpus_version(self) -> int:
        return VERSION + 1  # The rows became episodes while the tasks stayed the same.

    def needs_episode(self, ground_truth: str) -> bool:
        return json.dumps(_EPISODE_MARK).strip("{}") in ground_truth

    def row(self, task: ResearchTask) -> Row:
        key = task.answer_key
        fields = {
            "ground_truth": json.dumps(_EPISODE_MARK | key.model_dump(mode="json")),
            "markets": [str(market.seed) for market in key.markets],
        }
        episode = task.model_copy(update={"description": task_text(key.level, is_episode=True)})
        return super().row(episode).model_copy(update=fields)

    def task_from_ground_truth(self, ground_truth: str) -> ResearchTask:
        key = AnswerKey.model_validate_json(ground_truth)
        return ResearchTask(id="row", description=task_text(key.level), answer_key=key)


RESEARCH = Research()
