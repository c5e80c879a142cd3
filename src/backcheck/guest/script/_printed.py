"""What a script prints, and the figures in it."""

import io
import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from backcheck.guest.loading import strategy_line

Role: TypeAlias = Literal["return", "value", "annual", "sharpe", "drawdown", "other", "unknown"]

_LINES_KEPT, _LINES_OF_EACH_STATEMENT, _LONGEST_LINE = 3000, 300, 2000
_DATE = r"\d{4}-\d\d(?:-\d\d)?(?:[ T]\d\d:\d\d(?::\d\d)?(?:[+-]\d\d:\d\d)?)?|\x1b\[[\d;]*m"
_NUMBER = re.compile(
    r"(?<![\w.&/])(?P<sign>[-+\u2212]?)[$€£¥₹]?(?P<inner>-?)(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
    r"(?:\.(?P<fraction>\d+))?(?:[eE](?P<power>[+-]?\d{1,2}))?(?!-?[A-Za-z]{2}|[\d/])(?P<percent> ?%)?"
)
# The first that fits a label decides.
_ROLES: list[tuple[Role, str]] = [
    ("sharpe", r"sharpe"),
    ("drawdown", r"draw.?down|\b(max ?|m)dd\b|trough"),
    ("annual", r"cagr|annual\w* (\w+ )?(ret|gro)|\bann\b.*ret|ret.*\b(ann|p a\b|per (year|annum))"),
    (
        "other",
        r"volat|\bvol\b|sortino|calmar|\bwin|\bhit\b|\bavg\b|average|\bmean\b|median|\bstd\b|exposure|alpha|beta"
        r"|factor|(best|worst|per) (trade|day|month|year)|accuracy|precision|peak|initial|start|duration"
        r"|\b(commissions?|fees|price)\W*$|expectancy|kelly|p value|(trades|orders|days)\W*$",
    ),
    ("return", r"ret|gain|profit|pnl|p&l|p/l|growth|cumul|perf|\broi\b|\bnet\b|result|rendim|rendit|收益"),
    ("value", r"final|\bend|value|balance|equity|capital|wealth|portfolio|cash|account|worth|\bnav\b"),
]


@dataclass(frozen=True)
class Figure:
    line: int
    """Of the script."""
    label: str
    """The words just before it, or above it in a table."""
    context: str
    """The words that begin its row, and the heading over that."""
    text: str
    value: float
    tolerance: float
    is_percent: bool
    place: int = 0
    """How many figures with that line and label come before it."""

    @cached_property
    def role(self) -> Role:
        own = next((role for role, pattern in _ROLES if re.search(pattern, self.label)), None)
        return own or next(
            (role for role, pattern in _ROLES[4:] if re.search(pattern, self.context)), "unknown"
        )

    @cached_property
    def is_in_a_log(self) -> bool:
        """Whether its row begins with a date, as those of a printed table of bars or trades do."""
        return bool(re.match(r"\d{4}-\d\d-\d\d", self.text))

    @property
    def digits(self) -> int:
        return len(str(round(abs(self.value) / self.tolerance / 2)).lstrip("0"))

    def shows(self, number: float) -> bool:
        return abs(number - self.value) <= self.tolerance * 1.001 + 1e-9 * abs(number)


class Printed(io.TextIOWrapper):
    """Standard output. `watch` is called when the statement on `watched_line` has printed."""

    watched_line: int | None = None
    watch: Callable[[], None]

    def __init__(self) -> None:
        super().__init__(io.BytesIO(), encoding="utf-8")
        self._rows: dict[int, deque[tuple[int, str]]] = {}
        self._open_row, self._count = "", 0

    def write(self, text: str) -> int:
        *rows, rest = (self._open_row + text).split("\n")
        self._open_row = rest[-_LONGEST_LINE:]
        if rows:
            line = strategy_line(sys._getframe()) or 0
            kept = self._rows.setdefault(line, deque(maxlen=_LINES_OF_EACH_STATEMENT))
            kept.extend(enumerate(rows, self._count))
            self._count += len(rows)
            if line == self.watched_line:
                self.watch()
        return len(text)

    def close(self) -> None:
        """A script that wraps the stream again must not lose what it has printed."""

    def rows(self, line: int | None = None) -> list[tuple[int, str]]:
        """The last that were printed, each with the line of the script that printed it."""
        kept = [
            (number, at, row) for at, rows in self._rows.items() if line in (None, at) for number, row in rows
        ]
        return [(at, row[:_LONGEST_LINE]) for _, at, row in sorted(kept)[-_LINES_KEPT:]]

    def figures(self, line: int | None = None) -> list[Figure]:
        self.write("\n" * bool(self._open_row))
        return [figure for figure in _figures(self.rows()) if line in (None, figure.line)]


def _figures(rows: list[tuple[int, str]]) -> Iterator[Figure]:
    heading, places = "", Counter[tuple[int, str]]()
    table_line = None
    for line, written in rows:
        if table_line not in (None, line) and re.search(
            "[:=]", written
        ):  # The table has ended, and its heading with it.
            heading, table_line = "", None
        if re.search(r"\d%\||it/s", written):  # A progress bar.
            continue
        row = re.sub(_DATE, lambda found: " " * len(found[0]), written)
        numbers = list(_NUMBER.finditer(row))
        if not any(each["fraction"] or each["percent"] or len(each[0]) > 4 for each in numbers) and _words(
            row
        ):
            heading, table_line = row, None
        start, head = 0, _words(row[: numbers[0].start()]) if numbers else ""
        for found in numbers:
            label, start = _words(row[start : found.start()]), found.end()
            is_cell = len(numbers) > 1 and not re.search("[:=]", row) and row is not heading
            table_line = line if is_cell else table_line
            if is_cell and (not label or found is numbers[0]):
                label = f"{label} {_above(heading, found.start(), found.end())}".strip()
            decimals, power = len(found["fraction"] or ""), 10.0 ** int(found["power"] or 0)
            value = float(f"{found['whole'].replace(',', '')[:30]}.{found['fraction'] or 0}") * power
            yield Figure(
                line,
                label,
                f"{head} | {'' if is_cell else _words(heading)}",
                written.strip()[:200],
                -value if found["inner"] or found["sign"] not in ("", "+") else value,
                max(0.5 * 10.0 ** -min(decimals, 20) * power, 1e-12),
                bool(found["percent"]),
                places[line, label],
            )
            places[line, label] += 1


def _words(text: str) -> str:
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text.replace("np.float64", ""))
    return " ".join(re.findall(r"(?:[^\W\d_]|[&/])+", text.lower()))[-100:]


def _above(heading: str, start: int, end: int) -> str:
    titles = re.finditer(r"\S+(?: \S+)*" if "  " in heading.strip() else r"\S+", heading)
    return _words(" ".join(title[0] for title in titles if title.start() < end and title.end() > start))
