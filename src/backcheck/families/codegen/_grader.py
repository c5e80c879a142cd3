"""The stages that execution decides: compile, backtest, trade and, for a generated task, its fills."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from backcheck.audit import Budget, ClassSubject, find_lookahead
from backcheck.benchmark import Verdict
from backcheck.engine import Backtest, Engine, Failure
from backcheck.errors import InputError, UnscoredError
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._divergence import divergence
from backcheck.families.codegen._expectations import Expectations, of_reference, of_rules
from backcheck.families.codegen._fills import agreement, net_fills
from backcheck.families.codegen._stages import NO_CODE, after_compiling, after_runs
from backcheck.families.codegen._tasks import CodingTask
from backcheck.market import Bars, Market, Timeframe, Window
from backcheck.replies import extract_code
from backcheck.storage import digest

_log = logging.getLogger(__name__)

TRADED_REWARD = 0.5
_PAPER_DAYS = Window.of("2020-01-01", "2025-12-31")
_ONLY_WHEN_HIDDEN = Failure(
    "wrong_fills",
    "The fills are right on the practice markets, and differ on a hidden one.",
    "Check what matters only now and then: each period and level, indicator seeds, the first bar, gaps, "
    "and which exit wins when two are due.",
)


class Grader:
    """Safe under threads."""

    def __init__(
        self, engine: Engine, market: Market, *, lookahead: bool = True, explains: bool = True
    ) -> None:
        """Without `explains`, it makes no run that serves only a failure's description."""
        self._explains = explains
        self._engine, self.market, self.lookahead = engine, market.adjusted_if_yahoo(), lookahead

    def bars(self, task: CodingTask) -> Bars:
        """What the task runs on; for a generated one, a practice market. Raises `UnscoredError` if none."""
        if key := task.answer_key:
            return key.practice[0].bars(key.rules.timeframe)
        timeframe = Timeframe.parse(task.timeframe) if task.timeframe else None
        is_daily = timeframe is None or not timeframe.is_intraday
        return self.market.bars(
            task.symbol, timeframe, _PAPER_DAYS if task.is_published and is_daily else None
        )

    def fingerprint(self, task: CodingTask) -> str:
        """Of all that an answer to the task is graded against."""
        if task.answer_key:
            return digest(task.answer_key.model_dump(mode="json"))
        bars = self.bars(task).fingerprint
        return digest([bars, task.reference]) if task.reference else bars

    def _expected(self, task: CodingTask) -> Expectations | None:
        """None for a task that only a judge can pass. Raises `UnscoredError` if they cannot be had."""
        if task.answer_key:
            return of_rules(task.answer_key)
        bars = self.bars(task)
        try:
            return of_reference(self._engine, task.reference, bars) if task.reference else None
        except UnscoredError as error:
            raise UnscoredError(f"in task {task.id}, {error}") from None

    def check_bars(self, tasks: Sequence[CodingTask]) -> dict[str, str]:
        """Read every file that the tasks need. Warns of tasks with no bars, and returns why, by id.

        Raises:
            InputError: if a file cannot be read, or no task has bars.
        """
        reasons = {}
        for task in tasks:
            try:
                self._expected(task)
            except UnscoredError as error:
                reasons[str(task.id)] = str(error)
        causes = [cause for cause, _ in Counter(reasons.values()).most_common()]
        listed = "; ".join(causes[:3]) + (f"; and {len(causes) - 3} more" if len(causes) > 3 else "")
        is_reference = any("reference solution" in cause for cause in causes)
        lack = ("can be graded", "cannot be graded") if is_reference else ("has bars", "have no bars")
        if tasks and len(reasons) == len(tasks):
            raise InputError(f"No task {lack[0]}: {listed}.")
        if reasons:
            _log.warning("%d of %d tasks %s and are unscored: %s.", len(reasons), len(tasks), lack[1], listed)
        if self.market.name != "synthetic" and tasks and all(task.answer_key for task in tasks):
            _log.warning("Generated tasks bring their own markets, so %s is not used.", self.market.name)
        return reasons

    def execute(self, task: CodingTask, reply: str) -> Verdict:
        """The verdict up to any judge. Raises `UnscoredError` or `SandboxError` for a fault of ours."""
        faithful = False if task.is_exact else None
        blank = Verdict(task_id=task.id, faithful=faithful, bars=self.fingerprint(task))
        verdict, code = after_compiling(blank, reply)
        if code is None:
            return verdict
        if expected := self._expected(task):
            return self._against_key(verdict, expected, code)
        run = self._run(code, self.bars(task), watch=self.lookahead)
        if run.trades is not None:
            verdict = after_runs(verdict, [run]).model_copy(update={"reward": TRADED_REWARD})
        if run.failure:
            return verdict.failing(run.failure)
        return self._checked_for_lookahead(verdict, self.bars(task), run, is_hidden=False)

    def _run(self, code: str, bars: Bars, *, watch: bool = False) -> Backtest:
        return self._engine.run(code, bars, cash=CASH, commission=COMMISSION, watch=watch)

    def _checked_for_lookahead(
        self, verdict: Verdict, bars: Bars, run: Backtest, *, is_hidden: bool
    ) -> Verdict:
        if not self.lookahead:
            return verdict
        subject = ClassSubject(self._engine, verdict.code or "", bars, run, cash=CASH, commission=COMMISSION)
        found = find_lookahead(subject, Budget.for_grading(subject))
        if found.verdict != "leak":
            return verdict.model_copy(update={"causal": True if found.verdict == "none_found" else None})
        detail = "A decision depends on bars that had not yet happened." if is_hidden else found.detail
        hint = "Decide from the current bar and earlier ones only, and leave the broker's cheat settings off."
        return verdict.model_copy(update={"causal": False}).failing(
            Failure("lookahead", detail, hint, found.line)
        )

    def _against_key(self, verdict: Verdict, key: Expectations, code: str) -> Verdict:
        runs: list[Backtest] = []
        pairs = []
        trials = key.graded
        for hidden in trials:
            run = self._run(code, hidden.bars, watch=self.lookahead and not any(each.trades for each in runs))
            if run.error:
                return verdict.failing(self._error_to_tell(key, code, run.error))
            runs.append(run)
            pairs.append((net_fills(run.fills), net_fills(hidden.expected.fills)))
        found = agreement(pairs, key.bar_count)
        verdict = after_runs(verdict, runs).model_copy(
            update={"timing": found.timing, "sizing": found.sizing}
        )
        is_worth_checking = self._explains or found.reward > 0
        if is_worth_checking and (
            traded := next(
                ((each.bars, run) for each, run in zip(trials, runs, strict=True) if run.trades), None
            )
        ):
            verdict = self._checked_for_lookahead(verdict, *traded, is_hidden=True)
            if verdict.failure:
                return verdict
        if found.is_exact:
            detail = f"The fills equal the reference's on all {len(runs)} hidden markets."
            return verdict.model_copy(
                update={"faithful": True, "passed": True, "reward": found.reward, "detail": detail}
            )
        failure = self._difference_to_tell(key, code, has_traded=bool(verdict.traded))
        return verdict.failing(failure).model_copy(update={"reward": found.reward})

    def practice(self, task: CodingTask, reply: str) -> Failure | None:
        """What goes wrong on the bars that a solver may see."""
        if (code := extract_code(reply)) is None:
            return NO_CODE
        if (expected := self._expected(task)) is None:
            return self._run(code, self.bars(task)).failure
        found = self._difference_to_tell(expected, code, has_traded=True)
        return None if found is _ONLY_WHEN_HIDDEN else found

    def _error_to_tell(self, key: Expectations, code: str, hidden: Failure) -> Failure:
        """The code chooses its error's message, so one from a hidden market could spell out the bars."""
        if hidden.name == "timeout" or not self._explains:
            return hidden
        for practice in key.practice():
            if error := self._run(code, practice.bars).error:
                return error
        return replace(hidden, detail="The code fails on a hidden market, though not on the practice ones.")

    def _difference_to_tell(self, key: Expectations, code: str, *, has_traded: bool) -> Failure:
        for practice in key.practice() if self._explains else ():
            run = self._run(code, practice.bars)
            if error := run.error:
                return replace(error, name="wrong_fills", detail=f"On a practice market: {error.detail}")
            if difference := divergence(run, practice, key.first_bar):
                if run.failure and not has_traded:
                    return replace(run.failure, detail=f"{run.failure.detail} {difference.detail}")
                return difference
        return _ONLY_WHEN_HIDDEN
