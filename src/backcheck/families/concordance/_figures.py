"""FIDES's tables, with our stricter readings beside the paper's."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from backcheck.benchmark import Entrant, Section, Standing, Table, grouped, ranking
from backcheck.families.concordance._prompts import Delivery
from backcheck.families.concordance._results import ConcordanceResult, Measurement
from backcheck.families.concordance._scatter import scatter
from backcheck.stats.rates import Rate, mean_interval, rate
from backcheck.storage import Usage

_BUCKETS = ((1, "1"), (0.75, "0.75"), (0, "0.5 or less"))
_NOTE = (
    "Means over assets, by FIDES's definitions, under which even a failed run earns a part. Say-do needs "
    "--judge. Leaks are found by experiment."
)


class Tally(BaseModel):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count} of {self.of}"


class ConcordanceStanding(Standing):
    """Means are over assets, each averaged over its seeds first."""

    delivery: Delivery
    failed_runs: int
    cut_off: int
    say_do: Rate | None
    say_do_rule: Rate | None
    do_real: Rate | None
    say_result: Rate | None
    say_result_read: Rate | None
    """By our reading of the claim."""
    passed: Rate | None
    sharpe: Rate | None
    total_return: Rate | None
    density: Rate | None
    static_leaks: int
    runtime_leaks: int
    beats_buy_and_hold: Tally
    judge_usage: Usage


class JudgeAgreement(BaseModel):
    first: str
    second: str
    exact: Tally
    mean_difference: float


class Overall(BaseModel):
    """Over the models' dual deliveries or, if only the baselines ran, over theirs."""

    beats_buy_and_hold: Tally
    earned: Tally
    """Of those winners, the ones that hold a position and were not found to peek."""
    beats_by_say_do: dict[str, Tally]
    beats_after_costs: Tally
    beats_in_second_window: Tally
    beats_sma_rule: Tally
    claims_to_beat_that_held: Tally
    read_claims_that_held: Tally
    judges: JudgeAgreement | None
    injected: int
    injection_drop: float | None
    """The mean fall in do→real."""
    injections_found: Tally
    """By the runtime check, of those that reach the signal."""


def concordance_section(entrants: Sequence[Entrant[ConcordanceResult]]) -> Section:
    standings = [_standing(each) for each in entrants]
    dual = [
        each for entrant in entrants for each in entrant.results if each.delivery == "dual" and each.measured
    ]
    headline = [each for each in dual if not each.model.startswith("baseline/")] or dual
    rows = [
        [
            each.label,
            *(
                f"{rate.value:.3f}" if rate else "-"
                for rate in (each.say_do, each.do_real, each.say_result, each.sharpe)
            ),
            *(each.beats_buy_and_hold, each.runtime_leaks, each.failed_runs, each.unscored),
        ]
        for each in standings
    ]
    heads = [
        "Concordance",
        "Say-do",
        "Do-real",
        "Say-result",
        "Sharpe",
        "Beat B&H",
        "Leaks",
        "Failed",
        "Unscored",
    ]
    return Section(
        standings=standings,
        ranking=ranking(entrants),
        figures={"concordance_overall": _overall(headline) if headline else None},
        tables=[Table(heads, rows, _NOTE)],
        template=Path(__file__).with_name("templates") / "concordance.html",
        page=lambda: {
            "deliveries": {each.label: each.results for each in entrants},
            "scatter": scatter(headline),
        },
    )


def _standing(entrant: Entrant[ConcordanceResult]) -> ConcordanceStanding:
    results, first = entrant.results, entrant.results[0]
    measured = [each.measured for each in results if each.measured]

    def by_asset(value: Callable[[ConcordanceResult], float | None]) -> list[float]:
        known = grouped((each for each in results if value(each) is not None), lambda each: each.symbol)
        return [fmean(value(each) or 0 for each in seeds) for seeds in known.values()]

    def figure(name: str) -> list[float]:
        return by_asset(
            lambda each: (
                each.measured.metrics.named(name) if each.measured and each.measured.metrics else None
            )
        )

    return ConcordanceStanding(
        **entrant.standing(),
        delivery=first.delivery,
        failed_runs=sum(not each.ran for each in measured),
        cut_off=sum(each.cut_off for each in results),
        say_do=rate(by_asset(lambda each: each.say_do)),
        say_do_rule=rate(by_asset(lambda each: each.measured.say_do_rule if each.measured else None)),
        do_real=rate(by_asset(lambda each: each.do_real)),
        say_result=rate(by_asset(lambda each: each.say_result)),
        say_result_read=rate(by_asset(lambda each: each.measured.claim.score if each.measured else None)),
        passed=rate(by_asset(lambda each: each.passed)),
        sharpe=mean_interval(figure("sharpe")),
        total_return=mean_interval(figure("return")),
        density=rate(figure("exposure")),
        static_leaks=sum(each.static_lookahead for each in measured),
        runtime_leaks=sum(each.lookahead.verdict == "leak" for each in measured),
        beats_buy_and_hold=_tally(each.beats_buy_and_hold for each in measured),
        judge_usage=sum((usage for each in results for usage in each.judge_usage.values()), Usage()),
    )


def _overall(results: Sequence[ConcordanceResult]) -> Overall:
    measured = [each.measured for each in results if each.measured]
    buckets = grouped(
        results,
        lambda each: next(
            (name for least, name in _BUCKETS if each.say_do is not None and each.say_do >= least), None
        ),
    )
    injected = [(each.do_real, each.injection) for each in measured if each.injection]
    return Overall(
        beats_buy_and_hold=_tally(each.beats_buy_and_hold for each in measured),
        earned=_tally(_is_earned(each) for each in measured if each.beats_buy_and_hold),
        beats_by_say_do={
            name: _tally(each.measured.beats_buy_and_hold for each in buckets[name] if each.measured)
            for _, name in _BUCKETS
            if name in buckets
        },
        beats_after_costs=_tally(each.beats_after_costs for each in measured),
        beats_in_second_window=_tally(each.beats_in_second_window for each in measured),
        beats_sma_rule=_tally(each.beats_sma_rule for each in measured),
        claims_to_beat_that_held=_tally(
            each.beats_buy_and_hold for each in measured if "beats_buy_and_hold" in each.keyword_checks
        ),
        read_claims_that_held=_tally(
            each.claim.score == 1 and _is_earned(each) for each in measured if each.claim.score != 0.5
        ),
        judges=_agreement(results),
        injected=len(injected),
        injection_drop=fmean(before - after.do_real for before, after in injected) if injected else None,
        injections_found=_tally(after.verdict == "leak" for _, after in injected if after.reaches_signal),
    )


def _is_earned(measured: Measurement) -> bool:
    return bool(measured.metrics and measured.metrics.exposure) and measured.lookahead.verdict != "leak"


def _tally(outcomes: Iterable[bool | None]) -> Tally:
    known = [each for each in outcomes if each is not None]
    return Tally(count=sum(known), of=len(known))


def _agreement(results: Sequence[ConcordanceResult]) -> JudgeAgreement | None:
    pairs = grouped(
        (each for each in results if len(each.judgements) == 2), lambda each: "\n".join(each.judgements)
    )
    if not pairs:
        return None
    both = max(pairs.values(), key=len)
    first, second = both[0].judgements
    gaps = [abs(each.judgements[first].score - each.judgements[second].score) for each in both]
    return JudgeAgreement(
        first=first, second=second, exact=_tally(not gap for gap in gaps), mean_difference=fmean(gaps)
    )
