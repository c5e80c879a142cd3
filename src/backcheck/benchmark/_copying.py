"""Implements `baseline/copy`, which answers a task from the nearest training row, with no model.

It finds the training text that is most like the task's, pairs the numbers and names of the two texts, and
makes the same swaps in that row's reference. What it passes, a model could pass from memory alone.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

COPY = "baseline/copy"

_NUMBER = r"\d+(?:\.\d+)?"
_NAME = r"[A-Z]{2,}"  # Such as SMA, or a stock's symbol.
_TEXT_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d_]+|[<>%\n]")
_CODE_SLOT = re.compile(rf"(?<![\w.]){_NUMBER}(?![\w.])|\b{_NAME}\b")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}\b)")
# The nearest row may have too few numbers, or use one number in two roles. So this many rows are tried.
_CANDIDATES = 10
# A slot is recognised by this many tokens on each side of it.
_CONTEXT_TOKENS = 4
# Voices differ in their order, so a slot's place in the text counts for less than its context.
_WEIGHT_OF_ORDER = 0.1
# A fault in the pairing outweighs this much of the texts' similarity, which runs from 0 to 1.
_COST_OF_FAULT = 0.1
# Code may hold a text's 2% as 0.02, 1.02 or 0.98.
_FORMS_OF_PERCENTAGE: tuple[Callable[[float], float], ...] = (
    lambda percent: percent / 100,
    lambda percent: 1 + percent / 100,
    lambda percent: 1 - percent / 100,
)


class Example(NamedTuple):
    """A training row's text, and the reply that a model would be taught for it."""

    text: str
    reference: str


class _Slot(NamedTuple):
    """A number or a name in a text, which another task may fill otherwise."""

    value: str
    mask: str
    """What is left of the slot when texts are compared. Only slots with the same mask are paired."""
    context: frozenset[tuple[int, int, str]]
    """The tokens around the slot, as (offset, reach, token)."""


class _Reading(NamedTuple):
    masked_tokens: list[str]
    slots: list[_Slot]


class Copier:
    """Answers tasks from a list of examples.

    `synonyms` maps each name that code may hold in place of another, such as SMA for EMA, to a regular
    expression for the ways in which a text says it.
    """

    def __init__(self, examples: Sequence[Example], synonyms: Mapping[str, str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # This import takes a second.

        self._examples = examples
        self._synonyms = synonyms
        self._vectorizer = TfidfVectorizer(analyzer=self._terms, sublinear_tf=True)
        self._vectors = self._vectorizer.fit_transform([example.text for example in examples])

    def answer(self, text: str) -> str:
        """Return the nearest example's reference, with the numbers and names of `text` swapped in."""
        similarities = (self._vectors @ self._vectorizer.transform([text]).T).toarray().ravel()
        slots = self._read(text).slots
        answers = []
        for index in np.argsort(-similarities, kind="stable")[:_CANDIDATES]:
            example = self._examples[index]
            swaps, faults = _pair_slots(self._read(example.text).slots, slots)
            answers.append((similarities[index] - _COST_OF_FAULT * faults, _swap(example.reference, swaps)))
        return max(answers, key=lambda scored: scored[0])[1]

    def _terms(self, text: str) -> list[str]:
        """Return the masked text's tokens and pairs of neighbouring tokens."""
        tokens = ["", *self._read(text).masked_tokens]
        return tokens + [f"{first} {second}" for first, second in pairwise(tokens)]

    def _read(self, text: str) -> _Reading:
        for name, wordings in self._synonyms.items():
            text = re.sub(rf"\b(?:{wordings})\b", name, text, flags=re.IGNORECASE)
        tokens = _TEXT_TOKEN.findall(_THOUSANDS_COMMA.sub("", text))
        masked = [self._mask(token) for token in tokens]
        slots = [
            _Slot(
                token, "<name>" if masked[position] == token else masked[position], _context(masked, position)
            )
            for position, token in enumerate(tokens)
            if _CODE_SLOT.fullmatch(token)
        ]
        return _Reading(masked, slots)

    def _mask(self, token: str) -> str:
        if token[0].isdigit():
            return "<number>"
        if token in self._synonyms:
            return "<synonym>"
        return token if re.fullmatch(_NAME, token) else token.lower()


def _context(tokens: Sequence[str], position: int) -> frozenset[tuple[int, int, str]]:
    nearby = range(max(position - _CONTEXT_TOKENS, 0), min(position + _CONTEXT_TOKENS + 1, len(tokens)))
    # A token counts once for each reach that it is within, so the nearest tokens count the most.
    return frozenset(
        (index - position, reach, tokens[index])
        for index in nearby
        for reach in range(abs(index - position), _CONTEXT_TOKENS + 1)
    )


def _pair_slots(old: Sequence[_Slot], new: Sequence[_Slot]) -> tuple[dict[str, str], int]:
    """Pair the slots of two texts by their contexts and their order.

    Return each old value's new value, and a count of faults: old values that were paired with two different
    values, and new values that were left out.
    """
    from scipy.optimize import linear_sum_assignment

    if not (old and new):
        return {}, len(new)
    likeness = np.array([[len(a.context & b.context) / len(a.context | b.context) for b in new] for a in old])
    distances = np.abs(np.subtract.outer(np.linspace(0, 1, len(old)), np.linspace(0, 1, len(new))))
    likeness -= _WEIGHT_OF_ORDER * distances
    can_pair = np.equal.outer([slot.mask for slot in old], [slot.mask for slot in new])
    # Likeness is at least -1, so adding 2 makes every allowed pair better than no pair.
    pairs = zip(*linear_sum_assignment((likeness + 2) * can_pair, maximize=True), strict=True)
    values = [
        (old[row].value, new[column].value)
        for row, column in sorted(pairs, key=lambda pair: likeness[pair])
        if can_pair[row, column]
    ]
    swaps = dict(values)  # Of two pairs with one old value, the likelier comes last and wins.
    left_out = {slot.value for slot in new} - set(swaps.values())
    return swaps, len(set(values)) - len(swaps) + len(left_out)


def _swap(reference: str, swaps: Mapping[str, str]) -> str:
    numbers = [(float(old), float(new)) for old, new in swaps.items() if old[0].isdigit()]
    fractions = {
        f"{form(old):.10g}": f"{form(new):.10g}" for form in _FORMS_OF_PERCENTAGE for old, new in numbers
    }
    all_swaps = {old: new for old, new in fractions.items() if "." in old} | dict(swaps)
    return _CODE_SLOT.sub(lambda match: all_swaps.get(match[0], match[0]), reference)
