"""Makes a multiple-choice question from the answers that a verifier printed on different runs.

A verifier is the model-written program that computes a question's answer. A variant is what it printed for
one seed and one pair of markets. The solver is the model that answers the question. A variant is "askable" if
the solver could tell it from the other variants, by its text or its bars. Only an askable variant may supply
the right option.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import count, islice
from random import Random

from backcheck.families.quiz._groups import OPTIONS
from backcheck.families.quiz._prompt import LETTERS, with_options
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._verifier import VerifierError
from backcheck.families.quiz.mining._candidate import Variant
from backcheck.storage import digest

BARS = 250
BARS_NOTE = (
    "Answer one question about a backtest in Backtrader 1.9.78. The files bars.csv and bars2.csv each hold "
    f"{BARS} daily bars of one asset, on the same dates, from 2021-01-04 on, under the header date, open, "
    "high, low, close, volume. Each is loaded with PandasData. Whatever the question does not set has "
    "Backtrader's default."
)

_DATE_OR_NUMBER = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)|-?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\d{1,24}(?:\.\d+)?")
# Invented options are about 10% apart, so that each is plausible but clearly different.
_INVENTED_VALUE_RATIO = Decimal("1.1")


def make_question(variants: Sequence[Variant], seed: str, turn: int = 0) -> Question:
    """Return a question about one of the variants. Raises `VerifierError` if there cannot be four options.

    `turn` counts the solver's tries. Each turn moves the right option to another letter and, where possible,
    asks about another variant. A solver that always makes the same guess therefore cannot win every trial.
    """
    askable = [variant for variant in variants if variant.is_askable]
    asked_variant = askable[(Random(seed).randrange(len(askable)) + turn) % len(askable)]
    rng = Random(f"{seed}/{turn}")
    values = [variant.value for variant in variants]
    options = rng.sample(
        values if len(askable) == OPTIONS else _options_around(asked_variant.value, values, rng), OPTIONS
    )
    options.remove(asked_variant.value)
    options.insert((Random(f"{seed}/letter").randrange(OPTIONS) + turn) % OPTIONS, asked_variant.value)
    text = with_options(f"{BARS_NOTE}\n\n{asked_variant.sentence}", options)
    return Question(
        id=f"mined-{digest([text, asked_variant.verifier.bars[0].fingerprint])[:10]}",
        question=text,
        answer=LETTERS[options.index(asked_variant.value)],
        author="backcheck",
        type="mined",
        difficulty="hard",
        guessable=len(askable) < OPTIONS or len({variant.sentence for variant in askable}) > 1,
        verifier=asked_variant.verifier,
    )


def _options_around(answer: str, values: Sequence[str], rng: Random) -> list[str]:
    """Return four options, one of which is `answer`. The answer's rank by size is drawn at random.

    The smaller and larger options are taken from `values`, the answers that the verifier printed. If there
    are too few of those, more are invented.
    """
    if (number := _first_number(answer)) is None:
        if len(values) < OPTIONS:
            raise VerifierError(
                f"The verifier gives {len(values)} different answers, and others cannot be made from "
                f"{answer!r}."
            )
        return list(values)

    def options_towards(direction: int) -> list[str]:
        real = [
            value
            for value in values
            if (other := _first_number(value)) is not None and (other - number) * direction > 0
        ]
        invented = (value for value in _invent_values(answer, direction) if value not in real)
        return [*rng.sample(real, len(real)), *islice(invented, OPTIONS)]

    lower, higher = options_towards(-1), options_towards(1)
    # Counts cannot be negative, so a small count may have fewer than three values below it.
    rank = rng.randrange(min(OPTIONS, len(lower) + 1))
    return [*lower[:rank], answer, *higher[: OPTIONS - 1 - rank]]


def _first_number(value: str) -> Decimal | None:
    """Return the first number in the value. A date is converted by `date.toordinal`."""
    if (match := _DATE_OR_NUMBER.search(value)) is None:
        return None
    try:
        return Decimal(
            date.fromisoformat(match[0]).toordinal() if match["date"] else match[0].replace(",", "")
        )
    except ValueError:
        return None


def _invent_values(answer: str, direction: int) -> Iterator[str]:
    """Yield the answer with its first number moved ever further. `direction` is 1 for up and -1 for down.

    Each step starts from the step before, so the options are not round multiples of the right answer.
    """
    match = _DATE_OR_NUMBER.search(answer)
    number = _first_number(answer)
    assert match
    assert number is not None
    decimals = len(match[0].partition(".")[2])
    smallest_step = Decimal(1).scaleb(-decimals)
    is_count = not decimals and number >= 0
    separator = "," if "," in match[0] else ""
    for step in count(1):
        if match["date"]:  # Move by whole weeks, so that the date stays a weekday.
            day_number = int(number) + 7 * step * direction
            text = str(date.fromordinal(min(max(day_number, 1), date.max.toordinal())))
        else:
            scaled = (
                number * _INVENTED_VALUE_RATIO if number * direction > 0 else number / _INVENTED_VALUE_RATIO
            )
            number += direction * max(round(abs(scaled - number) / smallest_step), 1) * smallest_step
            if is_count and number < 0:
                return
            text = f"{number:{separator}.{decimals}f}"
        yield answer[: match.start()] + text + answer[match.end() :]
