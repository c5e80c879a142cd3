"""Has language models write new quiz questions, which is called mining.

In each attempt, the generator model writes a candidate question and a program that computes its answer. The
candidate is dropped if that program fails, if it duplicates another, or if it is too easy. It is too easy if
a second model, the solver, answers it without tools in enough trials (tries). Last, a model with tools must
reach the same answer as the program.
"""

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
from backcheck.engine import Engine
from backcheck.errors import SandboxError, UnscoredError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._caller import Caller
from backcheck.evals._solvers import ModelSolver
from backcheck.evals._task import run_tasks
from backcheck.families.quiz import QUIZ, Markets, Question, mark, mining, question_workspace
from backcheck.families.quiz.mining import Candidate, Trial
from backcheck.market import Market
from backcheck.options import MiningOptions
from backcheck.storage import Journal

_GENERATOR_TEMPERATURE = 0.8  # High, so that the questions vary.


@dataclass(frozen=True, kw_only=True)
class Mine:
    """A mining run. Each finished step is saved in `journal`, so that an attempt can resume midway."""

    options: MiningOptions
    budget: TokenBudget
    generator: Caller
    solver: Caller
    tool_solver: Caller
    engine: Engine
    market: Market
    """The source of prices."""
    markets: Markets
    """The price histories, taken from `market`, that questions may be set on."""
    journal: Journal[int, Candidate]
    avoided: Mapping[str, str]
    """The text of existing questions, by name, which new ones must not repeat."""

    def run(self, on_progress: Callable[[], None]) -> None:
        """Run each unfinished attempt, and call `on_progress` after each one."""
        for candidate in self.journal.records():
            self.budget.spent += candidate.generator_usage.tokens + candidate.solver_usage.tokens
        finished = {candidate.attempt for candidate in self.journal.records() if candidate.is_finished}
        unfinished = [number for number in range(1, self.options.attempts + 1) if number not in finished]
        numbers = iter(unfinished)
        previous: _Attempt | None = None

        @solver(name="mine")
        def mine() -> Solver:
            async def solve(state: TaskState, generate: Generate) -> TaskState:
                nonlocal previous  # Attempts start in order, whatever the order of Inspect's samples.
                attempt = previous = _Attempt(
                    self, next(numbers), previous.duplicate_checked if previous else None
                )
                await attempt.play()
                on_progress()
                return state

            return solve

        if unfinished:
            samples = [Sample("An attempt at a new question.") for _ in unfinished]
            task = Task(samples, solver=mine(), name="mine", model=self.generator.model)
            run_tasks([task], Path(self.options.output), max_samples=self.options.concurrency)


class _Attempt:
    """One attempt at a new question.

    Attempts run concurrently, but they check for duplicates in order of number. Timing therefore does not
    decide which of two duplicates is kept. Each attempt waits for the event `previous_checked`, does its
    check, and then sets its own event `duplicate_checked`.
    """

    def __init__(self, mine: Mine, number: int, previous_checked: anyio.Event | None) -> None:
        self._mine = mine
        self._previous_checked = previous_checked
        self.duplicate_checked = anyio.Event()
        self._seed = f"mine/{mine.options.seed}/{number}"
        self._last_saved = time.monotonic()
        self._candidate = mine.journal.get(number) or Candidate(
            attempt=number, suggested_topic=mining.least_covered_topic(mine.journal.records())
        )
        self._save(status=None, detail="")  # Clear the "unscored" status of a resumed attempt.

    async def play(self) -> None:
        await self._run_steps(self._generate, self._verify)
        if self._previous_checked:
            await self._previous_checked.wait()
        if not (self._candidate.status or self._candidate.is_new):
            self._check_for_duplicate()
        self.duplicate_checked.set()
        await self._run_steps(self._try_without_tools, self._try_with_tools)

    async def _run_steps(self, *steps: Callable[[], Awaitable[None]]) -> None:
        """Run the steps in order, until one of them gives the candidate a status."""
        try:
            for step in steps:
                if not self._candidate.status:
                    await step()
        except (UnscoredError, SandboxError) as error:
            self._save(status="unscored", detail=f"Unscored: {str(error).rstrip('.')}.")

    def _save(self, **changes: object) -> None:
        """Change fields of the candidate, add the time since the last save, and write it to the journal."""
        now = time.monotonic()
        seconds = self._candidate.seconds + now - self._last_saved
        self._last_saved = now
        self._candidate = self._candidate.model_copy(update={"seconds": seconds, **changes})
        self._mine.journal.add(self._candidate)

    def _other_candidates(self) -> list[Candidate]:
        return sorted(
            (
                candidate
                for candidate in self._mine.journal.records()
                if candidate.attempt != self._candidate.attempt
            ),
            key=Candidate.key,
        )

    async def _generate(self) -> None:
        mine, candidate = self._mine, self._candidate
        if candidate.reply is None:
            prompt = mining.generator_prompt(
                candidate.suggested_topic,
                self._other_candidates(),
                list(mine.avoided.values()),
                mine.options.timeout,
            )
            reply = await mine.generator.ask(
                prompt,
                seed=seed_for(mine.options.seed, candidate.attempt),
                temperature=_GENERATOR_TEMPERATURE,
            )
            fields = mining.read_blocks(reply.text)
            if reply.cut_off and "status" in fields:  # A status here means that the reply was unusable.
                fields["detail"] = f"The token limit cut the reply off. {fields['detail']}"
            self._save(reply=reply.text, generator_usage=reply.usage, **fields)

    async def _verify(self) -> None:
        mine = self._mine
        if self._candidate.question is None:
            try:
                variants = await anyio.to_thread.run_sync(
                    mining.find_variants,
                    self._candidate,
                    mine.markets,
                    mine.market,
                    mine.engine,
                    Random(self._seed),
                    abandon_on_cancel=True,
                )
                self._save(
                    variants=variants,
                    question=mining.make_question(variants, self._seed),
                    sentence=variants[0].sentence,
                )
            except mining.VerifierError as error:
                self._save(status="verifier_failed", detail=str(error))

    def _check_for_duplicate(self) -> None:
        earlier = {
            f"attempt {candidate.attempt}": candidate.sentence
            for candidate in self._other_candidates()
            if candidate.is_new
        }
        if original := mining.near_duplicate(self._candidate.sentence, {**self._mine.avoided, **earlier}):
            self._save(status="duplicate", detail=f"It is nearly the same as {original}.")
        else:
            self._save(is_new=True)

    async def _try_without_tools(self) -> None:
        mine = self._mine
        while (is_too_easy := mining.is_too_easy(self._candidate.trials, mine.options.trials)) is None:
            trial_number = len(self._candidate.trials)
            question = mining.make_question(self._candidate.variants, self._seed, trial_number)
            reply = await mine.solver.ask(
                question.question, seed=seed_for(mine.options.seed, self._candidate.attempt, trial_number)
            )
            self._save(
                trials=[*self._candidate.trials, _mark_trial(question, reply.text)],
                solver_usage=self._candidate.solver_usage + reply.usage,
            )
        if is_too_easy:
            self._save(
                status="too_easy",
                detail=(
                    f"It was answered without tools in {mining.right_answers_needed(mine.options.trials)} of "
                    f"{len(self._candidate.trials)} trials."
                ),
            )

    async def _try_with_tools(self) -> None:
        mine = self._mine
        question = self._candidate.question
        work = Work(self._candidate.solver_usage)
        assert question
        try:
            prompt = Prompt(
                [Message("user", question.question)],
                question_workspace(question, mine.market),
                seed_for(mine.options.seed, self._candidate.attempt),
            )
            reply = await ModelSolver(mine.tool_solver, QUIZ.temperature, mine.engine)(prompt, work)
        finally:
            self._candidate = self._candidate.model_copy(
                update={"solver_usage": work.usage, "steps": work.steps}
            )
        trial = _mark_trial(question, reply.text)
        review_reason = ""
        if trial.given != trial.expected:
            review_reason = (
                f"With tools, the solver answered {trial.given or 'nothing readable'}; the key is "
                f"{trial.expected}."
            )
        elif not work.steps:
            review_reason = "The solver was right but ran no code, so it may have guessed."
        self._save(status="needs_review" if review_reason else "kept", detail=review_reason, tool_trial=trial)


def _mark_trial(question: Question, reply: str) -> Trial:
    return Trial(expected=question.letter, given=mark(question, reply).given, reply=reply)
