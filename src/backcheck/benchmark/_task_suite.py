"""Playing a task: reply, grade, feed back, and again."""

import logging
import time
from typing import Any, TypeVar

import anyio
from pydantic import JsonValue

from backcheck.benchmark._attempts import Attempt, Item, Message, Reply, seed_for
from backcheck.benchmark._building import built_tasks
from backcheck.benchmark._family import Context, Grading, Suite
from backcheck.benchmark._task_files import load_tasks
from backcheck.benchmark._task_hooks import REFERENCE, TaskHooks
from backcheck.benchmark._task_results import TaskResult, Turn
from backcheck.benchmark._tasks import Task, tasks_hash
from backcheck.benchmark._verdict import Verdict
from backcheck.errors import InputError
from backcheck.options import TaskOptions, names_in
from backcheck.storage import Usage, digest, source_name

_log = logging.getLogger(__name__)

_Task = TypeVar("_Task", bound=Task)

DEFAULT_COUNT = 60


def tasks_for(
    family: TaskHooks[_Task], context: Context, limit: int | None
) -> tuple[list[_Task], dict[str, JsonValue]]:
    """The first `limit` of the run's own tasks, or generated ones, and what the run's record says of them."""
    tasks = _chosen(family, context, limit)
    return tasks, {
        "tasks": source_name(context.options.tasks),
        f"{family.name}_task_count": len(tasks),
        f"{family.name}_tasks_hash": tasks_hash(tasks),
        **family.settings(tasks),
    }


def _chosen(family: TaskHooks[Any], context: Context, limit: int | None) -> list[Any]:
    options = context.options
    if options.tasks in (None, "generated"):
        count = limit or context.count(DEFAULT_COUNT, few=6)
        wanted = TaskOptions(
            count=count, **{name: getattr(options, name) for name in ("seed", "level", "jobs", "progress")}
        )
        return built_tasks(family, wanted, context.items_file(family.name))
    tasks = [
        task
        for task in load_tasks(options.tasks or "").values()
        if task.kind == family.name and options.level in (None, task.level)
    ]
    if not tasks:
        level = f" of level {options.level}" if options.level else ""
        raise InputError(f"{source_name(options.tasks)} has no {family.name} tasks{level}.")
    return tasks[:limit]


class TaskSuite(Suite[TaskResult]):
    def __init__(self, family: TaskHooks[Any], context: Context) -> None:
        options = context.options
        self._family, self._options = family, options
        self._grading = grading = Grading(context.engine, context.market.adjusted_if_yahoo())
        tasks, self.settings = tasks_for(family, context, options.limit)
        self._tasks = {str(task.id): task for task in tasks}
        self.reads_data, is_open = any(map(family.reads_data, tasks)), any(map(family.is_open_ended, tasks))
        self.judges = names_in(options.judge)[:1] if is_open else []
        if len(names_in(options.judge)) > 1 and is_open and len(names_in(options.suites)) < 2:
            raise InputError(f"Coding tasks take one judge, and {len(names_in(options.judge))} were named.")
        if options.judge and not is_open and len(names_in(options.suites)) < 2:
            _log.warning("These tasks are graded by execution, so the judge is not called.")
        self.deciding_judge = next(iter(self.judges), None)
        self._judge = context.judge(self.judges[0]) if self.judges else None
        self.baselines = [*([] if is_open else [REFERENCE]), *family.baselines]
        if is_open and REFERENCE in names_in(options.models):
            raise InputError(f"{REFERENCE} needs generated tasks, or a reference solution in each of yours.")
        is_decided = self.judges or not is_open
        self.scores = [
            name for name in {**family.stages, family.measure: ""} if name != "passed" or is_decided
        ]
        missing = family.check(tasks, grading)
        self._prompts = {
            item: family.prompt(task, grading) for item, task in self._tasks.items() if item not in missing
        }
        self.items = {item: missing.get(item) or self._item(task) for item, task in self._tasks.items()}
        self._fingerprints = {
            item: digest([family.system_prompt, prompt, family.fingerprint(self._tasks[item], grading)])
            for item, prompt in self._prompts.items()
        }
        self.inputs = {
            f"task {item} (its text and bars)": value for item, value in self._fingerprints.items()
        }

    def _item(self, task: Task) -> Item:
        family, grading = self._family, self._grading
        return Item(
            family.messages(self._prompts[str(task.id)]),
            family.workspace(task, grading),
            task.model_dump(include={"symbol", "timeframe", "level", "difficulty", "source"}),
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
            verdict = await self._graded(task, attempt, number)
            if not verdict.failure or number + 1 == self._options.turns:
                break
            told = await anyio.to_thread.run_sync(self._family.feedback, task, verdict, self._grading)
            messages += [Message("assistant", attempt.result.history[number].reply), Message("user", told)]

    async def _reply(self, task: Task, attempt: Attempt[TaskResult], messages: list[Message]) -> Reply:
        result = attempt.result
        if result.model.startswith("baseline/"):
            text = self._family.baselines.get(result.model) or self._family.reference(task)
            attempt.result = result.model_copy(update={"usage": result.usage + Usage(calls=1)})
            return Reply(text or "", usage=Usage(calls=1))
        seed = seed_for(self._options.seed, str(task.id), result.epoch, len(result.history) + 1)
        return await attempt.ask(messages, seed=seed)

    async def _graded(self, task: Task, attempt: Attempt[TaskResult], number: int) -> Verdict:
        """Takes a turn through the stages that it has not been through."""

        def keep(judge: str | None = None, **changes: object) -> None:
            history = list(attempt.result.history)
            history[number] = history[number].model_copy(update=changes)
            attempt.keep(history=history, judge=judge or attempt.result.judge)

        turn, started = attempt.result.history[number], time.monotonic()
        if (verdict := turn.verdict) is None:
            verdict = await anyio.to_thread.run_sync(
                self._family.grade, task, turn.reply, self._grading, abandon_on_cancel=True
            )
            verdict = verdict.cut_off() if turn.cut_off else verdict
            keep(verdict=verdict, grading_seconds=time.monotonic() - started)
        if self._judge and (judging := self._family.judging(task, verdict)):
            prompt, with_reply = judging
            reply = await self._judge(prompt)
            keep(judge_usage=turn.judge_usage + reply.usage)
            keep(self.judges[0], verdict=(verdict := with_reply(reply.text)))
        return verdict

    def line(self, result: TaskResult) -> TaskResult:
        item = str(result.item)
        task, last = self._tasks[item], result.history[-1].verdict if result.history else None
        # A failure with turns still to come is not the entrant's last word.
        is_last = last and (not last.failure or len(result.history) >= self._options.turns)
        verdict = dict(last) if last and is_last else {}
        if result.unscored:
            verdict |= {"unscored": True, "reward": None, "detail": result.detail}
        described = task.model_dump(include={"level", "difficulty", "source", "timeframe"})
        return result.model_copy(
            update={
                **verdict,
                **described,
                **(self._family.described(task, self._grading) if item in self._prompts else {}),
                "item": task.id,
                "task_id": task.id,
                "turns": len(result.history),
                "generated": not self._family.is_open_ended(task),
                "fingerprint": self._fingerprints.get(item),
                "prompt": self._prompts.get(item, task.description),
            }
        )
