"""Guesses a question's answer from its text alone. Reports show the guesses as `baseline/shortcuts`.

Backtrader-Bench, the published benchmark that the quiz follows, makes wrong options by altering the right
answer. The guesses exploit the patterns that this leaves. On Backcheck's own questions they should do no
better than chance.
"""

import math
import re
from collections.abc import Sequence
from random import Random

_DATE = re.compile(r"\d{4}-\d\d-\d\d|(?<=bar )\d+")
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?")
# Backtrader-Bench makes a wrong option by multiplying the answer by one of these, after adding a random
# offset of up to `_JITTER` in either direction.
_MULTIPLES = (0.7, 0.8, 0.9, 1.1, 1.2, 1.3)
_JITTER = 0.03
# Several options may fit those multiples within `_JITTER`. This small weight then favours the closest fit.
_TIE_BREAK_WEIGHT = 0.001


def shortcut_choice(stem: str, options: Sequence[str], rng: Random) -> int:
    """Return the index of the option that looks most like the right one. `rng` breaks ties.

    `stem` is the question's text before the options.
    """
    sentence = stem.rpartition("\n")[2].lower()
    numbers = [[float(number) for number in _NUMBER.findall(_DATE.sub("", option))] for option in options]
    scores = _score_options(sentence, options, numbers)
    return max(rng.sample(range(len(options)), len(options)), key=scores.__getitem__)


def _score_options(sentence: str, options: Sequence[str], numbers: list[list[float]]) -> Sequence[float]:
    """Return a score for each option, where a higher score means more likely to be right.

    The first heuristic that applies gives the scores. `sentence` is the question's last line, and `numbers`
    lists the numbers in each option.
    """
    is_no_action = [option.startswith("No action") for option in options]
    if any(is_no_action):  # Prefer an option that gives a number of shares, and then "No action".
        return [2 * len(values) + no_action for values, no_action in zip(numbers, is_no_action, strict=True)]
    if not all(numbers):
        return [0] * len(options)
    is_zero = [not any(values) for values in numbers]
    # Wrong options are multiples of the answer, so they are rarely zero. Prefer a lone zero.
    if sum(is_zero) == 1:
        return is_zero
    is_round = [option.endswith("00") for option in options]
    if "volume" in sentence and sum(is_round) == 1:  # Yahoo rounds volumes to hundreds.
        return is_round

    first_numbers = [values[0] for values in numbers]
    # The question states both totals, so the mean holding period can be computed from its text.
    if totals := re.search(r"(\d+) total days in position across ([1-9]\d*) closed", sentence):
        mean_days = int(totals[1]) / int(totals[2])
        return [-abs(days - mean_days) for days in first_numbers]
    # A true win rate corresponds to a whole number of winning trades.
    if trades := re.search(r"win rate across all (\d+) closed", sentence):
        win_counts = [win_rate * int(trades[1]) / 100 for win_rate in first_numbers]
        return [-abs(wins - round(wins)) for wins in win_counts]
    dates = [_DATE.findall(option) for option in options]
    if all(dates) and "first buy" in sentence:  # Prefer the earliest date.
        return [-int(option_dates[0].replace("-", "")) for option_dates in dates]
    if (all(dates) and "recover" not in sentence) or "with net P/L" in options[0]:
        return [values[-1] for values in numbers]  # The question asks for the largest of something.
    if len(numbers[0]) == 1 and not all(dates):
        return [_fit_as_multiples(number, first_numbers) for number in first_numbers]
    # Otherwise prefer the option in the middle of the others.
    return [
        -sum(math.dist(values, other) for other in numbers if len(other) == len(values)) for values in numbers
    ]


def _fit_as_multiples(candidate: float, values: Sequence[float]) -> float:
    """Return a score for the hypothesis that `candidate` is the right answer.

    The score is highest when every other value equals `candidate` times one of `_MULTIPLES`.
    """
    if not candidate:
        return -math.inf
    tolerance = _JITTER
    if all(value == int(value) for value in values):  # Whole numbers were rounded after the multiplication.
        tolerance += 0.5 / abs(candidate)
    ratio_errors = [
        min(abs(value / candidate - multiple) for multiple in _MULTIPLES)
        for value in values
        if value != candidate
    ]
    return -sum(max(error - tolerance, 0) + _TIE_BREAK_WEIGHT * error for error in ratio_errors)
