"""This module puts the prices of orders into words: distances, chart levels, and the two combined."""

from collections.abc import Callable, Collection
from typing import Literal, TypeAlias

from backcheck.grammars.single._exits import Distance, Level
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, OPEN, Value
from backcheck.grammars.single.voices._clause import SIDE_NAMES
from backcheck.grammars.single.voices._value_phrases import say_value
from backcheck.grammars.single.voices._words import Words, number

Heading: TypeAlias = Literal["against", "in_favour"]
"""The way that a distance runs: "against" is down for a long and up for a short."""


def say_distance(words: Words, distance: Distance) -> str:
    if distance.unit == "percent":
        return words.percent(distance.amount)
    if distance.unit == "points":
        return words.say("points", amount=number(distance.amount), dollars=words.dollars(distance.amount))
    atr = say_value(words, Value(distance.atr)) if distance.atr else ""
    key = f"one_{distance.unit}" if distance.amount == 1 else f"{distance.unit}s"
    return words.say(key, times=number(distance.amount), atr=atr)


def offset_price(words: Words, base: str, distance: Distance | None, heading: Heading) -> str:
    """Return the price that lies `distance` from `base`, for the side that `words` speak of."""
    if distance is None:
        return words.say("at_price", base=base)
    key = "percent_offset" if distance.unit == "percent" else "offset"
    return words.say(
        key,
        base=base,
        distance=say_distance(words, distance),
        fraction=number(distance.amount / 100),
        way=words.say(heading),
    )


def anchored_price(
    words: Words, sides: Collection[int], base: str, distance: Distance, heading: Heading
) -> str:
    """Return the price at `distance` from an entry price, in one phrase for both sides if the voice can."""
    if words.has(heading):
        return offset_price(words, base, distance, heading)
    return by_side(words, sides, lambda sided, _: offset_price(sided, base, distance, heading))


def level_price(
    words: Words, sides: Collection[int], level: Level, distance: Distance | None, heading: Heading
) -> str:
    """Return the price at, or at `distance` from, a level on the chart."""
    if distance is None and level.long == level.short:
        return offset_price(words, _level(words, level, 1), None, heading)
    return by_side(
        words, sides, lambda sided, side: offset_price(sided, _level(sided, level, side), distance, heading)
    )


def by_side(words: Words, sides: Collection[int], say: Callable[[Words, int], str]) -> str:
    """Return what `say` gives for the one side that is traded, or for each of the two."""
    texts = {SIDE_NAMES[side]: say(words.for_side(SIDE_NAMES[side]), side) for side in sides}
    return words.say("by_side", **texts) if len(texts) == 2 else next(iter(texts.values()))


def _level(words: Words, level: Level, side: int) -> str:
    value = level.of(side)
    if level.moves:
        return say_value(words, value, is_operand=True)
    if value in (OPEN, HIGH, LOW, CLOSE):
        return words.say("signal_price", name=value.of.name)
    return words.say("signal_value", name=say_value(words, value, is_operand=True))
