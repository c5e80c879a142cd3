"""Backtests an answer on hidden simulated markets, and compares its fills with the right ones.

Feedback must not reveal the hidden markets, so its details come from separate practice markets. An
`Expectation` is a market together with the fills that a correct answer gives on it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from backcheck.audit import check_causal
from backcheck.benchmark._family import Grading
from backcheck.benchmark._verdict import Verdict
from backcheck.benchmark.fills._agreement import measure_agreement
from backcheck.benchmark.fills._divergence import describe_divergence
from backcheck.benchmark.fills._stages import after_lookahead_check, after_runs
from backcheck.engine import Backtest, Failure
from backcheck.grammars import Expectation, Scenario, first_difference, net_fills_of

_WRONG_FILLS = Failure(
    "wrong_fills",
    "The fills differ from the rules' on a hidden market.",
    "Check what matters only now and then: each period, count and level, the first bar, indicator seeds, "
    "gaps, halts, late listings, and which rule wins when two are due.",
)
_WRONG_ONLY_ON_HIDDEN_MARKET = replace(
    _WRONG_FILLS, detail="The fills are right on the practice markets, and differ on a hidden one."
)


@dataclass(frozen=True)
class Markets:
    """A task's markets. Each group is a function, so that the group is built only if it is needed."""

    hidden: Callable[[], Sequence[Expectation]]
    practice: Callable[[], Iterable[Scenario]]
    extra: Callable[[], Sequence[Expectation]] = tuple
    """Further hidden markets. They are used only if the answer's fills are right on all of `hidden`."""
    reference: str = ""
    """The reference solution's code.

    An extra market counts against an answer only if this code gives the expected fills on that market.
    """
    is_causal: bool = False
    """True if the right fills are known not to look ahead. Fills from a user's solution might."""


@dataclass(frozen=True)
class Grader:
    """Grades one answer's `code`, which is known to compile."""

    code: str
    markets: Markets
    grading: Grading

    def grade(self, verdict: Verdict) -> Verdict:
        """Complete the verdict. Raises `UnscoredError` or `SandboxError` for an error of ours."""
        runs: list[tuple[Backtest, Expectation]] = []
        for expected in self.markets.hidden():
            # A watched run also records its orders and any access to future bars. The look-ahead check needs
            # one watched run that has trades.
            watch = self.grading.lookahead and not any(run.trades for run, _ in runs)
            run = self._run(expected, watch=watch)
            if run.error:
                return verdict.failing(self._error_safe_to_show(run.error))
            runs.append((run, expected))
        verdict_after_runs = after_runs(verdict, [run for run, _ in runs])
        agreement = measure_agreement(runs)
        if agreement.is_exact and (mismatch := self._first_extra_mismatch()):
            if error := mismatch[0].error:
                return verdict.failing(self._error_safe_to_show(error))
            agreement = measure_agreement([*runs, mismatch])
        verdict = verdict_after_runs.model_copy(
            update={"timing": agreement.timing, "sizing": agreement.sizing}
        )
        if self.grading.lookahead and verdict.traded and (self.grading.explains or agreement.reward > 0):
            run, expected = next((run, expected) for run, expected in runs if run.trades)
            lookahead = check_causal(
                self.grading.engine,
                self.code,
                expected.feeds,
                run,
                cash=expected.cash,
                commission=expected.commission,
                is_suspect=not (agreement.is_exact and self.markets.is_causal),
            )
            verdict = after_lookahead_check(verdict, lookahead, is_market_hidden=True)
            if verdict.failure:
                return verdict
        if agreement.is_exact:
            detail = "The fills equal the reference's on every hidden market."
            verdict = verdict.model_copy(update={"faithful": True, "passed": True, "detail": detail})
        else:
            verdict = verdict.failing(self._difference_safe_to_show(has_traded=bool(verdict.traded)))
        return verdict.model_copy(update={"reward": agreement.reward})

    def practice_failure(self) -> Failure | None:
        """Return the code's first failure on the practice markets, or None if there is none."""
        for practice in self.markets.practice():
            run = self._run(practice.expectation)
            if run.error:
                return replace(run.error, detail=f"On a practice market: {run.error.detail}")
            if not (divergence := describe_divergence(run, practice)):
                continue
            if no_trades := run.failure:  # With no error, the only failure is that nothing was traded.
                detail, hint = (
                    f"{no_trades.detail} {divergence.detail}",
                    f"{no_trades.hint} {divergence.hint}",
                )
                return replace(no_trades, detail=detail, hint=hint)
            return divergence
        return None

    def _first_extra_mismatch(self) -> tuple[Backtest, Expectation] | None:
        for expected in self.markets.extra():
            run = self._run(expected)
            if _matches(run, expected):
                continue
            # An extra market's expected fills come from our simulator alone. Confirm them by running the
            # reference solution in Backtrader before blaming the answer.
            if _matches(replace(self, code=self.markets.reference)._run(expected), expected):
                return run, expected
        return None

    def _run(self, market: Expectation, *, watch: bool = False) -> Backtest:
        return self.grading.engine.run(
            self.code, market.feeds, cash=market.cash, commission=market.commission, watch=watch
        )

    def _error_safe_to_show(self, hidden_error: Failure) -> Failure:
        """Return an error that reveals nothing about the hidden markets.

        An exception's message comes from the answer's code, which could put hidden bars in it. So the error
        is reproduced on a practice market, or else its message is replaced.
        """
        if hidden_error.name == "timeout":
            return hidden_error
        for practice in self.markets.practice() if self.grading.explains else ():
            if error := self._run(practice.expectation).error:
                return error
        return replace(hidden_error, detail="The code fails on a hidden market.")

    def _difference_safe_to_show(self, *, has_traded: bool) -> Failure:
        """Describe wrong fills without revealing anything about the hidden markets."""
        if not self.grading.explains:
            return _WRONG_FILLS
        failure = self.practice_failure() or _WRONG_ONLY_ON_HIDDEN_MARKET
        return replace(failure, name="wrong_fills") if has_traded else failure


def _matches(run: Backtest, expected: Expectation) -> bool:
    return not run.error and first_difference(net_fills_of(run.fills), expected.fills) is None
