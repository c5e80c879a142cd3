"""This module grades tasks that come from a task file. They run on bars from the chosen data source.

If such a task has a reference solution, an answer must match its fills. Otherwise the task is open-ended, and
a judge (another model) decides whether an answer fits the description.
"""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from backcheck.audit import check_causal
from backcheck.benchmark import Grading, Verdict
from backcheck.benchmark.fills import Markets, after_compiling, after_lookahead_check, after_runs
from backcheck.engine import Backtest, Engine
from backcheck.errors import InputError, UnscoredError
from backcheck.grammars.single import SimulatedFill
from backcheck.grammars.single.grammar import CASH, COMMISSION, AssetScenario
from backcheck.market import Bars, synthetic_bars
from backcheck.storage import digest

_log = logging.getLogger(__name__)

# The reward of an answer that runs but is not yet judged: halfway between a failure (0) and a pass (1).
_REWARD_BEFORE_JUDGING = 0.5
# The number of synthetic markets on which a reference solution runs, besides the task's own bars.
_UNSEEN_MARKET_COUNT = 2
_MAX_CAUSES_LISTED = 3


def grade_open_ended(verdict: Verdict, reply: str, bars: Bars, grading: Grading) -> Verdict:
    """Compile and run an answer, and test it for look-ahead. The judge's decision is added later."""
    verdict, code = after_compiling(verdict, reply)
    if code is None:
        return verdict
    run = grading.engine.run(code, bars, cash=CASH, commission=COMMISSION, watch=grading.lookahead)
    if run.trades is not None:
        verdict = after_runs(verdict, [run]).model_copy(update={"reward": _REWARD_BEFORE_JUDGING})
    if run.failure:
        return verdict.failing(run.failure)
    if not grading.lookahead:
        return verdict
    lookahead = check_causal(
        grading.engine, code, [bars], run, cash=CASH, commission=COMMISSION, is_suspect=True
    )
    return after_lookahead_check(verdict, lookahead, is_market_hidden=False)


@lru_cache(maxsize=256)
def reference_markets(engine: Engine, code: str, bars: Bars) -> Markets:
    """Run a user's reference solution, and return the markets and fills that an answer must match.

    The markets are the task's bars and some synthetic series that the answering model never sees. An answer
    that hard-codes its trade dates therefore cannot pass.

    Raises `UnscoredError` if the solution fails, never trades, or trades differently each time.
    """

    def run_on(market: Bars) -> Backtest:
        return engine.run(code, market, cash=CASH, commission=COMMISSION)

    task_run = run_on(bars)
    if task_run.failure:
        raise UnscoredError(f"a reference solution fails ({task_run.failure.detail.rstrip('.')})")
    if run_on(bars).fills != task_run.fills:
        raise UnscoredError("a reference solution trades differently each time")
    runs = [(bars, task_run)]
    start, end = bars.frame.index[[0, -1]]
    for number in range(_UNSEEN_MARKET_COUNT):
        seed = int(digest(code), 16) + number
        unseen = synthetic_bars(bars.symbol, bars.timeframe, seed=seed, start=start, end=end, decimals=4)
        if len(unseen) and not (run := run_on(unseen)).error:
            runs.append((unseen, run))
    # The warm-up is the number of bars that pass before the reference solution can make its first decision.
    warm_up = task_run.reported.warm_up
    scenarios = [
        AssetScenario(
            market,
            [SimulatedFill(fill.bar, fill.size, fill.price, reason="") for fill in run.fills],
            first_bar=warm_up + 1,
            decision_bars=max(len(bars) - warm_up, 1),
        )
        for market, run in runs
    ]
    return Markets(
        hidden=lambda: [scenario.expectation for scenario in scenarios], practice=lambda: scenarios[:1]
    )


def report_ungradable(reasons: Mapping[str, str], task_count: int) -> None:
    """Warn about the tasks that cannot be graded. `reasons` maps each such task's id to the cause.

    Raises `InputError` if no task at all can be graded, which suggests a wrong option. An impossible price is
    a matter of one row, so it only leaves its tasks unscored.
    """
    causes = [cause for cause, _ in Counter(reasons.values()).most_common()]
    listed = "; ".join(causes[:_MAX_CAUSES_LISTED])
    if len(causes) > _MAX_CAUSES_LISTED:
        listed += f"; and {len(causes) - _MAX_CAUSES_LISTED} more"
    is_about_references = any("reference solution" in cause for cause in causes)
    has_impossible_price = any("impossible price" in cause for cause in causes)
    if len(reasons) == task_count and not has_impossible_price:
        raise InputError(f"No task {'can be graded' if is_about_references else 'has bars'}: {listed}.")
    problem = "cannot be graded" if is_about_references or has_impossible_price else "have no bars"
    _log.warning("%d of %d tasks %s and are unscored: %s.", len(reasons), task_count, problem, listed)
