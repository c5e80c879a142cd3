"""Defines the base class of the task families whose answers are graded by their fills.

A task describes a strategy, and its answer key holds that strategy's rules. An answer is backtested on hidden
simulated markets, where its fills must equal the fills that the rules give. Feedback comes from separate
practice markets.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from backcheck.benchmark._copying import Example
from backcheck.benchmark._family import Grading
from backcheck.benchmark._task_family import TaskFamily
from backcheck.benchmark._tasks import Task
from backcheck.benchmark._verdict import Verdict
from backcheck.benchmark.fills._answer_key import AnswerKey
from backcheck.benchmark.fills._extra_markets import extra_expectations
from backcheck.benchmark.fills._generation import draw_rules, generate_task
from backcheck.benchmark.fills._grader import Grader, Markets
from backcheck.benchmark.fills._stages import after_compiling
from backcheck.engine import Failure
from backcheck.grammars.single import Split
from backcheck.replies import fenced
from backcheck.storage import digest

_Task = TypeVar("_Task", bound=Task)

IDLE_STRATEGY = """\
import backtrader as bt


class TradingStrategy(bt.Strategy):
    def next(self):
        pass
"""
_MAX_QUOTED_CHARACTERS = 300


class FillsFamily(TaskFamily[_Task]):
    """A subclass sets `key_type`, and its tasks hold such a key in their field `answer_key`."""

    key_type: type[AnswerKey[Any, Any]]
    example_count = 500  # An example needs no markets, so these take a second or two.
    stages: Mapping[str, str] = {
        "compiled": "Compiles",
        "ran": "Runs",
        "traded": "Trades",
        "passed": "Faithful",
    }

    @abstractmethod
    def answer_key(self, task: _Task) -> AnswerKey[Any, Any]:
        """Return the task's key. Raises `InputError` if the task was not generated."""

    def generate(self, seed: int, index: int, level: int, split: Split) -> _Task:
        key, description, voice = generate_task(self.key_type, seed, index, level, split)
        fields = {"id": f"{index:04}-{digest(description)[:6]}", "description": description, "voice": voice}
        return self.task.model_validate(fields | {"source": "generated", "answer_key": key})

    def example(self, seed: int, index: int, level: int) -> Example:
        grammar = self.key_type.grammar
        rules, rng = next(draw_rules(grammar, seed, index, level, "train"))
        description, _ = grammar.describe(rules, rng, level, "train")
        return Example(description, fenced(grammar.source(rules, level)))

    def house_rules(self, task: _Task) -> str:
        """Return the conventions that the task's text leaves unsaid. Only a text in a voice has any."""
        return self.key_type.grammar.house_rules(task.level or self.levels[0]) if task.voice else ""

    def system_prompt_for(self, task: _Task) -> str:
        return "\n\n".join(filter(None, [self.system_prompt, self.house_rules(task)]))

    def markets(self, task: _Task, grading: Grading) -> Markets:
        key = self.answer_key(task)
        return Markets(
            hidden=key.expectations,
            practice=key.practice_scenarios,
            extra=partial(extra_expectations, key),
            reference=key.grammar.source(key.rules, task.level),
            is_causal=True,
        )

    def grade(self, task: _Task, reply: str, grading: Grading) -> Verdict:
        initial_verdict = Verdict(task_id=task.id, faithful=False, bars=self.fingerprint(task, grading))
        verdict, code = after_compiling(initial_verdict, reply)
        return verdict if code is None else Grader(code, self.markets(task, grading), grading).grade(verdict)

    def practice(self, task: _Task, reply: str, grading: Grading) -> str:
        verdict, code = after_compiling(Verdict(task_id=task.id), reply)
        if code is not None and (failure := self.practice_failure(task, code, grading)):
            verdict = verdict.failing(failure)
        if verdict.failure:
            return f"{verdict.detail}\nHint: {verdict.hint}"
        return "It runs and trades." if self.is_open_ended(task) else "The practice fills are right."

    def practice_failure(self, task: _Task, code: str, grading: Grading) -> Failure | None:
        """Return the code's first failure on the practice markets, or None if there is none."""
        return Grader(code, self.markets(task, grading), grading).practice_failure()

    def feedback(self, task: _Task, verdict: Verdict, grading: Grading) -> str:
        """Return a message with the stage that failed, the kind of failure, its line and a hint."""
        stages = {"compile": verdict.compiled, "backtest": verdict.ran, "trade": verdict.traded}
        # `faithful` is None for a task with no right fills, whose last stage is a judge model.
        last_stage = "judge" if verdict.faithful is None else "fills"
        stage = next((name for name, passed in stages.items() if not passed), last_stage)
        lines = [f"Your strategy failed at the {stage} stage ({verdict.failure}).", verdict.detail]
        if verdict.code and verdict.line:
            for text in verdict.code.split("\n")[verdict.line - 1 : verdict.line]:
                lines.append(f"Line {verdict.line} reads: {text.strip()[:_MAX_QUOTED_CHARACTERS]}")
        return "\n".join([*lines, f"Hint: {verdict.hint}", "Reply with the whole corrected program."])

    def reference(self, task: _Task) -> str | None:
        key = self.answer_key(task)
        return key.grammar.source(key.rules, task.level)

    def mutants(self, task: _Task, limit: int) -> Sequence[tuple[str, str]]:
        return self.answer_key(task).wrong_solutions(limit)

    def fingerprint(self, task: _Task, grading: Grading) -> str:
        return self.answer_key(task).fingerprint
