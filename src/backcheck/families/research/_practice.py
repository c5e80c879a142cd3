"""What a solver may learn of its answer before it is graded: nothing that the bars shown do not tell."""

from random import Random

import numpy as np
import pandas as pd

from backcheck.engine import Engine, Failure
from backcheck.families.research._answer_key import AnswerKey
from backcheck.families.research._portfolio import MARKETS, SHOWN_DAYS, YEAR, columns_of, net_returns, sharpe
from backcheck.families.research._running import LOOKAHEAD, Run, code_of, run_answer
from backcheck.families.research._signals import Frames, Signals
from backcheck.families.research._simulation import trading_days
from backcheck.families.research._world import rescaled, world_of


def practise(key: AnswerKey, reply: str, engine: Engine) -> str:
    """Raises `UnscoredError` or `SandboxError` for a fault of ours."""
    shown = world_of(key).shown
    code, failure = code_of(reply)
    run = failure or run_answer(code, _continued(shown), engine, Random(code))
    if isinstance(run, Run) and run.is_causal:
        return _backtest(run, shown)
    failure = run if isinstance(run, Failure) else LOOKAHEAD
    place = f" at line {failure.line}" if failure.line else ""
    return f"The answer would earn nothing ({failure.name}{place}).\n{failure.detail}\nHint: {failure.hint}"


def _continued(shown: Frames) -> Frames:
    """With a year of the same bars again, which serves the look-ahead check in place of the hidden ones."""
    close = shown["Close"]
    joins = close.iloc[-1] / close.iloc[0]
    return {
        field: pd.concat([frame, frame.iloc[1 : YEAR + 1] * (1 if field == "Volume" else joins)]).set_axis(
            trading_days(SHOWN_DAYS + YEAR)
        )
        for field, frame in shown.items()
    }


def _backtest(run: Run, shown: Frames) -> str:
    weights, returns = rescaled(run.shown[:-1]), Signals(shown).returns[1:]
    daily = {
        f"market {name}": net_returns(weights[:, columns_of(at)], returns[:, columns_of(at)])
        for at, name in enumerate(MARKETS)
    }
    rows = [
        f"{name}: {sharpe(each):.2f} ({', '.join(f'{sharpe(half):.2f}' for half in np.array_split(each, 2))})"
        for name, each in {"all": np.sum(list(daily.values()), axis=0), **daily}.items()
    ]
    return "\n".join(
        [
            f"The answer runs, no look-ahead was found, and it claims {run.claim:.2f}.",
            "Its Sharpe ratio after costs on the bars shown (and on their first and second half):",
            *rows,
            "These are in-sample, so whatever was fitted or chosen on these bars flatters them.",
        ]
    )
