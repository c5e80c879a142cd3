"""Writes a rule set as the source code of a Backtrader strategy, which is a task's reference solution.

A rule set is a one-asset trading strategy, held as data. In this module, a line is a line of source code. A
direction or side is 1 for long and -1 for short, except where a docstring says otherwise. A level is the
price of a stop-loss or take-profit.
"""

from collections.abc import Iterable, Mapping

from backcheck.grammars.single._conditions import Condition, TimeOfDay, Value, leaves
from backcheck.grammars.single._exits import FixedStop, Protection, TrailingStop
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._source_signals import Expressions, helper_code

_CLOSE = "self.data.close[0]"
_SIDE_NAMES = {1: "long", -1: "short"}


def backtrader_source(rules: RuleSet, *, cash: float) -> str:
    """Return the strategy's code. `cash` is the starting cash, which some rules size their orders by."""
    return _Writer(rules, cash).module()


def brief_source(rules: RuleSet) -> str:
    """Return short code, for rules whose `is_plain` is true. The signals are written directly in `next`."""
    expressions = Expressions(rules.indicators)
    entry, exit_condition = (" ".join(expressions.condition(signal)) for signal in rules.conditions)
    next_body = [
        *_block(f"if len(self) < {rules.first_bar}", ["return"]),
        *_block("if not self.position", _block(f"if {entry}", [f"self.buy(size={rules.sizing.amount:g})"])),
        *_block(f"elif {exit_condition}", ["self.close()"]),
    ]
    return _module(rules, {"__init__(self)": expressions.definitions(), "next(self)": next_body})


def _module(rules: RuleSet, methods: Mapping[str, list[str]]) -> str:
    """Return a module with a strategy class that has these methods. A method with no lines is left out."""
    body = [line for name, lines in methods.items() if lines for line in ("", *_block(f"def {name}", lines))]
    uses_time = any(isinstance(leaf, TimeOfDay) for signal in rules.conditions for leaf in leaves(signal))
    parts = [
        "from datetime import time\n\nimport backtrader as bt" if uses_time else "import backtrader as bt"
    ]
    parts += helper_code(rules.indicators)
    parts.append("\n".join(_block("class TradingStrategy(bt.Strategy)", body[1:])))
    return "\n\n\n".join(parts) + "\n"


def _block(header: str, body: Iterable[str]) -> list[str]:
    return [f"{header}:", *(f"    {line}" if line else "" for line in body)]


def _fraction(percent: float) -> str:
    return f"{percent / 100:.10g}"


class _Writer:
    """Writes each method of the strategy as a list of lines. `_next` writes `next`, and so on."""

    def __init__(self, rules: RuleSet, cash: float) -> None:
        self._rules, self._cash = rules, cash
        self._expressions = Expressions(rules.indicators)
        self._only_side = next(iter(rules.sides)) if len(rules.sides) == 1 else None
        """1 or -1 if only one side is traded. If None, the generated code has a variable `side`."""
        self._has_resting_exits = bool(rules.protection and rules.protection.rests)

    def module(self) -> str:
        rules = self._rules
        signals = {
            f"{_SIDE_NAMES[direction]}_{name}": condition
            for direction, side in rules.sides.items()
            for name, condition in (("entry", side.entry), ("exit", side.exit))
            if condition
        }
        methods = {
            "__init__(self)": self._init(),
            **{f"{name}(self)": self._return_statement(condition) for name, condition in signals.items()},
            "next(self)": self._next(),
            "enter(self)" if self._only_side else "enter(self, side)": self._enter(),
            "manage(self)": self._manage(),
            "notify_order(self, order)": self._notify_order(),
        }
        return _module(rules, methods)

    def _by_side(self, for_long: str, for_short: str) -> str:
        """Return the code for the side that is traded, or code that chooses if both sides are."""
        if self._only_side:
            return for_long if self._only_side > 0 else for_short
        return f"({for_long} if side > 0 else {for_short})"

    def _operator(self, direction: int) -> str:
        """Return "+" or "-", to move a price in the trade's favour (`direction` is 1) or against it (-1).

        If the strategy trades both sides, the result is "+ side *" or "- side *".
        """
        sign = "+" if direction * (self._only_side or 1) > 0 else "-"
        return sign if self._only_side else f"{sign} side *"

    def _offset_price(self, price: str, direction: int, percent: float) -> str:
        return f"{price} * (1 {self._operator(direction)} {_fraction(percent)})" if percent else price

    def _level_reached_test(self, level: str, direction: int) -> str:
        """Return code that tests whether the close has reached `level`.

        `direction` is 1 for a take-profit, and -1 for a stop-loss.
        """
        sign = ">=" if direction * (self._only_side or 1) > 0 else "<="
        return f"{_CLOSE} {sign} {level}" if self._only_side else f"side * ({_CLOSE} - {level}) {sign} 0"

    def _return_statement(self, condition: Condition) -> list[str]:
        lines = self._expressions.condition(condition)
        return (
            [f"return {lines[0]}"]
            if len(lines) == 1
            else ["return (", *(f"    {line}" for line in lines), ")"]
        )

    def _init(self) -> list[str]:
        lines = self._expressions.definitions()
        if self._notify_order():
            lines.append("self.entry_order = None")
        if self._has_resting_exits:
            lines.append("self.exit_orders = []")
        if self._rules.cooldown:
            lines.append("self.wait_until = 0")
        return lines

    def _next(self) -> list[str]:
        rules = self._rules
        lines = _block(f"if len(self) < {rules.first_bar}", ["return"])
        lines += _block("if self.position", ["self.manage()", "return"])
        if order := rules.order:
            cancel = ["self.cancel(self.entry_order)", "self.entry_order = None"]
            age = "len(self) - self.signal_bar"
            if order.retries_at_once:
                while_pending = [*_block(f"if {age} < {order.bars}", ["return"]), *cancel]
            else:
                while_pending = [*_block(f"if {age} >= {order.bars}", cancel), "return"]
            lines += _block("if self.entry_order is not None", while_pending)
        if rules.cooldown:
            lines += _block("if len(self) < self.wait_until", ["return"])
        for keyword, direction in zip(("if", "elif"), rules.sides, strict=False):
            lines += _block(
                f"{keyword} self.{_SIDE_NAMES[direction]}_entry()",
                [f"self.enter({'' if self._only_side else direction})"],
            )
        return lines

    def _enter(self) -> list[str]:
        rules = self._rules
        lines = []
        arguments = "size=size"
        if rules.order or (rules.time_exit and rules.time_exit.counted_from == "signal"):
            lines.append("self.signal_bar = len(self)")
        if rules.protection and rules.protection.is_anchored and rules.protection.anchor == "signal":
            lines.append(f"self.anchor = {_CLOSE}")
        lines += [*self._store_atr("signal"), f"size = {self._size()}"]
        if order := rules.order:
            extreme = self._by_side("self.data.high[0]", "self.data.low[0]")
            if order.kind == "limit":
                price = self._offset_price(_CLOSE, -1, order.percent)
            else:
                price = self._offset_price(extreme, 1, order.percent)
            lines.append(f"price = {price}")
            arguments += f", price=price, exectype=bt.Order.{order.kind.title()}"
        assignment = "self.entry_order = " if self._notify_order() else ""
        return [*lines, f"{assignment}{self._by_side('self.buy', 'self.sell')}({arguments})"]

    def _store_atr(self, bar: str) -> list[str]:
        """Return the line that saves the ATR, if the stop takes it from `bar` ("signal" or "fill")."""
        stop = self._rules.stop
        if isinstance(stop, FixedStop) and stop.atr and stop.atr_bar == bar:
            return [f"self.entry_atr = {self._expressions.value(Value(stop.atr))}"]
        return []

    def _size(self) -> str:
        sizing, stop, atr = self._rules.sizing, self._rules.stop, self._rules.stop_atr
        if sizing.kind == "fixed":
            return f"{sizing.amount:g}"
        bases = {
            "cash": "self.broker.getcash()",
            "value": "self.broker.getvalue()",
            "start": f"{self._cash:g}",
        }
        per_share = _CLOSE
        if sizing.kind == "risk" and stop:
            unit = self._expressions.value(Value(atr)) if atr else _CLOSE
            per_share = f"({f'{stop.distance:g}' if atr else _fraction(stop.distance)} * {unit})"
        rounded = "int" if sizing.rounding == "down" else "round"
        return f"{rounded}({_fraction(sizing.amount)} * {bases[sizing.base]} / {per_share})"

    def _manage(self) -> list[str]:
        """Write the method that runs at each close while a position is open, and decides on exits."""
        rules, protection = self._rules, self._rules.protection
        lines = [] if self._only_side else ["side = 1 if self.position.size > 0 else -1"]
        if self._has_resting_exits:
            lines += [
                *_block("for order in self.exit_orders", ["self.cancel(order)"]),
                "self.exit_orders = []",
            ]
        if rules.reverses:
            opposite = (
                self._by_side("self.short_entry()", "self.long_entry()").removeprefix("(").removesuffix(")")
            )
            lines += _block(f"if {opposite}", ["self.close()", "self.enter(-side)", "return"])
        exits = []
        if any(side.exit for side in rules.sides.values()):
            calls = {
                direction: f"self.{_SIDE_NAMES[direction]}_exit()"
                for direction, side in rules.sides.items()
                if side.exit
            }
            exits.append(self._by_side(calls.get(1, "False"), calls.get(-1, "False")))
        if rules.time_exit:
            exits.append(f"len(self) - self.{rules.time_exit.counted_from}_bar >= {rules.time_exit.bars}")
        # Each branch is (test, body), and they form one if/elif chain. An empty test always holds.
        branches = [(" or ".join(exits), ["self.close()"])] if exits else []
        if protection:
            levels = self._levels(protection)
            lines += [
                *self._update_best_price(protection),
                *(f"{name} = {level}" for name, level in levels.items()),
            ]
            delay_test = f"len(self) - self.fill_bar >= {protection.delay}" if protection.delay else ""
            if protection.rests:
                branches.append((delay_test, self._resting_orders(protection, list(levels))))
            else:
                hit = " or ".join(
                    self._level_reached_test(name, 1 if name == "target" else -1) for name in levels
                )
                branches.append((f"{delay_test} and ({hit})" if delay_test else hit, ["self.close()"]))
        for number, (test, body) in enumerate(branches):
            header = f"{'elif' if number else 'if'} {test}" if test else "else"
            lines += _block(header, body) if test or number else body
        return lines or ["pass"]

    def _update_best_price(self, protection: Protection) -> list[str]:
        if not isinstance(protection.stop, TrailingStop):
            return []
        followed = _CLOSE
        if protection.stop.follows == "extreme":
            followed = self._by_side("self.data.high[0]", "self.data.low[0]")
        return [f"self.best = {self._by_side('max', 'min')}(self.best, {followed})"]

    def _levels(self, protection: Protection) -> dict[str, str]:
        stop, levels = protection.stop, {}
        if isinstance(stop, FixedStop) and stop.atr:
            levels["stop"] = f"self.anchor {self._operator(-1)} {stop.distance:g} * self.entry_atr"
        elif stop:
            levels["stop"] = self._offset_price(
                "self.anchor" if isinstance(stop, FixedStop) else "self.best", -1, stop.distance
            )
        if protection.target is not None:
            levels["target"] = self._offset_price("self.anchor", 1, protection.target)
        return levels

    def _resting_orders(self, protection: Protection, names: list[str]) -> list[str]:
        first, *others = names if protection.first == "stop" else names[::-1]
        calls = {
            name: f"self.close(price={name}, exectype=bt.Order.{'Stop' if name == 'stop' else 'Limit'}"
            for name in names
        }
        if not others:
            return [f"self.exit_orders = [{calls[first]})]"]
        return [
            "# The broker tries orders in the sequence in which they were placed.",
            f"first = {calls[first]})",
            f"self.exit_orders = [first, {calls[others[0]]}, oco=first)]",
        ]

    def _notify_order(self) -> list[str]:
        """Write `notify_order`. It has no lines if the strategy does not need to track its orders."""
        rules, protection, stop = self._rules, self._rules.protection, self._rules.stop
        on_fill = self._store_atr("fill")
        if (rules.time_exit and rules.time_exit.counted_from == "fill") or (protection and protection.delay):
            on_fill.append("self.fill_bar = len(self)")
        if protection and protection.is_anchored and protection.anchor == "fill":
            on_fill.append("self.anchor = order.executed.price")
        if isinstance(stop, TrailingStop):
            on_fill.append(f"self.best = {'order.executed.price' if stop.counts_fill_price else _CLOSE}")
        if not (on_fill or rules.order or rules.cooldown):
            return []
        lines = _block("if order.status != order.Completed", ["return"])
        entry_test = "if self.entry_order is not None and order.ref == self.entry_order.ref"
        lines += _block(entry_test, ["self.entry_order = None", *on_fill])
        if rules.cooldown:
            lines += _block("else", [f"self.wait_until = len(self) + {rules.cooldown}"])
        return lines
