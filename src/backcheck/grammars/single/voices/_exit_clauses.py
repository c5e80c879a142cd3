"""This module writes the clauses on a position's stops, its take-profit and its partial exit."""

from collections.abc import Iterator
from typing import Literal

from backcheck.grammars.single._exits import Distance, FixedStop, Level, LevelStop, Protection, TrailingStop
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single.voices._clause import Clause, clause, restates
from backcheck.grammars.single.voices._price_phrases import (
    Heading,
    anchored_price,
    by_side,
    level_price,
    offset_price,
)
from backcheck.grammars.single.voices._words import Words, number

# A target in multiples of the risk is as often given as a ratio of reward to risk.
_CHANCE_OF_RATIO = 0.5


class ProtectionClauses:
    """Writes the clauses of one rule set's `Protection`."""

    def __init__(self, rules: RuleSet, protection: Protection, words: Words) -> None:
        self._sides, self._protection, self._words = rules.sides, protection, words
        self._anchor = words.say("anchor_average" if rules.adding else f"anchor_{protection.anchor}")

    def __iter__(self) -> Iterator[Clause]:
        protection = self._protection
        yield from self._stop()
        if partial := protection.partial:
            portion = self._words.portion(partial.percent)
            yield self._clause("partial", portion=portion, price=self._from_anchor(partial.at, "in_favour"))
        yield from self._target()
        if protection.break_even:
            yield self._clause("break_even", anchor=self._anchor, once=self._once(protection.break_even))
        if protection.trail and protection.trail_after:
            yield from self._trail("late_trail", protection.trail, once=self._once(protection.trail_after))
        elif protection.trail:
            yield from self._trail("second_trail", protection.trail)
        yield from self._triggers()

    def _clause(self, key: str, /, **slots: str) -> Clause:
        return clause(self._words, "risk", key, **slots)

    def _from_anchor(self, distance: Distance, heading: Heading) -> str:
        return anchored_price(self._words, self._sides, self._anchor, distance, heading)

    def _once(self, trigger: Distance | Literal["partial"]) -> str:
        if isinstance(trigger, Distance):
            return self._words.say("once_gained", price=self._from_anchor(trigger, "in_favour"))
        return self._words.say("once_partial")

    def _stop(self) -> Iterator[Clause]:
        stop = self._protection.stop
        if isinstance(stop, TrailingStop):
            yield from self._trail("trailing_stop", stop)
        elif isinstance(stop, LevelStop):
            price = level_price(self._words, self._sides, stop.level, stop.buffer, "against")
            yield self._clause("level_stop", price=price)
            if stop.level.moves:
                yield self._clause("stop_moves")
        elif isinstance(stop, FixedStop):
            price = self._from_anchor(stop.offset, "against")
            yield self._clause("atr_stop" if stop.atr else "stop", price=price)
            if stop.atr and (stop.atr_bar == "fill" or restates(self._words, "atr_of_signal")):
                yield self._clause(f"atr_of_{stop.atr_bar}")

    def _trail(self, key: str, stop: TrailingStop, **slots: str) -> Iterator[Clause]:
        price = by_side(
            self._words,
            self._sides,
            lambda words, _: offset_price(words, words.say(f"best_{stop.follows}"), stop.offset, "against"),
        )
        yield self._clause(key, price=price, **slots)
        if stop.counts_fill_price:
            yield self._clause("trails_from_fill")

    def _target(self) -> Iterator[Clause]:
        words, target = self._words, self._protection.take_profit
        if isinstance(target, Level):
            yield self._clause("target", price=level_price(words, self._sides, target, None, "in_favour"))
            if target.moves:
                yield self._clause("target_moves")
        elif (
            target
            and target.unit == "risk"
            and words.has("ratio")
            and words.happens("ratio", _CHANCE_OF_RATIO)
        ):
            yield self._clause("ratio", times=number(target.amount), anchor=self._anchor)
        elif target:
            yield self._clause("target", price=self._from_anchor(target, "in_favour"))

    def _triggers(self) -> Iterator[Clause]:
        words, protection = self._words, self._protection
        levels = words.say(self._name_of_levels())
        if not protection.rests:
            yield self._clause("checked_at_close", levels=levels)
        elif restates(words, "resting"):
            yield self._clause("resting", levels=levels)
        can_conflict = protection.rests and protection.stop and (protection.target or protection.partial)
        if can_conflict and (protection.first == "target" or restates(words, "stop_first")):
            yield self._clause(f"{protection.first}_first")
        if protection.delay:
            yield self._clause("delay", levels=levels, bars=words.bars(protection.delay))

    def _name_of_levels(self) -> str:
        protection = self._protection
        if protection.partial or protection.trail:
            return "all_levels"
        if protection.stop and protection.target:
            return "the_stop_and_target"
        return "the_stop" if protection.stop else "the_target"
