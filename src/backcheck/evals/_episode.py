"""One model's go at one coding task: reply, grade, feed back, and again."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import anyio
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser

from backcheck.errors import InputError, SandboxError, UnscoredError
from backcheck.evals._models import Caller
from backcheck.families.codegen import Grader, Task, Turn, Verdict, feedback, judge_prompt, with_judgement
from backcheck.runs import Journal, Record, digest

MAX_TURNS = 10

AttemptKey: TypeAlias = tuple[str, str, int, int]


class Attempt(Record):
    """A line of a run's journal. It is written again after each step that costs money or time."""

    model: str
    item: str
    epoch: int
    number: int
    turn: Turn
    judge: str | None = None
    """Set once that judge has given its verdict."""

    def key(self) -> AttemptKey:
        return self.model, self.item, self.epoch, self.number


@dataclass(frozen=True, kw_only=True)
class Episodes:
    """Plays episodes, taking from the journal whatever an earlier start of the run already did."""

    grader: Grader
    journal: Journal[AttemptKey, Attempt]
    judge: Caller | None
    turns: int
    seed: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.turns <= MAX_TURNS:
            raise InputError(f"The number of turns must be from 1 to {MAX_TURNS}, not {self.turns}.")

    def history(self, model: str, task: Task, epoch: int) -> list[Turn]:
        attempts = (self.journal.get((model, str(task.id), epoch, n)) for n in range(1, self.turns + 1))
        return [attempt.turn for attempt in attempts if attempt]

    def final_verdict(self, model: str, task: Task, epoch: int) -> Verdict | None:
        """None while the episode has steps left."""
        history = self.history(model, task, epoch)
        verdict = history[-1].verdict if history else None
        if verdict is None or self._awaits_judge(verdict) or (verdict.failure and len(history) < self.turns):
            return None
        return verdict

    async def play(self, caller: Caller, task: Task, epoch: int, messages: list[ChatMessage]) -> Verdict:
        """Extends `messages` with the conversation. A fault outside the answer gives an unscored verdict."""
        for number in range(1, self.turns + 1):
            key = (caller.name, str(task.id), epoch, number)
            attempt = self.journal.get(key)
            if attempt is None:
                seed = None if self.seed is None else int(digest([self.seed, *key[1:]]), 16) % 2**31
                try:
                    reply = await caller.ask(messages, seed=seed)
                except UnscoredError as error:
                    return Verdict(task_id=task.id).left_unscored(str(error))
                turn = Turn(reply=reply.text, cut_off=reply.cut_off, usage=reply.usage)
                attempt = Attempt(model=key[0], item=key[1], epoch=epoch, number=number, turn=turn)
                self.journal.add(attempt)
            # Some providers refuse a message with no text.
            messages.append(ChatMessageAssistant(content=attempt.turn.reply.strip() or "(no reply)"))
            verdict = await self.grade(task, attempt, self.journal.add)
            if not verdict.failure or number == self.turns:
                break
            messages.append(ChatMessageUser(content=feedback(verdict)))
        return verdict

    async def grade(self, task: Task, attempt: Attempt, keep: Callable[[Attempt], None]) -> Verdict:
        """Take the attempt through the stages that it has not been through, and `keep` each step."""
        turn = attempt.turn
        verdict = turn.verdict or Verdict(task_id=task.id)

        def record(judge: str | None = None, **changes: object) -> None:
            nonlocal turn
            turn = turn.model_copy(update=changes)
            keep(attempt.model_copy(update={"turn": turn, "judge": judge}))

        try:
            if turn.verdict is None:
                verdict, seconds = await anyio.to_thread.run_sync(
                    self._execute, task, turn, abandon_on_cancel=True
                )
                record(verdict=verdict, grading_seconds=seconds)
            if self.judge and self._awaits_judge(verdict):
                prompt = judge_prompt(task, verdict)
                reply = await self.judge.ask([ChatMessageUser(content=prompt)])
                usage = turn.judge_usage + reply.usage
                try:
                    verdict = with_judgement(verdict, prompt, reply.text)
                finally:
                    record(
                        None if verdict.judged is None else self.judge.name,
                        verdict=verdict,
                        judge_usage=usage,
                    )
        except (UnscoredError, SandboxError) as error:
            return verdict.left_unscored(str(error).rstrip("."))
        return verdict

    def _execute(self, task: Task, turn: Turn) -> tuple[Verdict, float]:
        started = time.monotonic()
        verdict = self.grader.execute(task, turn.reply)
        return verdict.cut_off() if turn.cut_off else verdict, time.monotonic() - started

    def _awaits_judge(self, verdict: Verdict) -> bool:
        return self.judge is not None and verdict.needs_judge
