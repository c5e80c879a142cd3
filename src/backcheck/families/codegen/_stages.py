"""The first stages of a verdict on a Backtrader strategy, whatever it is then compared with."""

from statistics import mean

from backcheck.benchmark import Verdict, answer_code
from backcheck.engine import Backtest, Failure
from backcheck.replies import MAX_CODE_CHARACTERS

NO_CODE = Failure(
    "no_code",
    "The reply holds no Python code.",
    "Reply with the strategy's Python code, in one fenced block.",
)


def after_compiling(verdict: Verdict, reply: str) -> tuple[Verdict, str | None]:
    """With the reply's code, if that can be run."""
    code, failure = answer_code(reply, NO_CODE)
    stages = {"compiled": failure is None, "ran": False, "traded": False}
    verdict = verdict.model_copy(update={**stages, "code": code[:MAX_CODE_CHARACTERS] or None})
    return (verdict.failing(failure), None) if failure else (verdict, code)


def after_runs(verdict: Verdict, runs: list[Backtest]) -> Verdict:
    """The verdict once these runs have finished: their trades summed, and their mean final value."""
    trades = sum(run.trades or 0 for run in runs)
    return verdict.model_copy(
        update={
            "ran": True,
            "traded": trades > 0,
            "trades": trades,
            "final_value": mean(run.final_value or 0.0 for run in runs),  # Exact, so it cannot overflow.
            "notes": runs[0].notes,
            "engine": "stock" if any(run.engine == "stock" for run in runs) else "fast",
            "detail": f"Opened {trades} trade{'' if trades == 1 else 's'}.",
        }
    )
