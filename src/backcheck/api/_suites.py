"""From what a user asked for to the suites that will run, with their items, models and judges."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from backcheck.engine import Engine, Scripts
from backcheck.errors import InputError
from backcheck.families import codegen, concordance, quiz
from backcheck.market import Market
from backcheck.runs import Progress, RecordSource, digest, map_in_order

if TYPE_CHECKING:
    from backcheck.evals import Agent, Caller, Plan, Suite

_log = logging.getLogger(__name__)

SUITES = ("quiz", "codegen", "concordance", "judge")
_EMBEDDED_MODEL = "local/SmolLM2-360M-Instruct"
_ITEMS_FOR_THE_EMBEDDED_MODEL = 6
_ASSETS_FOR_THE_EMBEDDED_MODEL = 4
_BASELINES = {
    "quiz": quiz.BASELINES,
    "concordance": tuple(concordance.BASELINES),
    "codegen": ("baseline/reference", *(f"baseline/{name}" for name in codegen.BASELINES)),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """`tasks` and `questions` are None for generated ones. `limit` counts each suite's items."""

    suites: list[str]
    models: list[str]
    judges: list[str]
    tasks: RecordSource | None
    questions: RecordSource | None
    modes: list[quiz.Mode]
    agent: "Agent | None"
    limit: int | None
    temperature: float | None
    jobs: int
    progress: Progress

    @property
    def is_for_the_embedded_model(self) -> bool:
        return not (self.models or self.agent)


@dataclass
class Chosen:
    suites: "list[Suite]" = field(default_factory=list)
    settings: dict[str, JsonValue] = field(default_factory=dict)
    reads_data: bool = False
    coding_judge: str | None = None


class Chooser:
    """Finds every fault that it can before the slow work of building items."""

    def __init__(
        self, request: Request, plan: "Plan", engine: Engine, scripts: Scripts, market: Market
    ) -> None:
        self._request, self._plan, self._engine, self._scripts, self._market = (
            request,
            plan,
            engine,
            scripts,
            market,
        )
        self._chosen = Chosen()
        self._callers: dict[str, Caller | None] = {}

    def choose(self) -> Chosen:
        request = self._request
        has_coding = bool({"codegen", "judge"} & set(request.suites))
        tasks = None if request.tasks is None or not has_coding else codegen.load_tasks(request.tasks)
        questions = None if request.questions is None else quiz.read_questions(request.questions)
        assets = concordance.load_assets(self._market) if "concordance" in request.suites else None
        is_open_ended = "codegen" in request.suites and not all(
            task.answer_key for task in (tasks or {}).values()
        )
        if len(request.judges) > 1 and is_open_ended and not assets:
            raise InputError(f"Coding tasks take one judge, and {len(request.judges)} were named.")
        if len(request.judges) > 2 and assets:
            raise InputError(f"Concordance takes one judge or two, and {len(request.judges)} were named.")
        self._check_names()
        if "quiz" in request.suites:
            self._add_quiz(questions)
        if has_coding:
            self._add_coding(tasks)
        if assets:
            self._add_concordance(assets)
        limits: dict[str, JsonValue] = {
            name: caller.reply_limit
            for name, caller in self._callers.items()
            if caller and not name.startswith("baseline/")
        }
        self._chosen.settings["max_tokens"] = limits or None
        return self._chosen

    def _check_names(self) -> None:
        request = self._request
        known = dict.fromkeys(name for suite in request.suites for name in _BASELINES.get(suite, ()))
        for name in request.models:
            if name.startswith("baseline/") and known and name not in known:
                raise InputError(
                    f"There is no {name} in {' or '.join(request.suites)}. Choose from: {', '.join(known)}."
                )
        for name in (*request.models, *request.judges):
            if not name.startswith(("local/", "baseline/")):  # Downloads come last.
                self._plan.caller(name)

    def _callers_for(self, names: Sequence[str]) -> "dict[str, Caller | None]":
        """None stands for the embedded model, if nobody named it and it cannot be had."""
        for name in names:
            if name not in self._callers:
                try:
                    self._callers[name] = self._plan.caller(name)
                except InputError as error:
                    if name != _EMBEDDED_MODEL or name in self._request.models:
                        raise
                    _log.warning("%s Only the baselines are evaluated.", error)
                    self._callers[name] = None
        return {name: self._callers[name] for name in names}

    def _real_models(self) -> "list[Caller]":
        names = [_EMBEDDED_MODEL] if self._request.is_for_the_embedded_model else self._request.models
        return list(
            filter(
                None, self._callers_for([name for name in names if not name.startswith("baseline/")]).values()
            )
        )

    def _add_concordance(self, assets: dict[str, concordance.Asset | str]) -> None:
        from backcheck.evals import ConcordanceSuite

        request = self._request
        self._chosen.suites.append(
            ConcordanceSuite(
                self._plan,
                self._engine,
                assets,
                callers=self._real_models(),
                judges=request.judges,
                limit=request.limit
                or (_ASSETS_FOR_THE_EMBEDDED_MODEL if request.is_for_the_embedded_model else None),
                temperature=request.temperature,
            )
        )
        scored = next(each.scored for each in assets.values() if not isinstance(each, str))
        self._chosen.reads_data = True
        self._chosen.settings |= {
            "concordance_window": f"{scored.bars.label(scored.start)} to {scored.bars.label(scored.end - 1)}",
            "concordance_judges": ", ".join(request.judges) or None,
        }

    def _add_quiz(self, given: dict[int, quiz.Question] | None) -> None:
        from backcheck.evals import QuizSuite

        request = self._request
        if given is None:
            usual = _ITEMS_FOR_THE_EMBEDDED_MODEL if request.is_for_the_embedded_model else quiz.DEFAULT_COUNT
            recipe = quiz.make_recipe(self._market, seed=self._plan.seed)
            built = quiz.generated_questions(
                recipe, request.limit or usual, jobs=request.jobs, progress=request.progress
            )
            given = dict(enumerate(built, 1))
        questions = quiz.by_item(dict(islice(given.items(), request.limit)))
        self._chosen.suites.append(
            QuizSuite(
                self._plan,
                questions,
                self._market,
                callers=self._real_models(),
                modes=request.modes,
                scripts=self._scripts,
                agent=request.agent,
            )
        )
        self._chosen.reads_data |= not self._market.is_synthetic
        self._chosen.settings |= {
            "questions": _source_name(request.questions),
            "question_count": len(questions),
            "questions_hash": digest([question.fingerprint for question in questions.values()]),
        }

    def _add_coding(self, tasks: dict[str, codegen.Task] | None) -> None:
        request, writes = self._request, "codegen" in self._request.suites
        count_for_judges = request.limit and math.ceil(request.limit / codegen.CASES_PER_TASK)
        count = request.limit if writes else count_for_judges
        if tasks is None:
            usual = _ITEMS_FOR_THE_EMBEDDED_MODEL if writes and not request.models else codegen.DEFAULT_COUNT
            tasks = codegen.generated_tasks(
                count or usual, self._plan.seed, jobs=request.jobs, progress=request.progress
            )
        tasks = dict(islice(tasks.items(), count))
        grader = codegen.Grader(self._engine, self._market)
        if writes:
            self._add_codegen(tasks, grader)
        if "judge" in request.suites:
            self._add_judges(
                list(tasks.values())[:count_for_judges],
                codegen.Grader(self._engine, self._market, lookahead=False),
            )
        versions = {
            f"{key.suite} version {key.version}" for task in tasks.values() if (key := task.answer_key)
        }
        self._chosen.reads_data |= not all(task.answer_key for task in tasks.values())
        self._chosen.settings |= {
            "tasks": _source_name(request.tasks),
            "suite": ", ".join(sorted(versions)) or None,
            "task_count": len(tasks),
            "tasks_hash": codegen.tasks_hash(tasks.values()),
            "cash": codegen.CASH,
            "commission": codegen.COMMISSION,
        }

    def _add_codegen(self, tasks: dict[str, codegen.Task], grader: codegen.Grader) -> None:
        from backcheck.evals import CodegenSuite

        request, is_exact = self._request, all(task.answer_key for task in tasks.values())
        if not is_exact:
            if "baseline/reference" in request.models:
                raise InputError(
                    "baseline/reference needs generated tasks: only they have reference solutions."
                )
            self._chosen.coding_judge = next(iter(request.judges), None)
        elif request.judges and request.suites == ["codegen"]:
            _log.warning("Generated tasks are graded by their fills, so the judge is not called.")
        missing_bars = grader.check_bars(list(tasks.values()))
        names = [
            name
            for name in request.models
            if not name.startswith("baseline/") or name in _BASELINES["codegen"]
        ]
        if not request.models:
            names = [_EMBEDDED_MODEL, *_BASELINES["codegen"][not is_exact :]]
        self._chosen.suites.append(
            CodegenSuite(
                self._plan, grader, tasks, missing_bars, self._callers_for(names), self._chosen.coding_judge
            )
        )

    def _add_judges(self, tasks: list[codegen.Task], grader: codegen.Grader) -> None:
        from backcheck.evals import JudgeSuite

        request, is_alone = self._request, len(self._request.suites) == 1
        if request.models and request.judges and is_alone:
            raise InputError("Name the judges to measure with --judge or with --model, not both.")
        by_task = map_in_order(
            lambda task: codegen.judge_cases(task, grader),
            tasks,
            jobs=request.jobs,
            progress=request.progress,
            label="labelling answers by execution",
        )
        cases = [case for each in by_task for case in each][: request.limit]
        self._chosen.suites.append(JudgeSuite(self._plan, cases, request.judges or request.models * is_alone))


def _source_name(source: RecordSource | None) -> str:
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    return "generated" if source is None else "given in Python"
