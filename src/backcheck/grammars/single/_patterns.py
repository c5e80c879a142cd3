"""Defines the candle and chart patterns, each as a condition with a name and an explanation.

Traders disagree on the details of every pattern, so a task always gives the explanation. A pattern's meaning
is written for the bullish case, and the bearish one is its mirror image.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from backcheck.grammars.single._conditions import Compare, Condition, Pattern, grouped
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, OPEN, Indicator, Value, series
from backcheck.grammars.single.indicators import swing_explanations


class Wording(NamedTuple):
    """The templates that put a pattern into words. `pattern_words` fills them in."""

    clauses: Sequence[str]
    symbol: str
    explanation: Sequence[str]
    """Other wordings of one definition. Each is complete by itself."""


_BODY, _RANGE = series("body"), series("range")
_RISES = Compare(CLOSE, "above", OPEN)


def _earlier(value: Value, bars: int = 1) -> Value:
    return replace(value, ago=bars)


def _fell(bars_ago: int) -> Condition:
    return Compare(_earlier(CLOSE, bars_ago), "below", _earlier(OPEN, bars_ago))


# Every part of a meaning must matter, since a task's markets have to catch the mutant that drops it.
_CANDLES: dict[str, Sequence[Condition]] = {
    "bullish_engulfing": [
        _fell(1),
        Compare(OPEN, "below", _earlier(CLOSE)),
        Compare(CLOSE, "above", _earlier(OPEN)),
    ],
    "bullish_harami": [
        _RISES,
        Compare(OPEN, "above", _earlier(CLOSE)),
        Compare(CLOSE, "below", _earlier(OPEN)),
    ],
    "bullish_pin": [
        Compare(series("lower_wick"), "above", replace(_BODY, times=2)),
        Compare(series("upper_wick"), "below", replace(_RANGE, times=0.25)),
    ],
    "bullish_marubozu": [_RISES, Compare(_BODY, "above", replace(_RANGE, times=0.7))],
    "bullish_soldiers": [replace(_RISES, streak=3), Compare(HIGH, "above", _earlier(HIGH), 2)],
    "bullish_star": [
        _fell(2),
        Compare(_earlier(_BODY), "below", replace(_BODY, ago=2, times=0.5)),
        _RISES,
        Compare(CLOSE, "above", _earlier(series("midpoint"), 2)),
    ],
    "bullish_tweezer": [
        _fell(1),
        _RISES,
        Compare(series("distance", of=[LOW, _earlier(LOW)]), "below", replace(_RANGE, times=0.2)),
    ],
    "bullish_fair_value_gap": [Compare(LOW, "above", _earlier(HIGH, 2))],
    "doji": [Compare(_BODY, "below", replace(_RANGE, times=0.1))],
    "inside_bar": [Compare(HIGH, "below", _earlier(HIGH)), Compare(LOW, "above", _earlier(LOW))],
    "outside_bar": [Compare(HIGH, "above", _earlier(HIGH)), Compare(LOW, "below", _earlier(LOW))],
}


def candle(name: str) -> Pattern:
    """Return a bullish or neutral candle pattern, which is complete on the current bar."""
    return Pattern(name, grouped("all", *_CANDLES[name]))


def divergence(oscillator: Value, strength: int) -> Pattern:
    """Return a bullish divergence, which holds on the bar that confirms its second swing low."""
    swings = Indicator("swing_low", (strength,), inputs=(oscillator,))
    meaning = grouped(
        "all",
        Compare(Value(swings, "is_new"), "above", 0.5),
        Compare(Value(swings), "below", Value(swings, "previous")),
        Compare(Value(swings, "reading"), "above", Value(swings, "previous_reading")),
    )
    return Pattern("bullish_divergence", meaning, swings)


def double_bottom(strength: int) -> Pattern:
    """Return a double bottom, which holds on the bar that confirms its second swing low."""
    swings = Indicator("swing_low", (strength,))
    distance = series("distance", of=[Value(swings), Value(swings, "previous")])
    meaning = grouped(
        "all",
        Compare(Value(swings, "is_new"), "above", 0.5),
        Compare(distance, "below", series("atr", 14)),
    )
    return Pattern("bullish_double", meaning, swings)


def pattern_words(pattern: Pattern, template: str, inputs: Sequence[str] = (), bar: str = "bar") -> str:
    """Fill in one of a pattern's templates. `inputs` are the words for its subject's inputs."""
    if pattern.subject:
        return pattern.subject.worded(template, inputs=inputs, bar=bar)
    return template.format(bar=bar)


def _candle_wording(names: Sequence[str], *meanings: str) -> Wording:
    """Word a candle pattern. Each of `meanings` continues "The pattern is complete when ..."."""
    frames = ("Count {name} when {meaning}.", "By {name} I mean that {meaning}.", "For {name}, {meaning}.")
    clauses = ("the {{bar}} completes {}", "{} forms", "we get {}")
    return Wording(
        [clause.format(names[0]) for clause in clauses],
        names[1],
        [frame.format(name=names[0], meaning=meaning) for frame in frames for meaning in meanings],
    )


def _biased_wordings(either: Callable[[str, str], str]) -> dict[str, Wording]:
    """Word the patterns of one bias. `either` takes the bullish and the bearish word, and picks one."""
    bias, above, below = either("bullish", "bearish"), either("above", "below"), either("below", "above")
    high, low = either("high", "low"), either("low", "high")
    green, red = either("green", "red"), either("red", "green")
    double = either("double bottom", "double top")
    return {
        f"{bias}_engulfing": _candle_wording(
            [f"a {bias} engulfing pattern", f"{bias}_engulfing"],
            f"the previous {{bar}} closed {below} its open, and this one opens strictly {below} that close "
            f"and closes {above} that open",
            f"a {green} body reaches strictly past both ends of the {red} body just before it",
        ),
        f"{bias}_harami": _candle_wording(
            [f"a {bias} harami", f"{bias}_harami"],
            f"this {{bar}} closes {above} its open, opens strictly {above} the previous close, and closes "
            f"{below} the previous open",
            f"a {green} body lies strictly inside the {red} body just before it",
        ),
        f"{bias}_pin": _candle_wording(
            [either("a hammer", "a shooting star"), either("hammer", "shooting_star")],
            f"the {either('lower', 'upper')} wick is more than twice the body, and the other wick is under a "
            "quarter of the high-low range (either colour, any trend)",
            f"the shadow {below} the body exceeds 2 bodies, while the one {above} it is less than 25% of "
            "high - low; nothing else matters",
        ),
        f"{bias}_marubozu": _candle_wording(
            [f"a {bias} marubozu", f"{bias}_marubozu"],
            f"the close is {above} the open, and the body is more than 70% of the high-low range",
            f"a {green} body fills over 0.7 of the distance from low to high",
        ),
        f"{bias}_soldiers": _candle_wording(
            [
                either("three white soldiers", "three black crows"),
                either("three_white_soldiers", "three_black_crows"),
            ],
            f"the last three {{bar}}s all close {above} their opens, and the second and third each have a "
            f"{high} {above} the one before",
            f"there are three {green} bodies in a row, and the latest two both make a {high}er {high}",
        ),
        f"{bias}_star": _candle_wording(
            [either("a morning star", "an evening star"), either("morning_star", "evening_star")],
            f"a {red} {{bar}} is followed by one with under half its body, and then by a {green} one that "
            f"closes {above} the middle of the first one's high-low range",
            f"of three {{bar}}s the first closes {below} its open, the second has a body less than 50% of "
            f"the first's, and the third closes {above} both its own open and the first's (high + low) / 2",
        ),
        f"{bias}_tweezer": _candle_wording(
            [either("a tweezer bottom", "a tweezer top"), either("tweezer_bottom", "tweezer_top")],
            f"a {green} {{bar}} follows a {red} one, and their {low}s differ by less than 20% of the newer "
            "one's high-low range",
            f"the previous {{bar}} closed {below} its open, this one closes {above} its own, and "
            f"abs({low} - previous {low}) < 0.2 x (high - low)",
        ),
        f"{bias}_fair_value_gap": _candle_wording(
            [f"a {bias} fair value gap", f"{bias}_FVG"],
            f"the current {low} is strictly {above} the {high} of two {{bar}}s earlier",
            f"the third of three {{bar}}s has its {low} {above} the first one's {high}",
        ),
        f"{bias}_divergence": Wording(
            [
                f"a {bias} divergence between price and {{input}} is confirmed",
                f"the {{bar}} confirms a {bias} divergence on {{input}}",
            ],
            f"{bias}_divergence({{input}})",
            [
                f"{swing} A {bias} divergence holds only on the {{bar}} that confirms a swing {low} {below} "
                f"the swing {low} before it, while the indicator, read on the two swing {{bar}}s, is "
                f"{either('higher', 'lower')} at the newer one."
                for swing in swing_explanations(low)
            ],
        ),
        f"{bias}_double": Wording(
            [f"a {double} is confirmed", f"the {{bar}} completes a {double}"],
            double.replace(" ", "_"),
            [
                f"{swing} A {double} holds only on the {{bar}} that confirms a swing {low} less than one "
                f"current ATR(14) away from the swing {low} before it."
                for swing in swing_explanations(low)
            ],
        ),
    }


PATTERNS = {
    **_biased_wordings(lambda bullish, bearish: bullish),
    **_biased_wordings(lambda bullish, bearish: bearish),
    "doji": _candle_wording(
        ["a doji", "doji"],
        "the body is less than a tenth of the high-low range",
        "abs(close - open) < 0.1 x (high - low)",
    ),
    "inside_bar": _candle_wording(
        ["an inside bar", "inside_bar"],
        "the high is strictly below the previous high, and the low strictly above the previous low",
        "the {bar}'s whole range lies strictly within that of the one before",
    ),
    "outside_bar": _candle_wording(
        ["an outside bar", "outside_bar"],
        "the high is strictly above the previous high, and the low strictly below the previous low",
        "the {bar} makes both a higher high and a lower low than the one before",
    ),
}
