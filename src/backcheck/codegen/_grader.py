"""The stages that execution decides: compile, backtest, trade."""

import logging
from collections import Counter

from backcheck.codegen._tasks import Task
from backcheck.codegen._verdict import TRADED_REWARD, Verdict
from backcheck.engine import Engine, Failure
from backcheck.errors import InputError, UnscoredError
from backcheck.market import Bars, Market, Timeframe, Window
from backcheck.replies import MAX_CODE_CHARACTERS, extract_code, parse_python

_log = logging.getLogger(__name__)

CASH = 10_000
COMMISSION = 0.001
_PAPER_DAYS = Window.of("2020-01-01", "2025-12-31")


class Grader:
    """Safe under threads."""

    def __init__(self, engine: Engine, market: Market) -> None:
        self._engine, self._market = engine, market

    def bars(self, task: Task) -> Bars:
        """Raises `UnscoredError` if the market has none for the task."""
        timeframe = Timeframe.parse(task.timeframe) if task.timeframe else None
        is_daily = timeframe is None or not timeframe.is_intraday
        return self._market.bars(
            task.symbol, timeframe, _PAPER_DAYS if task.is_published and is_daily else None
        )

    def check_bars(self, tasks: list[Task]) -> dict[str, str]:
        """Read every file that the tasks need. Warns of tasks with no bars, and returns why, by id.

        Raises:
            InputError: if a file cannot be read, or no task has bars.
        """
        reasons = {}
        for task in tasks:
            try:
                self.bars(task)
            except UnscoredError as error:
                reasons[str(task.id)] = str(error)
        causes = [cause for cause, _ in Counter(reasons.values()).most_common()]
        listed = "; ".join(causes[:3]) + (f"; and {len(causes) - 3} more" if len(causes) > 3 else "")
        if tasks and len(reasons) == len(tasks):
            raise InputError(f"No task has bars: {listed}.")
        if reasons:
            _log.warning(
                "%d of %d tasks have no bars and are unscored: %s.", len(reasons), len(tasks), listed
            )
        return reasons

    def execute(self, task: Task, reply: str) -> Verdict:
        """The verdict up to the judge. Raises `UnscoredError` or `SandboxError` for a fault of ours."""
        bars = self.bars(task)
        code = extract_code(reply)
        verdict = Verdict(
            task_id=task.id,
            compiled=False,
            ran=False,
            traded=False,
            code=code and code[:MAX_CODE_CHARACTERS],
            bars=bars.fingerprint,
        )
        if code is None:
            hint = "Reply with the strategy's Python code, in one fenced block."
            return verdict.failing(Failure("no_code", "The reply holds no Python code.", hint))
        try:
            parse_python(code)
        except SyntaxError as error:
            hint = "Correct the syntax there, and send the whole program."
            return verdict.failing(Failure("syntax_error", f"SyntaxError: {error.msg}", hint, error.lineno))
        backtest = self._engine.run(code, bars, cash=CASH, commission=COMMISSION)
        verdict = verdict.model_copy(
            update={
                "compiled": True,
                "ran": backtest.trades is not None,
                "traded": bool(backtest.trades),
                "trades": backtest.trades,
                "final_value": backtest.final_value,
                "notes": backtest.notes,
                "reward": TRADED_REWARD,
                "detail": f"Opened {backtest.trades} trade{'' if backtest.trades == 1 else 's'}.",
            }
        )
        return verdict.failing(backtest.failure) if backtest.failure else verdict
