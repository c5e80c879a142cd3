"""Defines the `research` task family, in which a model looks for trading edges in simulated markets.

The model returns portfolio weights and the Sharpe ratio that it expects. The answer is graded on later bars,
which are hidden from the model. This module plugs these tasks into Backcheck's evaluation and training code.
The base classes, `TaskFamily` and `TaskHooks`, document the methods.
"""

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
        "effects, and the splits share no market.\n\nA row holds no bars, and all rows of a level have the "
        "same prompt. In a single turn, a row therefore asks for a program that does the research itself, "
        "inside `weights`, and each row tries that program on other markets. To train a model that looks at "
        "the bars, use episodes. Do not fine-tune on the references: each is told its effects' forms, which "
        "the prompt does not give, so it would teach a model to claim what it has not found."
    )
    baselines: Mapping[str, str] = {
        f"baseline/{name.replace('_', '-')}": fenced(code) for name, code in BASELINES.items()
    }
    stages: Mapping[str, str] = {"compiled": "Compiles", "ran": "Runs", "passed": "Passes"}

    def generate(self, seed: int, index: int, level: int, split: Split | None) -> ResearchTask:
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

    def row(self, task: ResearchTask) -> Row:
        key = task.answer_key
        fields = {
            "ground_truth": key.model_dump_json(),
            "markets": [str(market.seed) for market in key.markets],
        }
        return super().row(task).model_copy(update=fields)

    def task_from_ground_truth(self, ground_truth: str) -> ResearchTask:
        key = AnswerKey.model_validate_json(ground_truth)
        return ResearchTask(id="row", description=task_text(key.level), answer_key=key)


RESEARCH = Research()
