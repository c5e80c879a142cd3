"""Defines the survey: what a script's first run reports about its numeric series and its printed numbers.

A printed number is called a figure. The host, outside the sandbox, looks for the series that is the script's
result, mainly by asking which series `reproduces` a figure. The host describes each chosen series in a
`Target`, and later runs report only those series.
"""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from backcheck.guest.location import Location
from backcheck.guest.script.reference import Reference

Form: TypeAlias = Literal["level", "cumulative", "log_cumulative", "compounded", "log", "summed"]
"""How a series encodes an equity curve.

| form | each value is |
| --- | --- |
| level | the account's value |
| cumulative, log_cumulative | the simple or the log return since the start |
| compounded, log | one period's simple or log return |
| summed | one period's return, to be added up without compounding |
"""
Role: TypeAlias = Literal["return", "value", "annual", "sharpe", "drawdown", "other", "unknown"]
"""The kind of metric that a printed figure is, judging by its label."""

LARGEST_TOTAL = 1e60  # A larger total return would overflow when it is annualised.
# A relative tolerance, because scripts count years and standard deviations in slightly different ways.
CONVENTION_TOLERANCE = 0.002
_BARS_PER_YEAR = (252, 365, 12)
_MAX_TYPED_YEARS = 40
_CAPITAL_LABEL = re.compile(r"(initial|start|beginning)\w* .*(cap|cash|bal|val|inv|equ|amo|mon)|investment$")
_MAX_PRINTED_CAPITALS = 3
USUAL_CAPITALS = (1e3, 1e4, 1e5, 1e6)
"""Amounts that a script may start with although its code does not have them, as when it reads a config."""


class Figure(NamedTuple):
    """A number that the script printed."""

    location: Location | None
    label: str
    """The words just before the number, or above it in a table."""
    row_label: str
    """The words that begin the printed line."""
    heading: str
    """The nearest heading that was printed above the number. It is empty for a number in a table."""
    text: str
    """The whole printed line."""
    value: float
    tolerance: float
    """Half a unit of the last printed digit."""
    digits: int
    """How many significant digits were printed."""
    is_percent: bool
    position: int = 0
    """How many figures with the same location and label came before."""
    row: int = 0
    """The number of its line in the output."""
    captions: tuple[str, ...] = ()
    """The start of its line, its label, its column's title and its heading, all as they were printed."""


class Summary(NamedTuple):
    """The statistics of a series when it is interpreted as an equity curve with one `form` and `unit`."""

    form: Form
    unit: float | None
    """What the values are divided by: 1 for fractions, 100 for percentages, or the capital for money.

    None means the series' first value.
    """
    start: float
    """The actual divisor: `unit`, or the series' first value if `unit` is None."""
    total: float
    """The total return of the series, counting any deposits as gains, as the script would print it."""
    earned: float
    """The time-weighted total return, which excludes a broker's deposits and withdrawals."""
    length: int
    sharpe: float
    """The mean return per bar over its standard deviation, not annualised."""
    drawdown: float
    active_bars: int
    """How many bars have a return other than 0."""
    only_holds: bool
    """True if the series is just buy-and-hold: its returns are those of one of the script's assets."""
    is_anchored: bool = True
    """True if the series starts as an account does: at a round amount, or a profit of 0, or one bar away."""
    comes_back: bool = False
    """True if it moves on many bars and yet returns exactly to its start, as a drawdown or a holding does."""
    mean_return: float = 0
    """The mean return per bar."""

    @property
    def is_running_total(self) -> bool:
        """True if the script has itself added up or compounded the returns."""
        return self.form in ("level", "cumulative", "log_cumulative")

    @property
    def is_profit_in_money(self) -> bool:
        """True if the series is a profit in money, so that its capital is only a guess."""
        return self.form in ("cumulative", "summed") and self.start not in (1, 100)

    @classmethod
    def of_total(cls, form: Form, unit: float | None, start: float, total: float) -> "Summary":
        """Return a summary that has only what a printed total is compared with."""
        return cls(form, unit, start, total, total, 0, 0, 0, 0, only_holds=False)


class Surveyed(NamedTuple):
    """One numeric series in the survey.

    `references` are the places where the script keeps the series. Each of `summaries` interprets the series
    as an equity curve in a different way.
    """

    references: list[Reference]
    is_dated: bool
    summaries: list[Summary]
    """The likeliest interpretation comes first."""
    label: str = ""
    """The series' entry in a chart's legend, its column's title, or its framework's name for it."""
    last_time: str = ""
    """When a framework's backtest ends. The trials of one search end at the same time."""
    is_trade_list: bool = False
    """True if it has gains and losses, and the script's trade prices give them or it prints their mean."""


class Target(NamedTuple):
    """A chosen series, and how to find it in another run."""

    reference: Reference
    form: Form
    unit: float | None
    expression: str | None = None
    """The user's `--equity` expression, if the result is found by evaluating it."""
    figure: Figure | None = None
    """The printed figure that the result reproduces."""
    role: Role = "unknown"
    is_printed_once: bool = False
    """True if a run may end as soon as `figure` is printed."""
    is_ranked: bool = False
    """True if the result is whichever trial of a search is printed in the place of `figure`."""
    deposits: tuple[tuple[int, float], ...] = ()
    """The time, in microseconds, and the amount of each deposit that the script makes into this account."""


def with_printed_capitals(capitals: Sequence[float], figures: Sequence[Figure]) -> list[float]:
    """Add the amounts that a script says it starts with. They may come from an option or from a price."""
    printed = [
        figure.value
        for figure in figures
        if figure.value > 1 and not figure.is_percent and _CAPITAL_LABEL.search(figure.label)
    ]
    return list(dict.fromkeys([*capitals, *printed[:_MAX_PRINTED_CAPITALS]]))


def printable_numbers(
    summary: Summary, role: Role, capitals: Sequence[float], *, is_percent: bool, is_framework: bool
) -> list[float]:
    """Return each number that a script might print for the curve's metric of the kind `role`.

    `capitals` are the amounts of money that the script may start with. `is_framework` is true if a
    backtesting framework, such as Backtrader, produced the curve.
    """
    total, growth = summary.total, 1 + summary.total
    if role == "drawdown":
        return [summary.drawdown * scale for scale in (1, -1, 100, -100)]
    if role == "sharpe":
        return [summary.sharpe * math.sqrt(bars) for bars in (*_BARS_PER_YEAR, 52)]
    if role == "annual":
        growth = min(max(growth, 0), LARGEST_TOTAL)
        # Nobody annualises less than a quarter of a year.
        years = [bars for bars in _BARS_PER_YEAR if summary.length > bars / 4]
        rates = [growth ** (bars / summary.length) - 1 for bars in years]
        rates += [summary.mean_return * bars for bars in years]
        # A typed number of years is the true one rounded, and is often one off.
        typed_years = {round(summary.length / bars) + error for bars in years for error in (-1, 0, 1)}
        rates += [growth ** (1 / count) - 1 for count in typed_years if 1 < count <= _MAX_TYPED_YEARS]
        return [rate * scale for rate in rates for scale in (1, 100)]
    numbers = [100 * total, 100 * growth]
    # Backtrader's analyzer gives a log return, and a script that keeps log returns may print their sum.
    if growth > 0 and (is_framework or summary.form in ("log", "log_cumulative")):
        numbers += [math.log(growth), 100 * math.log(growth)]
    if not is_percent:
        amounts = {*capitals, *USUAL_CAPITALS} if summary.start in (1, 100) else [summary.start]
        numbers += [amount * factor for amount in (1, *amounts) for factor in (growth, total)]
    return numbers


def rounded_total(total: float, length: int) -> tuple[str, int]:
    """Return a key that two curves share if one is the other, summed or compounded in another order."""
    return f"{total:.9g}", length


def is_close(figure: Figure, role: Role, number: float) -> bool:
    """Return whether `number` would be printed as `figure`."""
    relative = CONVENTION_TOLERANCE if role in ("annual", "sharpe") else 1e-9
    return abs(number - figure.value) <= figure.tolerance * 1.001 + relative * abs(number)


def reproduces(
    summary: Summary, figure: Figure, role: Role, capitals: Sequence[float], *, is_framework: bool
) -> bool:
    """Return whether a curve gives a printed figure, to the digits that were printed."""
    numbers = printable_numbers(
        summary, role, capitals, is_percent=figure.is_percent, is_framework=is_framework
    )
    return any(is_close(figure, role, number) for number in numbers)
