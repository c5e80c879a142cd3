"""The family `codegen`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from backcheck.benchmark import Grading, Row, TaskFamily, Verdict
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import SUITE, VERSION, AnswerKey
from backcheck.families.codegen._baselines import REPLIES
from backcheck.families.codegen._generation import USUAL_LEVELS, generate_task
from backcheck.families.codegen._grader import Grader
from backcheck.families.codegen._judging import judge_prompt, with_judgement
from backcheck.families.codegen._prompts import SYSTEM_PROMPT, feedback, task_prompt
from backcheck.families.codegen._published import published_tasks
from backcheck.families.codegen._solutions import reference_solution, wrong_solutions
from backcheck.families.codegen._tasks import CodingTask
from backcheck.grammars.single import SPLITS_NOTE, Split, about

_STAGES = {"compiled": "Compiles", "ran": "Runs", "traded": "Trades", "passed": "Faithful"}


def _grader(grading: Grading) -> Grader:
    return Grader(grading.engine, grading.market, lookahead=grading.lookahead, explains=grading.explains)


class Codegen(TaskFamily[CodingTask]):
    name, title, listed_as = "codegen", "Writing strategies", "models"
    task, generator, version, levels = CodingTask, SUITE, VERSION, USUAL_LEVELS
    system_prompt = SYSTEM_PROMPT
    about = (
        "Strategies described in English, to be written for Backtrader. An answer is graded by its fills on "
        f"hidden markets. The ground truth holds the rules and those markets' seeds. {SPLITS_NOTE}"
    )
    baselines, stages = REPLIES, _STAGES

    def named_tasks(self, name: str) -> Path | str:
        examples = Path(__file__).with_name("examples.jsonl")
        return examples if name == "examples" else published_tasks() if name == "quantcode" else name

    def generate(self, seed: int, index: int, level: int, split: Split | None) -> CodingTask:
        return generate_task(seed, index, level, split)

    def grade(self, task: CodingTask, reply: str, grading: Grading) -> Verdict:
        return _grader(grading).execute(task, reply)

    def reference(self, task: CodingTask) -> str | None:
        return reference_solution(task.answer_key, task.level) if task.answer_key else task.reference

    def prompt(self, task: CodingTask, grading: Grading) -> str:
        return task_prompt(task, _grader(grading).bars(task))

    def files(self, task: CodingTask, grading: Grading) -> Mapping[str, str]:
        return {"bars.csv": _grader(grading).bars(task).frame.to_csv(index_label="date")}

    def practice(self, task: CodingTask, reply: str, grading: Grading) -> str:
        if failure := _grader(grading).practice(task, reply):
            return f"{Verdict(task_id=task.id).failing(failure).detail}\nHint: {failure.hint}"
        return "It runs and trades." if self.is_open_ended(task) else "The practice fills are right."

    def feedback(self, task: CodingTask, verdict: Verdict, grading: Grading) -> str:
        return feedback(verdict)

    def mutants(self, task: CodingTask, limit: int) -> Sequence[tuple[str, str]]:
        return wrong_solutions(task.answer_key, limit) if task.answer_key else []

    def fingerprint(self, task: CodingTask, grading: Grading) -> str:
        return _grader(grading).fingerprint(task)

    def check(self, tasks: Sequence[CodingTask], grading: Grading) -> Mapping[str, str]:
        return _grader(grading).check_bars(tasks)

    def described(self, task: CodingTask, grading: Grading) -> dict[str, JsonValue]:
        return {"timeframe": str(_grader(grading).bars(task).timeframe)}

    def settings(self, tasks: Sequence[CodingTask]) -> dict[str, JsonValue]:
        versions = {f"{key.suite} version {key.version}" for task in tasks if (key := task.answer_key)}
        return {"suite": ", ".join(sorted(versions)) or None, "cash": CASH, "commission": COMMISSION}

    def is_open_ended(self, task: CodingTask) -> bool:
        return not task.is_exact

    def reads_data(self, task: CodingTask) -> bool:
        return task.answer_key is None

    def judging(self, task: CodingTask, verdict: Verdict) -> tuple[str, Callable[[str], Verdict]] | None:
        prompt = judge_prompt(task, verdict) if verdict.needs_judge else ""
        return (prompt, partial(with_judgement, verdict, prompt)) if prompt else None

    def row(self, task: CodingTask) -> Row:
        key = task.answer_key
        assert key
        facts = about(key.rules) | {"markets": [str(market.seed) for market in key.hidden]}
        return (
            super()
            .row(task)
            .model_copy(update=facts | {"id": facts["rules_hash"], "ground_truth": key.model_dump_json()})
        )

    def task_in(self, ground_truth: str) -> CodingTask:
        return CodingTask(
            id="row", description="A corpus's row.", answer_key=AnswerKey.model_validate_json(ground_truth)
        )


CODEGEN = Codegen()
