"""Filters out mined questions that were asked before, or that a model can answer without tools."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from backcheck.families.quiz.mining._candidate import Trial

# The usual significance level: guessing should make at most 5% of good questions look too easy.
_MAX_CHANCE_BY_LUCK = 0.05
# Questions that overlap this much differ in little but their numbers. Both values are rules of thumb.
_DUPLICATE_WORD_OVERLAP = 0.85
_DUPLICATE_PAIR_OVERLAP = 0.7


def near_duplicate(sentence: str, earlier: Mapping[str, str]) -> str | None:
    """Return the name of an earlier sentence that differs from this one in little but its numbers."""
    words, pairs = _words_and_pairs(sentence)
    for name, earlier_sentence in earlier.items():
        earlier_words, earlier_pairs = _words_and_pairs(earlier_sentence)
        if (
            _overlap(words, earlier_words) >= _DUPLICATE_WORD_OVERLAP
            or _overlap(pairs, earlier_pairs) >= _DUPLICATE_PAIR_OVERLAP
        ):
            return name
    return None


def right_answers_needed(trials: int) -> int:
    """Return how many right answers make a question too easy: the fewest that guessing rarely reaches."""

    def chance_by_luck(least_right: int) -> float:
        # Each guess has one way to be right and three ways to be wrong.
        ways = sum(
            math.comb(trials, right) * 3 ** (trials - right) for right in range(least_right, trials + 1)
        )
        return float(ways / 4**trials)

    return next((right for right in range(1, trials) if chance_by_luck(right) < _MAX_CHANCE_BY_LUCK), trials)


def is_too_easy(done: Sequence[Trial], trials: int) -> bool | None:
    """Return whether the question needs no tools, or None if the remaining trials could still decide it."""
    right = sum(trial.given == trial.expected for trial in done)
    needed = right_answers_needed(trials)
    if right >= needed:
        return True
    remaining = trials - len(done)
    return False if right + remaining < needed else None


@lru_cache(maxsize=20_000)
def _words_and_pairs(sentence: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    """Return the sentence's words and its pairs of adjacent words, ignoring numbers."""
    words = re.findall(r"[^\W\d_]+", sentence.lower())
    return frozenset(words), frozenset(pairwise(["", *words]))


def _overlap(first: frozenset[object], second: frozenset[object]) -> float:
    """Return the Jaccard similarity of two sets."""
    return len(first & second) / len(first | second) if first or second else 1
