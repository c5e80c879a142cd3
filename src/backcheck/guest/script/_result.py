"""Which series is a script's result: the one that reproduces what it prints."""

import base64
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from backcheck.guest.script._printed import Figure
from backcheck.guest.script._series import Reading, Series, readings
from backcheck.guest.script.job import Floats

_WORTH = {"return": 4.0, "value": 3.0, "unknown": 2.2, "annual": 2.0, "sharpe": 1.5}
_BENCHMARK = (
    r"buy.{0,5}hold|b&h|(\b|_)bn?h(\b|_)|bench|market(?! (neutral|timing))"
    r"|passive|\bhold(ing)?\b|baseline|s&p"
)
_LEANINGS = [
    (_BENCHMARK, -3.0),
    (r"out.?of.?sample|(\b|_)oos|(?<!back)test|walk|hold.?out|unseen", 1.5),
    (r"in.?sample|train", -1.5),
    (r"\bbest|optim|chosen|selected|winner", 1.0),
    (r"gross|before|without|\bno (cost|fee)", -0.7),
    (r"strateg|portfolio|combined|\bnet\b|after", 0.5),
]
_LIKE_A_RESULT = r"equity|cum|strat|portfolio|wealth|nav\b|balance|growth|curve|capital|total|pnl"
_BY_PRODUCT = re.compile(
    r"\b(open|high|low|close|volume|price|[sew]?ma|rsi|atr|macd|signal|draw ?down|dd|peak|running max"
    r"|(tx|transaction)?costs?|fees?|turnover|tp|sl|size|rate|ratio|cagr)\b"
)
_TIE = 0.4
_MOST_OTHERS = 8


@dataclass(frozen=True)
class Match:
    reading: Reading
    figure: Figure | None
    score: float
    only_holds: bool = False


class Results:
    """`moves` are the returns of the assets that were served, by which a benchmark is known.

    `price` is what a share usually costs.
    """

    def __init__(self, capitals: list[float], moves: Callable[[], list[Floats]], price: float | None) -> None:
        self._capitals, self._moves, self._price = capitals, moves, price

    def search(self, series: Iterable[Series], figures: list[Figure], *, is_named: bool) -> dict[str, Any]:
        """With `is_named`, the user has picked the series, and only their reading is open."""
        usable = sorted((each for each in figures if each.role in _WORTH), key=lambda each: each.value)
        series = (each for each in series if is_named or each.start or not _is_a_by_product(each))
        matches = [match for each in series for match in self._matches(each, usable, figures, is_named)]
        matches.sort(key=lambda match: _rank(match, figures), reverse=True)
        distinct: list[Match] = []
        for match in matches:
            if len(distinct) <= _MOST_OTHERS and not any(_is_same(match, other) for other in distinct):
                distinct.append(match)
        explained = {id(match.figure) for match in matches}
        unexplained = [
            each.text
            for each in usable
            if each.role in ("return", "value")
            and each.digits >= 2
            and not each.is_in_a_log
            and id(each) not in explained
            and _leaning(each) > -1
        ]
        best = distinct[0] if distinct else None
        is_weak = best is None or (best.score < _WORTH["annual"] and not best.reading.series.start)
        found: dict[str, Any] = {
            "unexplained": unexplained[-1] if unexplained and is_weak else None,
            "others": [_described(each) for each in distinct[1:] if not each.only_holds],
        }
        if best:
            ties = [each for each in distinct[1:] if each.score > best.score - _TIE]
            found |= {"result": self._result(best, figures), "ties": len(ties), "only_holds": best.only_holds}
        return found

    def again(
        self,
        target: dict[str, Any],
        series: Callable[[str | None], Iterable[Series]],
        figures: list[Figure],
        *,
        is_final: bool,
    ) -> dict[str, Any] | None:
        """The result that an earlier run found. A search may have picked another series this time."""
        named = next((each for each in series(target["name"]) if each.name == target["name"]), None)
        fallback = (
            Reading(named, target["form"], named.start or target["unit"])
            if named and np.isfinite(named.values).any()
            else None
        )
        shown = [each for each in figures if each.label == target["label"]] or figures
        if fallback and any(self._shows(figure, fallback) for figure in shown):
            return _packed(fallback) | {"is_reproduced": True}
        if not is_final:
            return None
        for each in series(None) if shown else ():
            if _family(each.name) == _family(target["name"]) and np.isfinite(each.values).any():
                reading = Reading(each, target["form"], each.start or target["unit"])
                if (
                    self._shows(shown[min(target["place"], len(shown) - 1)], reading)
                    and each.times is not None
                ):
                    return _packed(reading) | {"is_reproduced": True}
        return _packed(fallback) | {"is_reproduced": not shown} if fallback else None

    def _matches(
        self, series: Series, usable: list[Figure], figures: list[Figure], is_named: bool
    ) -> Iterator[Match]:
        values, first = np.array([each.value for each in usable]), None
        for order, reading in enumerate(readings(series, self._capitals, self._price)):
            if not math.isfinite(reading.total):
                continue
            first = first or reading
            numbers = np.array(
                [
                    number
                    for role in ("unknown", "annual", "sharpe")
                    for number in self._numbers(reading, role)
                ]
            )
            near = (np.abs(values[:, None] - numbers) <= 0.501 + 1e-6 * np.abs(numbers)).any(axis=1)
            for figure in (usable[at] for at in np.flatnonzero(near)):
                if _can_tell(figure, reading) and self._shows(figure, reading):
                    doubt = 0.01 * order + 0.6 * max(3 - figure.digits, 0) + figure.is_in_a_log
                    score = _WORTH[figure.role] + _leaning(figure) - doubt
                    yield self._match(reading, figure, score + 0.3 * self._support(reading, figures))
        name = series.name.lower()
        if first and (
            is_named or series.start or (re.search(_LIKE_A_RESULT, name) and not re.search(_BENCHMARK, name))
        ):
            is_curve = "cumulative" in first.form or (first.form == "level" and first.unit is not None)
            yield self._match(first, None, 1.4 if series.start else 0.5 * is_curve)

    def _match(self, reading: Reading, figure: Figure | None, score: float) -> Match:
        name, returns = reading.series.name.lower().partition(" in ")[0], np.round(reading.returns[1:], 7)
        only_holds = (
            any(np.isin(returns, moves).mean() > 0.97 for moves in self._moves())
            and (returns != 0).mean() > 0.9
        )
        score -= 6 * only_holds + 2 * bool(re.search(_BENCHMARK, name)) + 5 * (not returns.any())
        return Match(reading, figure, score, bool(only_holds))

    def _numbers(self, reading: Reading, role: str, is_percent: bool = False) -> list[float]:
        """What a figure with that role may say of the reading."""
        total, curve = reading.total, reading.curve
        if role == "drawdown":
            fall = float((1 - curve / np.maximum.accumulate(curve)).max())
            return [fall, -fall, 100 * fall, -100 * fall]
        if role == "sharpe":
            returns = reading.returns[reading.form == "level" and not reading.returns[0] :]
            ratio = returns.mean() / (returns.std() or math.inf)
            return [ratio * math.sqrt(each) for each in (252, 365, 12, 52)]
        if role == "annual":
            rates = [
                max(1 + total, 0) ** (each / len(curve)) - 1
                for each in (252, 365, 12)
                if len(curve) > each / 4
            ]
            return [each * scale for each in rates for scale in (1, 100)]
        if is_percent:
            return [100 * total, 100 * (1 + total)]
        is_money = reading.start not in (1, 100)
        sums = [reading.start] if is_money else self._capitals
        logged = [math.log1p(total)] if reading.series.start and total > -1 else []
        return [
            100 * total,
            total,
            1 + total,
            100 * (1 + total),
            *logged,
            *(each * share for each in sums for share in (1 + total, total)),
        ]

    def _shows(self, figure: Figure, reading: Reading) -> bool:
        numbers = self._numbers(reading, figure.role, figure.is_percent)
        if figure.role in ("annual", "sharpe"):  # Scripts count years and deviations in several ways.
            return any(abs(each - figure.value) <= figure.tolerance + 0.002 * abs(each) for each in numbers)
        return any(map(figure.shows, numbers))

    def _support(self, reading: Reading, figures: list[Figure]) -> int:
        others = [each for each in figures[-200:] if each.role in ("sharpe", "drawdown")]
        return len({each.role for each in others if self._shows(each, reading)})

    def _result(self, match: Match, figures: list[Figure]) -> dict[str, Any]:
        reading, figure = match.reading, match.figure
        target = {
            "name": reading.series.name,
            "framework": reading.series.framework,
            "form": reading.form,
            "unit": reading.unit,
        }
        if figure:
            times = sum((each.line, each.label) == (figure.line, figure.label) for each in figures)
            target |= {
                "printed_on": figure.line,
                "label": figure.label,
                "place": figure.place,
                "is_printed_once": times == 1,
            }
        return _packed(reading) | {
            "target": target | {"line": reading.series.line},
            "printed": figure and figure.text,
            "start": reading.start,
        }


def _family(name: str) -> str:
    """What the candidates of one search have in common: all but their keys and numbers."""
    return re.sub(r"\[[^\]]*\]|, (column|call|pass) .*|\d+", "", name)


def _is_a_by_product(series: Series) -> bool:
    """By its name: a price, an indicator or a statistic, which may be printed too."""
    last = re.split(r"\[(?=\D)|\.(?!sum)", re.split(r" in |, over", series.name)[0])[-1]
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last).lower()))
    is_telling = re.search(
        r"equity|ret|pnl|profit|value|net|after|growth|wealth|balance|\+", f"{words} {last}"
    )
    return bool(_BY_PRODUCT.search(words)) and (not is_telling or "draw" in words)


def _can_tell(figure: Figure, reading: Reading) -> bool:
    """Whether it would mean anything if they agreed. Among many series and figures, some agree by chance."""
    series, role = reading.series, figure.role
    if role == "sharpe" and reading.unit == 100 and reading.form != "level":  # It is the same in any unit.
        return False
    if series.start:
        return role == "return" or figure.digits >= (4 if role == "unknown" else 3)
    is_likely = bool(re.search(f"{_LIKE_A_RESULT}|ret|value", series.name.lower().partition(" in ")[0]))
    if role == "unknown" or figure.is_in_a_log:
        is_bare = not figure.label and not figure.is_in_a_log and figure.digits >= 5
        return len(reading.curve) >= 12 and (is_bare or (is_likely and figure.digits >= 3))
    if re.search("profit|pnl|p&l", figure.label) and not figure.is_percent and "ret" not in figure.label:
        # A sum of money is no percentage, and a running profit is no account.
        is_a_profit = re.search(r"(?i)cum|pnl|profit", series.name)
        if (
            reading.unit == 100
            or (reading.unit == 1 and abs(figure.value) > 5)
            or (is_a_profit and reading.unit is None)
        ):
            return False
    return figure.digits >= (1 if is_likely and figure.value else 2 if role == "return" else 3)


def _leaning(figure: Figure) -> float:
    """What the words about a figure say of whether it is the headline. The nearer words count for more."""
    row, _, heading = figure.context.partition("|")
    # In "Strategy: 12%, benchmark: 9%", the row's first words are not about the second figure.
    texts = [(figure.label, 1.0), (row, 0.9), (heading, 0.8)]
    if re.search("strateg", figure.label) or re.search(r"\bvs\b|versus|against|compar", heading):
        texts.pop()
    return sum(
        weight * max((share for text, share in texts if re.search(pattern, text)), default=0)
        for pattern, weight in _LEANINGS
    )


def _rank(match: Match, figures: list[Figure]) -> tuple[float, ...]:
    """Of equals, the last that is printed; of its series, the one that tells most."""
    series, reading = match.reading.series, match.reading
    printed = next((at for at, each in enumerate(figures) if each is match.figure), -1)
    is_dated = series.times is not None
    moves = np.count_nonzero(reading.returns)
    is_variable = not series.name.startswith("what line")
    return (
        round(match.score * 2.5),
        printed,
        bool(series.start),
        is_dated,
        round(math.log(moves + 1) * 5),
        is_variable,
        reading.form == "level",
        match.score,
        -len(series.name) * (not series.start),
    )


def _is_same(match: Match, other: Match) -> bool:
    if match.reading.series is other.reading.series or (match.figure and match.figure is other.figure):
        return True
    return math.isclose(1 + match.reading.total, 1 + other.reading.total, rel_tol=1e-4)


def _described(match: Match) -> dict[str, Any]:
    return {
        "name": match.reading.series.name[:300],
        "total": match.reading.total,
        "is_printed": bool(match.figure),
    }


def _packed(reading: Reading) -> dict[str, Any]:
    times = reading.series.times
    return {
        "curve": base64.b64encode(reading.curve.astype("<f8").tobytes()).decode(),
        "times": None
        if times is None
        else base64.b64encode(times[reading.is_known].astype("<M8[us]").tobytes()).decode(),
        **reading.series.trading(),
    }
