"""A question with four options, out of a verifier's variants."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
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

_FIGURE = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)|-?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\d{1,24}(?:\.\d+)?")
_STEP = Decimal("1.1")


def make_question(variants: Sequence[Variant], seed: str, turn: int = 0) -> Question:
    """Raises `VerifierError` if there cannot be four options.

    Each `turn` has another order and, where it can, another right option, so no one hunch wins them all.
    """
    askable = [each for each in variants if each.is_askable]
    asked = askable[(Random(seed).randrange(len(askable)) + turn) % len(askable)]
    draw = Random(f"{seed}/{turn}")
    values = [each.value for each in variants]
    options = draw.sample(values if len(askable) == OPTIONS else _around(asked.value, values, draw), OPTIONS)
    options.remove(asked.value)
    options.insert((Random(f"{seed}/letter").randrange(OPTIONS) + turn) % OPTIONS, asked.value)
    text = with_options(f"{BARS_NOTE}\n\n{asked.sentence}", options)
    return Question(
        id=f"mined-{digest([text, asked.verifier.bars[0].fingerprint])[:10]}",
        question=text,
        answer=LETTERS[options.index(asked.value)],
        author="backcheck",
        type="mined",
        difficulty="hard",
        guessable=len(askable) < OPTIONS or len({each.sentence for each in askable}) > 1,
        verifier=asked.verifier,
    )


def _around(truth: str, values: Sequence[str], draw: Random) -> list[str]:
    """The truth's rank is drawn first. Real values then fill each side, and steps of a tenth what is left."""
    if (size := _size(truth)) is None:
        if len(values) < OPTIONS:
            raise VerifierError(
                f"It gives {len(values)} different answers, and others cannot be made from {truth!r}."
            )
        return list(values)
    sides = []
    for way in (-1, 1):
        real = [value for value in values if (other := _size(value)) is not None and (other - size) * way > 0]
        made = (value for value in _stepped(truth, way) if value not in real)
        sides.append([*draw.sample(real, len(real)), *islice(made, OPTIONS)])
    below = draw.randrange(min(OPTIONS, len(sides[0]) + 1))  # Fewer only if a count has too little below it.
    return [*sides[0][:below], truth, *sides[1][: OPTIONS - 1 - below]]


def _size(value: str) -> Decimal | None:
    if (found := _FIGURE.search(value)) is None:
        return None
    try:
        return Decimal(
            date.fromisoformat(found[0]).toordinal() if found["date"] else found[0].replace(",", "")
        )
    except ValueError:
        return None


def _stepped(truth: str, way: int) -> Iterator[str]:
    """Each a tenth beyond the last, so that no option is the one of which the others are round multiples."""
    found, size = _FIGURE.search(truth), _size(truth)
    assert found
    assert size is not None
    decimals = len(found[0].partition(".")[2])
    unit, is_count = Decimal(1).scaleb(-decimals), not decimals and size >= 0
    for weeks in count(1):
        if found["date"]:  # Whole weeks, so that it stays a weekday.
            text = str(
                date(1, 1, 1) + timedelta(days=min(max(int(size) - 1 + 7 * weeks * way, 0), 3_652_058))
            )
        else:
            scaled = size * _STEP if size * way > 0 else size / _STEP
            size += way * max(round(abs(scaled - size) / unit), 1) * unit
            if is_count and size < 0:
                return
            text = f"{size:{',' * (',' in found[0])}.{decimals}f}"
        yield truth[: found.start()] + text + truth[found.end() :]
