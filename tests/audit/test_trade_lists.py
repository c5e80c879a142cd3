"""A list of whole trades is judged by the prices of its trades, whichever bar it books them on."""

import numpy as np
import pytest
from audit.plain_lab import open_lab, random_asset

from backcheck.audit._examination import find_faults
from backcheck.audit.experiments._trade_prices import EXPERIMENT
from backcheck.market import Panel


def crossings(buy, sell, *, lag=0, is_dated_by_entry=False, has_fixed_stake=False):
    """Return a rule that holds while the close is above its mean, and trades at the named prices."""

    def rule(panel):
        bars = panel.bars().frame
        is_long = (bars.close > bars.close.rolling(100).mean()).shift(lag, fill_value=False).to_numpy(int)
        turns, returns = np.flatnonzero(np.diff(is_long, prepend=0)), np.zeros(len(bars))
        entries, exits = turns[:-1:2], turns[1::2]
        bought, sold = bars[buy].to_numpy()[entries], bars[sell].to_numpy()[exits]
        balance = np.cumsum([1000, *(3 * (sold - bought))])
        profits = balance[1:] / balance[:-1] - 1 if has_fixed_stake else sold / bought - 1
        returns[entries if is_dated_by_entry else exits] = profits
        return returns

    return rule


def with_orders(enter, leave, *, is_dated_by_entry=True):
    """Return a rule that books each trade whole. Both functions give a price, or else None."""

    def rule(panel):
        bars = panel.bars().frame.to_numpy().tolist()
        returns, entry = np.zeros(len(bars)), None
        for day in range(1, len(bars)):
            if entry is None:
                price = day % 7 == 0 and enter(bars[day - 1], bars[day])
                entry = day if price else None
            elif sold := leave(bars[entry : day + 1], price):
                returns[entry if is_dated_by_entry else day], entry = sold / price - 1, None
        return returns

    return rule


def at_yesterdays_low(yesterday, today):
    return today[2] <= yesterday[2] and min(today[0], yesterday[2])


def on_a_breakout(yesterday, today):
    target = today[0] + (yesterday[1] - yesterday[2]) / 2
    return today[1] >= target and target


def after_a_rise(yesterday, today):
    return today[3] > today[0] and today[3]


def at_the_next_open(yesterday, today):
    return yesterday[3] > yesterday[0] and today[0]


def after_four_days(held, _):
    return len(held) > 4 and held[-1][3]


def by_a_trailing_stop(held, _):
    stop = 0.98 * max(bar[1] for bar in held)
    return held[-1][3] <= stop and stop


def by_twice_the_risk(field):
    def leave(held, price):
        stop, target, (opening, high, low, *_) = held[0][field], 3 * price - 2 * held[0][field], held[-1]
        return min(opening, stop) if low <= stop else high >= target and max(opening, target)

    return leave


def by_a_fixed_stop(held, price):
    return min(held[-1][0], 0.98 * price) if held[-1][2] <= 0.98 * price else after_four_days(held, price)


def causes_in(rule):
    lab = open_lab(rule)
    assert EXPERIMENT.applies_to(lab)
    EXPERIMENT.run(lab)
    return [(fault.kind, fault.cause) for fault in lab.faults]


@pytest.mark.parametrize("options", [{}, {"is_dated_by_entry": True}, {"has_fixed_stake": True}])
@pytest.mark.parametrize(
    ("buy", "sell", "lag", "causes"),
    [
        ("close", "close", 0, []),
        ("open", "open", 1, []),
        ("high", "low", 1, []),
        ("open", "open", 0, [("same_bar", "open")]),
        ("open", "close", 0, [("same_bar", "open")]),
        ("low", "close", 1, [("fill", "extreme")]),
        ("close", "high", 1, [("fill", "extreme")]),
    ],
)
def test_a_price_that_nobody_could_have_had_is_found(buy, sell, lag, causes, options):
    assert causes_in(crossings(buy, sell, lag=lag, **options)) == causes


@pytest.mark.parametrize(
    ("enter", "leave"),
    [
        (at_yesterdays_low, after_four_days),
        (on_a_breakout, after_four_days),
        (after_a_rise, by_twice_the_risk(2)),
        (at_the_next_open, by_a_fixed_stop),
    ],
)
def test_an_order_that_is_placed_by_an_open_a_high_or_a_low_is_honest(enter, leave):
    assert find_faults(open_lab(with_orders(enter, leave))).verdict == "none_found"


def test_a_trailing_stop_is_not_taken_for_a_sale_at_the_high():
    assert causes_in(with_orders(after_a_rise, by_a_trailing_stop)) == []


def test_a_stop_at_a_candles_open_is_not_taken_for_a_trade_at_that_open():
    assert causes_in(with_orders(after_a_rise, by_twice_the_risk(0), is_dated_by_entry=False)) == []


def test_a_stop_that_books_a_fall_and_lets_a_rise_run_is_honest():
    rule = with_orders(at_the_next_open, by_a_fixed_stop, is_dated_by_entry=False)
    assert find_faults(open_lab(rule, Panel((random_asset(1),)))).verdict == "none_found"


def test_a_trade_that_is_booked_at_its_entry_is_not_taken_for_that_bars_profit():
    lab = find_faults(open_lab(crossings("close", "close", is_dated_by_entry=True)))
    assert (lab.verdict, "day of its entry" in lab.not_testable[0]) == ("none_found", True)
