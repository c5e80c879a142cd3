"""The family `portfolio`."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from backcheck.benchmark import Grading, Row, TaskFamily, Verdict
from backcheck.families.codegen import CODEGEN, feedback
from backcheck.families.portfolio._answer_key import SUITE, VERSION, PortfolioTask
from backcheck.families.portfolio._generation import generate
from backcheck.families.portfolio._grading import grade, practice
from backcheck.families.portfolio._prompts import SYSTEM_PROMPT, public_files
from backcheck.families.portfolio._solutions import BASELINES, reference_solution, wrong_solutions
from backcheck.grammars.portfolio._sampler import LEVELS
from backcheck.grammars.single import Split, rules_hash


class Portfolio(TaskFamily[PortfolioTask]):
    name, title = "portfolio", "Running portfolios"
    task, generator, version, levels = PortfolioTask, SUITE, VERSION, LEVELS
    system_prompt = SYSTEM_PROMPT
    about = (
        "Funds' rule books over 3 to 20 stocks, to be written for Backtrader. An answer is graded by its "
        "fills on hidden markets. The ground truth holds the rules and those markets' seeds. A rule book's "
        "split depends only on how it scores and picks stocks, so no such idea is in both."
    )
    baselines, stages = BASELINES, CODEGEN.stages

    def generate(self, seed: int, index: int, level: int, split: Split | None) -> PortfolioTask:
        return generate(seed, index, level, split)

    def grade(self, task: PortfolioTask, reply: str, grading: Grading) -> Verdict:
        return grade(task, reply, grading)

    def reference(self, task: PortfolioTask) -> str:
        return reference_solution(task.answer_key)

    def files(self, task: PortfolioTask, grading: Grading) -> Mapping[str, str]:
        return public_files(task.answer_key)

    def practice(self, task: PortfolioTask, reply: str, grading: Grading) -> str:
        return practice(task, reply, grading.engine)

    def feedback(self, task: PortfolioTask, verdict: Verdict, grading: Grading) -> str:
        return feedback(verdict)

    def mutants(self, task: PortfolioTask, limit: int) -> Sequence[tuple[str, str]]:
        return wrong_solutions(task.answer_key, limit)

    def fingerprint(self, task: PortfolioTask, grading: Grading) -> str:
        return task.answer_key.fingerprint

    def settings(self, tasks: Sequence[PortfolioTask]) -> dict[str, JsonValue]:
        versions = {f"{task.answer_key.suite} version {task.answer_key.version}" for task in tasks}
        return {"portfolio_suite": ", ".join(sorted(versions))}

    def row(self, task: PortfolioTask) -> Row:
        key = task.answer_key
        facts = {
            "rules_hash": rules_hash(key.rules),
            "family": "+".join(sorted(score.kind for score in key.rules.scores)),
            "markets": [str(seed) for seed in key.hidden],
        }
        return super().row(task).model_copy(update=facts)


PORTFOLIO = Portfolio()
