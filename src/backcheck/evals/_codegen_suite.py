"""Models writing strategies, resumably."""

from dataclasses import replace

import inspect_ai
from inspect_ai.solver import TaskState

from backcheck.evals._episode import Attempt, Episodes
from backcheck.evals._models import Caller, warn_if_own_judge
from backcheck.evals._run import Plan, refuse_if_left_out
from backcheck.evals._task import dataset, offer_reference, stages, write_and_repair
from backcheck.families.codegen import SYSTEM_PROMPT, Grader, Result, Task, Verdict, task_prompt
from backcheck.runs import Journal, Progress, RunFolder, digest


class CodegenSuite:
    """A model whose caller is None could not be loaded, and is unscored."""

    def __init__(
        self,
        plan: Plan,
        grader: Grader,
        tasks: dict[str, Task],
        missing_bars: dict[str, str],
        callers: dict[str, Caller | None],
        judge: str | None,
    ) -> None:
        self._plan, self._grader, self._all_tasks, self._missing_bars = plan, grader, tasks, missing_bars
        self._tasks = {item: task for item, task in tasks.items() if item not in missing_bars}
        self._is_exact = all(task.answer_key for task in tasks.values())
        self._callers, self._models = callers, list(callers)
        self.fingerprints = {
            item: digest([SYSTEM_PROMPT, task_prompt(task, grader.bars(task)), grader.fingerprint(task)])
            for item, task in self._tasks.items()
        }
        self.inputs = {f"task {item} (its text and bars)": value for item, value in self.fingerprints.items()}
        warn_if_own_judge(self._models, judge)
        self._episodes = Episodes(
            grader=grader,
            journal=Journal(None, Attempt, Attempt.key),
            judge=plan.caller(judge, as_judge=True) if judge else None,
            turns=plan.turns,
            seed=plan.seed,
        )
        self._unscored: dict[tuple[str, str, int], Verdict] = {}

    def unfinished(self, folder: RunFolder, progress: Progress) -> list[inspect_ai.Task]:
        plan, judge = self._plan, self._episodes.judge
        self._episodes = replace(self._episodes, journal=folder.journal(Attempt, Attempt.key))
        for attempt in self._episodes.journal.records():
            parts = {
                f"the model {attempt.model}": attempt.model not in self._models,
                f"epoch {attempt.epoch}": attempt.epoch > plan.epochs,
                f"turn {attempt.number}": attempt.number > plan.turns,
                f"the judge {attempt.judge}": attempt.judge not in (None, judge.name if judge else None),
            }
            refuse_if_left_out(folder.path, parts)
            plan.budget.spent += attempt.turn.usage.tokens + attempt.turn.judge_usage.tokens
        callers = filter(None, self._callers.values())
        return [task for caller in callers if (task := self._inspect_task(caller, progress))]

    def results(self) -> list[Result]:
        return [
            self._result(model, task, epoch)
            for model in self._models
            for task in self._all_tasks.values()
            for epoch in range(1, self._plan.epochs + 1)
        ]

    def _inspect_task(self, caller: Caller, progress: Progress) -> inspect_ai.Task | None:
        """The task for one model's unfinished items, or None if it has none."""
        epochs = range(1, self._plan.epochs + 1)
        waiting = {
            (item, epoch)
            for item, task in self._tasks.items()
            for epoch in epochs
            if self._episodes.final_verdict(caller.name, task, epoch) is None
        }
        total = len(self._tasks) * len(epochs)
        progress(caller.name, total - len(waiting), total)
        if not waiting:
            return None

        async def play(state: TaskState) -> Verdict:
            # An item's finished epochs are played back from the journal, with no call.
            item = str(state.sample_id)
            verdict = await self._episodes.play(caller, self._tasks[item], state.epoch, state.messages)
            if verdict.unscored:
                self._unscored[caller.name, item, state.epoch] = verdict
            waiting.discard((item, state.epoch))
            progress(caller.name, total - len(waiting), total)
            return verdict

        items = {item for item, _ in waiting}
        return inspect_ai.Task(
            name="codegen",
            model=caller.model,
            dataset=dataset(
                {item: task for item, task in self._tasks.items() if item in items}, self._grader
            ),
            setup=offer_reference(self._tasks),
            solver=write_and_repair(play),
            scorer=stages(None, can_pass=self._is_exact or self._episodes.judge is not None),
            epochs=len(epochs),
        )

    def _result(self, model: str, task: Task, epoch: int) -> Result:
        item = str(task.id)
        verdict = self._episodes.final_verdict(model, task, epoch) or self._unscored.get((model, item, epoch))
        if verdict is None:
            reason = self._missing_bars.get(item, f"{model} could not be loaded")
            verdict = Verdict(task_id=task.id).left_unscored(reason)
        bars = self._grader.bars(task) if item in self._tasks else None
        history = self._episodes.history(model, task, epoch)
        return Result(
            **dict(verdict),
            model=model,
            item=task.id,
            epoch=epoch,
            turns=len(history),
            generated=task.answer_key is not None,
            difficulty=task.difficulty,
            source=task.source,
            timeframe=str(bars.timeframe) if bars else task.timeframe,
            fingerprint=self.fingerprints.get(item),
            prompt=task_prompt(task, bars) if bars else task.description,
            history=history,
        )
