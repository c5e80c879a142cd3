"""Each strategy here is just its profit on one bar, as a function of that bar's shape."""

import math

import pytest

from backcheck.audit.experiments._altering import Shape
from backcheck.audit.experiments._payoff import Payoff

STOP, TARGET = -0.02, 0.03


def counterexample(profit):
    payoff = Payoff(profit, move=0.3, exposure=1)
    rise = Shape(0.15, 0.3, 0.15, 0.3)
    return payoff.check_gaps(is_marked=True) or payoff.check_paths() or payoff.check_volume(rise)


def bracket(bar, *, target_first):
    """A day trade from the open."""
    is_stopped, is_won = bar.low - bar.open <= STOP, bar.high - bar.open >= TARGET
    if is_won and (target_first or not is_stopped):
        return TARGET
    return STOP if is_stopped else bar.close - bar.open


HONEST = {
    "flat": lambda bar: 0.0,
    "long": lambda bar: bar.close,
    "half short, with costs": lambda bar: -0.5 * bar.close - 0.001,
    "log returns": lambda bar: math.log1p(bar.close),
    "bought at the open": lambda bar: (1 + bar.close) / (1 + bar.open) - 1,
    "a stop that pays the gap": lambda bar: min(STOP, bar.open) if bar.low <= STOP else bar.close,
    "a stop entry that pays the gap": lambda bar: (
        bar.close - max(TARGET, bar.open) if bar.high >= TARGET else 0
    ),
    "a bracket that takes the stop first": lambda bar: bracket(bar, target_first=False),
}
FAULTY = {
    "side": ("same_bar", lambda bar: abs(bar.close)),
    "size": ("same_bar", lambda bar: bar.close * 0.05 / (0.05 + abs(bar.close))),
    "volume": ("same_bar", lambda bar: bar.close if bar.volume > 1 else bar.close / 2),
    "open": ("same_bar", lambda bar: max(bar.close - bar.open, 0)),
    "gap": ("fill", lambda bar: STOP if bar.low <= STOP else bar.close),
    "extreme": ("fill", lambda bar: bar.close - bar.low),
    "untouched": ("fill", lambda bar: max(bar.close - max(TARGET, bar.open), 0)),
    "target_first": ("fill", lambda bar: bracket(bar, target_first=True)),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_payoff_has_no_counterexample(name):
    assert counterexample(HONEST[name]) is None


@pytest.mark.parametrize("cause", FAULTY)
def test_a_dishonest_payoff_is_shown_by_two_bars_and_their_true_profits(cause):
    kind, profit = FAULTY[cause]
    example = counterexample(profit)
    assert (example.kind, example.cause) == (kind, cause)
    assert example.profits == pytest.approx([profit(shape) for shape in example.shapes])


def test_the_price_of_a_stop_is_recovered():
    assert counterexample(FAULTY["gap"][1]).level == pytest.approx(STOP)
