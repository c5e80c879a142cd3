"""Models and agents answering questions, resumably."""

from collections.abc import Mapping, Sequence
from functools import partial

import anyio
import inspect_ai
from inspect_ai.model import ChatMessageAssistant
from inspect_ai.solver import TaskState

from backcheck.engine import Scripts
from backcheck.errors import InputError, SandboxError, UnscoredError
from backcheck.evals._agent import Agent
from backcheck.evals._journalled import Outcome, journalled_task
from backcheck.evals._models import Caller
from backcheck.evals._run import Plan, refuse_if_left_out
from backcheck.evals._tool_use import Work, answer_with_tools
from backcheck.families.quiz import Mode, Question, QuizResult, baseline_results, check, files_for, mark
from backcheck.market import Market
from backcheck.runs import Journal, Progress, RunFolder

_MODE_NAMES = {"no_tools": "without tools", "tools": "with tools", "agent": "as an agent"}


class QuizSuite:
    """Each of `callers` answers in each of `modes`. The baselines always stand, and are worked out afresh."""

    def __init__(
        self,
        plan: Plan,
        questions: Mapping[str, Question],
        market: Market,
        *,
        callers: Sequence[Caller],
        modes: Sequence[Mode],
        scripts: Scripts,
        agent: Agent | None,
    ) -> None:
        self._plan, self._questions, self._market, self._scripts = plan, questions, market, scripts
        self._entrants: dict[tuple[str, Mode], Caller | Agent] = {
            (caller.name, mode): caller for caller in callers for mode in modes
        }
        if agent:
            self._entrants[agent.name, "agent"] = agent
        if any(mode != "no_tools" for _, mode in self._entrants):
            self._refuse_if_no_bars()
        self._journal = Journal(None, QuizResult, QuizResult.key)
        self.inputs = {f"question {item}": question.fingerprint for item, question in questions.items()}

    def unfinished(self, folder: RunFolder, progress: Progress) -> list[inspect_ai.Task]:
        self._journal = folder.journal(QuizResult, QuizResult.key, suite="quiz")
        for each in self._journal.records():
            if each.passed is not None:
                parts = {
                    f"{each.model} {_MODE_NAMES[each.mode]}": (each.model, each.mode) not in self._entrants,
                    f"epoch {each.epoch}": each.epoch > self._plan.epochs,
                }
                refuse_if_left_out(folder.path, parts)
            self._plan.budget.spent += each.usage.tokens
        tasks = (
            journalled_task(
                f"quiz_{mode}",
                label=f"{name} on the quiz, {_MODE_NAMES[mode]}",
                model=solver.model if isinstance(solver, Caller) else None,
                prompts={item: question.question for item, question in self._questions.items()},
                epochs=self._plan.epochs,
                finished=partial(self._finished, name, mode),
                play=partial(self._play, solver, mode),
                progress=progress,
            )
            for (name, mode), solver in self._entrants.items()
        )
        return [task for task in tasks if task]

    def results(self) -> list[QuizResult]:
        plan = self._plan
        answered = (
            self._journal.get((*entrant, item, epoch))
            for entrant in self._entrants
            for item in self._questions
            for epoch in range(1, plan.epochs + 1)
        )
        baselines = baseline_results(
            self._questions,
            partial(check, market=self._market, scripts=self._scripts),
            epochs=plan.epochs,
            seed=plan.seed,
        )
        return [*filter(None, answered), *baselines]

    def _refuse_if_no_bars(self) -> None:
        for item, question in self._questions.items():
            try:
                files_for(question, self._market)
            except UnscoredError as error:
                reason = (
                    f"Tools need each question's bars, and none could be had. For question {item}, {error}."
                )
            else:
                return
        raise InputError(reason)

    def _finished(self, name: str, mode: Mode, item: str, epoch: int) -> Outcome | None:
        result = self._journal.get((name, mode, item, epoch))
        return None if result is None or result.passed is None else Outcome(result.passed, result.outcome)

    async def _play(self, solver: Caller | Agent, mode: Mode, item: str, state: TaskState) -> Outcome:
        question = self._questions[item]
        result = QuizResult.pending(question, model=solver.name, item=item, epoch=state.epoch, mode=mode)
        earlier = self._journal.get(result.key())
        work = Work(earlier.usage) if earlier else Work()
        try:
            text, cut_off = await self._reply(solver, mode, question, state, work)
            result = result.marked(question, text).model_copy(update={"cut_off": cut_off})
        except (UnscoredError, SandboxError) as error:
            result = result.model_copy(update={"detail": f"Unscored: {str(error).rstrip('.')}."})
        self._journal.add(result.model_copy(update={"usage": work.usage, "steps": work.steps}))
        return Outcome(result.passed, result.detail or result.outcome)

    async def _reply(
        self, solver: Caller | Agent, mode: Mode, question: Question, state: TaskState, work: Work
    ) -> tuple[str, bool]:
        """The last reply's text, and whether the token limit cut it off."""
        seed = self._plan.seed_for(str(state.sample_id), state.epoch)
        files = (
            {} if mode == "no_tools" else await anyio.to_thread.run_sync(files_for, question, self._market)
        )
        if isinstance(solver, Agent):
            note = f"Your working folder holds {', '.join(files)}. You may write and run code there."
            text, usage = await solver.ask(f"{note}\n\n{question.question}", files)
            work.usage += usage
            state.messages.append(ChatMessageAssistant(content=text))
            return text, False
        if mode == "tools":
            reply = await answer_with_tools(
                solver,
                state.messages,
                work,
                scripts=self._scripts,
                files=files,
                has_answer=lambda text: mark(question, text).given is not None,
                seed=seed,
            )
        else:
            reply = await solver.ask(state.messages, seed=seed)
            work.usage += reply.usage
            state.messages.append(reply.message)
        return reply.text, reply.cut_off
