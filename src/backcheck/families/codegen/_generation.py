"""Generated tasks. Task i depends on the seed and i alone."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from random import Random

from backcheck.engine import trace
from backcheck.errors import BackcheckError
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import SUITE, VERSION, AnswerKey, expectation, hash_fills
from backcheck.families.codegen._fills import first_difference, net_fills
from backcheck.families.codegen._markets import Selection, select_markets
from backcheck.families.codegen._solutions import reference_solution
from backcheck.families.codegen._tasks import Task
from backcheck.rules import DIFFICULTIES, Difficulty, RuleSet, describe, sample_rules
from backcheck.runs import digest

_MAX_DISAGREEMENTS = 5


def _proposals(seed: int, index: int, allows: Callable[[RuleSet], bool]) -> Iterator[Task]:
    """The draws for which markets can be found."""
    difficulty = DIFFICULTIES[index % len(DIFFICULTIES)]
    for attempt in count():
        draw = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{attempt}")
        rules = sample_rules(draw, difficulty)
        if allows(rules) and (selection := select_markets(rules, draw)):
            yield _task(index, difficulty, rules, selection, draw)


def _task(index: int, difficulty: Difficulty, rules: RuleSet, selection: Selection, draw: Random) -> Task:
    description = describe(rules, draw)
    key = AnswerKey(
        rules=rules,
        hidden=tuple(selection.hidden),
        practice=tuple(selection.practice),
        fills_hash=hash_fills([expectation(rules, market) for market in selection.hidden]),
    )
    return Task(
        id=f"{index:04}-{digest(description)[:6]}",
        description=description,
        timeframe=rules.timeframe,
        difficulty=difficulty,
        source="generated",
        answer_key=key,
    )


def generate_task(seed: int, index: int, allows: Callable[[RuleSet], bool] = lambda _: True) -> Task:
    """The first proposal that `allows` takes and on which real Backtrader gives the simulator's fills."""
    proposals = _proposals(seed, index, allows)
    for task in islice(proposals, _MAX_DISAGREEMENTS):
        if task.answer_key and _backtrader_agrees(task.answer_key):
            return task
    raise BackcheckError(
        "Backtrader keeps disagreeing with the simulator. Is the installed version the pinned one?"
    )


def _backtrader_agrees(key: AnswerKey) -> bool:
    source = reference_solution(key)
    for each in key.expectations():
        run = trace(source, each.bars, cash=CASH, commission=COMMISSION)
        if (
            run.rejections
            or first_difference(net_fills(run.executions), net_fills(each.expected.fills)) is not None
        ):
            return False
    return True
