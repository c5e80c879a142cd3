"""Runs a family's tasks: it asks a model for a reply, grades it, and gives feedback for a retry.

Each reply is a turn, and the outcome of grading it is a verdict. An open-ended task has no exact answer, so a
judge model decides whether a reply passes.
"""

import logging
import time
from pathlib import Path
from typing import Any, TypeVar

import anyio
from pydantic import JsonValue

from backcheck.benchmark._attempts import Attempt, Item, Message, Reply, seed_for
from backcheck.benchmark._building import build_family_tasks, refuse_lost_items
from backcheck.benchmark._copy_source import CopyBaseline
from backcheck.benchmark._copying import COPY
from backcheck.benchmark._corpus_files import corpus_path, rows_to_ask
from backcheck.benchmark._family import Context, Grading, Suite
from backcheck.benchmark._task_files import load_tasks
from backcheck.benchmark._task_hooks import REFERENCE, TaskHooks
from backcheck.benchmark._task_results import TaskResult, Turn
from backcheck.benchmark._tasks import Task, tasks_hash
from backcheck.benchmark._verdict import Verdict
from backcheck.errors import InputError
from backcheck.options import EvalOptions, TaskOptions, as_names
from backcheck.storage import Usage, digest, source_name

_log = logging.getLogger(__name__)

_Task = TypeVar("_Task", bound=Task)

_DEFAULT_COUNT = 60
_COUNT_FOR_EMBEDDED_MODEL = 6  # The default local model is slow.


def tasks_for(
    family: TaskHooks[_Task], context: Context, limit: int | None
) -> tuple[list[_Task], dict[str, JsonValue]]:
    """Return the first `limit` tasks, from `--tasks` or generated, and the settings to record about them."""
    tasks = _load_or_build(family, context, limit)
    return tasks, {
        "tasks": source_name(context.options.tasks),
        f"{family.name}_task_count": len(tasks),
        f"{family.name}_tasks_hash": tasks_hash(tasks),
        **family.settings(tasks),
    }


def _load_or_build(family: TaskHooks[Any], context: Context, limit: int | None) -> list[Any]:
    options = context.options
    if options.tasks in (None, "generated"):
        count = limit or context.count(_DEFAULT_COUNT, few=_COUNT_FOR_EMBEDDED_MODEL)
        task_options = TaskOptions(
            count=count, **{name: getattr(options, name) for name in ("seed", "level", "jobs", "progress")}
        )
        refuse_lost_items(context, family.name, option="--tasks")
        return build_family_tasks(family, task_options, context.items_file(family.name), is_run=True)
    tasks = [
        task
        for task in load_tasks(options.tasks or "").values()
        if task.kind == family.name and options.level in (None, task.level)
    ]
    if not tasks:
        level = f" of level {options.level}" if options.level else ""
        raise InputError(f"{source_name(options.tasks)} has no {family.name} tasks{level}.")
    return tasks[:limit]


def _choose_judges(options: EvalOptions, *, has_open_ended_tasks: bool) -> list[str]:
    """Return a list of the first named judge, or an empty list if no task is open-ended.

    These tasks use one judge. Naming more is an error, unless the run has another family that might use them.
    """
    judges = as_names(options.judge)
    if len(as_names(options.suites)) < 2:
        if has_open_ended_tasks and len(judges) > 1:
            raise InputError(f"Coding tasks take one judge, and {len(judges)} were named.")
        if judges and not has_open_ended_tasks:
            _log.warning("These tasks are graded by execution, so the judge is not called.")
    return judges[:1] if has_open_ended_tasks else []


def _refuse_episodes_without_tools(family: TaskHooks[Any], corpus: Path, options: EvalOptions) -> None:
    """Raise `InputError` if a model would get a corpus's episodes without the tools to read their files."""
    has_models = any(not name.startswith("baseline/") for name in options.entrants())
    if not has_models or options.tools or options.tool_gain:
        return
    rows = (row for _, row in rows_to_ask(corpus, warn=False) if row.kind == family.name)
    if any(family.needs_episode(row.ground_truth) for row in rows):
        raise InputError(
            f"The {family.name} rows of {corpus} are episodes: their data is in files that only a model with "
            "tools can read. Give --tools."
        )


class TaskSuite(Suite[TaskResult]):
    def __init__(self, family: TaskHooks[Any], context: Context) -> None:
        options = context.options
        self._family = family
        self._options = options
        self._grading = grading = Grading(context.engine, context.market.adjusted_if_yahoo())
        tasks, self.settings = tasks_for(family, context, options.limit)
        self._tasks = {str(task.id): task for task in tasks}
        self.reads_data = any(map(family.reads_data, tasks))
        has_open_ended_tasks = any(map(family.is_open_ended, tasks))
        self.judges = _choose_judges(options, has_open_ended_tasks=has_open_ended_tasks)
        self.deciding_judge = next(iter(self.judges), None)
        self._judge = context.judge(self.judges[0]) if self.judges else None
        self.baselines = list(family.baselines) if has_open_ended_tasks else [REFERENCE, *family.baselines]
        corpus = corpus_path(options.tasks)
        if corpus:
            _refuse_episodes_without_tools(family, corpus, options)
        self._copy = CopyBaseline(family, corpus)
        if family.teaches_reference and not (self.reads_data or has_open_ended_tasks):
            self.baselines.append(COPY)
            self.settings = {**self.settings, f"{family.name}_copy_source": self._copy.source}
        if has_open_ended_tasks and REFERENCE in as_names(options.models):
            raise InputError(f"{REFERENCE} needs generated tasks, or a reference solution in each of yours.")
        can_pass = self.judges or not has_open_ended_tasks
        # The dictionary lists the stages and the measure without repeats. Its values are not used.
        self.scores = [name for name in {**family.stages, family.measure: ""} if name != "passed" or can_pass]
        ungradable = family.check(tasks, grading)
        self._prompts = {
            item: task.description if corpus else family.prompt(task, grading)
            for item, task in self._tasks.items()
            if item not in ungradable
        }
        self.items = {item: ungradable.get(item) or self._item(task) for item, task in self._tasks.items()}
        self._fingerprints = {
            item: digest([family.system_text(task), self._prompts[item], family.fingerprint(task, grading)])
            for item, task in self._tasks.items()
            if item in self._prompts
        }
        self.inputs = {
            f"task {item} (its text and bars)": value for item, value in self._fingerprints.items()
        }

    def _item(self, task: Task) -> Item:
        family, grading = self._family, self._grading
        return Item(
            family.messages(task, self._prompts[str(task.id)]),
            family.workspace(task, grading),
            task.model_dump(include={"symbol", "timeframe", "level", "difficulty", "source", "voice"}),
        )

    def blank(self, **key: Any) -> TaskResult:
        task = self._tasks[key["item"]]
        return TaskResult(**key | {"item": task.id}, suite=self._family.name, task_id=task.id)

    def is_finished(self, result: TaskResult) -> bool:
        verdict = result.history[-1].verdict if result.history else None
        if verdict is None or (self._judge and self._family.judging(self._tasks[str(result.item)], verdict)):
            return False
        return not verdict.failure or len(result.history) >= self._options.turns

    def left_out(self, result: TaskResult) -> str | None:
        return f"turn {len(result.history)}" if len(result.history) > self._options.turns else None

    async def play(self, attempt: Attempt[TaskResult]) -> None:
        task, messages = self._tasks[str(attempt.result.item)], list(attempt.item.messages)
        for number in range(self._options.turns):
            if number == len(attempt.result.history):
                reply = await self._reply(task, attempt, messages)
                turn = Turn(reply=reply.text, cut_off=reply.cut_off, usage=reply.usage)
                attempt.keep(history=[*attempt.result.history, turn])
            verdict = await self._grade_turn(task, attempt, number)
            if not verdict.failure or number + 1 == self._options.turns:
                break
            feedback = await anyio.to_thread.run_sync(self._family.feedback, task, verdict, self._grading)
            messages += [
                Message("assistant", attempt.result.history[number].reply),
                Message("user", feedback),
            ]

    async def _reply(self, task: Task, attempt: Attempt[TaskResult], messages: list[Message]) -> Reply:
        result = attempt.result
        if result.model.startswith("baseline/"):
            text = await anyio.to_thread.run_sync(self._baseline_reply, result.model, task)
            attempt.result = result.model_copy(update={"usage": result.usage + Usage(calls=1)})
            return Reply(text or "", usage=Usage(calls=1))
        seed = seed_for(self._options.seed, str(task.id), result.epoch, len(result.history) + 1)
        return await attempt.ask(messages, seed=seed)

    def _baseline_reply(self, name: str, task: Task) -> str | None:
        if name in self._family.baselines:
            return self._family.baselines[name]
        return self._copy.answer(task) if name == COPY else self._family.reference(task)

    async def _grade_turn(self, task: Task, attempt: Attempt[TaskResult], number: int) -> Verdict:
        """Grade turn `number` and ask the judge, skipping what a resumed run has already done."""

        def save_turn(judge: str | None = None, **changes: object) -> None:
            history = list(attempt.result.history)
            history[number] = history[number].model_copy(update=changes)
            attempt.keep(history=history, judge=judge or attempt.result.judge)

        turn = attempt.result.history[number]
        started = time.monotonic()
        if (verdict := turn.verdict) is None:
            verdict = await anyio.to_thread.run_sync(
                self._family.grade, task, turn.reply, self._grading, abandon_on_cancel=True
            )
            verdict = verdict.cut_off() if turn.cut_off else verdict
            save_turn(verdict=verdict, grading_seconds=time.monotonic() - started)
        if self._judge and (judging := self._family.judging(task, verdict)):
            prompt, verdict_from_reply = judging
            reply = await self._judge(prompt)
            save_turn(judge_usage=turn.judge_usage + reply.usage)
            verdict = verdict_from_reply(reply.text)
            save_turn(self.judges[0], verdict=verdict)
        return verdict

    def line(self, result: TaskResult) -> TaskResult:
        """Return the result to write to `results.jsonl`, with its last verdict and its task's labels."""
        item = str(result.item)
        task = self._tasks[item]
        latest = result.history[-1].verdict if result.history else None
        # A failure is not final while the entrant has turns left.
        has_turns_left = len(result.history) < self._options.turns
        verdict = dict(latest) if latest and not (latest.failure and has_turns_left) else {}
        if result.unscored:
            verdict |= {"unscored": True, "reward": None, "detail": result.detail}
        labels = task.model_dump(include={"level", "difficulty", "source", "timeframe", "voice"})
        if task.voice:
            labels["held_out_voice"] = task.voice in self._family.held_out_voices
        return result.model_copy(
            update={
                **verdict,
                **labels,
                **(self._family.described(task, self._grading) if item in self._prompts else {}),
                "item": task.id,
                "task_id": task.id,
                "turns": len(result.history),
                "generated": not self._family.is_open_ended(task),
                "fingerprint": self._fingerprints.get(item),
                "prompt": self._prompts.get(item, task.description),
            }
        )
