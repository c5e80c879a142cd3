"""Right and wrong answers to a generated task."""

from itertools import islice
from random import Random

from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import AnswerKey
from backcheck.families.codegen._fills import net_fills, surely_differs
from backcheck.grammars.single import Mutant, Signals, backtrader_source, brief_source, mutants, simulate


def reference_solution(key: AnswerKey, level: int | None = None) -> str:
    """The lowest level's is as short as it can be, for a very small model to learn from."""
    is_brief = level == 1 and key.rules.is_plain
    return brief_source(key.rules) if is_brief else backtrader_source(key.rules, cash=CASH)


def wrong_solutions(key: AnswerKey, limit: int) -> list[tuple[str, str]]:
    """The kind and source of up to `limit` mutants that trade, and that the hidden markets catch.

    No kind appears twice before every kind has appeared once.
    """
    markets = [(Signals(each.bars), net_fills(each.expected.fills)) for each in key.expectations()]

    def is_caught(mutant: Mutant) -> bool:
        runs = [simulate(mutant.rules, signals, cash=CASH, commission=COMMISSION) for signals, _ in markets]
        return any(run.trades for run in runs) and any(
            surely_differs(run, expected) for run, (_, expected) in zip(runs, markets, strict=True)
        )

    draw = Random(key.fills_hash)
    by_kind: dict[str, list[Mutant]] = {}
    for mutant in mutants(key.rules):
        by_kind.setdefault(mutant.kind, []).append(mutant)
    ranked = [
        (rank + draw.random(), mutant)
        for group in by_kind.values()
        for rank, mutant in enumerate(draw.sample(group, len(group)))
    ]
    in_turn = (mutant for _, mutant in sorted(ranked, key=lambda pair: pair[0]))
    return [
        (each.kind, backtrader_source(each.rules, cash=CASH))
        for each in islice(filter(is_caught, in_turn), limit)
    ]
