"""Which verified questions are not worth keeping: those asked before, and those that need no tools."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from backcheck.families.quiz.mining._candidate import Trial

_LUCK_ALLOWED = 0.05
_SAME_WORDS, _SAME_PAIRS = 0.85, 0.7


def near_duplicate(sentence: str, earlier: Mapping[str, str]) -> str | None:
    """The name of an earlier sentence that differs from this one in little but its numbers."""
    words, pairs = _shingles(sentence)
    for name, other in earlier.items():
        other_words, other_pairs = _shingles(other)
        if _overlap(words, other_words) >= _SAME_WORDS or _overlap(pairs, other_pairs) >= _SAME_PAIRS:
            return name
    return None


def rights_needed(trials: int) -> int:
    """How many right answers make a question too easy: the fewest that guessing gives under 5% of
    the time."""

    def by_luck(least: int) -> float:
        return float(
            sum(math.comb(trials, right) * 3 ** (trials - right) for right in range(least, trials + 1))
            / 4**trials
        )

    return next((least for least in range(1, trials) if by_luck(least) < _LUCK_ALLOWED), trials)


def is_too_easy(done: Sequence[Trial], trials: int) -> bool | None:
    """None while the trials left could still decide it."""
    right, needed = sum(trial.given == trial.expected for trial in done), rights_needed(trials)
    return True if right >= needed else False if right + trials - len(done) < needed else None


@lru_cache(maxsize=20_000)
def _shingles(sentence: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    words = re.findall(r"[^\W\d_]+", sentence.lower())
    return frozenset(words), frozenset(pairwise(["", *words]))


def _overlap(first: frozenset[object], second: frozenset[object]) -> float:
    return len(first & second) / len(first | second) if first or second else 1
