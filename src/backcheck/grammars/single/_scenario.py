"""Computes a one-asset strategy's correct fills on one market, and explains where an answer deviates.

An answer is a model's Backtrader strategy. A rule set is the strategy that it should implement, held as data.
A mutant is a copy of the rules with one deliberate mistake. `Scenario` and `SimulatedScenario` document the
public methods.
"""

from collections.abc import Sequence
from functools import cached_property

from backcheck.engine import Backtest
from backcheck.grammars import (
    Expectation,
    Explanation,
    NetFills,
    Scenario,
    SimulatedScenario,
    first_difference,
    is_close,
    net_fills,
    net_fills_of,
)
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._signals import Signals
from backcheck.grammars.single._simulator import SimulatedFill, simulate
from backcheck.market import Bars

# Every coding task starts with the same cash and commission as in the QuantCode-Bench benchmark.
CASH = 10_000
COMMISSION = 0.001

# With fewer trades, a market tests too little of the rules.
_MIN_TRADES = 4
# Backtrader delays `next()` until every indicator has warmed up, which can make an answer start too late. A
# wrong fill within this many bars of such a late start is blamed on the delay.
_BARS_AFTER_WARM_UP = 3
_HINTS_BY_REASON = {
    "partial exit": "Check the partial exit: its level, its size rounded down, and that it happens once.",
    "addition": "Check the addition: the price its step counts from, its size, and how many are allowed.",
    "end of the session": "Check the time at which the position is closed. A bar is stamped with its start.",
}


class AssetScenario(Scenario):
    """One asset's bars and the correct fills, which come from a rule set or from a user's own solution.

    `first_bar` is the first bar, counted from 1, on which the strategy may decide. `decision_bars` is the
    number of bars on which it could trade.
    """

    def __init__(
        self, bars: Bars, fills: Sequence[SimulatedFill], *, first_bar: int, decision_bars: int
    ) -> None:
        self._bars = bars
        self._fills = fills
        self._first_bar = first_bar
        self._decision_bars = decision_bars

    @cached_property
    def expectation(self) -> Expectation:
        return Expectation(
            feeds=[self._bars],
            cash=CASH,
            commission=COMMISSION,
            fills=_net(self._fills),
            first_bar=self._first_bar,
            random_choices=self._decision_bars,
        )

    def explain(self, run: Backtest, bar: int) -> Explanation:
        row = self._bars.frame.iloc[bar]
        time = str(row.name).removesuffix(" 00:00:00")
        prices = ", ".join(f"{name} {row[name]:.4f}" for name in ("open", "high", "low", "close"))
        earlier = [fill for fill in self._fills if fill.bar < bar]
        position = "flat"
        if held := sum(fill.size for fill in earlier):
            position = f"{'long' if held > 0 else 'short'} {abs(held):g} since bar {earlier[-1].bar + 1}"
        causes = " and ".join(fill.reason for fill in self._fills if fill.bar == bar and fill.reason)
        return Explanation(
            f"on bar {bar + 1} ({time}: {prices}), with the position {position}",
            f"The rules' fill there is for the {causes}." if causes else "",
            *self._hint(run, bar, has_position=bool(held)),
        )

    def _hint(self, run: Backtest, bar: int, *, has_position: bool) -> tuple[str, int | None]:
        """Return the likeliest cause of a wrong fill on `bar`, and its line in the answer's code if known."""
        warm_up = run.reported.warm_up
        if warm_up >= self._first_bar and bar <= warm_up + _BARS_AFTER_WARM_UP:
            return (
                f"Late warm-up: next() is first called on bar {warm_up + 1}, and decisions start on bar "
                f"{self._first_bar}. Backtrader waits for every indicator, so remove those that the rules do "
                "not need.",
                run.reported.next_line,
            )
        if (cancel := run.reported.failed_cancel) and cancel.bar < bar:
            return (
                f"A cancel silently failed on bar {cancel.bar + 1}: Backtrader cannot cancel an order on the "
                "bar on which it was placed, so it stayed live. Decide on exits first, and only then place "
                "resting orders.",
                cancel.line,
            )
        for fill in self._fills:
            if fill.bar == bar and fill.reason in _HINTS_BY_REASON:
                return _HINTS_BY_REASON[fill.reason], None
        bar_and_feed = (bar, 0)
        actual = net_fills_of(run.fills).get(bar_and_feed, [])
        return _what_to_check(actual, self.expectation.fills.get(bar_and_feed, []), has_position), None


class RuleSetScenario(AssetScenario, SimulatedScenario[RuleSet]):
    """A scenario whose correct fills come from simulating a rule set. It can also simulate mutants."""

    def __init__(self, rules: RuleSet, bars: Bars) -> None:
        self._signals = Signals(bars)
        simulation = simulate(rules, self._signals, cash=CASH, commission=COMMISSION)
        is_ambiguous = (
            simulation.had_opposite_signals or simulation.had_misplaced_level or self._depends_on_start(rules)
        )
        self.is_usable = simulation.is_sound and not is_ambiguous and simulation.trades >= _MIN_TRADES
        super().__init__(bars, simulation.fills, first_bar=rules.start, decision_bars=len(bars) - rules.start)

    def _depends_on_start(self, rules: RuleSet) -> bool:
        """Return whether the text names no first bar, and an entry signal comes so early that it matters."""
        entries = (self._signals.evaluate(side.entry).holds for side in rules.sides.values())
        return not rules.states_first_bar and any(holds[: rules.first_bar - 1].any() for holds in entries)

    def catches(self, mutant: RuleSet) -> bool:
        simulation = simulate(mutant, self._signals, cash=CASH, commission=COMMISSION)
        return (
            simulation.is_sound
            and first_difference(_net(simulation.fills), self.expectation.fills) is not None
        )

    def trades_with(self, mutant: RuleSet) -> bool:
        return simulate(mutant, self._signals, cash=CASH, commission=COMMISSION).trades > 0

    def fills_to_hash(self) -> object:
        return [(fill.bar, round(fill.size)) for fill in self._fills]


def _net(fills: Sequence[SimulatedFill]) -> NetFills:
    return net_fills((fill.bar, 0, fill.price, fill.size) for fill in fills)


def _what_to_check(
    actual: list[tuple[float, float]], expected: list[tuple[float, float]], has_position: bool
) -> str:
    """Compare one bar's (price, size) fills, and return a hint at the rule that the answer got wrong."""
    if len(actual) == len(expected) == 1:
        size, expected_size = actual[0][1], expected[0][1]
        if is_close(size, expected_size):
            return "The bar and the size are right. Check the order's type and level, and round no prices."
        if size * expected_size > 0 and has_position:
            return (
                "Close the whole position, once: check that no other order is still live, and any new size."
            )
        if size * expected_size > 0:
            return (
                "The bar and the side are right. Check the size: its base, the price it divides by, its "
                "rounding."
            )
    if has_position:
        return (
            "Check the exits: their levels and anchor, the bar they count from, and whether they rest or "
            "wait for a close."
        )
    return (
        "Check the entry: each condition and period, which bar each value is from, any cool-down, and that "
        "no old order is still live."
    )
