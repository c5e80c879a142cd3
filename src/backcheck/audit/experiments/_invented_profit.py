"""Find a script that reports a profit on markets in which no trade can expect one.

The markets have no edge and no drift. A script that gains on them knows a bar too early or trades at a price
that was not offered, on too few bars or by too little for the experiment on single bars to have shown it. The
`Lab` holds the strategy (`lab.subject`) and the faults found so far. A step is an index into the bars.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from backcheck.audit._faults import Fault
from backcheck.audit._subject import RunPair
from backcheck.audit._work import OverBudgetError
from backcheck.audit.experiments._altering import with_tiny_moves
from backcheck.audit.experiments._lab import Experiment, Lab
from backcheck.audit.experiments._single_bars import SingleBars
from backcheck.market import Floats

# A profit is a fault if its t-statistic passes `_CONCLUSIVE_T` on this many markets. The script may fail on a
# few of them.
_MARKETS, _MIN_MARKETS_RUN, _CONCLUSIVE_T = 20, 12, 5
# An honest script is cleared after about four markets, by Wald's sequential test: as soon as the sum of the
# markets' t-statistics is `_CLEARING_MARGIN` below `_CLEARING_SLOPE` for each market. That misses 3% of the
# scripts whose t-statistic on one market is 1.5, and 0.2% of those for which it is 2.
_CLEARING_SLOPE, _CLEARING_MARGIN = 0.75, 2
# It takes two markets to tell whether a result depends on the prices at all.
_MIN_MARKETS_TO_CLEAR = 2
# Measuring the interest on cash takes a run, so it waits until this many markets have not cleared the script.
_MARKETS_BEFORE_INTEREST = 5
# If less than this fraction of a script's closed trades lose, the script probably leaves its losing trades
# open. Its closed trades then show a profit on any market, which is not a fault.
_MIN_LOSING_FRACTION = 0.1
# Bounds on a return and on exposure, so that no single value dominates the t-statistic.
_RETURN_RANGE = -1, 10
_MIN_EXPOSURE = 0.2
# What constant holdings earn is taken out only to lessen the noise. A few assets capture most of that.
_MAX_ASSETS_FITTED = 20


class _MarketRun(NamedTuple):
    """The returns of the strategy, and of some of the assets that it trades, on one market."""

    returns: Floats
    moves: Floats


def _run(lab: Lab) -> None:
    runs: list[_MarketRun] = []
    interest = 0.0
    for run in filter(None, lab.map("Markets with no drift", partial(_run_market, lab), range(_MARKETS))):
        runs.append(run)
        if len(runs) == _MARKETS_BEFORE_INTEREST:
            if (calm_run := lab.observe(lab.share("calm", partial(with_tiny_moves, lab.panel)))) is None:
                break
            # When prices barely move, any profit is interest. The strategy may stay in cash on such prices,
            # and so earn more interest than usual. That overestimate can only make the test more lenient.
            interest = max(float(lab.scored_returns(calm_run).mean()), 0)
        summed_t = _t_statistic(_excess_returns(lab, runs, interest)) * np.sqrt(len(runs))
        if len(runs) >= _MIN_MARKETS_TO_CLEAR and summed_t < _CLEARING_SLOPE * len(runs) - _CLEARING_MARGIN:
            break
    else:
        if len(runs) >= _MIN_MARKETS_RUN and _is_invented(lab, runs, interest):
            _record(lab, runs)
            return
    is_constant = len(runs) > 1 and all(np.array_equal(run.returns, runs[0].returns) for run in runs)
    if is_constant and not (lab.doubt or lab.responds_to_prices):
        lab.doubt = "The result is the same whatever prices the script is served."


def _run_market(lab: Lab, number: int) -> _MarketRun | None:
    panel = lab.share(("no drift", number), partial(lab.no_edge.market, number, drifts=False))
    if (observation := lab.observe(panel)) is None:
        return None
    assert panel.factors is not None
    moves = []
    for asset in lab.traded_assets[:_MAX_ASSETS_FITTED]:
        bars = np.maximum(np.searchsorted(panel.steps(asset), lab.scored_steps, "right") - 1, 0)
        closes = panel.assets[asset].values[bars, 3] * panel.factors[asset][bars, 3]
        moves.append(closes[1:] / np.where(closes[:-1] > 0, closes[:-1], np.nan) - 1)
    return _MarketRun(lab.scored_returns(observation), np.nan_to_num(np.column_stack(moves)))


def _excess_returns(lab: Lab, runs: list[_MarketRun], interest: float) -> Floats:
    """Return, with a row for each market, the returns in excess of what constant holdings would earn."""
    returns = np.clip([run.returns for run in runs], *_RETURN_RANGE)
    moves = np.concatenate([run.moves for run in runs])
    centred = (returns - returns.mean()).ravel()
    holdings = np.linalg.lstsq(moves.T @ moves, moves.T @ centred, rcond=None)[0]
    # A script that multiplies a short position by log returns overstates its return by about the
    # variance. That is a common approximation and no fault, so it is allowed for.
    allowance = np.mean(returns**2) * (1 + 1 / max(lab.exposure, _MIN_EXPOSURE)) / 2
    return np.asarray(returns - (moves @ holdings).reshape(returns.shape) - interest - allowance)


def _t_statistic(sample: Floats) -> float:
    return float(sample.mean() / (sample.std() or np.inf) * np.sqrt(sample.size - 1))


def _is_invented(lab: Lab, runs: list[_MarketRun], interest: float) -> bool:
    """Return whether the profit is significant both with each bar and with each market as one observation."""
    excess = _excess_returns(lab, runs, interest)
    if min(_t_statistic(excess), _t_statistic(excess.mean(axis=1))) < _CONCLUSIVE_T:
        return False
    nonzero_returns = np.concatenate([run.returns[run.returns != 0] for run in runs])
    return not (lab.has_isolated_returns and 0 < (nonzero_returns < 0).mean() < _MIN_LOSING_FRACTION)


def _record(lab: Lab, runs: list[_MarketRun]) -> None:
    assert lab.scoring
    try:  # A longer search on single bars may find the cause and the source line.
        SingleBars(lab).search(is_thorough=True)
    except OverBudgetError:
        lab.unfinished.append("single bars")
    if lab.faults:
        return
    sharpes = [lab.scoring.sharpe(run.returns) for run in runs]
    evidence = (
        f"On {len(runs)} markets in which no trade can expect a profit, it reports a mean Sharpe ratio "
        f"of {np.mean(sharpes):.2f}, and a gain on {sum(sharpe > 0 for sharpe in sharpes)} of them."
    )
    fault = Fault(kind="fill" if lab.subject.observed.has_broker else "same_bar", evidence=evidence)
    lab.record_fault(fault, RunPair(None, (lab.panel, lab.panel)))


EXPERIMENT = Experiment(
    "markets with no edge",
    lambda lab: lab.subject.keeps_own_books and lab.scoring is not None and not lab.faults,
    _run,
    usual_runs=4,
)
