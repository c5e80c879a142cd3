"""This module defines the family `codegen`, in which a model writes a Backtrader strategy from English.

There are three kinds of task. A generated task has an `answer_key`, which holds the trading rules and the
seeds of synthetic markets that the model never sees. On those markets, an answer must make exactly the fills
that the rules require. A user's task may have a `reference` solution, whose fills an answer must match. A
task with neither, such as QuantCode-Bench's, is open-ended: only a judge, which is another model, can pass an
answer.

The base classes, `FillsFamily` and `TaskHooks`, document the methods.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from backcheck.benchmark import Grading, Row, TaskStanding, Verdict
from backcheck.benchmark.cells import percent
from backcheck.benchmark.fills import FillsFamily, Markets, judge_prompt, with_judgement
from backcheck.engine import Failure
from backcheck.errors import InputError, UnscoredError
from backcheck.families.codegen._baselines import REPLIES
from backcheck.families.codegen._own_tasks import grade_open_ended, reference_markets, report_ungradable
from backcheck.families.codegen._published import published_tasks
from backcheck.families.codegen._tasks import CodingKey, CodingTask
from backcheck.grammars.single import AVERAGES, SPLITS_NOTE, Split, corpus_facts
from backcheck.grammars.single.grammar import CASH, COMMISSION, DIFFICULTY_OF_LEVEL, SINGLE
from backcheck.storage import digest

_log = logging.getLogger(__name__)

_SYSTEM_PROMPT = f"""\
You write trading strategies in Python for Backtrader. Reply with code only, in one block of this form:

```python
import backtrader as bt


class TradingStrategy(bt.Strategy):
    def __init__(self):
        ...  # indicators

    def next(self):
        ...  # orders
```

The class is run for you, so load no data and create no Cerebro. It gets one feed, self.data, with open, \
high, low, close and volume, on the exchange's local time. Cash is {CASH:,}, commission is {COMMISSION:.1%}, \
and an order with no size is for one unit. The strategy must open at least one trade."""


class Codegen(FillsFamily[CodingTask]):
    name = "codegen"
    title = "Writing strategies"
    task = CodingTask
    key_type = CodingKey
    generator = SINGLE.suite
    version = SINGLE.version
    levels = (2, 3, 4)
    system_prompt = _SYSTEM_PROMPT
    baselines = REPLIES
    synonyms = AVERAGES
    held_out_voices = SINGLE.held_out_voices
    corpus_facts = (
        "Strategies described in English, to be written for Backtrader. An answer is graded by its fills on "
        f"hidden markets. The ground truth holds the rules and those markets' seeds. {SPLITS_NOTE} "
        "Some voices occur only in the test split, where `extra_info.held_out` marks them."
    )

    def named_tasks(self, name: str) -> Path | str:
        if name == "examples":
            return Path(__file__).with_name("examples.jsonl")
        return published_tasks() if name == "quantcode" else name

    def answer_key(self, task: CodingTask) -> CodingKey:
        if task.answer_key is None:
            raise InputError(
                f"Task {task.id} has no answer key. Judges are measured on generated tasks only."
            )
        return task.answer_key

    def generate(self, seed: int, index: int, level: int, split: Split) -> CodingTask:
        task = super().generate(seed, index, level, split)
        timeframe = self.answer_key(task).rules.timeframe
        return task.model_copy(update={"timeframe": timeframe, "difficulty": DIFFICULTY_OF_LEVEL[level]})

    def markets(self, task: CodingTask, grading: Grading) -> Markets:
        if task.answer_key or not task.reference:
            return super().markets(task, grading)
        bars = task.bars(grading.market)
        try:
            return reference_markets(grading.engine, task.reference, bars)
        except UnscoredError as error:
            raise UnscoredError(f"in task {task.id}, {error}") from None

    def grade(self, task: CodingTask, reply: str, grading: Grading) -> Verdict:
        if not self.is_open_ended(task):
            return super().grade(task, reply, grading)
        bars = task.bars(grading.market)
        return grade_open_ended(Verdict(task_id=task.id, bars=bars.fingerprint), reply, bars, grading)

    def practice_failure(self, task: CodingTask, code: str, grading: Grading) -> Failure | None:
        if not self.is_open_ended(task):
            return super().practice_failure(task, code, grading)
        return grading.engine.run(code, task.bars(grading.market), cash=CASH, commission=COMMISSION).failure

    def reference(self, task: CodingTask) -> str | None:
        return super().reference(task) if task.answer_key else task.reference

    def prompt(self, task: CodingTask, grading: Grading) -> str:
        if task.answer_key:
            return task.description
        bars = task.bars(grading.market)
        instrument = f" of {task.symbol}" if task.symbol == bars.symbol else ""
        return f"{task.description}\n\nThe feed holds {bars.timeframe} bars{instrument}."

    def files(self, task: CodingTask, grading: Grading) -> Mapping[str, str]:
        return {"bars.csv": task.bars(grading.market).frame.to_csv(index_label="date")}

    def fingerprint(self, task: CodingTask, grading: Grading) -> str:
        if task.answer_key:
            return task.answer_key.fingerprint
        bars_hash = task.bars(grading.market).fingerprint
        return digest([bars_hash, task.reference]) if task.reference else bars_hash

    def check(self, tasks: Sequence[CodingTask], grading: Grading) -> Mapping[str, str]:
        reasons = {}
        for task in tasks:
            try:  # Build the bars or markets only to see whether that raises an error.
                if self.is_open_ended(task):
                    task.bars(grading.market)
                else:
                    self.markets(task, grading).hidden()
            except UnscoredError as error:
                reasons[str(task.id)] = str(error)
        if reasons:
            report_ungradable(reasons, len(tasks))
        if grading.market.name != "synthetic" and tasks and not any(map(self.reads_data, tasks)):
            _log.warning("Generated tasks bring their own markets, so %s is not used.", grading.market.name)
        return reasons

    def described(self, task: CodingTask, grading: Grading) -> dict[str, JsonValue]:
        return {"timeframe": str(task.bars(grading.market).timeframe)}

    def settings(self, tasks: Sequence[CodingTask]) -> dict[str, JsonValue]:
        versions = {f"{key.suite} version {key.version}" for task in tasks if (key := task.answer_key)}
        return {"suite": ", ".join(sorted(versions)) or None, "cash": CASH, "commission": COMMISSION}

    def warnings(self, standings: Sequence[TaskStanding]) -> Iterator[str]:
        # A standing is one model's row in the report. Its `success_stage` is the last grading stage that was
        # checked. If that is not "passed", nothing checked the answers beyond whether they trade.
        if unjudged_labels := [
            standing.label for standing in standings if standing.success_stage != "passed"
        ]:
            yield f"The ranking is by trading, not passing, since no task of {unjudged_labels[0]} could pass."
        if any(not standing.judge and standing.generated_items < standing.items for standing in standings):
            yield (
                "Where no judge ran, nothing checked that a strategy matches its task: a generic template "
                "passes the first three stages."
            )
        for standing in standings:
            # `paper_passed` is the pass rate as QuantCode-Bench defines it, with no look-ahead check.
            if (rate_by_paper := standing.paper_passed) and standing.stages["passed"] not in (
                None,
                rate_by_paper,
            ):
                yield (
                    f"{standing.label}: answers that peek at the future fail here. QuantCode-Bench has no "
                    f"such check, and by its definition {percent(rate_by_paper.value)} pass the judge."
                )

    def is_open_ended(self, task: CodingTask) -> bool:
        return not (task.answer_key or task.reference)

    def reads_data(self, task: CodingTask) -> bool:
        return task.answer_key is None

    def judging(self, task: CodingTask, verdict: Verdict) -> tuple[str, Callable[[str], Verdict]] | None:
        if not verdict.needs_judge:
            return None
        prompt = judge_prompt(task, verdict)
        return prompt, partial(with_judgement, verdict, prompt)

    def row(self, task: CodingTask) -> Row:
        key = self.answer_key(task)
        columns = corpus_facts(key.rules)
        # A row of the training data set is identified by the hash of its rules.
        columns["id"] = columns["rules_hash"]
        columns["markets"] = [str(market.seed) for market in key.hidden]
        columns["ground_truth"] = key.model_dump_json()
        return super().row(task).model_copy(update=columns)

    def task_from_ground_truth(self, ground_truth: str) -> CodingTask:
        key = CodingKey.model_validate_json(ground_truth)
        return CodingTask(
            id="row", description="A corpus's row.", answer_key=key, timeframe=key.rules.timeframe
        )


CODEGEN = Codegen()
