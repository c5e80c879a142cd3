"""Whether an edge survives costs, a delay and other windows, and whether it could be luck."""

from dataclasses import replace

from pydantic import BaseModel

from backcheck.audit._metrics import BarWindow, Metrics
from backcheck.audit._track import TrackRecord, market_returns
from backcheck.market import Floats
from backcheck.stats.sharpe import MIN_BARS, deflated_sharpe, excess_sharpe_interval

EXTRA_COST = 0.001


class Stress(BaseModel):
    name: str
    start: str
    end: str
    """Both bars are included."""
    metrics: Metrics
    buy_and_hold: Metrics
    beats_buy_and_hold: bool


class Robustness(BaseModel):
    costs: Stress | None
    delay: Stress | None
    """Both are None for a script, whose costs and timing are its own."""
    windows: list[Stress]
    excess_sharpe: float
    excess_sharpe_interval: tuple[float, float] | None
    """None on too few bars."""
    trials: int
    deflated_sharpe: float | None

    @property
    def stresses(self) -> list[Stress]:
        return [each for each in (self.costs, self.delay, *self.windows) if each]


def beats(metrics: Metrics, benchmark: Metrics) -> bool:
    """As FIDES has it: a higher Sharpe ratio and a higher return. Rounding does not make a winner."""
    return metrics.sharpe > benchmark.sharpe + 1e-9 and metrics.total_return > benchmark.total_return + 1e-9


def robustness(track: TrackRecord, scored: BarWindow, *, trials: int, seed: int) -> Robustness:
    def stress(name: str, stretch: BarWindow, returns: Floats) -> Stress:
        metrics, benchmark = stretch.of_strategy(replace(track, returns=returns)), stretch.of_buy_and_hold()
        return Stress(
            name=name,
            start=scored.bars.label(stretch.start),
            end=scored.bars.label(stretch.end - 1),
            metrics=metrics.model_copy(update={"trades": None, "win_rate": None}),
            buy_and_hold=benchmark,
            beats_buy_and_hold=metrics.exposure > 0 and beats(metrics, benchmark),
        )

    middle = scored.start + len(scored) // 2
    others = {
        "the window before": replace(scored, start=max(scored.start - len(scored), 1), end=scored.start),
        "the first half": replace(scored, end=middle),
        "the second half": replace(scored, start=middle),
    }
    returns, benchmark = scored.cut(track.returns), scored.cut(market_returns(scored.bars))
    is_long_enough = len(scored) >= MIN_BARS
    return Robustness(
        costs=None
        if track.turnover is None
        else stress(f"{EXTRA_COST * 10_000:g} bp more in costs", scored, track.after_costs(EXTRA_COST)),
        delay=None
        if track.delayed_returns is None
        else stress("a bar of delay", scored, track.delayed_returns),
        windows=[stress(name, each, track.returns) for name, each in others.items() if len(each) >= MIN_BARS],
        excess_sharpe=scored.figures(track.returns).sharpe - scored.of_buy_and_hold().sharpe,
        excess_sharpe_interval=(
            excess_sharpe_interval(returns, benchmark, scored.bars_in_a_year, seed=seed)
            if is_long_enough
            else None
        ),
        trials=trials,
        deflated_sharpe=deflated_sharpe(returns, trials) if is_long_enough else None,
    )
