"""This module names the values of indicators, in prose or in symbols."""

from backcheck.grammars.single._indicators import Indicator, Value
from backcheck.grammars.single.voices._words import Words, number


def uses_symbols(words: Words) -> bool:
    return words.say("notation") == "symbols"


def say_value(words: Words, value: Value, *, is_operand: bool = False) -> str:
    """Return the name of an indicator's value, with its lag and its multiple.

    `is_operand` is true if the name goes into further arithmetic, where a sum or a ratio needs brackets.
    """
    indicator = value.of
    if value.ago == 1 and indicator.previous and not uses_symbols(words):
        text = fill_in(words, indicator.previous, indicator, value.line)
    else:
        names = indicator.symbols if uses_symbols(words) else indicator.names
        text = fill_in(words, words.pick(f"name/{indicator.name}", names), indicator, value.line)
        is_prose_arithmetic = len(indicator.inputs) > 1 and not uses_symbols(words)
        if is_prose_arithmetic and (is_operand or value.ago or value.times != 1):
            text = f"({text})"
        if value.ago:
            text = words.say("earlier", name=text, ago=str(value.ago), bars=words.bars(value.ago))
    if value.times == 1:
        return text
    key = "part" if 0 < value.times < 1 and words.has("part") else "multiple"
    return words.say(key, name=text, times=number(value.times), percentage=number(100 * value.times))


def say_inputs(words: Words, indicator: Indicator | None) -> list[str]:
    """Return the names of the series that an indicator is computed on."""
    return [say_value(words, value, is_operand=True) for value in indicator.inputs] if indicator else []


def fill_in(words: Words, template: str, indicator: Indicator, line: str = "main") -> str:
    """Return one of an indicator's names or explanations, with its parameters filled in."""
    return indicator.worded(template, line, say_inputs(words, indicator), words.say("bar"))
