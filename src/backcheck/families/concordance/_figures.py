"""Summarises a concordance run in the FIDES paper's tables, with Backcheck's stricter metrics beside them.

A model writes each strategy in prose and in code. The "say→do" score measures whether the code does what the
prose says. The "do→real" score measures whether the code runs, trades and avoids look-ahead. The "say→result"
score measures whether the prose's claim about its results comes true in the backtest.

A strategy leaks if it has look-ahead. The paper finds leaks by patterns in the code. Backcheck also runs an
experiment: it reruns the code with later bars removed or altered, and compares the signals. An entrant is one
model or baseline with its settings, and an epoch is one repetition of all its items.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from backcheck.benchmark import Chart, Entrant, Section, grouped
from backcheck.families.concordance._results import ConcordanceResult, Measurement
from backcheck.families.concordance._scatter import scatter
from backcheck.families.concordance._standings import (
    SAY_DO_GROUPS,
    Calibration,
    ConcordanceStanding,
    JudgeAgreement,
    Tally,
)
from backcheck.families.concordance._tables import SCORES, concordance_tables, headline
from backcheck.stats.ranking import ranking
from backcheck.stats.rates import Rate, mean_interval, rate
from backcheck.storage import Usage


def concordance_section(entrants: Sequence[Entrant[ConcordanceResult]]) -> Section:
    """Return concordance's part of the report, which keeps the three scores apart and so gives no rank."""
    entrants = [_offered_each_asset(entrant, entrants) for entrant in entrants]
    standings = [_standing(entrant) for entrant in entrants]
    # As in the paper, the pooled figures cover the models' deliveries in one call. Failing those, they cover
    # the baselines'.
    dual = [entrant for entrant in entrants if entrant.results[0].delivery == "dual"]
    measured = [entrant for entrant in dual if any(result.measured for result in entrant.results)]
    pooled = [entrant for entrant in measured if not entrant.is_baseline] or measured
    overall = _calibration([result for entrant in pooled for result in entrant.results]) if pooled else None
    scatter_caption = "A point for each strategy that was delivered in one call."
    return Section(
        title="Concordance",
        entrants=entrants,
        standings=standings,
        rankings=[ranking(entrants, score) for score in SCORES],
        headlines=[
            headline(entrant, standing)
            for entrant, standing in zip(entrants, standings, strict=True)
            if standing.delivery == "dual"
        ],
        leaderboard_fields={
            entrant.label: _leaderboard_fields(entrant, standing)
            for entrant, standing in zip(entrants, standings, strict=True)
        },
        figures={"concordance_overall": overall},
        tables=concordance_tables(entrants, standings, overall if len(pooled) > 1 else None),
        charts=lambda: [Chart("Does agreement pay?", scatter_caption, scatter(pooled))],
        items_template=Path(__file__).with_name("templates") / "concordance_items.html",
    )


def _offered_each_asset(
    entrant: Entrant[ConcordanceResult], entrants: Sequence[Entrant[ConcordanceResult]]
) -> Entrant[ConcordanceResult]:
    """Return the entrant with its run's assets as its whole set, since it has only one delivery of each."""
    in_same_run = (rival for rival in entrants if rival.info is entrant.info)
    return replace(entrant, items_offered=max(rival.items_asked for rival in in_same_run))


def _leaderboard_fields(
    entrant: Entrant[ConcordanceResult], standing: ConcordanceStanding
) -> dict[str, float | None]:
    """Return the three scores or their bounds, both Sharpe ratios, and the leaks and failed runs."""

    def value_of(name: str) -> float | None:
        mean: Rate | None = getattr(standing, name)
        return mean.value if mean else None

    fields: dict[str, float | None] = {}
    for score in SCORES:
        if bounds := entrant.bounds(score):
            fields |= {score: None, f"{score}_at_least": bounds[0], f"{score}_at_most": bounds[1]}
        else:
            fields[score] = value_of(score)
    return fields | {
        "sharpe": value_of("sharpe"),
        "leak_free_sharpe": value_of("leak_free_sharpe"),
        **standing.model_dump(include={"runtime_leaks", "failed_runs"}),
    }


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
        say_do_by_judge={
            judge: score
            for judge in dict.fromkeys(name for result in results for name in result.judgements)
            if (score := rate(asset_means(partial(_say_do_under, judge))))
        },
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
        calibration=_calibration(results),
        judge_usage=sum((usage for result in results for usage in result.judge_usage.values()), Usage()),
    )


def _calibration(results: Sequence[ConcordanceResult]) -> Calibration:
    measurements = [result.measured for result in results if result.measured]
    by_say_do = grouped(results, _say_do_group)
    injections = [(measured.do_real, measured.injection) for measured in measurements if measured.injection]
    do_real_drops = [do_real - injection.do_real for do_real, injection in injections]
    testable = [measured for measured in measurements if measured.claim.score in (0, 1)]
    return Calibration(
        beats_buy_and_hold=_tally(measured.beats_buy_and_hold for measured in measurements),
        earned=_tally(
            _trades_without_leak(measured) for measured in measurements if measured.beats_buy_and_hold
        ),
        beats_by_say_do={
            name: _tally(result.measured.beats_buy_and_hold for result in by_say_do[name] if result.measured)
            for _, name in SAY_DO_GROUPS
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


def _say_do_under(judge: str, result: ConcordanceResult) -> float | None:
    """Return a judge's say→do score. A reply without both prose and code is not judged, and scores 0."""
    if judge in result.judgements:
        return result.judgements[judge].score
    return None if result.judgements else result.say_do


def _say_do_group(result: ConcordanceResult) -> str | None:
    if result.say_do is None:
        return None
    return next(name for lowest, name in SAY_DO_GROUPS if result.say_do >= lowest)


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
