"""This module puts the conditions of entries and exits into words."""

from dataclasses import replace

from backcheck.grammars.single._conditions import (
    Compare,
    Condition,
    Cross,
    EarlierToday,
    Group,
    Pattern,
    Recently,
    Vote,
    operands,
)
from backcheck.grammars.single._indicators import CLOSE, OPEN, Value
from backcheck.grammars.single._patterns import PATTERNS, pattern_words
from backcheck.grammars.single.voices._calendar_phrases import calendar_phrase
from backcheck.grammars.single.voices._value_phrases import say_inputs, say_value, uses_symbols
from backcheck.grammars.single.voices._words import Words, number

# Traders say "2% above" for a multiple near 1, but "1.5 times" for a larger one.
_MAX_MARGIN = 0.2


def say_condition(words: Words, condition: Condition) -> str:
    """Return the condition as a clause that can follow "when"."""
    if isinstance(condition, Compare):
        return _comparison(words, condition)
    if isinstance(condition, Cross):
        return _cross(words, condition)
    if isinstance(condition, Group):
        *others, last = _parts(words, condition)
        return words.say(
            condition.kind, others=words.say(f"{condition.kind}_separator").join(others), last=last
        )
    if isinstance(condition, Vote):
        parts = words.say("vote_separator").join(_parts(words, condition))
        return words.say("vote", number=words.count(condition.at_least), parts=parts)
    if isinstance(condition, Recently):
        return _recently(words, condition)
    if isinstance(condition, EarlierToday):
        return words.say("earlier_today", past=_in_the_past(words, condition.condition))
    if isinstance(condition, Pattern):
        wording = PATTERNS[condition.name]
        template = wording.symbol if uses_symbols(words) else words.pick("pattern", wording.clauses)
        return pattern_words(condition, template, say_inputs(words, condition.subject), words.say("bar"))
    key, slots = calendar_phrase(words, condition)
    return words.say(key, **slots)


def _parts(words: Words, condition: Group | Vote) -> list[str]:
    return [
        f"({say_condition(words, part)})" if isinstance(part, Group) else say_condition(words, part)
        for part in condition.parts
    ]


def _recently(words: Words, condition: Recently) -> str:
    if condition.bars == condition.at_least == 1 and condition.ago:
        key = "on_previous_bar" if condition.ago == 1 else "on_earlier_bar"
    else:
        key = {0: "lately", 1: "before_now"}.get(condition.ago, "long_before")
    return words.say(
        key,
        past=_in_the_past(words, condition.condition),
        bars=words.bars(condition.bars),
        gap=words.bars(condition.ago),
        ago=str(condition.ago),
        at_least=words.count(condition.at_least),
    )


def _in_the_past(words: Words, condition: Condition) -> str:
    """Return the condition in the past tense or, if it has a sense of time of its own, as a quotation."""
    if isinstance(condition, Compare | Cross) and words.has(f"past_{condition.kind}"):
        is_streak = isinstance(condition, Compare) and condition.streak > 1
        if not (is_streak or any(value.ago for value in operands(condition))):
            sign = words.say(f"{condition.side}_side")
            return words.say(
                f"past_{condition.kind}", side=sign, way=condition.side, **_operands(words, condition)
            )
    return words.say("past_condition", condition=say_condition(words, condition))


def _operands(words: Words, condition: Compare | Cross) -> dict[str, str]:
    left, right = condition.left, condition.right
    if isinstance(right, Value):
        right_text = say_value(words, right)
    else:
        right_text = number(right) + ("%" if right and left.of.definition.is_percent else "")
    return {"left": say_value(words, left), "right": right_text}


def _own_lag(condition: Compare | Cross) -> int:
    """Return n if the condition compares a series with itself n bars earlier, and otherwise 0."""
    right = condition.right
    return right.ago if isinstance(right, Value) and replace(right, ago=0) == condition.left else 0


def _cross(words: Words, condition: Cross) -> str:
    slots = _operands(words, condition)
    if (lag := _own_lag(condition)) and words.has("cross_own_past"):
        return words.say("cross_own_past", way=condition.side, bars=words.bars(lag), **slots)
    return words.say(f"cross_{condition.side}", condition.left.of.name, **slots)


def _comparison(words: Words, condition: Compare) -> str:
    """Return a comparison, in a trader's idiom for it if there is one and the voice has it."""
    slots = _operands(words, condition) | {
        "streak": str(condition.streak),
        "span": words.bars(condition.streak),
    }
    slots |= {word: words.say(f"{condition.side}_{word}") for word in ("side", "than", "moved", "colour")}
    idiom, idiom_slots = _idiom(words, condition)
    if idiom and words.has(idiom):
        return words.say(idiom, condition.left.of.name, **slots, **idiom_slots)
    return words.say("compare" if condition.streak == 1 else "streak", condition.left.of.name, **slots)


def _idiom(words: Words, condition: Compare) -> tuple[str | None, dict[str, str]]:
    """Return the key of the phrase that says this comparison more naturally, and its further slots."""
    left, right = condition.left, condition.right
    if not isinstance(right, Value):
        return None, {}
    lag = _own_lag(condition)
    if condition.streak > 1:
        return ("run" if lag == 1 else None), {}
    if lag:
        return "own_past", {"bars": words.bars(lag)}
    margin = right.times - 1 if condition.side == "above" else 1 - right.times
    if 0 < margin <= _MAX_MARGIN:
        base = say_value(words, replace(right, times=1), is_operand=True)
        return "beyond_margin", {"margin": words.percent(100 * margin), "base": base}
    if left != CLOSE:
        return None, {}
    return ("candle_colour" if right == OPEN else "closes"), {}
