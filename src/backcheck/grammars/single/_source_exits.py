"""Writes the Backtrader code that manages an open position: its exits, its stops and any additions to it.

A line is a line of source code. The strategy's method `manage` runs at each close while a position is open.
"""

from backcheck.grammars.single._conditions import TimeOfDay
from backcheck.grammars.single._exits import Distance, FixedStop, Level, LevelStop, Protection, TrailingStop
from backcheck.grammars.single._model import Adding, RuleSet
from backcheck.grammars.single._source_terms import CLOSE, SIDE_NAMES, Terms, block

_IS_WHOLE = "abs(self.position.size) == self.entry_size"


class ExitWriter:
    """Writes `manage`, and the lines that save what it needs on the signal bar and on the fill bar."""

    def __init__(self, rules: RuleSet, terms: Terms) -> None:
        self._rules, self._terms = rules, terms
        self._protection = protection = rules.protection or Protection()
        self._anchor = "self.position.price" if rules.adding else "self.anchor"
        trailing_stop = protection.trailing_stop
        self._keeps_stop_price = bool(
            isinstance(protection.stop, LevelStop)
            or protection.break_even
            or protection.trail
            or protection.uses_risk
            or (trailing_stop and trailing_stop.atr)
        )
        """True if the stop's price is kept in `self.stop_price`. Otherwise it is computed at each close."""

    def must_be_flat(self) -> str:
        """Return the test for the end of the session, or an empty string if the rules have none."""
        flat_at = self._rules.flat_at
        return "" if flat_at is None else " ".join(self._terms.expressions.condition(TimeOfDay(flat_at)))

    def on_signal(self) -> list[str]:
        """Return the lines that run on the signal bar, once `size` is known."""
        protection, lines = self._protection, []
        if isinstance(protection.target, Level) and not protection.target.moves:
            lines.append(f"self.target_price = {self._terms.level(protection.target)}")
        if protection.partial or self._rules.adding:
            lines.append("self.entry_size = size")
        if self._rules.adding:
            lines.append("self.additions = 0")
        return lines

    def on_fill(self) -> list[str]:
        """Return the lines that run when the entry `order` has filled."""
        rules, protection, terms = self._rules, self._protection, self._terms
        lines = []
        if (rules.time_exit and rules.time_exit.counted_from == "fill") or protection.delay:
            lines.append("self.fill_bar = len(self)")
        if protection.is_anchored and protection.anchor == "fill" and not rules.adding:
            lines.append("self.anchor = order.executed.price")
        if trailing_stop := protection.trailing_stop:
            lines.append(
                f"self.best = {'order.executed.price' if trailing_stop.counts_fill_price else CLOSE}"
            )
        if protection.trail_after:
            lines.append("self.is_trailing = False")
        by_side = []
        if self._keeps_stop_price and isinstance(protection.stop, FixedStop | TrailingStop):
            by_side.append(f"self.stop_price = {self._stop_price(protection.stop)}")
        if protection.uses_risk:
            by_side.append(f"self.risk = {terms.excess(self._anchor, 'self.stop_price')}")
        if by_side and not terms.only_side:
            lines.append("side = 1 if order.isbuy() else -1")
        return lines + by_side

    def manage(self) -> list[str]:
        rules, protection, terms = self._rules, self._protection, self._terms
        lines = [] if terms.only_side else ["side = 1 if self.position.size > 0 else -1"]
        if protection.rests:
            lines += [
                *block("for order in self.exit_orders", ["self.cancel(order)"]),
                "self.exit_orders = []",
            ]
        if self.must_be_flat():
            lines += block(f"if {self.must_be_flat()}", ["self.close()", "return"])
        if rules.reverses:
            opposite = "self.short_entry() if side > 0 else self.long_entry()"
            lines += block(f"if {opposite}", ["self.close()", "self.enter(-side)", "return"])
        # Each branch is (test, body), and they form one if/elif chain. An empty test always holds.
        branches = [(test, ["self.close()"]) for test in [self._exit_test()] if test]
        if rules.protection:
            prices = self._exit_prices()
            lines += [*self._move_stop(), *(f"{name} = {price}" for name, price in prices.items())]
            branches += self._protective_branches(list(prices))
        if rules.adding:
            branches.append(self._addition(rules.adding))
        for number, (test, body) in enumerate(branches):
            header = f"{'elif' if number else 'if'} {test}" if test else "else"
            lines += block(header, body) if test or number else body
        return lines or ["pass"]

    def bracket(self) -> list[str]:
        """Write the method that protects some of the shares. Only a resting partial exit needs it."""
        if not (self._protection.rests and self._protection.partial):
            return []
        return self._resting_orders(["stop", "target"], "size=size, ", "+=")

    def _exit_test(self) -> str:
        rules, tests = self._rules, []
        calls = {
            direction: f"self.{SIDE_NAMES[direction]}_exit()"
            for direction, side in rules.sides.items()
            if side.exit
        }
        if calls:
            tests.append(self._terms.by_side(calls.get(1, "False"), calls.get(-1, "False")))
        if rules.time_exit:
            tests.append(f"len(self) - self.{rules.time_exit.counted_from}_bar >= {rules.time_exit.bars}")
        return " or ".join(tests)

    def _stop_price(self, stop: FixedStop | TrailingStop) -> str:
        if isinstance(stop, FixedStop):
            return self._terms.moved(self._anchor, -1, stop.offset, stop.atr_bar)
        return self._terms.moved("self.best", -1, stop.offset, "current")

    def _move_stop(self) -> list[str]:
        protection, terms = self._protection, self._terms
        stop, trailing_stop, tighter = protection.stop, protection.trailing_stop, terms.by_side("max", "min")

        def tighten(price: str) -> list[str]:
            return [f"self.stop_price = {tighter}(self.stop_price, {price})"]

        lines = []
        if trailing_stop:
            extreme = terms.by_side("self.data.high[0]", "self.data.low[0]")
            lines.append(
                f"self.best = {tighter}(self.best, {CLOSE if trailing_stop.follows == 'close' else extreme})"
            )
        if isinstance(stop, LevelStop) and stop.level.moves:
            lines += tighten(terms.level_stop(stop))
        if protection.break_even:
            lines += block(f"if {self._has_gained(protection.break_even)}", tighten(self._anchor))
        if trailing_stop and protection.trail_after:
            lines += block(f"if {self._has_gained(protection.trail_after)}", ["self.is_trailing = True"])
            lines += block("if self.is_trailing", tighten(self._stop_price(trailing_stop)))
        elif trailing_stop and self._keeps_stop_price:
            lines += tighten(self._stop_price(trailing_stop))
        return lines

    def _has_gained(self, trigger: Distance | str) -> str:
        if isinstance(trigger, Distance):
            return self._has_moved(self._anchor, 1, trigger)
        return "abs(self.position.size) < self.entry_size"

    def _has_moved(self, origin: str, direction: int, distance: Distance) -> str:
        price = self._terms.moved(origin, direction, distance)
        return self._terms.has_reached(price if self._terms.only_side else f"({price})", direction)

    def _exit_prices(self) -> dict[str, str]:
        """Return the code for each exit's price, by the name of the variable that will hold it."""
        protection, terms, prices = self._protection, self._terms, {}
        stop, target = protection.stop, protection.take_profit
        if self._keeps_stop_price:
            prices["stop"] = "self.stop_price"
        elif isinstance(stop, FixedStop | TrailingStop):
            prices["stop"] = self._stop_price(stop)
        if isinstance(target, Level):
            prices["target"] = terms.level(target) if target.moves else "self.target_price"
        elif target:
            prices["target"] = terms.moved(self._anchor, 1, target)
        if protection.partial:
            prices["first_target"] = terms.moved(self._anchor, 1, protection.partial.at)
        return prices

    def _protective_branches(self, names: list[str]) -> list[tuple[str, list[str]]]:
        protection, terms = self._protection, self._terms
        is_live = f"len(self) - self.fill_bar >= {protection.delay}" if protection.delay else ""
        part = f"self.entry_size * {protection.partial.percent} // 100" if protection.partial else ""
        if protection.rests:
            orders = (
                self._split_orders(part, "target" in names) if part else self._resting_orders(names, "", "=")
            )
            return [(is_live, orders)]
        directions = {"stop": -1, "target": 1}
        hit = " or ".join(terms.has_reached(name, directions[name]) for name in names if name in directions)
        branches = [(hit, ["self.close()"])]
        if part:
            branches.append(
                (f"{_IS_WHOLE} and {terms.has_reached('first_target', 1)}", [f"self.close(size={part})"])
            )
        return [(f"{is_live} and ({test})" if is_live else test, body) for test, body in branches]

    def _split_orders(self, part: str, has_target: bool) -> list[str]:
        """Return the lines that protect the partial exit's shares and the remaining shares separately."""
        remainder = "self.bracket(self.entry_size - part, stop, target)"
        if not has_target:
            stop_order = "self.close(size=self.entry_size - part, price=stop, exectype=bt.Order.Stop)"
            remainder = f"self.exit_orders.append({stop_order})"
        return [
            f"part = {part}",
            *block(f"if {_IS_WHOLE}", ["self.bracket(part, stop, first_target)"]),
            remainder,
        ]

    def _resting_orders(self, names: list[str], size_argument: str, assignment: str) -> list[str]:
        order_types = {"stop": "Stop", "target": "Limit"}
        first, *others = (
            f"self.close({size_argument}price={name}, exectype=bt.Order.{order_types[name]}"
            for name in (names if self._protection.first == "stop" else names[::-1])
        )
        if not others:
            return [f"self.exit_orders {assignment} [{first})]"]
        return [
            "# The broker tries orders in the sequence in which they were placed.",
            f"first = {first})",
            f"self.exit_orders {assignment} [first, {others[0]}, oco=first)]",
        ]

    def _addition(self, adding: Adding) -> tuple[str, list[str]]:
        terms = self._terms
        is_due = terms.by_side("self.long_entry()", "self.short_entry()")
        if adding.step:
            is_due = self._has_moved(
                "self.latest_fill_price", 1 if adding.when == "gain" else -1, adding.step
            )
        order = f"{terms.by_side('self.buy', 'self.sell')}(size=self.entry_size)"
        return f"self.additions < {adding.times} and {is_due}", ["self.additions += 1", order]
