"""A resumable evaluation of several models on the coding tasks."""

import logging
from dataclasses import dataclass
from pathlib import Path

import inspect_ai
from inspect_ai.solver import TaskState

from backcheck.codegen import BASELINES, SYSTEM_PROMPT, Grader, Result, Task, Verdict, task_prompt
from backcheck.errors import BackcheckError, InputError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._episode import Attempt, Episodes
from backcheck.evals._models import Caller, Sampling, open_model, warn_if_own_judge
from backcheck.evals._task import dataset, stages, write_and_repair
from backcheck.runs import Progress, RunFolder, digest

_log = logging.getLogger(__name__)

EMBEDDED_MODEL = "local/SmolLM2-360M-Instruct"
DEFAULT_MODELS = [EMBEDDED_MODEL, *(f"baseline/{name}" for name in BASELINES)]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`models` is None for the embedded model and the baselines."""

    models: list[str] | None
    judge: str | None
    tasks: dict[str, Task]
    turns: int
    epochs: int
    seed: int
    sampling: Sampling
    token_budget: int | None


class Evaluation:
    """Making one finds missing bars and keys. No model is called before `run`."""

    def __init__(self, plan: Plan, grader: Grader) -> None:
        self._plan, self._grader = plan, grader
        self._missing_bars = grader.check_bars(list(plan.tasks.values()))
        self._tasks = {item: task for item, task in plan.tasks.items() if item not in self._missing_bars}
        self.models = plan.models or DEFAULT_MODELS
        self.fingerprints = {
            item: digest([SYSTEM_PROMPT, task_prompt(task, grader.bars(task)), grader.bars(task).fingerprint])
            for item, task in self._tasks.items()
        }
        self._budget = TokenBudget(plan.token_budget)
        self._judge = self._caller(plan.judge, plan.sampling.for_judge()) if plan.judge else None
        warn_if_own_judge(self.models, plan.judge)
        self._callers: dict[str, Caller] = {}
        self._unscored: dict[tuple[str, str, int], Verdict] = {}
        for name in sorted(self.models, key=lambda name: name.startswith("local/")):  # Downloads come last.
            try:
                self._callers[name] = self._caller(name, plan.sampling)
            except InputError as error:
                if plan.models or name != EMBEDDED_MODEL:
                    raise
                _log.warning("%s Only the baselines are evaluated.", error)

    def reply_limits(self) -> dict[str, int | None]:
        """Each model's limit on a reply, in tokens; None where the provider's server sets it."""
        given = self._plan.sampling.max_tokens
        return {name: given or caller.model.api.max_tokens() for name, caller in self._callers.items()}

    def run(self, folder: RunFolder, progress: Progress) -> list[Result]:
        plan = self._plan
        journal = folder.journal(Attempt, Attempt.key)
        for attempt in journal.records():
            self._check_is_planned(attempt, folder.path)
            self._budget.spent += attempt.turn.usage.tokens + attempt.turn.judge_usage.tokens
        episodes = Episodes(
            grader=self._grader, journal=journal, judge=self._judge, turns=plan.turns, seed=plan.seed
        )
        tasks = [
            self._inspect_task(self._callers[name], episodes, progress)
            for name in self.models
            if name in self._callers
        ]
        if pending := [task for task in tasks if task]:
            _run_inspect(pending, folder.path / "logs", plan.sampling.max_connections)
        return [
            self._result(episodes, model, task, epoch)
            for model in self.models
            for task in plan.tasks.values()
            for epoch in range(1, plan.epochs + 1)
        ]

    def _caller(self, name: str, sampling: Sampling) -> Caller:
        # A baseline uses no tokens, so a spent budget need not stop it.
        return Caller(
            open_model(name, sampling), TokenBudget() if name.startswith("baseline/") else self._budget, name
        )

    def _check_is_planned(self, attempt: Attempt, folder: Path) -> None:
        """A run can grow by models, tasks, epochs, turns or a judge. Nothing that it holds may drop out."""
        plan = self._plan
        for is_left_out, what in (
            (attempt.model not in self.models, f"the model {attempt.model}"),
            (attempt.epoch > plan.epochs, f"epoch {attempt.epoch}"),
            (attempt.number > plan.turns, f"turn {attempt.number}"),
            (attempt.judge not in (None, plan.judge), f"the judge {attempt.judge}"),
        ):
            if is_left_out:
                raise InputError(
                    f"{folder} holds a run with other settings: it has results for {what}, which this "
                    "command leaves out. Restore that to resume, or choose another output."
                )

    def _inspect_task(self, caller: Caller, episodes: Episodes, progress: Progress) -> inspect_ai.Task | None:
        """The task for one model's unfinished items, or None if it has none."""
        epochs = range(1, self._plan.epochs + 1)
        waiting = {
            (item, epoch)
            for item, task in self._tasks.items()
            for epoch in epochs
            if episodes.final_verdict(caller.name, task, epoch) is None
        }
        total = len(self._tasks) * len(epochs)
        progress(caller.name, total - len(waiting), total)
        if not waiting:
            return None

        async def play(state: TaskState) -> Verdict:
            # An item's finished epochs are played back from the journal, with no call.
            item = str(state.sample_id)
            verdict = await episodes.play(caller, self._tasks[item], state.epoch, state.messages)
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
            solver=write_and_repair(play),
            scorer=stages(None, has_judge=self._judge is not None),
            epochs=len(epochs),
        )

    def _result(self, episodes: Episodes, model: str, task: Task, epoch: int) -> Result:
        item = str(task.id)
        verdict = episodes.final_verdict(model, task, epoch) or self._unscored.get((model, item, epoch))
        if verdict is None:
            reason = self._missing_bars.get(item, f"{model} could not be loaded")
            verdict = Verdict(task_id=task.id).left_unscored(reason)
        bars = self._grader.bars(task) if item in self._tasks else None
        history = episodes.history(model, task, epoch)
        return Result(
            **dict(verdict),
            model=model,
            item=task.id,
            epoch=epoch,
            turns=len(history),
            difficulty=task.difficulty,
            source=task.source,
            timeframe=str(bars.timeframe) if bars else task.timeframe,
            fingerprint=self.fingerprints.get(item),
            prompt=task_prompt(task, bars) if bars else task.description,
            history=history,
        )


def _run_inspect(tasks: list[inspect_ai.Task], log_folder: Path, connections: int) -> None:
    logs = inspect_ai.eval(
        tasks,
        model=None,
        log_dir=str(log_folder.resolve()),
        display="none",
        log_realtime=False,
        ctl_server=False,
        max_tasks=len(tasks),
        max_samples=2 * connections,
    )
    for log in logs:
        if log.status == "error" and log.error:
            raise BackcheckError(f"The run stopped: {log.error.message}. Run the same command to resume.")
    if len(logs) < len(tasks) or any(log.status != "success" for log in logs):
        raise KeyboardInterrupt  # Inspect swallows it.
