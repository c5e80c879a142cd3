"""A solver that reads only a question's text, and knows how Backtrader-Bench makes its wrong options."""

import math
import re
from collections.abc import Callable, Sequence
from random import Random

_DATE = re.compile(r"\d{4}-\d\d-\d\d|(?<=bar )\d+")
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?")
_MULTIPLES = (0.7, 0.8, 0.9, 1.1, 1.2, 1.3)
_JITTER = 0.03


def shortcut_choice(stem: str, options: Sequence[str], draw: Random) -> int:
    """The index of the option that the tells point to. `draw` breaks ties."""
    sentence = stem.rpartition("\n")[2].lower()
    numbers = [[float(each) for each in _NUMBER.findall(_DATE.sub("", option))] for option in options]
    score = _tell(sentence, options, numbers)
    return max(draw.sample(range(len(options)), len(options)), key=score)


def _tell(sentence: str, options: Sequence[str], numbers: list[list[float]]) -> Callable[[int], float]:
    if any(option.startswith("No action") for option in options):
        return lambda index: 2 * len(numbers[index]) + options[index].startswith("No action")
    if not all(numbers):
        return lambda _: 0
    if sum(not any(each) for each in numbers) == 1:
        return lambda index: not any(numbers[index])
    if "volume" in sentence and sum(option.endswith("00") for option in options) == 1:
        return lambda index: options[index].endswith("00")
    if stated := re.search(r"(\d+) total days in position across ([1-9]\d*) closed", sentence):
        mean = int(stated[1]) / int(stated[2])
        return lambda index: -abs(numbers[index][0] - mean)
    if stated := re.search(r"win rate across all (\d+) closed", sentence):
        wins = [each[0] * int(stated[1]) / 100 for each in numbers]
        return lambda index: -abs(wins[index] - round(wins[index]))
    dates = [_DATE.findall(option) for option in options]
    if all(dates) and "first buy" in sentence:
        return lambda index: -int(dates[index][0].replace("-", ""))
    if (all(dates) and "recover" not in sentence) or "with net P/L" in options[0]:
        return lambda index: numbers[index][-1]
    if len(numbers[0]) == 1 and not all(dates):
        return lambda index: _fit_as_multiples(numbers[index][0], [each[0] for each in numbers])
    return lambda index: (
        -sum(math.dist(numbers[index], each) for each in numbers if len(each) == len(numbers[index]))
    )


def _fit_as_multiples(truth: float, values: Sequence[float]) -> float:
    """How well the other values fit as the usual multiples of `truth`."""
    if not truth:
        return -math.inf
    slack = _JITTER + (0.5 / abs(truth) if all(value == int(value) for value in values) else 0)
    misses = [
        min(abs(value / truth - multiple) for multiple in _MULTIPLES) for value in values if value != truth
    ]
    return -sum(max(miss - slack, 0) + 0.001 * miss for miss in misses)
