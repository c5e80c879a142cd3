"""Filters out mined questions that were asked before, or that a model can answer without tools.

A mined question is one that a model wrote. A trial is one attempt to answer the question without tools. A
sentence is a question's text.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from backcheck.families.quiz.mining._candidate import Trial

# A solver that only guesses should make a question look too easy at most 5% of the time.
_SIGNIFICANCE_LEVEL = 0.05
# Questions that overlap this much differ in little but their numbers. Both values are rules of thumb.
_MAX_WORD_OVERLAP = 0.85
_MAX_WORD_PAIR_OVERLAP = 0.7


def near_duplicate(sentence: str, earlier: Mapping[str, str]) -> str | None:
    """Return the name of an earlier sentence that differs from this one in little but its numbers.

    `earlier` maps names to sentences. Return None if there is no such sentence.
    """
    words, pairs = _words_and_pairs(sentence)
    for name, earlier_sentence in earlier.items():
        earlier_words, earlier_pairs = _words_and_pairs(earlier_sentence)
        if (
            _overlap(words, earlier_words) >= _MAX_WORD_OVERLAP
            or _overlap(pairs, earlier_pairs) >= _MAX_WORD_PAIR_OVERLAP
        ):
            return name
    return None


def right_answers_needed(trial_count: int) -> int:
    """Return how many right answers out of `trial_count` show that a question is too easy.

    This is the smallest number that random guessing reaches with a probability below `_SIGNIFICANCE_LEVEL`,
    but it is never more than `trial_count`.
    """

    def chance_by_guessing(min_right: int) -> float:
        # Each guess has one way to be right and three ways to be wrong.
        ways = sum(
            math.comb(trial_count, right) * 3 ** (trial_count - right)
            for right in range(min_right, trial_count + 1)
        )
        return float(ways / 4**trial_count)

    return next(
        (right for right in range(1, trial_count) if chance_by_guessing(right) < _SIGNIFICANCE_LEVEL),
        trial_count,
    )


def is_too_easy(finished_trials: Sequence[Trial], trial_count: int) -> bool | None:
    """Return whether the question can be answered without tools, or None if more trials are needed."""
    right = sum(trial.given == trial.expected for trial in finished_trials)
    needed = right_answers_needed(trial_count)
    if right >= needed:
        return True
    remaining = trial_count - len(finished_trials)
    return False if right + remaining < needed else None


@lru_cache(maxsize=20_000)
def _words_and_pairs(sentence: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    """Return the sentence's words and its pairs of adjacent words, ignoring numbers."""
    words = re.findall(r"[^\W\d_]+", sentence.lower())
    return frozenset(words), frozenset(pairwise(["", *words]))


def _overlap(first: frozenset[object], second: frozenset[object]) -> float:
    """Return the Jaccard similarity of two sets."""
    return len(first & second) / len(first | second) if first or second else 1
