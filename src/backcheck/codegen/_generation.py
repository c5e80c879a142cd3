"""Generated tasks. Task i depends on the seed and i alone."""

from collections.abc import Callable
from random import Random

from backcheck.codegen._account import CASH, COMMISSION
from backcheck.codegen._answer_key import SUITE, VERSION, AnswerKey, hash_fills, trial
from backcheck.codegen._fills import first_difference, net_fills
from backcheck.codegen._markets import select_markets
from backcheck.codegen._solutions import reference_solution
from backcheck.codegen._tasks import Task
from backcheck.engine import Engine
from backcheck.errors import SandboxError
from backcheck.rules import DIFFICULTIES, describe, sample_rules
from backcheck.runs import digest

_MAX_DISAGREEMENTS = 5


def propose_task(seed: int, index: int, first_attempt: int) -> tuple[int, Task]:
    """The first draw from `first_attempt` on for which markets can be found, with its attempt."""
    difficulty = DIFFICULTIES[index % len(DIFFICULTIES)]
    attempt, selection = first_attempt - 1, None
    while selection is None:
        attempt += 1
        draw = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{attempt}")
        rules = sample_rules(draw, difficulty)
        selection = select_markets(rules, draw)
    description = describe(rules, draw)
    key = AnswerKey(
        rules=rules,
        hidden=tuple(selection.hidden),
        practice=tuple(selection.practice),
        fills_hash=hash_fills([trial(rules, market) for market in selection.hidden]),
    )
    return attempt, Task(
        id=f"{index:04}-{digest(description)[:6]}",
        description=description,
        timeframe=rules.timeframe,
        difficulty=difficulty,
        source="generated",
        answer_key=key,
    )


def generate_task(
    seed: int, index: int, engine: Engine, propose: Callable[[int, int, int], tuple[int, Task]]
) -> Task:
    """The first proposal on which real Backtrader gives the simulator's fills. `propose` is `propose_task`,
    or that function run elsewhere."""
    attempt = -1
    for _ in range(_MAX_DISAGREEMENTS):
        attempt, task = propose(seed, index, attempt + 1)
        if task.answer_key and _backtrader_agrees(task.answer_key, engine):
            return task
    raise SandboxError(
        "Backtrader keeps disagreeing with the simulator. Is the installed version the pinned one?"
    )


def _backtrader_agrees(key: AnswerKey, engine: Engine) -> bool:
    source = reference_solution(key)
    for each in key.hidden_trials():
        run = engine.run(source, each.bars, cash=CASH, commission=COMMISSION)
        if run.failure and run.failure.name in ("timeout", "resource_limit"):
            # Drawing again would make a seed's tasks depend on the machine.
            raise SandboxError(f"A reference solution could not be checked: {run.failure.detail}")
        difference = first_difference(net_fills(run.fills), net_fills(each.expected.fills))
        if run.failure or run.reported.rejections or difference is not None:
            return False
    return True
