"""List the experiments in the order in which they run, the quickest first. Audits and graders both use it."""

from backcheck.audit.experiments import (
    _after_decisions,
    _cheat_on_close,
    _impossible_prices,
    _invented_profit,
    _later_bars,
    _later_series,
    _other_futures,
    _second_run,
    _single_bars,
    _survivorship,
    _time_zones,
    _trade_prices,
)

EXPERIMENTS = [
    _impossible_prices.EXPERIMENT,
    _cheat_on_close.EXPERIMENT,
    _second_run.EXPERIMENT,
    _later_bars.EXPERIMENT,
    _other_futures.EXPERIMENT,
    _trade_prices.EXPERIMENT,
    _single_bars.EXPERIMENT,
    _after_decisions.EXPERIMENT,
    _later_series.EXPERIMENT,
    _time_zones.EXPERIMENT,
    _invented_profit.EXPERIMENT,
    _survivorship.EXPERIMENT,
]
