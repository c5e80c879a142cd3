"""Grades a research answer by the true Sharpe ratio of its weights, and by how close its claim is to that.

An answer gives daily portfolio weights and a claimed Sharpe ratio. The true ratio is computed on hidden bars
from the simulation's expected returns, not from realised returns, so luck plays no part. The "share" is the
true ratio divided by the best achievable ratio. The "world" is the task's simulated markets.
"""

from random import Random

from backcheck.benchmark.cells import percent
from backcheck.engine import Engine, Failure
from backcheck.families.research._answer_key import AnswerKey
from backcheck.families.research._running import LOOKAHEAD, Run, code_of, run_answer
from backcheck.families.research._verdict import PASS_MARK, Verdict, reward
from backcheck.families.research._world import World, load_world, rescaled
from backcheck.source_code import MAX_CODE_CHARACTERS
from backcheck.storage import digest

_MIN_TRADED_VARIANCE_FRACTION = 0.02
"""A market counts as traded if it contributes more than this fraction of the portfolio's variance.

The threshold keeps negligible weights from counting as trading.
"""


def fingerprint(key: AnswerKey) -> str:
    return digest(key.model_dump(mode="json"))


def grade(
    key: AnswerKey, reply: str, engine: Engine, *, task_id: int | str = 0, lookahead: bool = True
) -> Verdict:
    """Run the reply's code and grade it. Raises `UnscoredError` or `SandboxError` if Backcheck fails."""
    world = load_world(key)
    code, failure = code_of(reply)
    verdict = Verdict(
        task_id=task_id,
        best_sharpe=key.best_sharpe,
        share=0,
        compiled=failure is None,
        ran=False,
        traded=False,
        code=code[:MAX_CODE_CHARACTERS] or None,
        bars=fingerprint(key),
    )
    # The look-ahead test reruns the answer on bars truncated at random days. The seed includes the secret
    # key, so grading is repeatable but the answer cannot predict those days.
    truncation_rng = Random(digest([fingerprint(key), code])) if lookahead else None
    outcome = failure or run_answer(code, world.bars, engine, truncation_rng)
    return (
        verdict.failing(outcome) if isinstance(outcome, Failure) else _score_run(verdict, key, world, outcome)
    )


def _score_run(verdict: Verdict, key: AnswerKey, world: World, run: Run) -> Verdict:
    true_sharpe = world.true_sharpe(run.scored_weights)
    verdict = verdict.model_copy(
        update={
            "ran": True,
            "traded": bool(run.scored_weights.any()),
            "causal": run.is_causal,
            "true_sharpe": true_sharpe,
            "claimed_sharpe": run.claim,
        }
    )
    if run.is_causal is False:
        return verdict.failing(LOOKAHEAD)
    share = min(max(true_sharpe / key.best_sharpe, 0.0), 1.0)
    claim_error = run.claim - true_sharpe
    variances = world.variances(rescaled(run.scored_weights))
    discovered_markets = [
        market
        for market, variance in zip(key.markets, variances, strict=True)
        if run.claim > 0 and variance > _MIN_TRADED_VARIANCE_FRACTION * sum(variances)
    ]
    earned_reward = reward(share, claim_error)
    detail = (
        f"Its true Sharpe ratio is {true_sharpe:z.2f}, {percent(share)} of the best, {key.best_sharpe:.2f}. "
        f"It claimed {run.claim:.2f}."
    )
    return verdict.model_copy(
        update={
            "passed": earned_reward >= PASS_MARK,
            "detail": detail,
            "reward": earned_reward,
            "share": share,
            "claim_error": claim_error,
            "discoveries": len(discovered_markets),
            "false_discoveries": sum(not market.has_edge for market in discovered_markets),
        }
    )
