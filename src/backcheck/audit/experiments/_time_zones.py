"""Test that a position in one market does not depend on what another market does later.

An asset cannot be traded between two consecutive prices, such as Tokyo's close and its next open. So the
position in that asset is fixed during the interval. This experiment measures the position twice: once with a
rise on the other exchanges during the interval, and once with a fall. The two positions must match. The other
experiments alter one exchange at a time, and so cannot find this fault.

An overlap is such an interval together with the other exchanges' bars that close after it starts. The news is
the move that is given to those bars. A step is an index into the timeline of all assets. The lab holds the
strategy (its `subject`) and its prices (its `panel`).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from backcheck.audit._faults import Fault
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import RunPair
from backcheck.audit.experiments._lab import Experiment, Lab, Remark, holds_position
from backcheck.audit.experiments._overlaps import (
    Overlap,
    find_overlaps,
    with_later_closes,
    with_news,
    with_still_prices,
)
from backcheck.market import Floats, Indices, Panel

# A move this large triggers almost any trading rule. It is scaled down for a strategy that uses leverage.
_LARGE_MOVE = 0.15
# Each overlap takes four runs. This limit is enough to test one date on each of eight exchanges.
_MAX_OVERLAPS = 24
# Two positions differ if their difference reaches both thresholds. The first is a fraction of the larger
# position, and the second of the strategy's usual position. Costs and the drift of portfolio weights explain
# up to about half as much.
_MIN_RELATIVE_CHANGE, _MIN_ABSOLUTE_CHANGE = 0.3, 0.12
# When one exchange's prices are held still, a strategy that also holds assets elsewhere keeps at least this
# fraction of its volatility. Trading costs alone would leave much less.
_MIN_VOLATILITY_LEFT = 0.3
# The largest harmless fall in the Sharpe ratio when trades on the exchanges that close early are delayed to
# their next opens. For a strategy that rebalances every few weeks, chance changes the ratio by much less.
_MAX_SHARPE_LOSS = 0.5
# To estimate the cost of that delay, early closes are moved this fraction of the way to the next open. So
# small a change leaves nearly every decision as it was. The change in the returns is then divided by this
# fraction.
_NUDGE = 1e-3
# An effect counts as halved if it is within this of a half, which allows for compounding and costs.
_HALF_TOLERANCE = 0.15
_MAX_SYMBOLS_NAMED = 5


@dataclass(frozen=True)
class _Dependence:
    """A position that differs with later news from another exchange."""

    overlap: Overlap
    news: float
    positions: tuple[float, float]
    """The fraction of the account that is held after a fall, and after a rise."""
    panels: tuple[Panel, Panel]


def _run(lab: Lab) -> None:
    if unknown := lab.panel.clock.unknown_symbols:
        _report_unknown_exchanges(lab, unknown)
    if len(lab.panel.clock_groups) == 1 or lab.scoring is None:
        return
    if not lab.is_marked:
        lab.not_testable.append("the timing between exchanges, since the result holds only closed trades")
        return
    overlaps = find_overlaps(lab.panel, _steps_to_try(lab), lab.seed)[:_MAX_OVERLAPS]
    excused: set[tuple[int, ...]] = set()
    for dependence in filter(None, lab.map("Time zones", lambda overlap: _measure(lab, overlap), overlaps)):
        overlap = dependence.overlap
        if overlap.is_rebalance and (
            overlap.traded in excused or _excuse_rotation(lab, lab.scoring, overlap)
        ):
            excused.add(overlap.traded)
            continue
        fault = Fault(
            kind="lookahead", evidence=_describe(lab, dependence), bar=lab.panel.label(overlap.step)
        )
        lab.record_fault(fault, RunPair(overlap.step, dependence.panels, cause="time_zone"))
        return
    if overlaps and not excused:
        lab.passed.append("No position depended on the later prices of another exchange.")


def _report_unknown_exchanges(lab: Lab, symbols: list[str]) -> None:
    names = _join_symbols(symbols)
    lab.not_testable.append(f"the timing between exchanges, since the exchange of {names} is unknown")
    lab.remarks["unknown_exchange"] = Remark(
        "warning",
        f"The exchange of {names} is unknown, so a trade on another market's later close could go "
        "unnoticed. Name each file or column by its Yahoo symbol, such as 7203.T, or pass --timezone.",
    )


def _steps_to_try(lab: Lab) -> list[Indices]:
    """Return three arrays of steps with a position: the month starts, the week starts, and all such steps.

    A strategy that rebalances monthly or weekly can only misuse the closes before those starts.
    """
    observed, panel = lab.subject.observed, lab.panel
    # A result may have a row only for each rebalance, so the step after each of its rows counts too.
    steps = np.union1d(observed.steps, observed.steps + 1)
    steps = steps[(steps > observed.steps[len(observed.steps) // 5]) & (steps <= observed.steps[-1])]
    rows = np.searchsorted(observed.steps, steps)
    holding_steps = steps[holds_position(observed.returns)[rows]]
    days = panel.stamps.astype("M8[D]")
    weeks = (days + 3).astype("M8[W]")  # NumPy's weeks start on a Thursday.
    starts = [np.flatnonzero(periods[1:] != periods[:-1]) + 1 for periods in (days.astype("M8[M]"), weeks)]
    return [*(np.intersect1d(holding_steps, first_steps) for first_steps in starts), holding_steps]


def _measure(lab: Lab, overlap: Overlap) -> _Dependence | None:
    """Return how the position depends on the news, or None if it does not or the strategy fails."""
    size = _LARGE_MOVE / max(lab.exposure, 1)
    if (accounts := _account_values(lab, overlap, size, size)) is None:
        return None
    still, moved = accounts
    # The news may itself change the account's value. So the position counts as unchanged if either its weight
    # or its amount of money is the same after a fall and after a rise.
    weights, amounts = ((moved - still) / account / size for account in (still, still.mean()))
    for after_fall, after_rise in (weights, amounts):
        larger = max(abs(after_fall), abs(after_rise))
        if abs(after_rise - after_fall) < max(
            _MIN_RELATIVE_CHANGE * larger, _MIN_ABSOLUTE_CHANGE * lab.exposure
        ):
            return None
    if overlap.may_be_signal and not _holds_traded_assets(
        lab, overlap, size, float(np.diff(moved - still)[0])
    ):
        return None
    fall, rise = (with_news(lab.panel, overlap, news, size) for news in (-size, size))
    return _Dependence(overlap, size, (weights[0], weights[1]), (fall, rise))


def _account_values(lab: Lab, overlap: Overlap, news: float, move: float) -> tuple[Floats, Floats] | None:
    """Return the account's value with the traded assets still, and with them moved by `move`.

    Each of the two arrays has the value after bad news and the value after good news.
    """
    panels = [with_news(lab.panel, overlap, *sizes) for sizes in product((-news, news), (0, move))]
    runs = [run for run in lab.observe_all(panels) if run]
    if len(runs) < len(panels):
        return None
    steps = lab.subject.observed.steps
    last = int(steps[min(int(np.searchsorted(steps, overlap.step)) + 1, len(steps) - 1)])
    still, moved = np.array([1 + run.over(0, last) for run in runs]).reshape(2, 2).T
    return (still, moved) if still.min() > 0 else None


def _holds_traded_assets(lab: Lab, overlap: Overlap, size: float, effect: float) -> bool:
    """Return whether the strategy holds the traded assets, and does not just use them as a signal.

    It is honest to use their move as a signal for a later trade on the other exchange. Either way, the
    account's value depends on both moves together, and `effect` is the size of that interaction. The effect
    is proportional to the move of the asset that is held, but not to the move of the signal. So each move is
    halved in turn, to see which one halves the effect.
    """

    def halves_effect(news: float, move: float) -> bool | None:
        if (accounts := _account_values(lab, overlap, news, move)) is None:
            return None
        still, moved = accounts
        return bool(abs(np.diff(moved - still)[0] / effect - 0.5) < _HALF_TOLERANCE)

    return halves_effect(size, size / 2) is True and halves_effect(size / 2, size) is False


def _excuse_rotation(lab: Lab, scoring: Scoring, overlap: Overlap) -> bool:
    """Return whether trading every market at one date's closes is harmless here, and warn of it if so.

    That convention is usual for a portfolio that spans exchanges. It is a fault only if the market that
    closes later serves just as a signal, or if delaying the trades lowers the Sharpe ratio materially.
    """
    real = lab.subject.observed
    panels = [with_still_prices(lab.panel, overlap.traded), with_later_closes(lab.panel, _NUDGE)]
    still, nudged = lab.observe_all(panels)
    if still is None or nudged is None or still.returns.std() < _MIN_VOLATILITY_LEFT * real.returns.std():
        return False
    returns, nudged_returns = (scoring.stretch.cut(run.at(scoring.steps)) for run in (real, nudged))
    shifts = (nudged_returns - returns) / _NUDGE
    # A shift of 50% or more means that the nudge changed a decision, so that shift is ignored.
    delayed_returns = returns + np.where(np.abs(shifts) < 0.5, shifts, 0)
    if scoring.sharpe(returns) - scoring.sharpe(delayed_returns) > _MAX_SHARPE_LOSS:
        return False
    lab.remarks["closes_differ"] = Remark(
        "warning",
        "The strategy rebalances every market at the closes of one date, although some close hours before "
        "others. With those markets traded at their next opens, its Sharpe ratio is "
        f"{scoring.sharpe(delayed_returns):.2f} and not {scoring.sharpe(returns):.2f}.",
    )
    return True


def _describe(lab: Lab, dependence: _Dependence) -> str:
    panel, overlap = lab.panel, dependence.overlap
    traded, others = (
        _join_symbols([panel.assets[number].bars.symbol for number in numbers])
        for numbers in (overlap.traded, overlap.news_bars)
    )
    source, bar = next(iter(overlap.news_bars.items()))
    price = "open" if overlap.is_in_session else "previous close"
    after_fall, after_rise = (round(position, 2) + 0 for position in dependence.positions)
    return (
        f"On {panel.label(overlap.step)} the strategy holds {traded} from its {price}"
        f"{_at_time(overlap.fixed_at)}. That position is {after_rise:+.0%} of the account after a rise of "
        f"{dependence.news:.0%} in {others} on {panel.assets[source].bars.label(bar)}, and {after_fall:+.0%} "
        f"after a fall, although that bar closes later{_at_time(overlap.known_at)}."
    )


def _at_time(instant: np.datetime64 | None) -> str:
    return "" if instant is None else f", at {str(instant)[:16].replace('T', ' ')} UTC"


def _join_symbols(symbols: list[str]) -> str:
    symbols = list(dict.fromkeys(symbols))
    names = ", ".join(symbols[:_MAX_SYMBOLS_NAMED])
    more = len(symbols) - _MAX_SYMBOLS_NAMED
    return f"{names} and {more:,} more" if more > 0 else names


EXPERIMENT = Experiment(
    "time zones",
    lambda lab: lab.subject.keeps_own_books and not lab.has_fault_in_code and len(lab.panel.symbols) > 1,
    _run,
)
