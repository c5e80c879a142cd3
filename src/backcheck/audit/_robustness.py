"""Test whether a strategy's lead over buy-and-hold (its edge) is fragile, and whether it could be luck.

The stress tests add costs, delay each trade by one bar, and score other date ranges.
"""

from dataclasses import replace

from pydantic import BaseModel

from backcheck.audit._metrics import BarWindow, Metrics
from backcheck.audit._track import TrackRecord
from backcheck.market import Floats
from backcheck.stats.sharpe import MIN_BARS, deflated_sharpe, excess_sharpe_interval

EXTRA_COST = 0.001
"""The cost that the stress test adds: 10 basis points of traded value, usual for a liquid market."""
_ROUNDING_TOLERANCE = 1e-9


class Stress(BaseModel):
    """The outcome of one stress test."""

    name: str
    start: str
    end: str
    """The date or time of the last bar, inclusive."""
    metrics: Metrics
    buy_and_hold: Metrics
    beats_buy_and_hold: bool


class Robustness(BaseModel):
    """The outcome of all the tests. `costs` and `delay` are None if the positions are not known."""

    costs: Stress | None
    delay: Stress | None
    windows: list[Stress]
    """The tests on other date ranges: each half of the scored window, and the window before it."""
    excess_sharpe: float
    """The strategy's Sharpe ratio minus that of buy-and-hold."""
    excess_sharpe_interval: tuple[float, float] | None
    """The 95% confidence interval of `excess_sharpe`. None if there are too few bars."""
    trials: int
    """How many strategies the user tried before choosing this one."""
    deflated_sharpe: float | None
    """The probability that the Sharpe ratio is not just the luckiest of `trials` tries.

    None if there are too few bars, or if `trials` is 1.
    """

    @property
    def stresses(self) -> list[Stress]:
        return [stress for stress in (self.costs, self.delay, *self.windows) if stress]


def beats(metrics: Metrics, benchmark: Metrics) -> bool:
    """Return whether both the Sharpe ratio and the total return exceed the benchmark's."""
    return (
        metrics.sharpe > benchmark.sharpe + _ROUNDING_TOLERANCE
        and metrics.total_return > benchmark.total_return + _ROUNDING_TOLERANCE
    )


def measure_robustness(track: TrackRecord, scored: BarWindow, *, trials: int, seed: int) -> Robustness:
    """Run all tests of an edge. `trials` is how many strategies the user tried before choosing this one."""

    def run_stress(name: str, window: BarWindow, returns: Floats) -> Stress:
        metrics, benchmark = (
            window.strategy_metrics(replace(track, returns=returns)),
            window.buy_and_hold_metrics(),
        )
        return Stress(
            name=name,
            start=scored.bars.label(window.start),
            end=scored.bars.label(window.end - 1),
            metrics=metrics.model_copy(update={"trades": None, "win_rate": None}),
            buy_and_hold=benchmark,
            beats_buy_and_hold=metrics.exposure > 0 and beats(metrics, benchmark),
        )

    costs = delay = interval = deflated = None
    if track.turnover is not None:
        costs = run_stress(f"{EXTRA_COST * 10_000:g} bp more in costs", scored, track.after_costs(EXTRA_COST))
    if track.delayed_returns is not None:
        delay = run_stress("a bar of delay", scored, track.delayed_returns)
    if len(scored) >= MIN_BARS:
        returns, benchmark_returns = scored.cut(track.returns), scored.cut(scored.buy_and_hold_returns)
        interval = excess_sharpe_interval(returns, benchmark_returns, scored.bars_in_a_year, seed=seed)
        deflated = deflated_sharpe(returns, trials)
    middle = scored.start + len(scored) // 2
    windows = {
        "the window before": replace(scored, start=max(scored.start - len(scored), 1), end=scored.start),
        "the first half": replace(scored, end=middle),
        "the second half": replace(scored, start=middle),
    }
    return Robustness(
        costs=costs,
        delay=delay,
        windows=[
            run_stress(name, window, track.returns)
            for name, window in windows.items()
            if len(window) >= MIN_BARS
        ],
        excess_sharpe=scored.metrics(track.returns).sharpe - scored.buy_and_hold_metrics().sharpe,
        excess_sharpe_interval=interval,
        trials=trials,
        deflated_sharpe=deflated,
    )
