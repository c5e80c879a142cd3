"""Run the whole strategy, its own parameter search included, on simulated markets with no edge.

Those runs measure how much of the strategy's result luck explains. They also expose accounting that shows a
profit on any prices. The `Lab` holds the strategy (`lab.subject`) and the faults found so far. A step is an
index into the bars.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import RunPair
from backcheck.audit._work import OverBudgetError
from backcheck.audit.experiments._altering import with_tiny_moves
from backcheck.audit.experiments._lab import Chance, Experiment, Lab
from backcheck.audit.experiments._no_edge import NoEdge
from backcheck.audit.experiments._single_bars import SingleBars
from backcheck.market import Floats, Panel

# With 40 markets the smallest possible p-value is 1/41, which is safely under 0.05.
_MIN_MARKETS, _MAX_MARKETS = 12, 40
# Once this many markets do as well as the real one, the p-value cannot fall under 0.05.
_MAX_MARKETS_AS_GOOD = 4
# Sharpe ratios this close are a tie. Buy-and-hold has nearly the same ratio on every market, and a lead in
# the last digits is not skill.
_SHARPE_TOLERANCE = 0.01
_DRIFTLESS_MARKETS = 20
# Thresholds for the t-statistic of the profit that the strategy's holdings do not explain. Above the first,
# markets with no drift are run too. Above the second on those markets, the profit is a fault.
_SUSPICIOUS_T, _CONCLUSIVE_T = 3, 5
# If less than this fraction of a script's closed trades lose, the script probably leaves its losing trades
# open. Its closed trades then show a profit on any market, which is not a fault.
_MIN_LOSING_FRACTION = 0.1
# Bounds on a return and on exposure, so that no single value dominates the t-statistic.
_RETURN_RANGE = -1, 10
_MIN_EXPOSURE = 0.2


@dataclass(frozen=True)
class _MarketRun:
    """The returns of the strategy, and of each asset, on one market."""

    returns: Floats
    moves: Floats


class _ChanceTest:
    def __init__(self, lab: Lab, scoring: Scoring) -> None:
        self._lab, self._scoring = lab, scoring
        self._steps = scoring.steps[scoring.stretch.start - 1 : scoring.stretch.end]
        panel = lab.panel if lab.corrected_panel is None else lab.corrected_panel
        self._markets = NoEdge(panel, (int(self._steps[0]), int(self._steps[-1])), lab.seed)
        self._runs: list[_MarketRun] = []

    def measure(self) -> None:
        """Record the p-value of the real Sharpe ratio in `lab.chance`.

        The test stops early once enough markets do as well as the real one. The p-value stays valid (Besag
        and Clifford, 1991).
        """
        lab = self._lab
        real_sharpe = self._scoring.sharpe(self._scored_returns(lab.subject.observed))
        sharpes: list[float] = []
        as_good_count = 0
        count = _MIN_MARKETS if lab.faults else _MAX_MARKETS
        try:
            for run in self._run_markets("Markets with no edge", count, drifts=True):
                self._runs.append(run)
                sharpes.append(self._scoring.sharpe(run.returns))
                as_good_count += sharpes[-1] >= real_sharpe - _SHARPE_TOLERANCE
                if as_good_count >= _MAX_MARKETS_AS_GOOD and len(sharpes) >= _MIN_MARKETS:
                    break
        except OverBudgetError:
            if len(sharpes) < _MIN_MARKETS:
                raise
        if len(sharpes) < _MIN_MARKETS // 2:
            lab.not_testable.append("markets with no edge, on which the strategy fails")
            return
        p_value = (as_good_count + 1) / (len(sharpes) + 1)
        lab.no_edge_returns = [run.returns for run in self._runs]
        lab.chance = Chance(
            markets=len(sharpes), mean_sharpe=float(np.mean(sharpes)), p_value=p_value, sharpes=sharpes
        )

    def find_invented_profit(self) -> Fault | None:
        """Return a fault if the strategy earns more than its holdings explain, even with no drift."""
        lab = self._lab
        if self._t_statistic(self._runs, interest=0) < _SUSPICIOUS_T:
            return None
        if (calm_run := lab.observe(with_tiny_moves(lab.panel))) is None:
            return None
        # When prices barely move, any profit is interest. The strategy may stay in cash on such prices, and
        # so earn more interest than usual. That overestimate can only make the test more lenient.
        interest = max(float(self._scored_returns(calm_run).mean()), 0)
        runs = list(self._run_markets("Markets with no drift", _DRIFTLESS_MARKETS, drifts=False))
        if len(runs) < _MIN_MARKETS or self._t_statistic(runs, interest) < _CONCLUSIVE_T:
            return None
        nonzero_returns = np.concatenate([run.returns[run.returns != 0] for run in runs])
        if lab.has_isolated_returns and 0 < (nonzero_returns < 0).mean() < _MIN_LOSING_FRACTION:
            return None
        sharpes = [self._scoring.sharpe(run.returns) for run in runs]
        evidence = (
            f"On {len(runs)} markets in which no trade can expect a profit, it reports a mean Sharpe ratio "
            f"of {np.mean(sharpes):.2f}, and a gain on {sum(sharpe > 0 for sharpe in sharpes)} of them."
        )
        return Fault(kind="fill" if lab.subject.observed.has_broker else "same_bar", evidence=evidence)

    def _scored_returns(self, observation: Observation) -> Floats:
        return observation.at(self._steps)[1:]

    def _run_markets(self, label: str, count: int, *, drifts: bool) -> Iterator[_MarketRun]:
        """Yield the run on each of `count` markets, leaving out the runs that fail."""
        batch_size = self._lab.subject.batch_size_hint

        def run_batch(start: int) -> list[tuple[Panel, Observation | None]]:
            numbers = range(start, min(start + batch_size, count))
            panels = [self._markets.market(number, drifts=drifts) for number in numbers]
            return list(zip(panels, self._lab.observe_all(panels), strict=True))

        for batch in self._lab.map(label, run_batch, range(0, count, batch_size)):
            for panel, observation in batch:
                if observation is not None:
                    closes = panel.closes(self._steps)
                    moves = closes[1:] / np.where(closes[:-1] > 0, closes[:-1], np.nan) - 1
                    yield _MarketRun(self._scored_returns(observation), np.nan_to_num(moves))

    def _t_statistic(self, runs: list[_MarketRun], interest: float) -> float:
        """Return the t-statistic of the mean return in excess of what constant holdings would earn.

        The statistic is computed twice: with each bar's return as one observation, and with each market's
        mean return as one observation. The lower value is returned.
        """
        returns = np.clip([run.returns for run in runs], *_RETURN_RANGE)
        moves = np.array([run.moves for run in runs])
        centred = (returns - returns.mean()).ravel()
        holdings = np.linalg.lstsq(moves.reshape(returns.size, -1), centred, rcond=None)[0]
        # A script that multiplies a short position by log returns overstates its return by about the
        # variance. That is a common approximation and no fault, so it is allowed for.
        allowance = np.mean(returns**2) * (1 + 1 / max(self._lab.exposure, _MIN_EXPOSURE)) / 2
        excess = returns - moves @ holdings - interest - allowance
        return min(
            float(sample.mean() / (sample.std() or np.inf) * np.sqrt(sample.size - 1))
            for sample in (excess, excess.mean(axis=1))
        )


def _applies_to(lab: Lab) -> bool:
    has_bad_prices = any(fault.kind == "prices" for fault in lab.faults)
    return lab.scoring is not None and bool(lab.subject.observed.returns.any()) and not has_bad_prices


def _run(lab: Lab) -> None:
    assert lab.scoring
    test = _ChanceTest(lab, lab.scoring)
    test.measure()
    if lab.faults or not lab.chance or not lab.subject.keeps_own_books:
        return
    if fault := test.find_invented_profit():
        try:  # The experiment on single bars may find the cause and the source line.
            SingleBars(lab).search(is_thorough=True)
        except OverBudgetError:
            lab.unfinished.append("single bars")
        if not lab.faults:
            lab.record_fault(fault, RunPair(None, (lab.panel, lab.panel)))
    elif not (lab.doubt or lab.responds_to_prices or np.ptp(lab.chance.sharpes)):
        lab.doubt = "The result is the same whatever prices the script is served."


INVENTED_PROFIT = Experiment(
    "markets with no edge",
    lambda lab: lab.subject.keeps_own_books and not lab.faults and _applies_to(lab),
    _run,
)
CHANCE = Experiment("markets with no edge", lambda lab: not lab.chance and _applies_to(lab), _run)
