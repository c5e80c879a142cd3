"""What the suites of an evaluation share: its plan, its models, and one start of Inspect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import inspect_ai

from backcheck.errors import BackcheckError, InputError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._models import Caller, Sampling, open_model
from backcheck.runs import Journal, Progress, RunFolder, Sent, digest


class SentLog:
    """Each distinct set of settings that went out. It is journalled, since a resumed run may make no call."""

    def __init__(self) -> None:
        self._journal = Journal(None, Sent, Sent.key)

    def keep_in(self, folder: RunFolder) -> None:
        self._journal = folder.journal(Sent, Sent.key, suite="sent")

    def add(self, sent: Sent) -> None:
        known = self._journal.get(sent.key())
        if known is None or (sent.default_limit or 0) > (known.default_limit or 0):
            self._journal.add(sent)

    def records(self) -> list[Sent]:
        return sorted(self._journal.records(), key=Sent.key)


@dataclass(frozen=True, kw_only=True)
class Plan:
    turns: int
    epochs: int
    seed: int
    sampling: Sampling
    budget: TokenBudget
    sent: SentLog = field(default_factory=SentLog)

    def caller(self, name: str, *, as_judge: bool = False) -> Caller:
        """Finds a missing key, and makes no call."""
        model = open_model(name, self.sampling.for_judge() if as_judge else self.sampling)
        if name.startswith("baseline/"):  # It uses no tokens, so a spent budget need not stop it.
            return Caller(model, TokenBudget(), name)
        return Caller(model, self.budget, name, self.sent.add)

    def seed_for(self, *item: object) -> int:
        return int(digest([self.seed, *item]), 16) % 2**31


class Suite(Protocol):
    @property
    def inputs(self) -> Mapping[str, str]:
        """Fingerprints of what its answers depend on, by a name that a user would understand."""

    def unfinished(self, folder: RunFolder, progress: Progress) -> list[inspect_ai.Task]:
        """Take up the folder's work, and give the Inspect tasks that will finish it."""

    def results(self) -> Sequence[Any]:
        """Its lines of `results.jsonl`."""


def run_suites(suites: Sequence[Suite], plan: Plan, folder: RunFolder, progress: Progress) -> None:
    plan.sent.keep_in(folder)
    tasks = [task for suite in suites for task in suite.unfinished(folder, progress)]
    if not tasks:
        return
    logs = inspect_ai.eval(
        tasks,
        model=None,
        log_dir=str(folder.path.resolve() / "logs"),
        display="none",
        log_realtime=False,
        ctl_server=False,
        max_tasks=len(tasks),
        max_samples=2 * plan.sampling.max_connections,
    )
    for log in logs:
        if log.status == "error" and log.error:
            raise BackcheckError(f"The run stopped: {log.error.message}. Run the same command to resume.")
    if len(logs) < len(tasks) or any(log.status != "success" for log in logs):
        raise KeyboardInterrupt  # Inspect swallows it.


def refuse_if_left_out(folder: Path, parts: Mapping[str, bool]) -> None:
    """A run can grow by models, tasks, epochs, turns or a judge. Nothing that it holds may drop out."""
    for what, is_left_out in parts.items():
        if is_left_out:
            raise InputError(
                f"{folder} holds a run with other settings: it has results for {what}, which this "
                "command leaves out. Restore that to resume, or choose another output."
            )
