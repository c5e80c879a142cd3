"""Writes a rule set as the source code of a Backtrader strategy, which is a task's reference solution.

A rule set is a one-asset trading strategy, held as data. In this module, a line is a line of source code. A
direction or side is 1 for long and -1 for short. `_source_exits` writes the code that manages a position.
"""

from collections.abc import Mapping
from typing import NamedTuple

from backcheck.grammars.single._conditions import Condition, values_with_lookback
from backcheck.grammars.single._exits import LevelStop, Stop
from backcheck.grammars.single._model import EntryOrder, RuleSet, TradingLimit
from backcheck.grammars.single._source_exits import ExitWriter
from backcheck.grammars.single._source_signals import Expressions, helper_code
from backcheck.grammars.single._source_terms import CLOSE, SIDE_NAMES, Terms, block, fraction

_TODAY = "self.data.datetime.date(0)"
_VALUE = "self.broker.getvalue()"


def backtrader_source(rules: RuleSet, *, cash: float) -> str:
    """Return the strategy's code. `cash` is the starting cash, which some rules size their orders by."""
    return _Writer(rules, cash).module()


def brief_source(rules: RuleSet) -> str:
    """Return short code, for rules whose `is_plain` is true. The signals are written directly in `next`."""
    expressions = Expressions(rules.indicators)
    entry, exit_condition = (" ".join(expressions.condition(signal)) for signal in rules.conditions)
    next_body = [
        *(_wait_for_start(rules) if rules.states_first_bar or _looks_back_past_first_bar(rules) else []),
        *block("if not self.position", block(f"if {entry}", [f"self.buy(size={rules.sizing.amount:g})"])),
        *block(f"elif {exit_condition}", ["self.close()"]),
    ]
    return _module(rules, {"__init__(self)": expressions.definitions(), "next(self)": next_body})


def _looks_back_past_first_bar(rules: RuleSet) -> bool:
    """Return whether Backtrader's wait for the indicators is too short for a condition's look-back."""
    wait = max((indicator.first_bar for indicator in rules.indicators), default=1)
    values_read = (value_read for signal in rules.conditions for value_read in values_with_lookback(signal))
    return any(value.ago + bars_back >= wait for value, bars_back in values_read)


def _wait_for_start(rules: RuleSet) -> list[str]:
    return block(f"if len(self) < {rules.start}", ["return"]) if rules.start > 1 else []


def _module(rules: RuleSet, methods: Mapping[str, list[str]]) -> str:
    """Return a module with a strategy class that has these methods. A method with no lines is left out."""
    body = [line for name, lines in methods.items() if lines for line in ("", *block(f"def {name}", lines))]
    strategy = "\n".join(block("class TradingStrategy(bt.Strategy)", body[1:]))
    imports = "import backtrader as bt"
    if " time(" in strategy:
        imports = f"from datetime import time\n\n{imports}"
    return "\n\n\n".join([imports, *helper_code(rules.indicators), strategy]) + "\n"


class _LimitCode(NamedTuple):
    """The code of a trading limit, by where it goes in the strategy."""

    is_reached: str = ""
    in_init: tuple[str, ...] = ()
    at_each_close: tuple[str, ...] = ()
    on_signal: tuple[str, ...] = ()
    in_notify_trade: tuple[str, ...] = ()


def _limit_code(limit: TradingLimit) -> _LimitCode:
    if limit.kind == "entries":
        return _LimitCode(
            f"self.entry_days.count({_TODAY}) >= {limit.amount:g}",
            ("self.entry_days = []",),
            on_signal=(f"self.entry_days.append({_TODAY})",),
        )
    if limit.kind == "losses":
        return _LimitCode(
            f"self.loss_days.count({_TODAY}) >= {limit.amount:g}",
            ("self.loss_days = []",),
            in_notify_trade=(
                *block("if trade.isclosed and trade.pnl < 0", [f"self.loss_days.append({_TODAY})"]),
            ),
        )
    if limit.kind == "drawdown":
        return _LimitCode(
            f"{_VALUE} <= self.peak_value * (1 - {fraction(limit.amount)})",
            ("self.peak_value = 0",),
            (f"self.peak_value = max(self.peak_value, {_VALUE})",),
        )
    new_day = block(
        f"if {_TODAY} != self.day", [f"self.day = {_TODAY}", "self.value_before_today = self.latest_value"]
    )
    return _LimitCode(
        f"{_VALUE} <= self.value_before_today * (1 - {fraction(limit.amount)})",
        ("self.day = None", f"self.latest_value = {_VALUE}"),
        (*new_day, f"self.latest_value = {_VALUE}"),
    )


class _Writer:
    """Writes each method of the strategy as a list of lines. `_next` writes `next`, and so on."""

    def __init__(self, rules: RuleSet, cash: float) -> None:
        self._rules, self._cash = rules, cash
        self._terms = Terms(rules)
        self._exits = ExitWriter(rules, self._terms)
        self._limit = _limit_code(rules.limit) if rules.limit else _LimitCode()

    def module(self) -> str:
        rules = self._rules
        signals = {
            f"{SIDE_NAMES[direction]}_{name}": condition
            for direction, side in rules.sides.items()
            for name, condition in (("entry", side.entry), ("exit", side.exit))
            if condition
        }
        # These two are written first, because they decide which ATRs and orders `enter` must save.
        manage, notify_order = self._exits.manage(), self._notify_order()
        methods = {
            "__init__(self)": self._init(tracks_entry=bool(notify_order)),
            **{f"{name}(self)": self._return_statement(condition) for name, condition in signals.items()},
            "next(self)": self._next(),
            "enter(self)" if self._terms.only_side else "enter(self, side)": self._enter(
                tracks_entry=bool(notify_order)
            ),
            "manage(self)": manage,
            "bracket(self, size, stop, target)": self._exits.bracket(),
            "notify_order(self, order)": notify_order,
            "notify_trade(self, trade)": list(self._limit.in_notify_trade),
        }
        return _module(rules, methods)

    def _return_statement(self, condition: Condition) -> list[str]:
        lines = self._terms.expressions.condition(condition)
        if len(lines) == 1:
            return [f"return {lines[0]}"]
        return ["return (", *(f"    {line}" for line in lines), ")"]

    def _init(self, *, tracks_entry: bool) -> list[str]:
        rules = self._rules
        lines = self._terms.expressions.definitions()
        if tracks_entry:
            lines.append("self.entry_order = None")
        if rules.protection and rules.protection.rests:
            lines.append("self.exit_orders = []")
        if rules.cooldown:
            lines.append("self.wait_until = 0")
        return [*lines, *self._limit.in_init]

    def _next(self) -> list[str]:
        rules = self._rules
        lines = [*_wait_for_start(rules), *self._limit.at_each_close]
        lines += block("if self.position", ["self.manage()", "return"])
        cancel = ["self.cancel(self.entry_order)", "self.entry_order = None"]
        if must_be_flat := self._exits.must_be_flat():
            cancel_any = block("if self.entry_order is not None", cancel) if rules.order else []
            lines += block(f"if {must_be_flat}", [*cancel_any, "return"])
        if order := rules.order:
            age = "len(self) - self.signal_bar"
            if order.retries_at_once:
                while_pending = [*block(f"if {age} < {order.bars}", ["return"]), *cancel]
            else:
                while_pending = [*block(f"if {age} >= {order.bars}", cancel), "return"]
            lines += block("if self.entry_order is not None", while_pending)
        if rules.cooldown:
            lines += block("if len(self) < self.wait_until", ["return"])
        if rules.limit:
            lines += block(f"if {self._limit.is_reached}", ["return"])
        for keyword, direction in zip(("if", "elif"), rules.sides, strict=False):
            call = f"self.enter({'' if self._terms.only_side else direction})"
            lines += block(f"{keyword} self.{SIDE_NAMES[direction]}_entry()", [call])
        return lines

    def _enter(self, *, tracks_entry: bool) -> list[str]:
        rules, terms = self._rules, self._terms
        # Stored runs of judges hash this code, so the lines of version 1 keep their order.
        lines = list(self._limit.on_signal)
        if rules.order or (rules.time_exit and rules.time_exit.counted_from == "signal"):
            lines.append("self.signal_bar = len(self)")
        if rules.protection and rules.protection.is_anchored and rules.protection.anchor == "signal":
            lines.append(f"self.anchor = {CLOSE}")
        lines += terms.save_atrs("signal")
        if isinstance(rules.stop, LevelStop):
            lines.append(f"self.stop_price = {terms.level_stop(rules.stop)}")
        lines += [f"size = {self._size()}", *self._exits.on_signal()]
        arguments = "size=size"
        if order := rules.order:
            lines.append(f"price = {self._order_price(order)}")
            arguments += f", price=price, exectype=bt.Order.{order.kind.title()}"
        assignment = "self.entry_order = " if tracks_entry else ""
        return [*lines, f"{assignment}{terms.by_side('self.buy', 'self.sell')}({arguments})"]

    def _order_price(self, order: EntryOrder) -> str:
        terms = self._terms
        if order.level:
            price = terms.level(order.level)
        elif order.kind == "limit":
            price = CLOSE
        else:
            price = terms.by_side("self.data.high[0]", "self.data.low[0]")
        return terms.moved_by_percent(price, 1 if order.kind == "stop" else -1, order.percent)

    def _size(self) -> str:
        sizing, stop = self._rules.sizing, self._rules.stop
        if sizing.kind == "fixed":
            return f"{sizing.amount:g}"
        bases = {"cash": "self.broker.getcash()", "value": _VALUE, "start": f"{self._cash:g}"}
        budget = (
            f"{sizing.amount:g}"
            if sizing.base == "dollars"
            else f"{fraction(sizing.amount)} * {bases[sizing.base]}"
        )
        per_share = CLOSE
        if sizing.atr:
            per_share = self._terms.atr(sizing.atr, "current")
        elif sizing.kind == "risk" and stop:
            per_share = f"({self._risk_per_share(stop)})"
        shares = f"{budget} / {per_share}"
        if sizing.cap:
            shares = f"min({shares}, {fraction(sizing.cap)} * {_VALUE} / {CLOSE})"
        return f"{'int' if sizing.rounding == 'down' else 'round'}({shares})"

    def _risk_per_share(self, stop: Stop) -> str:
        if isinstance(stop, LevelStop):
            return self._terms.excess(CLOSE, "self.stop_price")
        if stop.atr:
            return f"{stop.distance:g} * {self._terms.atr(stop.atr, 'current')}"
        return f"{stop.distance:g}" if stop.in_points else f"{fraction(stop.distance)} * {CLOSE}"

    def _notify_order(self) -> list[str]:
        """Write `notify_order`. It has no lines if the strategy does not need to track its orders."""
        rules = self._rules
        on_fill = self._exits.on_fill()
        on_fill = [*self._terms.save_atrs("fill"), *on_fill]
        adds_by_step = rules.adding and rules.adding.step
        if not (on_fill or rules.order or rules.cooldown or adds_by_step):
            return []
        lines = block("if order.status != order.Completed", ["return"])
        if adds_by_step:
            lines.append("self.latest_fill_price = order.executed.price")
        entry_test = "if self.entry_order is not None and order.ref == self.entry_order.ref"
        lines += block(entry_test, ["self.entry_order = None", *on_fill])
        if rules.cooldown:
            lines += block("else", [f"self.wait_until = len(self) + {rules.cooldown}"])
        return lines
