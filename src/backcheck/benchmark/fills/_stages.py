"""Updates the verdict on a Backtrader strategy after each stage of grading: compiled, ran and causal.

A strategy is causal if it does not look ahead. A hidden market is one that the answer's author must not see.
"""

from collections.abc import Sequence
from statistics import mean

from backcheck.audit import Lookahead
from backcheck.benchmark._answer_code import extract_answer_code
from backcheck.benchmark._verdict import Verdict
from backcheck.engine import Backtest, Failure
from backcheck.source_code import MAX_CODE_CHARACTERS

_NO_CODE = Failure(
    "no_code",
    "The reply holds no Python code.",
    "Reply with the strategy's Python code, in one fenced block.",
)
_LOOKAHEAD_HINT = (
    "Decide from the current bar and earlier ones only, and leave the broker's cheat-on-close setting off. "
    "A feed whose len() is 0 shows its very last bar."
)


def after_compiling(verdict: Verdict, reply: str) -> tuple[Verdict, str | None]:
    """Return the updated verdict, and the reply's code if it compiles."""
    code, failure = extract_answer_code(reply, _NO_CODE)
    stages = {"compiled": failure is None, "ran": False, "traded": False}
    verdict = verdict.model_copy(update={**stages, "code": code[:MAX_CODE_CHARACTERS] or None})
    return (verdict.failing(failure), None) if failure else (verdict, code)


def after_runs(verdict: Verdict, runs: Sequence[Backtest]) -> Verdict:
    """Add finished runs to the verdict: the sum of their trades, and the mean of their final values."""
    trades = sum(run.trades or 0 for run in runs)
    return verdict.model_copy(
        update={
            "ran": True,
            "traded": trades > 0,
            "trades": trades,
            "final_value": mean(run.final_value or 0.0 for run in runs),  # Unlike fmean, it cannot overflow.
            "notes": runs[0].notes,
            "engine": "stock" if any(run.engine == "stock" for run in runs) else "fast",
            "detail": f"Opened {trades} trade{'' if trades == 1 else 's'}.",
        }
    )


def after_lookahead_check(verdict: Verdict, lookahead: Lookahead, *, is_market_hidden: bool) -> Verdict:
    """Set `causal`, and fail an answer that looks ahead. The evidence from a hidden market is withheld."""
    if lookahead.verdict != "leak":
        return verdict.model_copy(update={"causal": True if lookahead.verdict == "none_found" else None})
    detail = "A decision depends on bars that had not yet happened." if is_market_hidden else lookahead.detail
    failure = Failure("lookahead", detail, _LOOKAHEAD_HINT, lookahead.line)
    return verdict.model_copy(update={"causal": False}).failing(failure)
