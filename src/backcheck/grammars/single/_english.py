"""Describes a rule set in English, precisely enough to determine every fill.

A rule set is a one-asset trading strategy, held as data. The text becomes the prompt from which a model must
write the strategy. Its wording is varied at random.
"""

from random import Random

from backcheck.grammars.single._conditions import Condition, Cross, Group, leaves
from backcheck.grammars.single._exits import FixedStop, Protection, TrailingStop
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._phrases import Phrases, count_of_bars

_STYLES = {
    "trend": ["trend-following", "momentum"],
    "reversion": ["mean-reversion", "counter-trend"],
    "breakout": ["breakout"],
}
_TIMEFRAMES = {"1d": "daily", "1h": "hourly", "30m": "30-minute", "15m": "15-minute"}
_OPENINGS = [
    "Write a {style} strategy for {timeframe} bars that trades {sides}.",
    "I need a {style} system on {timeframe} bars. It trades {sides}.",
    "Implement these {style} rules on {timeframe} bars, trading {sides}.",
    "Here is a {style} idea for a {timeframe} chart, trading {sides}. Code it exactly.",
]
# The keys are directions: 1 for long and -1 for short.
_ENTRY_PHRASES = {
    1: ["Go long when", "Open a long position when", "Buy when", "Enter long if"],
    -1: ["Go short when", "Open a short position when", "Sell short when", "Enter short if"],
}
_EXIT_PHRASES = ["Close a {} position when", "Exit a {} position if", "Leave a {} position as soon as"]


def describe(rules: RuleSet, rng: Random) -> str:
    """Return the task's full text. `rng` chooses the wording and the layout, never the meaning."""
    return _Description(rules, rng).text()


def describe_briefly(rules: RuleSet, rng: Random) -> str:
    """Return a short text, for rules whose `is_plain` is true. The text omits Backtrader's defaults."""
    return _Description(rules, rng).brief()


def describe_rules(rules: RuleSet, rng: Random) -> str:
    """Return the rules as plain lists, with no request to write code, for use in a question."""
    sections = _Description(rules, rng).sections()
    return "\n".join(f"{title}:\n- " + "\n- ".join(lines) for title, lines in sections.items() if lines)


class _Description:
    """Writes one description. Reordering the random draws would change the text of existing tasks."""

    def __init__(self, rules: RuleSet, rng: Random) -> None:
        self._rules = rules
        self._rng = rng
        self._phrases = Phrases(rng)
        # This one number picks both the entry phrase and the exit phrase, modulo each list's length.
        self._verb_choice = rng.randrange(len(_ENTRY_PHRASES[1]) * len(_EXIT_PHRASES))

    def text(self) -> str:
        rules, choice = self._rules, self._rng.choice
        sides = "both long and short" if len(rules.sides) == 2 else self._by_side("long only", "short only")
        opening = choice(_OPENINGS).format(
            style=choice(_STYLES[rules.style]), timeframe=_TIMEFRAMES[rules.timeframe], sides=sides
        )
        opening = opening.replace(" a hourly", " an hourly")
        sections = self.sections()
        layout = choice(["{}:\n- {}", "## {}\n- {}", "{}. {}"])
        joiner = "\n- " if "\n" in layout else " "
        return "\n\n".join(
            [
                opening,
                *(layout.format(title, joiner.join(lines)) for title, lines in sections.items() if lines),
            ]
        )

    def brief(self) -> str:
        rules = self._rules
        entry, exit_condition = rules.conditions
        lines = [
            self._rule_sentence(f"With no position, buy {rules.sizing.amount:g} shares when", entry),
            self._rule_sentence("Close the position when", exit_condition),
            f"Use market orders, and do nothing before bar {rules.first_bar} (the first is bar 1).",
        ]
        return "\n".join([*lines, *self._definitions()])

    def sections(self) -> dict[str, list[str]]:
        """Return the sentences of each section, by its title."""
        choice = self._rng.choice
        return {
            choice(["Entry", "Entries", "Getting in"]): self._entries(),
            choice(["Exit", "Exits", "Getting out"]): self._exits(),
            choice(["Size", "Position size", "Sizing"]): [self._sizing()],
            choice(["Timing", "Execution"]): self._timing(),
            choice(["Definitions", "Indicators"]): self._definitions(),
        }

    def _by_side(self, for_long: str, for_short: str) -> str:
        """Return the words for the side that the rules trade, or for both sides if they trade both."""
        if len(self._rules.sides) == 2:
            return f"{for_long} (for a short, {for_short})"
        return for_long if self._rules.long else for_short

    def _rule_sentence(self, lead: str, condition: Condition) -> str:
        """Return `lead` followed by the condition. A long condition becomes a numbered list."""
        if not isinstance(condition, Group) or (
            len(condition.parts) == 2 and len(list(leaves(condition))) == 2
        ):
            return f"{lead} {self._phrases.condition(condition)}."
        parts = "; ".join(
            f"({number}) {self._phrases.condition(part)}" for number, part in enumerate(condition.parts, 1)
        )
        return f"{lead} {'all of these hold' if condition.kind == 'all' else 'any of these holds'}: {parts}."

    def _entries(self) -> list[str]:
        rules = self._rules
        lines = [
            self._rule_sentence(
                _ENTRY_PHRASES[direction][self._verb_choice % len(_ENTRY_PHRASES[1])], side.entry
            )
            for direction, side in rules.sides.items()
        ]
        if order := rules.order:
            if order.kind == "limit":
                price = f"{order.percent:g}% {self._by_side('below', 'above')} the signal bar's close"
            elif order.percent:
                price = f"{order.percent:g}% " + self._by_side(
                    "above the signal bar's high",
                    "below its low" if rules.long else "below the signal bar's low",
                )
            else:
                price = f"at the signal bar's {self._by_side('high', 'low')}"
            lifetime, last = (
                ("bar", "that bar") if order.bars == 1 else (count_of_bars(order.bars), "the last of them")
            )
            lines += [
                f"Enter with a {order.kind} order {price}. It is live for the {lifetime} after the "
                f"signal bar; if it has not filled by the close of {last}, cancel it.",
                "Ignore entry signals while it is live. "
                + (
                    "A signal at the very close at which it is cancelled does count, and places a new order."
                    if order.retries_at_once
                    else "Also ignore one at the close at which it is cancelled."
                ),
            ]
        if rules.reverses:
            lines.append(
                "An entry signal against the open position reverses it: close it and open the new one, "
                "both at the next open. This comes before any exit due at the same close. Ignore signals "
                "in the direction already held."
            )
        else:
            lines.append(
                "Hold one position at a time: ignore every entry signal at a close at which a position is "
                "open."
            )
        if rules.cooldown:
            lines.append(
                "Cool down after each exit: if it fills on bar x, the first entry signal that counts is at "
                f"the close of bar x + {rules.cooldown}."
            )
        else:
            lines.append("An entry signal counts even on the bar on which an exit has just filled.")
        return lines

    def _exits(self) -> list[str]:
        rules = self._rules
        lead = _EXIT_PHRASES[self._verb_choice % len(_EXIT_PHRASES)]
        lines = [
            self._rule_sentence(lead.format("long" if direction > 0 else "short"), side.exit)
            for direction, side in rules.sides.items()
            if side.exit
        ]
        if time_exit := rules.time_exit:
            origin = "the entry fills on" if time_exit.counted_from == "fill" else "the entry signal comes on"
            lines.append(
                f"Time exit: if {origin} bar e and the position is still open at the close of bar "
                f"e + {time_exit.bars}, exit at the next open."
            )
        if rules.protection:
            lines += self._stop_and_target(rules.protection) + self._how_levels_trigger(
                rules.protection, has_other_exits=bool(lines) or rules.reverses
            )
        return lines

    def _stop_and_target(self, protection: Protection) -> list[str]:
        stop = protection.stop
        lines = []
        anchor = (
            "the entry's fill price" if protection.anchor == "fill" else "the close of the entry's signal bar"
        )
        against = self._by_side("below", "above")
        if isinstance(stop, FixedStop) and stop.atr:
            on_bar = (
                "the entry's signal bar" if stop.atr_bar == "signal" else "the bar on which the entry fills"
            )
            lines.append(
                f"Stop-loss: {stop.distance:g} x ATR({stop.atr.periods[0]}) {against} {anchor}, with the "
                f"ATR of {on_bar}. The level never moves."
            )
        elif isinstance(stop, FixedStop):
            lines.append(f"Stop-loss: {stop.distance:g}% {against} {anchor}.")
        elif isinstance(stop, TrailingStop):
            high, low = ("close", "close") if stop.follows == "close" else ("high", "low")
            best = self._by_side(f"below the highest {high}", f"above the lowest {low}")
            start = ""
            if stop.follows == "close":
                counts = "also counts" if stop.counts_fill_price else "does not count"
                start = f" The entry's fill price {counts} as one of those closes."
            lines.append(
                f"Trailing stop: {stop.distance:g}% {best} of the bars from the entry's fill bar to the "
                f"latest finished bar, both included.{start}"
            )
        if protection.target:
            lines.append(f"Take-profit: {protection.target:g}% {self._by_side('above', 'below')} {anchor}.")
        return lines

    def _how_levels_trigger(self, protection: Protection, *, has_other_exits: bool) -> list[str]:
        has_both = bool(protection.stop and protection.target)
        if not protection.rests:
            levels = "either level" if has_both else "that level"
            return [
                f"Place no resting exit order. If a bar closes at or beyond {levels}, exit at the next open."
            ]
        levels_by_order = {"a stop order": protection.stop, "a limit order": protection.target}
        kinds = [kind for kind, level in levels_by_order.items() if level]
        lines = [
            f"{'These rest' if has_both else 'This rests'} in the market as {' and '.join(kinds)}, first "
            "live on the bar after the entry's fill bar."
        ]
        if isinstance(protection.stop, TrailingStop):
            lines[0] += " Move the stop at each close, for the next bar."
        if has_both:
            winner = "stop" if protection.first == "stop" else "take-profit"
            lines.append(
                f"When one fills, the other is cancelled. If a bar reaches both levels, the {winner} is the "
                "one that fills, even if the bar opened beyond the other."
            )
        if has_other_exits:
            lines.append("Once the position is to be closed at the next open, no resting order may fill.")
        return lines

    def _sizing(self) -> str:
        sizing, stop, atr = self._rules.sizing, self._rules.stop, self._rules.stop_atr
        if sizing.kind == "fixed":
            return self._rng.choice(["Each position is {:g} shares.", "Always trade {:g} shares."]).format(
                sizing.amount
            )
        base = {
            "cash": "the cash",
            "value": "the account's value (cash plus any open position)",
            "start": "the starting cash",
        }[sizing.base]
        per_share = "the close"
        if sizing.kind == "risk" and stop:
            per_share = f"the risk per share, which is {stop.distance:g}" + (
                f" x ATR({atr.periods[0]})" if atr else "% of the close"
            )
        rounding = "down to a" if sizing.rounding == "down" else "to the nearest"
        return (
            f"The number of shares is {sizing.amount:g}% of {base} divided by {per_share}, all as of the "
            f"signal bar's close, rounded {rounding} whole number."
        )

    def _timing(self) -> list[str]:
        rules = self._rules
        orders = "Exits decided at a close" if rules.order else "Entries, and exits decided at a close,"
        lines = [
            f"Check the rules at each bar's close, starting with bar {rules.first_bar} (the first bar of "
            "the data is bar 1). Indicators and look-backs use all the bars before it too.",
            f"{orders} are market orders that fill at the next bar's open. Exits close the whole position, "
            "and are checked from the close of the entry's fill bar on. A position open when the data ends "
            "stays open.",
        ]
        if rules.order or (rules.protection and rules.protection.rests):
            lines.append(
                "A limit or stop order fills at its price once a bar touches it, or at the open if the bar "
                "opens beyond that price. Do not round prices."
            )
        if len(rules.sides) == 2:
            lines.append("You may assume that a long and a short entry signal never count at the same close.")
        if rules.timeframe != "1d":
            lines.append("Bars run on across sessions, and a bar's timestamp is the time at which it starts.")
        return lines

    def _definitions(self) -> list[str]:
        rules = self._rules
        lines = []
        if rules.indicators:
            lines.append("Indicators include the current bar, and price averages are of the close.")
        if any(isinstance(leaf, Cross) for condition in rules.conditions for leaf in leaves(condition)):
            lines.append(
                "To cross above (below) is to be above (below) on this bar and not on the bar before."
            )
        explained = (item.worded(line) for item in rules.indicators for line in item.explanation[:1])
        return [*lines, *dict.fromkeys(explained)]
