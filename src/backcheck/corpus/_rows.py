"""A corpus's rows. They are built in units, each of which depends on the settings and its number alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import Literal, TypeAlias

from pydantic import BaseModel

from backcheck.engine import tune_this_process
from backcheck.families import codegen, quiz
from backcheck.market import Market
from backcheck.rules import RuleSet, Split, indicator_family, is_held_out, rules_hash, split_of
from backcheck.runs import Record, digest

Kind: TypeAlias = Literal["quiz", "codegen"]
_CASH = (10_000, 25_000, 50_000, 100_000)
_COMMISSIONS = (0, 0.0005, 0.001, 0.002)


@dataclass(frozen=True, kw_only=True)
class Settings:
    kind: Kind
    seed: int
    multiple_choice: bool
    bars: int | None

    @property
    def rows_in_a_unit(self) -> int:
        return len(quiz.TEMPLATES) if self.kind == "quiz" else 3

    @property
    def data_source(self) -> str:
        return f"backcheck/{self.kind}"


class Row(BaseModel):
    id: str
    """The same for two rows that ask the same thing."""
    prompt: list[tuple[str, str]]
    ground_truth: str
    reference: str
    difficulty: str
    template: str
    rules_hash: str
    markets: list[str]
    family: str
    held_out: bool


class Unit(Record):
    split: Split
    number: int
    rows: list[Row]

    def key(self) -> tuple[Split, int]:
        return self.split, self.number


def build_unit(settings: Settings, key: tuple[Split, int]) -> Unit:
    """For a worker process: it tunes Backtrader there."""
    tune_this_process()
    split, number = key
    seed = int(digest(["corpus", settings.seed, split]), 16)
    rows = (
        _questions(settings, seed, split, number) if settings.kind == "quiz" else _tasks(seed, split, number)
    )
    return Unit(split=split, number=number, rows=list(rows))


@cache
def _recipe(seed: int, free_response: bool, bars: int | None) -> quiz.Recipe:
    # Half of the strategies are sampled rule sets, which vary far more than the five published ones.
    recipe = quiz.make_recipe(
        Market(), seed=seed, bars=bars, inline_bars=True, all_templates=True, free_response=free_response
    )
    return replace(recipe, strategies=[*quiz.STRATEGIES, *[quiz.STRATEGIES[-1]] * 4])


def _questions(settings: Settings, seed: int, split: Split, number: int) -> Iterator[Row]:
    draw = Random(f"{seed}/{number}")
    recipe = replace(
        _recipe(seed, not settings.multiple_choice, settings.bars),
        cash=draw.choice(_CASH),
        commission=draw.choice(_COMMISSIONS),
    )
    for question in quiz.build_block(recipe, number, allows=lambda rules: split_of(rules) == split):
        assert question.setup
        yield Row(
            id=digest(question.stem),
            prompt=[("user", question.question)],
            ground_truth=question.answer,
            reference=f"<<< {question.answer} >>>",
            difficulty=question.difficulty or "",
            template=question.type,
            markets=[question.setup.bars.fingerprint],
            **_about(question.setup.scenario.rules),
        )


def _tasks(seed: int, split: Split, number: int) -> Iterator[Row]:
    for index in range(3 * number, 3 * number + 3):
        task = codegen.generate_task(seed, index, allows=lambda rules: split_of(rules) == split)
        key = task.answer_key
        assert key
        yield Row(
            id=rules_hash(key.rules),
            prompt=[
                ("system", codegen.SYSTEM_PROMPT),
                ("user", codegen.task_prompt(task, key.practice[0].bars(key.rules.timeframe))),
            ],
            ground_truth=key.model_dump_json(),
            reference=codegen.reference_solution(key),
            difficulty=task.difficulty or "",
            template="",
            markets=[str(market.seed) for market in key.hidden],
            **_about(key.rules),
        )


def _about(rules: RuleSet) -> dict[str, str | bool]:
    return {
        "rules_hash": rules_hash(rules),
        "family": indicator_family(rules),
        "held_out": is_held_out(rules),
    }
