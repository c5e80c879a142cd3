"""The mining loop: generate, verify, drop duplicates, try without tools, and confirm with them."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

import anyio
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, Solver, TaskState, solver

from backcheck.benchmark import Message, Prompt, Work, seed_for
from backcheck.engine import Scripts
from backcheck.errors import SandboxError, UnscoredError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._caller import Caller
from backcheck.evals._solvers import ModelSolver
from backcheck.evals._task import run_tasks
from backcheck.families.quiz import QUIZ, Markets, Question, mark, mining, workspace_of
from backcheck.families.quiz.mining import Candidate, Trial
from backcheck.market import Market
from backcheck.options import MiningOptions
from backcheck.storage import Journal

_GENERATOR_TEMPERATURE = 0.8


@dataclass(frozen=True, kw_only=True)
class Mine:
    """Each step is journalled as it ends, and a later start takes an attempt up after its last one."""

    options: MiningOptions
    budget: TokenBudget
    generator: Caller
    solver: Caller
    tool_solver: Caller
    scripts: Scripts
    market: Market
    markets: Markets
    journal: Journal[int, Candidate]
    avoided: Mapping[str, str]

    def run(self, on_progress: Callable[[], None]) -> None:
        for each in self.journal.records():
            self.budget.spent += each.generator_usage.tokens + each.solver_usage.tokens
        waiting = [
            n
            for n in range(1, self.options.attempts + 1)
            if not ((done := self.journal.get(n)) and done.is_finished)
        ]
        numbers = iter(waiting)
        before: _Attempt | None = None

        @solver(name="mine")
        def mine() -> Solver:
            async def solve(state: TaskState, generate: Generate) -> TaskState:
                nonlocal before  # Attempts start in order, whichever sample does.
                attempt = before = _Attempt(self, next(numbers), before.compared if before else None)
                await attempt.play()
                on_progress()
                return state

            return solve

        if waiting:
            samples = [Sample("An attempt at a new question.") for _ in waiting]
            task = Task(samples, solver=mine(), name="mine", model=self.generator.model)
            run_tasks([task], Path(self.options.output), at_once=self.options.concurrency)


class _Attempt:
    def __init__(self, mine: Mine, number: int, turn: anyio.Event | None) -> None:
        """Attempts are compared with each other in order, each once `turn` is set."""
        self._mine, self._turn, self.compared = mine, turn, anyio.Event()
        self._seed, self._clock = f"mine/{mine.options.seed}/{number}", time.monotonic()
        self._now = mine.journal.get(number) or Candidate(
            attempt=number, suggested_topic=mining.least_covered(mine.journal.records())
        )
        self._keep(status=None, detail="")

    async def play(self) -> None:
        await self._through(self._generate, self._verify)
        if self._turn:
            await self._turn.wait()
        if not (self._now.status or self._now.is_new):
            self._compare()
        self.compared.set()
        await self._through(self._try_without_tools, self._try_with_tools)

    async def _through(self, *steps: Callable[[], Awaitable[None]]) -> None:
        try:
            for step in steps:
                if not self._now.status:
                    await step()
        except (UnscoredError, SandboxError) as error:
            self._keep(status="unscored", detail=f"Unscored: {str(error).rstrip('.')}.")

    def _keep(self, **changes: object) -> None:
        started, self._clock = self._clock, time.monotonic()
        self._now = self._now.model_copy(
            update={"seconds": self._now.seconds + self._clock - started, **changes}
        )
        self._mine.journal.add(self._now)

    def _others(self) -> list[Candidate]:
        return sorted(
            (each for each in self._mine.journal.records() if each.attempt != self._now.attempt),
            key=Candidate.key,
        )

    async def _generate(self) -> None:
        mine, now = self._mine, self._now
        if now.reply is None:
            prompt = mining.generator_prompt(
                now.suggested_topic, self._others(), list(mine.avoided.values()), mine.options.timeout
            )
            reply = await mine.generator.ask(
                prompt,
                seed=seed_for(mine.options.seed, now.attempt),
                temperature=_GENERATOR_TEMPERATURE,
            )
            fields = mining.read_blocks(reply.text)
            if reply.cut_off and "status" in fields:
                fields["detail"] = f"The token limit cut the reply off. {fields['detail']}"
            self._keep(reply=reply.text, generator_usage=reply.usage, **fields)

    async def _verify(self) -> None:
        mine = self._mine
        if self._now.question is None:
            try:
                variants = await anyio.to_thread.run_sync(
                    mining.find_variants,
                    self._now,
                    mine.markets,
                    mine.market,
                    mine.scripts,
                    Random(self._seed),
                    abandon_on_cancel=True,
                )
                self._keep(
                    variants=variants,
                    question=mining.make_question(variants, self._seed),
                    sentence=variants[0].sentence,
                )
            except mining.VerifierError as error:
                self._keep(status="verifier_failed", detail=str(error))

    def _compare(self) -> None:
        earlier = {f"attempt {each.attempt}": each.sentence for each in self._others() if each.is_new}
        if twin := mining.near_duplicate(self._now.sentence, {**self._mine.avoided, **earlier}):
            self._keep(status="duplicate", detail=f"It is nearly the same as {twin}.")
        else:
            self._keep(is_new=True)

    async def _try_without_tools(self) -> None:
        mine = self._mine
        while (is_too_easy := mining.is_too_easy(self._now.trials, mine.options.trials)) is None:
            turn = len(self._now.trials)
            question = mining.make_question(self._now.variants, self._seed, turn)
            reply = await mine.solver.ask(
                question.question, seed=seed_for(mine.options.seed, self._now.attempt, turn)
            )
            self._keep(
                trials=[*self._now.trials, _trial(question, reply.text)],
                solver_usage=self._now.solver_usage + reply.usage,
            )
        if is_too_easy:
            self._keep(
                status="too_easy",
                detail=(
                    f"It was answered without tools in {mining.rights_needed(mine.options.trials)} of "
                    f"{len(self._now.trials)} trials."
                ),
            )

    async def _try_with_tools(self) -> None:
        mine, question, work = self._mine, self._now.question, Work(self._now.solver_usage)
        assert question
        try:
            prompt = Prompt(
                [Message("user", question.question)],
                workspace_of(question, mine.market),
                seed_for(mine.options.seed, self._now.attempt),
            )
            reply = await ModelSolver(mine.tool_solver, QUIZ.temperature, mine.scripts)(prompt, work)
        finally:
            self._now = self._now.model_copy(update={"solver_usage": work.usage, "steps": work.steps})
        trial = _trial(question, reply.text)
        doubt = ""
        if trial.given != trial.expected:
            doubt = (
                f"With tools, the solver answered {trial.given or 'nothing readable'}; the key is "
                f"{trial.expected}."
            )
        elif not work.steps:
            doubt = "The solver was right but ran no code, so it may have guessed."
        self._keep(status="needs_review" if doubt else "kept", detail=doubt, tool_trial=trial)


def _trial(question: Question, reply: str) -> Trial:
    return Trial(expected=question.letter, given=mark(question, reply).given, reply=reply)
