"""Finds the mistakes of bookkeeping in a reconciled result, and takes each one out of its ledger.

A mistake is a part of the returns that the positions do not earn, and that no cost or interest explains. It
counts only if it changes the result by enough to matter. A row is one of the result's returns, and a leg is a
holding whose profit is booked in one row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from backcheck.audit.books._books import BASIS_POINT
from backcheck.audit.books._code import Cause, CodeReader
from backcheck.audit.books._ledger import Ledger
from backcheck.audit.books._legs import IS_PURCHASE
from backcheck.audit.books._reconciliation import RIGHT_FORMULA, Formula, Reconciliation
from backcheck.market import Floats, Indices

# Positions that leave more of a usual return unexplained are too rough to accuse a program with.
_MAX_MISFIT = 0.03
# A difference is measured as the log of the ratio of two final values.
_MIN_DIFFERENCE = 0.01
# A wrong formula is always a little off. It is a fault from this much in all, and this much a year.
_MIN_FORMULA_DIFFERENCE, _MIN_YEARLY_DIFFERENCE = 0.05, 0.01
# Weighting log returns is a textbook approximation, so it may be further off before it is a fault.
_MIN_YEARLY_DIFFERENCE_OF_LOGS = 0.06
_MIN_DIVIDEND_COUNT = 1.7  # Twice, less a withholding tax on one of them.
_MIN_DIVIDEND_ROWS = 2
_MIN_REBATE = 0.95 * BASIS_POINT  # A night's interest on a position stays below this.
# A gain between these two may be a profit target. A jump is a large part of the trade's own value.
_MAX_USUAL_COST, _MIN_JUMP = 0.004, 0.5
_MAX_REBATE = 0.03  # A larger gain on a trade is no cost with the wrong sign.
_MIN_REBATED_VOLUME = 0.25  # Of a kind of trade. A day's sales may be offset by its purchases.
_MIN_STANDARD_ERRORS = 8
_MIN_REBATE_ROWS, _MIN_REBATED_FRACTION = 5, 0.8
# A limit order gains on its trade too, but only if the price reaches it. A few may seem not to, by a
# dividend.
_MIN_REACHED_FRACTION = 0.98
_MIN_LASTING_LIMIT = 20 * BASIS_POINT
_MIN_PERCENTAGE_RATE = 0.045  # No market costs 5%, and 0.05% is a usual rate.
_MIN_RATE_TRADES = 6
_MAX_INTEREST = 0.3  # A year's interest or carry, for each unit of exposure.
# A lump is a return beyond the bar's whole range by this much, which leaves room for costs and dividends.
_LUMP_MARGIN, _MIN_LUMPS = 0.03, 3
_MIN_REPEATED_FRACTION = 0.6  # After a stop inside the bar, hardly any remainder equals its trade's profit.
# Overlapping legs are a mistake if they hold this multiple of the account on an average bar.
_MIN_OVERLAP = 1.5

_FORMULA_WORDS: dict[Formula, tuple[Cause, str]] = {
    Formula("log", is_exponentiated=True): (
        "reciprocal",
        "It raises the price ratio to the power of its position, which is the same as weighting log returns. "
        "That books a short as the reciprocal of the ratio, so a fall of 50% pays 100%, and no position pays "
        "that.",
    ),
    Formula("log", is_exponentiated=False): (
        "log_as_simple",
        "It compounds log returns as if they were simple returns.",
    ),
    Formula("simple", is_exponentiated=True): (
        "simple_as_log",
        "It adds up simple returns and exponentiates the sum, as if they were log returns.",
    ),
    Formula("reciprocal_if_short", is_exponentiated=False): (
        "reciprocal",
        "It books a short as the reciprocal of the price ratio, so a fall of 50% pays 100%. A short pays "
        "minus the move.",
    ),
    Formula("reciprocal", is_exponentiated=False): (
        "reciprocal",
        "It divides each change of price by the later price, and not by the price that was paid.",
    ),
}


class Mistake(NamedTuple):
    """One mistake, with the ledger once it and all earlier ones are taken out."""

    cause: Cause
    description: str
    ledger: Ledger
    is_estimate: bool = False


@dataclass(frozen=True)
class Setting:
    """What is known of a result, besides its returns, that bears on whether a difference is a mistake."""

    row_steps: Indices
    years: float
    code: CodeReader
    has_fill_fault: bool
    """True if the experiments have found that it trades at prices that nobody could get."""
    compounds_itself: bool
    """False if the program only shows returns, and it was Backcheck that chose how to compound them."""
    has_other_inputs: bool
    """True if the program reads series that are no prices, which may be rates or payments."""


def find_mistakes(reconciled: Reconciliation | None, ledger: Ledger, setting: Setting) -> Iterator[Mistake]:
    """Yield each mistake that matters. `reconciled` is None if only the ledger is known."""
    searches: list[Callable[[Reconciliation, Ledger, Setting], Mistake | None]] = [
        _wrong_formula,
        _extra_dividends,
        _rebates,
        _impossible_interest,
        _lumps,
        _overlapping_legs,
    ]
    if mistake := _senseless_cost_rate(ledger, may_be_added=reconciled is None and setting.code.adds_cost):
        ledger = mistake.ledger
        yield mistake
    if reconciled is None or reconciled.misfit > _MAX_MISFIT:
        return
    for search in searches:
        mistake = search(reconciled, ledger, setting)
        if mistake and _difference(ledger, mistake.ledger) >= _MIN_DIFFERENCE:
            ledger = mistake.ledger
            yield mistake


def _difference(first: Ledger, second: Ledger) -> float:
    first_growth, second_growth = (
        np.log1p(np.maximum(ledger.returns, -0.99)).sum() for ledger in (first, second)
    )
    return float(abs(first_growth - second_growth))


def _corrected(ledger: Ledger, setting: Setting, row_gains: Floats, *, are_costs: bool = False) -> Ledger:
    gains = np.zeros(len(ledger.returns))
    gains[setting.row_steps] = row_gains
    return ledger.corrected(gains, are_costs=are_costs)


def _senseless_cost_rate(ledger: Ledger, *, may_be_added: bool) -> Mistake | None:
    """Return the mistake of a rate of cost that is a percentage or, if it `may_be_added`, negative."""
    has_trade = ledger.traded > 0.1 * ledger.traded.max()
    if has_trade.sum() < _MIN_RATE_TRADES:
        return None
    rates = ledger.costs[has_trade] / ledger.traded[has_trade]
    rate = float(np.median(rates))
    if np.isclose(rates, rate, rtol=0.15).mean() < _MIN_REBATED_FRACTION:
        return None
    if rate >= _MIN_PERCENTAGE_RATE:
        description = (
            f"It charges {rate:.0%} of the value of each trade, so it takes a percentage for a fraction."
        )
        return Mistake("cost_unit", description, ledger.corrected(0.99 * ledger.costs, are_costs=True), True)
    if may_be_added and rate < -_MIN_REBATE:
        description = (
            f"A cost has the wrong sign: it is paid {-rate / BASIS_POINT:.3g} basis points on each trade."
        )
        return Mistake("rebate", description, ledger.corrected(2 * ledger.costs, are_costs=True))
    return None


def _wrong_formula(reconciled: Reconciliation, ledger: Ledger, setting: Setting) -> Mistake | None:
    formula, legs = reconciled.formula, reconciled.legs
    if formula == RIGHT_FORMULA:
        return None
    cause, description = _FORMULA_WORDS[formula]
    is_sum_of_logs = cause == "log_as_simple" and legs.is_fixed_stake
    is_of_compounding = formula.is_exponentiated or formula.move == "log"
    if is_sum_of_logs or (is_of_compounding and not setting.compounds_itself):
        return None
    earned = reconciled.profits + reconciled.factors @ reconciled.rates + reconciled.remainder
    corrected = _corrected(ledger, setting, np.where(legs.is_measured, earned - reconciled.returns, 0))
    is_textbook = formula.move == "log" and formula.is_exponentiated and setting.code.takes_logs
    yearly_limit = _MIN_YEARLY_DIFFERENCE_OF_LOGS if is_textbook else _MIN_YEARLY_DIFFERENCE
    if _difference(ledger, corrected) < max(_MIN_FORMULA_DIFFERENCE, yearly_limit * setting.years):
        return None
    if formula.move == "log" and formula.is_exponentiated and (reconciled.weights >= 0).all():
        description = (
            "It weights log returns and exponentiates the sum, but a position earns the simple return."
        )
    return Mistake(cause, description, corrected)


def _extra_dividends(reconciled: Reconciliation, ledger: Ledger, setting: Setting) -> Mistake | None:
    count = reconciled.with_dividends + reconciled.added_dividends
    is_due = (reconciled.dividends != 0) & reconciled.legs.is_measured
    if count < _MIN_DIVIDEND_COUNT or is_due.sum() < _MIN_DIVIDEND_ROWS:
        return None
    # The program may divide a dividend by another price than we do, so take out all that it added.
    added = reconciled.added_dividends * reconciled.dividends + reconciled.remainder
    surplus = np.where(is_due, added - (not reconciled.with_dividends) * reconciled.dividends, 0)
    if (np.abs(reconciled.remainder) < np.abs(surplus) / 2)[is_due].mean() < _MIN_REBATED_FRACTION:
        return None
    description = (
        f"It counts dividends twice. On {is_due.sum():,} ex-dividend dates it adds the payment to the return "
        "of adjusted prices, which already has it."
    )
    return Mistake("dividends", description, _corrected(ledger, setting, -surplus))


def _rebates(reconciled: Reconciliation, ledger: Ledger, setting: Setting) -> Mistake | None:
    """Return the mistake of a program that gains by the mere act of trading."""
    rates, traded = reconciled.cost_rates, reconciled.traded
    is_rebated = rates < -_MIN_REBATE
    # What is charged on every row, and given back on those with a trade, is no rebate.
    expected = min(reconciled.rates[0], 0) - traded @ rates
    rows = reconciled.legs.is_measured & (expected > _MIN_REBATE * traded.sum(axis=1))
    # A reversal is two kinds of trade at once, so the rate of one kind alone may be an accident of the fit.
    is_rebated &= traded[rows].sum(axis=0) > _MIN_REBATED_VOLUME * traded.sum(axis=0)
    noise = _MIN_STANDARD_ERRORS * reconciled.misfit * reconciled.usual_return
    if (
        not is_rebated.any()
        or rows.sum() < _MIN_REBATE_ROWS
        or expected[rows].mean() < noise / rows.sum() ** 0.5
    ):
        return None
    if (reconciled.remainder > -0.75 * expected)[rows].mean() < _MIN_REBATED_FRACTION:
        return None
    rebates = -(traded[:, is_rebated] @ rates[is_rebated])
    rate = float(rebates.sum() / traded[:, is_rebated].sum())
    is_mirrored = np.isclose(rates, rate, rtol=0.1).any()
    rebated_kinds = np.flatnonzero(is_rebated).tolist()
    if setting.has_fill_fault and not setting.code.names_cost:  # The gain comes from those prices.
        return None
    may_use_limits = not is_mirrored and (setting.code.reads_ranges or rate > _MIN_LASTING_LIMIT)
    if may_use_limits and any(_could_be_limit_orders(reconciled, kind, rate) for kind in rebated_kinds):
        return None
    is_cost_sized = rate <= _MAX_USUAL_COST or (
        rate <= _MAX_REBATE and (is_mirrored or setting.code.adds_cost)
    )
    if not is_cost_sized and rate < _MIN_JUMP:
        return None
    if rate >= _MIN_JUMP:
        description = (
            f"Its account jumps by {rate:.0%} of the value traded on {rows.sum():,} bars with a trade, which "
            "no move of a price explains. It probably does not take what it pays out of its cash."
        )
        gains = -np.where(
            np.abs(expected) > _MAX_REBATE * traded.sum(axis=1), expected + reconciled.remainder, 0
        )
        return Mistake(
            "rebate", description, _corrected(ledger, setting, gains, are_costs=True), is_estimate=True
        )
    kinds = sorted({"purchases" if IS_PURCHASE[kind] else "sales" for kind in rebated_kinds})
    description = (
        f"A cost has the wrong sign: it is paid {rate / BASIS_POINT:.3g} basis points on its "
        f"{' and '.join(kinds)}, where it should pay them."
    )
    return Mistake("rebate", description, _corrected(ledger, setting, -2 * rebates, are_costs=True))


def _could_be_limit_orders(reconciled: Reconciliation, kind: int, rate: float) -> bool:
    """Return whether, after each trade of one kind, the price really reached a level better by `rate`."""
    grid, legs, trades = reconciled.grid, reconciled.legs, reconciled.trades
    [numbers] = np.nonzero(trades.amounts[:-1, kind])
    starts, ends = trades.points[numbers], trades.points[numbers + 1]
    # An order that is close to the market is taken to last for one bar, and one further away for longer.
    if rate < _MIN_LASTING_LIMIT and (legs.starts[1:] > legs.ends[:-1]).any():
        ends = np.minimum(ends, np.where(starts % 2, grid.later(starts), starts + 1))
    lowest, highest = grid.excursions(starts, ends)
    changes = trades.changes[numbers]
    is_reached = (-lowest[changes > 0] if IS_PURCHASE[kind] else highest[changes < 0]) >= 0.9 * rate
    return bool(len(is_reached) and is_reached.mean() > _MIN_REACHED_FRACTION)


def _impossible_interest(reconciled: Reconciliation, ledger: Ledger, setting: Setting) -> Mistake | None:
    carry = reconciled.carry
    yearly = float(carry.sum()) / setting.years
    # Unless the code adds interest, a steady gain may be an option's premium.
    is_steady = np.median(np.abs(reconciled.remainder)) < 0.1 * np.abs(carry).mean()
    if (
        setting.has_other_inputs
        or not (setting.code.adds_interest and is_steady)
        or yearly < _MAX_INTEREST * max(ledger.exposure.max(), 1)
    ):
        return None
    description = (
        f"It adds {yearly:.0%} a year that its positions do not earn, and that is too much to be interest. "
        "It probably applies a yearly rate, or a percentage, to each bar."
    )
    return Mistake("interest", description, _corrected(ledger, setting, -carry), is_estimate=True)


def _lumps(reconciled: Reconciliation, ledger: Ledger, setting: Setting) -> Mistake | None:
    """Return the mistake of large returns that are booked on top of what the positions earn bar by bar."""
    # An account that is valued on every bar has earned the row before too. One that is not may rightly book a
    # whole trade in one row.
    follows_holding = np.append(False, (reconciled.is_explained & (reconciled.profits != 0))[:-1])
    is_suspect = ~reconciled.is_explained & follows_holding
    # An account that jumps at each trade has been dealt with as a rebate.
    if is_suspect.sum() < _MIN_LUMPS or reconciled.cost_rates.min() < -_MAX_REBATE:
        return None
    has_other_cause = setting.has_other_inputs or setting.has_fill_fault
    if _repeat_their_trades(reconciled, is_suspect):
        description = (
            f"On {is_suspect.sum():,} exits it books the trade's whole profit, although it has already "
            "earned that profit bar by bar."
        )
    elif not has_other_cause and len(rows := _beyond_range(reconciled, is_suspect)) >= _MIN_LUMPS:
        step = int(setting.row_steps[rows[reconciled.returns[rows].argmax()]])
        description = (
            f"On {len(rows):,} bars it books more than its position could make from the bar's whole range, "
            f"such as {ledger.returns[step]:+.1%} on {reconciled.grid.panel.label(step)}."
        )
    else:
        return None
    gains = -np.where(is_suspect, reconciled.remainder, 0)
    return Mistake("lumps", description, _corrected(ledger, setting, gains), is_estimate=True)


def _repeat_their_trades(reconciled: Reconciliation, is_suspect: np.ndarray) -> bool:
    """Return whether the remainders of the suspect rows are the profits of the trades that end there."""
    sides = np.sign(reconciled.legs.by_row(reconciled.weights.sum(axis=1)))
    trade_numbers = np.cumsum((np.diff(sides, prepend=0) != 0) | np.append(False, is_suspect[:-1]))
    profits = np.expm1(np.bincount(trade_numbers, np.log1p(np.maximum(reconciled.profits, -0.99))))
    is_repeat = np.isclose(reconciled.remainder[is_suspect], profits[trade_numbers[is_suspect]], rtol=0.25)
    return bool(is_repeat.sum() > _MIN_LUMPS and is_repeat.mean() >= _MIN_REPEATED_FRACTION)


def _beyond_range(reconciled: Reconciliation, is_suspect: np.ndarray) -> Indices:
    """Return the suspect rows that gain more than the largest position could, even if it reversed."""
    legs, returns = reconciled.legs, reconciled.returns
    [numbers] = np.nonzero((is_suspect & (returns > _LUMP_MARGIN))[legs.rows])
    starts = np.minimum(legs.starts[numbers], legs.ends[np.maximum(numbers - 1, 0)])
    lowest, highest = reconciled.grid.excursions(starts, legs.ends[numbers])
    ranges = (np.maximum(highest, 0) - np.minimum(lowest, 0)).max(axis=1)
    largest = max(np.abs(reconciled.weights).sum(axis=1).max(), 1)
    rows = legs.rows[numbers]
    is_beyond = returns[rows] > largest * (2 * ranges + _LUMP_MARGIN)
    return np.setdiff1d(rows[is_beyond], rows[~is_beyond])


def _overlapping_legs(reconciled: Reconciliation, ledger: Ledger, setting: Setting) -> Mistake | None:
    """Return the mistake of earning one move in several rows, each time with the whole account."""
    grid, legs, weights = reconciled.grid, reconciled.legs, reconciled.weights
    if (legs.starts[1:] >= legs.ends[:-1]).all():
        return None
    point_count = grid.last_point + 1
    counts = legs.covering((weights != 0).astype(float), point_count)
    mean_count = float(counts[counts > 0].mean())
    # A sum of returns holds the same stake however the account has grown, so judge by the first stakes.
    stakes = np.abs(weights).sum(axis=1)
    if legs.is_fixed_stake:
        stakes = stakes * np.cumprod(np.append(1, 1 + reconciled.returns))[legs.rows]
    scaled = weights * (stakes / np.maximum(np.abs(weights).sum(axis=1), 1e-300))[:, None]
    exposure, netted = legs.covering(stakes, point_count), legs.covering(scaled, point_count)
    if min(mean_count, np.abs(netted).sum(axis=1)[exposure > 0].mean()) < _MIN_OVERLAP:
        return None

    # Share the account equally among the legs that run at once, and value it on every bar.
    parts = np.maximum(legs.covering(np.ones((len(legs.rows), 1)), point_count), 1)
    points = np.arange(point_count)
    moves = grid.moves(np.maximum(points - 1, 0), points, with_dividends=reconciled.with_dividends)
    held = netted / parts

    def returns_of(positions: Floats) -> Floats:
        gaps, days = (positions[0::2] * moves[0::2]), (positions[1::2] * moves[1::2])
        return np.asarray((gaps + days * (1 + moves[0::2] * (positions[0::2] != 0))).sum(axis=1))

    profits = returns_of(held)
    scale = np.abs(held).sum() / exposure.sum()
    corrected = replace(
        ledger,
        returns=profits - ledger.costs * scale,
        costs=ledger.costs * scale,
        traded=ledger.traded * scale,
        gain_if_delayed=returns_of(np.vstack([np.zeros_like(held[:2]), held[:-2]])) - profits,
        exposure=np.abs(held[1::2]).sum(axis=1),
        net_exposure=held[1::2].sum(axis=1),
    )
    description = (
        f"Its returns cover overlapping periods, and each is booked in full, so a move is earned up to "
        f"{counts.max():.0f} times."
    )
    # Irregular trades could share the account in other ways.
    is_regular = len(legs.rows) > 0.9 * len(np.unique(np.clip(grid.steps, *setting.row_steps[[0, -1]])))
    return Mistake("overlap", description, corrected, is_estimate=not is_regular)
