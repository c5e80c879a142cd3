"""Gives a solver feedback on a draft answer. The feedback uses only the bars that the solver was shown.

The solver is the model that is being tested. Its answer is code that gives daily portfolio weights and claims
a Sharpe ratio. The answer is graded on hidden later bars. This feedback must reveal nothing about those bars.
"""

from random import Random

import numpy as np
import pandas as pd

from backcheck.engine import Engine, Failure
from backcheck.families.research._answer_key import AnswerKey
from backcheck.families.research._portfolio import (
    MARKETS,
    SHOWN_DAYS,
    YEAR,
    market_columns,
    net_returns,
    sharpe,
)
from backcheck.families.research._running import LOOKAHEAD, Run, code_of, run_answer
from backcheck.families.research._signals import Frames, Signals
from backcheck.families.research._simulation import trading_days
from backcheck.families.research._world import load_world, rescaled


def practise(key: AnswerKey, reply: str, engine: Engine) -> str:
    """Run the draft and describe how it does. Raises `UnscoredError` or `SandboxError` if Backcheck fails."""
    shown = load_world(key).shown
    code, failure = code_of(reply)
    outcome = failure or run_answer(code, _extend_with_replay(shown), engine, Random(code))
    if isinstance(outcome, Run) and outcome.is_causal:
        return _describe_backtest(outcome, shown)
    failure = outcome if isinstance(outcome, Failure) else LOOKAHEAD
    location = f" at line {failure.line}" if failure.line else ""
    return (
        f"The answer would earn nothing ({failure.name}{location}).\n{failure.detail}\nHint: {failure.hint}"
    )


def _extend_with_replay(shown: Frames) -> Frames:
    """Append a copy of the first year, with its prices scaled to continue from the last close.

    The look-ahead test checks whether weights change when later bars are added. The real later bars must stay
    hidden, so this copy stands in for them.
    """
    close = shown["Close"]
    price_scale = close.iloc[-1] / close.iloc[0]
    return {
        field: pd.concat(
            [frame, frame.iloc[1 : YEAR + 1] * (1 if field == "Volume" else price_scale)]
        ).set_axis(trading_days(SHOWN_DAYS + YEAR))
        for field, frame in shown.items()
    }


def _describe_backtest(run: Run, shown: Frames) -> str:
    weights = rescaled(run.shown_weights[:-1])
    returns = Signals(shown).returns[1:]
    returns_by_market = {
        f"market {name}": net_returns(weights[:, market_columns(market)], returns[:, market_columns(market)])
        for market, name in enumerate(MARKETS)
    }
    rows = []
    for name, series in {
        "all": np.sum(list(returns_by_market.values()), axis=0),
        **returns_by_market,
    }.items():
        first_half, second_half = map(sharpe, np.array_split(series, 2))
        rows.append(f"{name}: {sharpe(series):.2f} ({first_half:.2f}, {second_half:.2f})")
    return "\n".join(
        [
            f"The answer runs, no look-ahead was found, and it claims {run.claim:.2f}.",
            "Its Sharpe ratio after costs on the bars shown (and on their first and second half):",
            *rows,
            "These are in-sample, so whatever was fitted or chosen on these bars flatters them.",
        ]
    )
