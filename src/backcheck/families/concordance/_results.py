"""What an evaluation keeps of each strategy."""

from collections.abc import Sequence

from pydantic import BaseModel

from backcheck.audit import Claim, Fidelity, Lookahead, Metrics
from backcheck.benchmark import Result
from backcheck.families.concordance._prompts import Delivery
from backcheck.storage import Text, Usage


class Injection(BaseModel):
    """The strategy once `Close.shift(-1)` has been put in."""

    do_real: float
    reaches_signal: bool
    verdict: str


class Measurement(BaseModel):
    """All that needs no judge. The figures are None where the run failed."""

    prose: Text
    code: Text
    failure: str | None
    detail: Text
    ran: bool
    varies: bool
    static_lookahead: bool
    do_real: float
    say_do_rule: float | None
    keyword_checks: list[str]
    say_result: float
    """By the paper's keywords. `claim` has our own reading and score."""
    claim: Claim
    lookahead: Lookahead
    metrics: Metrics | None
    buy_and_hold: Metrics
    sma_rule: Metrics
    beats_buy_and_hold: bool
    beats_sma_rule: bool
    beats_after_costs: bool
    beats_in_second_window: bool | None
    after_costs: Metrics | None
    second_window: Metrics | None
    injection: Injection | None


class ConcordanceResult(Result):
    """It has `passed` if it trades, does not peek, bears out its claim and no judge finds that it differs
    from its prose."""

    suite: str = "concordance"
    symbol: Text
    delivery: Delivery
    seed: int
    say_do: float | None = None
    """The first judge's."""
    do_real: float | None = None
    say_result: float | None = None
    measured: Measurement | None = None
    judgements: dict[str, Fidelity] = {}  # noqa: RUF012 - pydantic copies defaults.
    replies: list[Text] = []  # noqa: RUF012
    cut_off: bool = False
    judge_usage: dict[str, Usage] = {}  # noqa: RUF012

    @property
    def entrant(self) -> str:
        return super().entrant + (" in two stages" if self.delivery == "two_stage" else "")

    @property
    def unit(self) -> str:
        return f"{self.symbol}/{self.fingerprint}"

    @property
    def judges(self) -> dict[str, Usage]:
        return {name if name in self.judgements else "": usage for name, usage in self.judge_usage.items()}

    def scored(self, judges: Sequence[str]) -> "ConcordanceResult":
        """With its headline fields filled in from its measurement and these judges' verdicts."""
        if (measured := self.measured) is None:
            return self
        verdicts = {name: self.judgements[name] for name in judges if name in self.judgements}
        has_text = bool(measured.prose and measured.code)
        is_sound = (
            measured.varies and measured.lookahead.verdict == "none_found" and measured.claim.score == 1
        )
        passed = is_sound and not any(each.unmet for each in verdicts.values())
        first = verdicts.get(judges[0]) if judges else None
        return self.model_copy(
            update={
                "passed": None if self.unscored and passed else passed,
                "say_do": first.score if first else 0.0 if judges and not has_text else None,
                "do_real": measured.do_real,
                "say_result": measured.say_result,
                "judgements": verdicts,
            }
        )
