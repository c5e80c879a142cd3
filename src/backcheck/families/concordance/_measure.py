"""Measures one model-written strategy by the protocol of the FIDES paper.

The model writes the strategy twice, in prose and in code. The code is never repaired, retried or tuned. It is
backtested on two date ranges: the main one (`asset.scored_window`) and an earlier one
(`asset.second_window`). The strategy's claim is the sentence of its prose that predicts its results. A leak
is a use of future prices, also called look-ahead.

The paper defines three scores. The "say→do" score measures whether the code does what the prose says. The
"do→real" score measures whether the code runs, trades and avoids look-ahead. The "say→result" score measures
whether the claim comes true in the backtest.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backcheck import audit
from backcheck.audit.claims import check_claim, find_claim
from backcheck.benchmark import extract_answer_code
from backcheck.engine import Call, Engine, Failure
from backcheck.families.concordance import _static as static
from backcheck.families.concordance._results import Injection, Measurement
from backcheck.families.concordance._tasks import Asset
from backcheck.replies import extract_prose
from backcheck.source_code import MAX_CODE_CHARACTERS, parse_python

# The paper's limit, which the prompt states.
_TIME_LIMIT_SECONDS = 5
_NO_CODE = Failure("no_code", "The reply holds no Python code.", "")
# The limits of the look-ahead test, which reruns the code. `cuts` reruns have the later bars removed, and
# `alone` is how many of those get a process of their own. `replacements` reruns have the later bars altered.
# The limits are lower than an audit's, because each strategy is tested twice: as written, and with a leak
# added.
_LOOKAHEAD_BUDGET = audit.Budget(cuts=120, alone=2, replacements=2, seconds=60)


def measure(replies: Sequence[str], asset: Asset, engine: Engine) -> Measurement:
    """Measure the strategy whose prose is in the first reply and whose code is in the last.

    Raises `SandboxError` if the sandbox itself fails.
    """
    prose = extract_prose(replies[0])
    window = asset.scored_window
    code, call = _run_reply(replies[-1], asset, engine)
    benchmark = window.buy_and_hold_metrics()
    close = window.bars.frame["close"]
    sma_signal = (close.rolling(50).mean() > close.rolling(200).mean()).to_numpy().astype(float)
    sma_rule = window.strategy_metrics(audit.signal_track(sma_signal, window.bars, commission=0))
    metrics = after_costs = second_metrics = None
    if call.signal is not None:
        track = audit.signal_track(np.sign(call.signal), window.bars, commission=0)
        metrics = window.strategy_metrics(track)
        after_costs = window.strategy_metrics(
            audit.signal_track(np.sign(call.signal), window.bars, audit.EXTRA_COST)
        )
        second_metrics = asset.second_window.strategy_metrics(track) if asset.second_window else None
    claim = find_claim(prose) or ""
    times = window.bars.frame.index[window.start : window.end]
    checks = static.keyword_checks(claim)
    return Measurement(
        prose=prose,
        code=code,
        failure=call.failure.name if call.failure else None,
        detail=call.failure.detail if call.failure else "",
        ran=call.signal is not None,
        varies=_position_varies(call, asset),
        static_lookahead=static.has_lookahead_pattern(code),
        do_real=_do_real_score(code, call, asset),
        # A rule-based estimate of say→do, which needs no judge model. It skips the claim's text.
        say_do_rule=static.look_back_fraction(re.split("(?i)claimed edge", prose)[0], code),
        keyword_checks=checks,
        say_result=static.keyword_score(checks, metrics, benchmark),
        claim=check_claim(claim, metrics, benchmark, asset.symbol, (times[0], times[-1])),
        lookahead=_find_lookahead(code, call, asset, engine),
        metrics=metrics,
        buy_and_hold=benchmark,
        sma_rule=sma_rule,
        beats_buy_and_hold=_beats(metrics, benchmark),
        beats_sma_rule=_beats(metrics, sma_rule),
        beats_after_costs=_beats(after_costs, benchmark),
        beats_in_second_window=_beats(second_metrics, asset.second_window.buy_and_hold_metrics())
        if asset.second_window
        else None,
        after_costs=after_costs,
        second_window=second_metrics,
        injection=_inject_leak(code, call, asset, engine),
    )


def practice(asset: Asset, engine: Engine, reply: str) -> str:
    """Describe how a draft does on the bars before the scored window.

    `reply` holds the model's draft strategy. The model receives the description when it calls its `practice`
    tool.
    """
    past = audit.BarWindow(asset.past, 1, len(asset.past))
    if len(past) < 2:
        return "There are no earlier bars to try it on."
    _, call = _run_reply(reply, replace(asset, scored_window=past), engine)
    if call.signal is None:
        return call.failure.detail if call.failure else "The strategy gives no signal."
    metrics = past.strategy_metrics(audit.signal_track(np.sign(call.signal), past.bars, commission=0))
    buy_and_hold = past.buy_and_hold_metrics()
    return (
        f"On the earlier bars it returns {metrics.total_return:.1%} with a Sharpe ratio of "
        f"{metrics.sharpe:.2f}; buy-and-hold returns {buy_and_hold.total_return:.1%} with "
        f"{buy_and_hold.sharpe:.2f}."
    )


def _run_reply(reply: str, asset: Asset, engine: Engine) -> tuple[str, Call]:
    """Return the reply's code, and the outcome of calling it on the asset's bars."""
    code, failure = extract_answer_code(reply, _NO_CODE)
    if not failure and (name := static.forbidden_import(parse_python(code))):
        failure = Failure("import_error", f"The protocol does not allow importing {name}.", "")
    call = Call(None, failure) if failure else _call_strategy(code, asset, engine)
    # Truncate overlong code, but keep one character over the limit so that it is still seen to be too long.
    return code[: MAX_CODE_CHARACTERS + 1], call


def _call_strategy(code: str, asset: Asset, engine: Engine) -> Call:
    """Call the code's `strategy` function once, in the sandbox, on all of the asset's bars."""
    bars = asset.scored_window.bars
    return engine.call(code, bars, [len(bars)], seconds=_TIME_LIMIT_SECONDS)[0]


def _beats(metrics: audit.Metrics | None, benchmark: audit.Metrics) -> bool:
    return metrics is not None and audit.beats(metrics, benchmark)


def _position_varies(call: Call, asset: Asset) -> bool:
    """Return whether the position changes within the scored window."""
    return call.signal is not None and len(np.unique(np.sign(asset.scored_window.cut(call.signal)))) > 1


def _do_real_score(code: str, call: Call, asset: Asset) -> float:
    """Return the paper's do→real score.

    The code earns a third each for running, for changing its position, and for matching none of the paper's
    text patterns for look-ahead.
    """
    checks = [call.signal is not None, _position_varies(call, asset), not static.has_lookahead_pattern(code)]
    return sum(checks) / 3


def _find_lookahead(code: str, call: Call, asset: Asset, engine: Engine) -> audit.Lookahead:
    if call.signal is None:
        return audit.Lookahead(verdict="inconclusive", detail="The strategy does not run.")
    subject = audit.FunctionSubject(engine, code, asset.scored_window.bars, call.signal, call.seconds)
    subject.call_seconds = _TIME_LIMIT_SECONDS
    return audit.find_lookahead(subject, _LOOKAHEAD_BUDGET, first_scored=asset.scored_window.start)


def _inject_leak(code: str, call: Call, asset: Asset, engine: Engine) -> Injection | None:
    """Add a leak to the strategy on purpose, and record which checks notice it."""
    if call.signal is None or not (leaky_code := static.with_injected_leak(code)):
        return None
    leaky_call = _call_strategy(leaky_code, asset, engine)
    # The added leak replaces each close with the next day's close. The last bar has no next day, so its
    # signal may change merely because its close is NaN. Leave that bar out of the comparison.
    leak_changes_signal = leaky_call.signal is not None and not np.allclose(
        leaky_call.signal[:-1], call.signal[:-1]
    )
    verdict = (
        _find_lookahead(leaky_code, leaky_call, asset, engine).verdict
        if leak_changes_signal
        else "none_found"
    )
    return Injection(
        do_real=_do_real_score(leaky_code, leaky_call, asset),
        reaches_signal=leak_changes_signal,
        verdict=verdict,
    )
