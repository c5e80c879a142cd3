"""The first stages of a verdict on a Backtrader strategy, whatever it is then compared with."""

from statistics import mean

from backcheck.engine import Backtest, Failure
from backcheck.families import Verdict
from backcheck.replies import MAX_CODE_CHARACTERS, MAX_REPLY_CHARACTERS, extract_code, parse_python

NO_CODE = Failure(
    "no_code",
    "The reply holds no Python code.",
    "Reply with the strategy's Python code, in one fenced block.",
)


def after_compiling(verdict: Verdict, reply: str) -> tuple[Verdict, str | None]:
    """With the reply's code, if that can be run."""
    verdict = verdict.model_copy(update={"compiled": False, "ran": False, "traded": False})
    if len(reply) > MAX_REPLY_CHARACTERS:
        detail = f"The reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters."
        return verdict.failing(Failure("resource_limit", detail, "Answer more briefly.")), None
    if (code := extract_code(reply)) is None:
        return verdict.failing(NO_CODE), None
    verdict = verdict.model_copy(update={"code": code[:MAX_CODE_CHARACTERS]})
    try:
        parse_python(code)
    except SyntaxError as error:
        hint = "Correct the syntax there, and send the whole program."
        return verdict.failing(Failure("syntax_error", f"SyntaxError: {error.msg}", hint, error.lineno)), None
    return verdict.model_copy(update={"compiled": True}), code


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
