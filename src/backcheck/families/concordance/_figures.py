"""Summarises a concordance run in the FIDES paper's tables, with Backcheck's stricter metrics beside them.

A model writes each strategy in prose and in code. The "say→do" score measures whether the code does what the
prose says. The "do→real" score measures whether the code runs, trades and avoids look-ahead. The "say→result"
score measures whether the prose's claim about its results comes true in the backtest.

A strategy leaks if it has look-ahead. The paper finds leaks by patterns in the code. Backcheck also runs an
experiment: it reruns the code with later bars removed or altered, and compares the signals. An entrant is one
model or baseline with its settings, and an epoch is one repetition of all its items.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from backcheck.benchmark import Entrant, Section, Standing, Table, grouped
from backcheck.families.concordance._prompts import Delivery
from backcheck.families.concordance._results import ConcordanceResult, Measurement
from backcheck.families.concordance._scatter import scatter
from backcheck.stats.ranking import ranking
from backcheck.stats.rates import Rate, mean_interval, rate
from backcheck.storage import Usage

# The paper groups strategies by say→do. Each pair is (the group's lowest score, its name).
_SAY_DO_GROUPS = ((1, "1"), (0.75, "0.75"), (0, "0.5 or less"))
_NOTE = (
    "Means over assets, by FIDES's definitions, under which even a failed run earns a part. Say-do needs "
    "--judge. Leaks are found by experiment. * Includes strategies that leak; Leak-free is the Sharpe ratio "
    "of the strategies that the experiment cleared."
)


class Tally(BaseModel):
    """A count such as "3 of 8": `count` strategies met a condition, out of `of` that were tested."""

    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count} of {self.of}"


class ConcordanceStanding(Standing):
    """One entrant's row in the report. Each mean is over assets, after averaging each asset's epochs."""

    delivery: Delivery
    """Whether the prose and the code were requested in one call ("dual") or in two."""
    failed_runs: int
    cut_off: int
    """The number of results with a reply that stopped at the token limit."""
    say_do: Rate | None
    say_do_rule: Rate | None
    """Say→do without a judge: the fraction of the prose's look-back periods that appear in the code."""
    do_real: Rate | None
    say_result: Rate | None
    say_result_read: Rate | None
    """Say→result with each claim interpreted by Backcheck's parser, and not by the paper's keywords."""
    passed: Rate | None
    sharpe: Rate | None
    total_return: Rate | None
    """As in the paper, `sharpe` and `total_return` include strategies that leak."""
    leak_free_sharpe: Rate | None
    leak_free_return: Rate | None
    """The two `leak_free` means cover only the strategies that passed the look-ahead experiment."""
    density: Rate | None
    """The fraction of days on which a position is held."""
    static_leaks: int
    """The number of strategies that match the paper's patterns for look-ahead."""
    runtime_leaks: int
    """The number of strategies in which the experiment found look-ahead."""
    beats_buy_and_hold: Tally
    judge_usage: Usage


class JudgeAgreement(BaseModel):
    """How closely two judges' say→do scores agree."""

    first: str
    second: str
    exact: Tally
    """How many strategies got the same score from both judges."""
    mean_difference: float


class Overall(BaseModel):
    """Metrics pooled over all models, from the results whose prose and code came in one call.

    If no model ran, the baselines' results are pooled instead.
    """

    beats_buy_and_hold: Tally
    earned: Tally
    """Of the strategies that beat buy-and-hold, how many ever hold a position and were not found to leak."""
    beats_by_say_do: dict[str, Tally]
    """How many beat buy-and-hold, in each group of say→do scores."""
    beats_after_costs: Tally
    beats_in_second_window: Tally
    beats_sma_rule: Tally
    claims_to_beat_that_held: Tally
    """Of the claims to beat buy-and-hold, found by the paper's keywords, how many came true."""
    read_claims_that_held: Tally
    """Of the claims that the claim parser could test, how many came true in a strategy with no leak found."""
    judges: JudgeAgreement | None
    injected: int
    """The number of strategies to which a leak was added on purpose, to test the checks."""
    injection_drop: float | None
    """The mean fall in do→real when a leak is injected."""
    injections_found: Tally
    """Of the injected leaks that change the signal, how many the experiment found."""


def concordance_section(entrants: Sequence[Entrant[ConcordanceResult]]) -> Section:
    """Return concordance's part of the report."""
    standings = [_standing(entrant) for entrant in entrants]
    results = [result for entrant in entrants for result in entrant.results]
    dual = [result for result in results if result.delivery == "dual" and result.measured]
    pooled_results = [result for result in dual if not result.model.startswith("baseline/")] or dual
    return Section(
        standings=standings,
        ranking=ranking(entrants),
        figures={"concordance_overall": _overall(pooled_results) if pooled_results else None},
        tables=[_table(standings)],
        template=Path(__file__).with_name("templates") / "concordance.html",
        page=lambda: {
            "deliveries": {entrant.label: entrant.results for entrant in entrants},
            "scatter": scatter(pooled_results),
        },
    )


def _table(standings: Sequence[ConcordanceStanding]) -> Table:
    def number(mean: Rate | None) -> str:
        return f"{mean.value:.3f}" if mean else "-"

    headers = ["Concordance", "Say-do", "Do-real", "Say-result", "Sharpe", "Leak-free", "Beat B&H"]
    headers += ["Leaks", "Failed", "Unscored"]
    rows = [
        [
            standing.label,
            *map(number, (standing.say_do, standing.do_real, standing.say_result)),
            number(standing.sharpe) + ("*" if standing.runtime_leaks else ""),
            number(standing.leak_free_sharpe),
            standing.beats_buy_and_hold,
            standing.runtime_leaks,
            standing.failed_runs,
            standing.unscored,
        ]
        for standing in standings
    ]
    return Table(headers, rows, _NOTE)


def _standing(entrant: Entrant[ConcordanceResult]) -> ConcordanceStanding:
    results = entrant.results
    measurements = [result.measured for result in results if result.measured]

    def asset_means(value: Callable[[ConcordanceResult], float | None]) -> list[float]:
        """Return each asset's mean value over its epochs, leaving out results that have no value."""
        known = (result for result in results if value(result) is not None)
        by_asset = grouped(known, lambda result: result.symbol)
        return [fmean(value(result) or 0 for result in epochs) for epochs in by_asset.values()]

    def metric_means(name: str, *, leak_free: bool = False) -> list[float]:
        def metric(result: ConcordanceResult) -> float | None:
            if not result.measured or not result.measured.metrics:
                return None
            if leak_free and result.measured.lookahead.verdict != "none_found":
                return None
            return result.measured.metrics.named(name)

        return asset_means(metric)

    return ConcordanceStanding(
        **entrant.standing(),
        delivery=results[0].delivery,
        failed_runs=sum(not measured.ran for measured in measurements),
        cut_off=sum(result.cut_off for result in results),
        say_do=rate(asset_means(lambda result: result.say_do)),
        say_do_rule=rate(
            asset_means(lambda result: result.measured.say_do_rule if result.measured else None)
        ),
        do_real=rate(asset_means(lambda result: result.do_real)),
        say_result=rate(asset_means(lambda result: result.say_result)),
        say_result_read=rate(
            asset_means(lambda result: result.measured.claim.score if result.measured else None)
        ),
        passed=rate(asset_means(lambda result: result.passed)),
        sharpe=mean_interval(metric_means("sharpe")),
        total_return=mean_interval(metric_means("return")),
        leak_free_sharpe=mean_interval(metric_means("sharpe", leak_free=True)),
        leak_free_return=mean_interval(metric_means("return", leak_free=True)),
        density=rate(metric_means("exposure")),
        static_leaks=sum(measured.static_lookahead for measured in measurements),
        runtime_leaks=sum(measured.lookahead.verdict == "leak" for measured in measurements),
        beats_buy_and_hold=_tally(measured.beats_buy_and_hold for measured in measurements),
        judge_usage=sum((usage for result in results for usage in result.judge_usage.values()), Usage()),
    )


def _overall(results: Sequence[ConcordanceResult]) -> Overall:
    measurements = [result.measured for result in results if result.measured]
    by_say_do = grouped(results, _say_do_group)
    injections = [(measured.do_real, measured.injection) for measured in measurements if measured.injection]
    do_real_drops = [do_real - injection.do_real for do_real, injection in injections]
    testable = [measured for measured in measurements if measured.claim.score in (0, 1)]
    return Overall(
        beats_buy_and_hold=_tally(measured.beats_buy_and_hold for measured in measurements),
        earned=_tally(
            _trades_without_leak(measured) for measured in measurements if measured.beats_buy_and_hold
        ),
        beats_by_say_do={
            name: _tally(result.measured.beats_buy_and_hold for result in by_say_do[name] if result.measured)
            for _, name in _SAY_DO_GROUPS
            if name in by_say_do
        },
        beats_after_costs=_tally(measured.beats_after_costs for measured in measurements),
        beats_in_second_window=_tally(measured.beats_in_second_window for measured in measurements),
        beats_sma_rule=_tally(measured.beats_sma_rule for measured in measurements),
        claims_to_beat_that_held=_tally(
            measured.beats_buy_and_hold
            for measured in measurements
            if "beats_buy_and_hold" in measured.keyword_checks
        ),
        read_claims_that_held=_tally(
            measured.claim.score == 1 and _trades_without_leak(measured) for measured in testable
        ),
        judges=_agreement(results),
        injected=len(injections),
        injection_drop=fmean(do_real_drops) if injections else None,
        injections_found=_tally(
            injection.verdict == "leak" for _, injection in injections if injection.reaches_signal
        ),
    )


def _say_do_group(result: ConcordanceResult) -> str | None:
    if result.say_do is None:
        return None
    return next(name for lowest, name in _SAY_DO_GROUPS if result.say_do >= lowest)


def _trades_without_leak(measured: Measurement) -> bool:
    """Return whether the strategy holds a position and was not found to leak."""
    return bool(measured.metrics and measured.metrics.exposure) and measured.lookahead.verdict != "leak"


def _tally(outcomes: Iterable[bool | None]) -> Tally:
    known = [outcome for outcome in outcomes if outcome is not None]
    return Tally(count=sum(known), of=len(known))


def _agreement(results: Sequence[ConcordanceResult]) -> JudgeAgreement | None:
    """Compare the two judges that judged the most strategies together."""
    by_judges = grouped(
        (result for result in results if len(result.judgements) == 2),
        lambda result: "\n".join(result.judgements),
    )
    if not by_judges:
        return None
    shared_results = max(by_judges.values(), key=len)
    first, second = shared_results[0].judgements
    score_differences = [
        abs(result.judgements[first].score - result.judgements[second].score) for result in shared_results
    ]
    return JudgeAgreement(
        first=first,
        second=second,
        exact=_tally(not gap for gap in score_differences),
        mean_difference=fmean(score_differences),
    )
