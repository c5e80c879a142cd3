"""This module explains the indicators and the patterns that the house rules do not define."""

from collections.abc import Iterable, Iterator

from backcheck.grammars.single._conditions import Condition, Pattern, named_indicators, parts_of
from backcheck.grammars.single._indicators import with_inputs
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._patterns import PATTERNS, pattern_words
from backcheck.grammars.single.voices._value_phrases import fill_in, say_inputs
from backcheck.grammars.single.voices._words import Words


def explanations(rules: RuleSet, words: Words) -> list[str]:
    """Return the sentences that define the rules' terms, each once and without its full stop."""
    indicators = with_inputs(
        [*named_indicators(rules.conditions), *(value.of for value in rules.order_values)]
    )
    # One draw serves all explanations, so that two indicators which share a definition give it only once.
    texts = [
        fill_in(words, words.pick("explanation", indicator.explanation), indicator)
        for indicator in indicators
        if indicator.explanation and (not indicator.is_builtin or words.has("is_self_contained"))
    ]
    for pattern in _patterns(rules.conditions):
        template = words.pick("explanation", PATTERNS[pattern.name].explanation)
        texts.append(pattern_words(pattern, template, say_inputs(words, pattern.subject), words.say("bar")))
    return list(dict.fromkeys(text.removesuffix(".") for text in texts))


def _patterns(conditions: Iterable[Condition]) -> Iterator[Pattern]:
    for condition in conditions:
        if isinstance(condition, Pattern):
            yield condition
        else:
            yield from _patterns(parts_of(condition))
