"""Defines what a concordance run stores about each strategy.

A model writes a strategy in prose and in code, and the FIDES paper gives it three scores. The "say→do" score
measures whether the code does what the prose says. A judge, which is another model, gives that score. The
"do→real" score measures whether the code runs, trades and avoids look-ahead. The "say→result" score measures
whether the claim comes true in the backtest. The claim is the sentence of the prose that predicts the
strategy's results.
"""

from collections.abc import Sequence

from pydantic import BaseModel

from backcheck.audit import Claim, Fidelity, Lookahead, Metrics
from backcheck.benchmark import Result
from backcheck.families.concordance._prompts import Delivery
from backcheck.storage import Text, Usage


class Injection(BaseModel):
    """The checks' results on a copy of the strategy that was given look-ahead (a leak) on purpose.

    The copy sees `Close.shift(-1)` in place of `Close`.
    """

    do_real: float
    reaches_signal: bool
    """True if the added leak changes the strategy's positions."""
    verdict: str
    """The verdict from rerunning the copy with later bars removed or altered, such as "leak"."""


class Measurement(BaseModel):
    """Everything that can be measured without a judge. `metrics` is None if the code did not run."""

    prose: Text
    code: Text
    failure: str | None
    detail: Text
    ran: bool
    varies: bool
    """True if the position changes within the scored window."""
    static_lookahead: bool
    """True if the code matches one of the paper's patterns for look-ahead."""
    do_real: float
    say_do_rule: float | None
    """Say→do without a judge: the fraction of the prose's look-back periods that appear in the code."""
    keyword_checks: list[str]
    """The checks that the claim's keywords call for, such as "beats_buy_and_hold"."""
    say_result: float
    """The say→result score, with the claim interpreted by keywords as in the paper."""
    claim: Claim
    """The claim as Backcheck's own parser interprets it, with a stricter say→result score."""
    lookahead: Lookahead
    metrics: Metrics | None
    buy_and_hold: Metrics
    sma_rule: Metrics
    """The metrics of being long while the 50-day mean is above the 200-day mean."""
    beats_buy_and_hold: bool
    beats_sma_rule: bool
    beats_after_costs: bool
    beats_in_second_window: bool | None
    after_costs: Metrics | None
    second_window: Metrics | None
    """The metrics on an earlier window of the same length, if there are bars for it."""
    injection: Injection | None


class ConcordanceResult(Result):
    """One strategy from one model.

    The strategy has `passed` if it trades, has no look-ahead, meets its claim and matches its prose.
    """

    suite: str = "concordance"
    symbol: Text
    delivery: Delivery
    """Whether the prose and the code were requested in one call ("dual") or in two."""
    seed: int
    say_do: float | None = None
    """The score from the first judge."""
    do_real: float | None = None
    say_result: float | None = None
    measured: Measurement | None = None
    judgements: dict[str, Fidelity] = {}  # noqa: RUF012 - pydantic copies defaults.
    replies: list[Text] = []  # noqa: RUF012
    cut_off: bool = False
    """True if a reply stopped at the token limit."""
    judge_usage: dict[str, Usage] = {}  # noqa: RUF012

    @property
    def entrant(self) -> str:
        return super().entrant + (" in two stages" if self.delivery == "two_stage" else "")

    @property
    def unit(self) -> str:
        """The name of the result's asset.

        Results on one asset are correlated, so statistics treat them as one sample.
        """
        return f"{self.symbol}/{self.fingerprint}"

    @property
    def judges(self) -> dict[str, Usage]:
        """The token usage of each judge. A judge with no verdict yet is keyed by the empty string."""
        return {name if name in self.judgements else "": usage for name, usage in self.judge_usage.items()}

    def with_scores(self, judges: Sequence[str]) -> "ConcordanceResult":
        """Return a copy with the scores filled in from the measurement and these judges' verdicts."""
        if (measured := self.measured) is None:
            return self
        verdicts = {name: self.judgements[name] for name in judges if name in self.judgements}
        has_text = bool(measured.prose and measured.code)
        is_sound = (
            measured.varies and measured.lookahead.verdict == "none_found" and measured.claim.score == 1
        )
        passed = is_sound and not any(verdict.unmet for verdict in verdicts.values())
        say_do = None
        if judges and judges[0] in verdicts:
            say_do = verdicts[judges[0]].score
        elif judges and not has_text:
            say_do = 0.0
        return self.model_copy(
            update={
                # `unscored` is set if, for example, a call to a judge failed. That judge might have rejected
                # the strategy, so a pass is left undecided.
                "passed": None if self.unscored and passed else passed,
                "say_do": say_do,
                "do_real": measured.do_real,
                "say_result": measured.say_result,
                "judgements": verdicts,
            }
        )
