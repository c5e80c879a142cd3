"""Grading an answer by its fills on the hidden markets, and telling it of the practice ones."""

from dataclasses import dataclass, replace

from backcheck.benchmark import Grading, Verdict
from backcheck.engine import Backtest, Engine, Failure, Terms
from backcheck.families.codegen import after_compiling, after_runs
from backcheck.families.portfolio._answer_key import AnswerKey, PortfolioTask, expectation
from backcheck.families.portfolio._comparison import agreement_of, by_day
from backcheck.families.portfolio._divergence import divergence
from backcheck.families.portfolio._lookahead import is_causal
from backcheck.grammars.portfolio._market import Market
from backcheck.grammars.portfolio._rules import CASH, INDEX

_LOOKAHEAD = Failure(
    "lookahead",
    "An order depends on bars that had not yet happened.",
    "Decide from today's bar and earlier ones only. A feed whose len() is 0 shows its very last bar.",
)
_CHEAT = Failure(
    "lookahead",
    "Orders fill at the very close on which they were decided.",
    "Leave the broker's cheat-on-close setting off, so that they fill at the next open.",
)
_WRONG_FILLS = Failure(
    "wrong_fills",
    "The fills differ from the rules' on a hidden market.",
    "Check what matters only now and then: halts, late listings, each period and level, and the days on "
    "which two steps act at once.",
)
_ONLY_WHEN_HIDDEN = replace(
    _WRONG_FILLS, detail="The fills are right on the practice markets, and differ on a hidden one."
)
_FEEDS = f"self.datas[0] is {INDEX}. Get each stock's feed by its symbol, with self.getdatabyname()."


def grade(task: PortfolioTask, reply: str, grading: Grading) -> Verdict:
    """Raises `UnscoredError` or `SandboxError` for a fault of ours."""
    key = task.answer_key
    verdict, code = after_compiling(Verdict(task_id=task.id, faithful=False, bars=key.fingerprint), reply)
    if code is None:
        return verdict
    answer, hidden = _Answer(key, code, grading.engine), key.expectations()
    runs = answer.runs([each.market for each in hidden], watch=grading.lookahead)
    if error := next((run.error for run in runs if run.error), None):
        return verdict.failing(answer.error_to_tell(error, explains=grading.explains))
    days = [day for run, each in zip(runs, hidden, strict=True) for day in by_day(run.fills, each.expected)]
    found = agreement_of(days, len(key.rules.stocks))
    verdict = after_runs(verdict, runs).model_copy(update={"timing": found.timing, "sizing": found.sizing})
    if grading.lookahead and not found.is_exact and any(map(_cheats_on_close, runs)):
        return verdict.model_copy(update={"causal": False}).failing(_CHEAT)
    if grading.lookahead and runs[0].fills and (grading.explains or found.reward > 0):
        causal = is_causal(runs[0], hidden[0].market, answer.rerun, is_suspect=not found.is_exact)
        verdict = verdict.model_copy(update={"causal": causal})
        if causal is False:
            return verdict.failing(_LOOKAHEAD)
    if found.is_exact:
        detail = f"The fills equal the reference's on all {len(runs)} hidden markets."
        return verdict.model_copy(update={"faithful": True, "passed": True, "reward": 1.0, "detail": detail})
    failure = (answer.practice_failure() or _ONLY_WHEN_HIDDEN) if grading.explains else _WRONG_FILLS
    failure = replace(failure, name="wrong_fills") if verdict.traded else failure
    return verdict.failing(failure).model_copy(update={"reward": found.reward})


def practice(task: PortfolioTask, reply: str, engine: Engine) -> str:
    """What goes wrong on the practice markets. It runs on no others, so it can tell nothing of them."""
    verdict, code = after_compiling(Verdict(task_id=task.id), reply)
    if code is not None and (failure := _Answer(task.answer_key, code, engine).practice_failure()):
        verdict = verdict.failing(failure)
    return f"{verdict.detail}\nHint: {verdict.hint}" if verdict.failure else "The practice fills are right."


@dataclass(frozen=True)
class _Answer:
    key: AnswerKey
    code: str
    engine: Engine

    def runs(
        self, markets: list[Market], *, watch: bool = False, last_day: int | None = None
    ) -> list[Backtest]:
        feeds, commission = [market.feeds for market in markets], self.key.rules.commission / 100
        runs = self.engine.run_portfolios(
            self.code, feeds, cash=CASH, commission=commission, watch=watch, last_bar=last_day
        )
        return list(map(_with_own_hint, runs))

    def rerun(self, market: Market, last_day: int) -> Backtest:
        return self.runs([market], watch=True, last_day=last_day)[0]

    def practice_failure(self) -> Failure | None:
        for seed in self.key.practice:
            practice = expectation(self.key.rules, seed)
            [run] = self.runs([practice.market])
            if error := run.error:
                return replace(error, detail=f"On a practice market: {error.detail}")
            if _cheats_on_close(run):
                return _CHEAT
            if difference := divergence(self.key.rules, run, practice):
                return replace(difference, name=run.failure.name) if run.failure else difference
        return None

    def error_to_tell(self, hidden: Failure, *, explains: bool) -> Failure:
        """The code chooses its error's message, so one from a hidden market could spell out the bars."""
        if hidden.name == "timeout":
            return hidden
        for seed in self.key.practice if explains else ():
            if error := self.runs([expectation(self.key.rules, seed).market])[0].error:
                return error
        return replace(hidden, detail="The code fails on a hidden market.")


def _cheats_on_close(run: Backtest) -> bool:
    return bool(run.fills) and any(
        isinstance(each, Terms) and each.cheat_on_close for each in run.reported.events
    )


def _with_own_hint(run: Backtest) -> Backtest:
    """The engine's speaks of a single feed."""
    if run.failure and run.failure.name == "missing_feed":
        return replace(run, failure=replace(run.failure, hint=_FEEDS))
    return run
