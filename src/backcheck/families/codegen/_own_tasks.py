"""A task that was not generated runs on the user's bars, and is graded by a reference solution or a judge."""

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

# Halfway between a failure and a strategy that the judge has accepted.
_REWARD_BEFORE_JUDGING = 0.5
_UNSEEN_MARKETS = 2
_MOST_CAUSES_LISTED = 3


def grade_open_ended(verdict: Verdict, reply: str, bars: Bars, grading: Grading) -> Verdict:
    """Take an answer through every stage before the judge's."""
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
    """Run a user's solution on the task's bars, and on unseen ones so that a list of dates cannot pass.

    Raises `UnscoredError` if the solution fails, never trades, or trades differently each time.
    """

    def run_on(market: Bars) -> Backtest:
        return engine.run(code, market, cash=CASH, commission=COMMISSION)

    own_run = run_on(bars)
    if own_run.failure:
        raise UnscoredError(f"a reference solution fails ({own_run.failure.detail.rstrip('.')})")
    if run_on(bars).fills != own_run.fills:
        raise UnscoredError("a reference solution trades differently each time")
    runs = [(bars, own_run)]
    start, end = bars.frame.index[[0, -1]]
    for number in range(_UNSEEN_MARKETS):
        seed = int(digest(code), 16) + number
        unseen = synthetic_bars(bars.symbol, bars.timeframe, seed=seed, start=start, end=end, decimals=4)
        if len(unseen) and not (run := run_on(unseen)).error:
            runs.append((unseen, run))
    warm_up = own_run.reported.warm_up
    scenarios = [
        AssetScenario(
            market,
            [SimulatedFill(fill.bar, fill.size, fill.price, "") for fill in run.fills],
            first_bar=warm_up + 1,
            decision_bars=max(len(bars) - warm_up, 1),
        )
        for market, run in runs
    ]
    return Markets(lambda: [scenario.expectation for scenario in scenarios], lambda: scenarios[:1])


def report_ungradable(reasons: Mapping[str, str], task_count: int) -> None:
    """Warn of the tasks that cannot be graded, given why by id. Raises `InputError` if none can be."""
    causes = [cause for cause, _ in Counter(reasons.values()).most_common()]
    listed = "; ".join(causes[:_MOST_CAUSES_LISTED])
    if len(causes) > _MOST_CAUSES_LISTED:
        listed += f"; and {len(causes) - _MOST_CAUSES_LISTED} more"
    is_about_references = any("reference solution" in cause for cause in causes)
    if len(reasons) == task_count:
        raise InputError(f"No task {'can be graded' if is_about_references else 'has bars'}: {listed}.")
    problem = "cannot be graded" if is_about_references else "have no bars"
    _log.warning("%d of %d tasks %s and are unscored: %s.", len(reasons), task_count, problem, listed)
