"""Generated tasks. Task i depends on the seed and i alone."""

from collections.abc import Iterator
from itertools import count, islice
from random import Random

from backcheck.engine import trace
from backcheck.errors import BackcheckError
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import SUITE, VERSION, AnswerKey, expectation, hash_fills
from backcheck.families.codegen._fills import first_difference, net_fills
from backcheck.families.codegen._markets import Selection, select_markets
from backcheck.families.codegen._solutions import reference_solution
from backcheck.families.codegen._tasks import CodingTask
from backcheck.grammars.single import (
    Difficulty,
    RuleSet,
    Split,
    describe,
    describe_briefly,
    sample_rules,
    split_of,
)
from backcheck.storage import digest

_MAX_DISAGREEMENTS = 5
_DIFFICULTIES: dict[int, Difficulty] = {1: "easy", 2: "easy", 3: "medium", 4: "hard", 5: "hard"}
USUAL_LEVELS = (2, 3, 4)


def _fits(rules: RuleSet, level: int) -> bool:
    """The lowest level is the plainest of the easy rules, and the highest the fullest of the hard."""
    if level == 1:
        return rules.is_plain
    return level < 5 or bool(
        len(rules.sides) == 2 and rules.order and rules.protection and rules.protection.rests
    )


def _proposals(seed: int, index: int, level: int, split: Split | None) -> Iterator[CodingTask]:
    """The draws for which markets can be found."""
    difficulty = _DIFFICULTIES[level]
    for attempt in count():
        draw = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{attempt}")
        rules = sample_rules(draw, difficulty)
        if (
            _fits(rules, level)
            and split in (None, split_of(rules))
            and (selection := select_markets(rules, draw))
        ):
            yield _task(index, level, rules, selection, draw)


def _task(index: int, level: int, rules: RuleSet, selection: Selection, draw: Random) -> CodingTask:
    description = describe_briefly(rules, draw) if level == 1 else describe(rules, draw)
    key = AnswerKey(
        rules=rules,
        hidden=tuple(selection.hidden),
        practice=tuple(selection.practice),
        fills_hash=hash_fills([expectation(rules, market) for market in selection.hidden]),
    )
    return CodingTask(
        id=f"{index:04}-{digest(description)[:6]}",
        description=description,
        timeframe=rules.timeframe,
        difficulty=_DIFFICULTIES[level],
        source="generated",
        answer_key=key,
    )


def generate_task(seed: int, index: int, level: int, split: Split | None) -> CodingTask:
    """The first proposal on which real Backtrader gives the simulator's fills."""
    proposals = _proposals(seed, index, level, split)
    for task in islice(proposals, _MAX_DISAGREEMENTS):
        if task.answer_key and _backtrader_agrees(task.answer_key, level):
            return task
    raise BackcheckError(
        "Backtrader keeps disagreeing with the simulator. Is the installed version the pinned one?"
    )


def _backtrader_agrees(key: AnswerKey, level: int) -> bool:
    source = reference_solution(key, level)
    for each in key.expectations():
        run = trace(source, each.bars, cash=CASH, commission=COMMISSION)
        if (
            run.rejections
            or first_difference(net_fills(run.executions), net_fills(each.expected.fills)) is not None
        ):
            return False
    return True
