"""Reads a program's source for clues about its bookkeeping.

The ledger shows what a mistake is, and only then is the source searched for the statement that could make it.
No experiment confirms that line. A few clues also help to tell a mistake from an honest practice with the
same returns, but no clue alone makes a fault.
"""

import ast
import re
from typing import Literal, TypeAlias

from backcheck.audit.blame import Flow, Sources, Statement
from backcheck.audit.results import Metric
from backcheck.guest.location import Location

Cause: TypeAlias = Literal[
    "reciprocal",
    "log_as_simple",
    "simple_as_log",
    "dividends",
    "rebate",
    "cost_unit",
    "interest",
    "lumps",
    "overlap",
]
"""A code for each kind of mistake."""

_INTEREST = r"((?<![a-z])(rf|interest|yield|carry|risk_free|cash_rate)|(?<![a-z_])rate)(?![a-z])"
_COST = r"(cost|fee|commis|slip|spread|\btc\b|bps)"
_COMPOUNDING = r"cumprod|\.prod\(|\*=\s*\(?\s*1\s*\+|\*\s*\(\s*1\s*\+"
# For each cause, the patterns of a statement that makes it, the most telling first.
_PATTERNS: dict[Cause, tuple[str, ...]] = {
    "reciprocal": (
        r"\*\*\s*\(?-?[a-z_]|\bpower\(|\.pow\([a-z]",
        r"\b(entry|prev|last|open)\w*(\[[^]]*\])*\s*/\s*[a-z_]|shift\(1?\)\s*/|-\s*1\]\s*/|\b1(\.0)?\s*/\s*[(a-z]",
        r"diff\(\)\s*/|\)\s*/\s*\w*(exit|close|price)",
        r"\bexp(m1)?\b",
    ),
    "log_as_simple": (_COMPOUNDING, r"\blog(1p)?\("),
    "simple_as_log": (r"\bexp(m1)?\b",),
    "dividends": (r"\+.*(div|income|yield)|(div|income|yield).*\+", r"div"),
    "rebate": (
        rf"^(?!.*abs).*diff\(.*(\*|{_COST})",
        rf"\+=?[^-=]*{_COST}|-=.*1\s*-\s*\w*{_COST}",
        rf"[-+*].*{_COST}|{_COST}.*\*",
        r"\+.*diff\(",
        rf"{_COST}\w*\s*=\s*-",
        r"(shares|qty|units|position)\w*\s*\+?=.*/",
    ),
    "cost_unit": (rf"{_COST}\w*\s*=\s*[\d.]", _COST),
    "interest": (rf"[+*].*{_INTEREST}|{_INTEREST}.*[+*]",),
    "lumps": (r"[+*]=.*(entry|pnl|profit|trade)", r"/\s*\w*entry|-\s*\w*entry"),
    "overlap": (
        r"pct_change\((?!1?\)|fill)|shift\((?!-?1?[,)]).*/|/.*shift\((?!-?1?[,)])",
        r"/\s*\w*entry|\[\w+\s*\+\s*\w+\].*/",
        _COMPOUNDING,
    ),
}
_FIGURE_PATTERNS: dict[Metric, str] = {
    "sharpe": r"std|sqrt|sharpe\w*\(",
    "annual_return": r"\*\*|pow|mean\(|/\s*\w*year",
    "max_drawdown": r"cummax|accumulate|max\(|min\(",
}
_MAX_STEPS_BACK = 4  # From a printed figure to the statement that computes it.
_MAX_STATEMENT_CHARACTERS = 500  # Some patterns are slow on longer text.


class CodeReader:
    """The statements of a program, searched by pattern."""

    def __init__(self, sources: Sources) -> None:
        self._flow = Flow(sources)

    @property
    def takes_logs(self) -> bool:
        return bool(self._behind_result(r"\blog(1p)?\b"))

    @property
    def adds_cost(self) -> bool:
        """True if the code seems to add a cost to a return, or to make a cost negative."""
        return bool(self._behind_result(rf"(?<!\(1)(?<!\(1 )\+\s*\w*{_COST}|{_COST}\w*\s*=\s*-"))

    @property
    def adds_interest(self) -> bool:
        return self.line_of_mistake("interest") is not None

    @property
    def names_cost(self) -> bool:
        return bool(self._behind_result(_COST))

    @property
    def reads_ranges(self) -> bool:
        """True if the code seems to use highs or lows, without which it cannot fill a limit order."""
        return bool(self._behind_result(r"(?<![a-z])(low|hi|lo|h|l|limit)s?(?![a-z])|high|lowest"))

    def line_of_mistake(self, cause: Cause) -> Location | None:
        """Return the last statement behind the result that matches the most telling pattern of a cause."""
        for pattern in _PATTERNS[cause]:
            if statements := self._behind_result(pattern):
                return statements[-1].location
        return None

    def line_of_figure(self, metric: Metric, printed_at: Location | None) -> Location | None:
        """Return the statement that computes a printed figure, or else the one that prints it."""
        writers, statements = self._flow.writers, self._statements_at(printed_at)
        for _ in range(_MAX_STEPS_BACK):
            for statement in statements:
                calls_own_function = any(
                    writer.function == name for name in statement.reads for writer in writers[name]
                )
                if self._matches(statement, _FIGURE_PATTERNS[metric]) and not calls_own_function:
                    return statement.location
            names = sorted({name for statement in statements for name in statement.reads})
            statements = [writer for name in names for writer in writers[name]]
        return printed_at

    def behind_figure(self, printed_at: Location | None) -> str:
        """Return the code that leads from the result to a printed figure, without the words of f-strings."""
        flow, printing = self._flow, self._statements_at(printed_at)
        behind = (flow.with_dependencies(printing) - set(flow.relevant)).union(printing)
        parts = (part for statement in flow.statements if statement in behind for part in statement.parts)
        return "\n".join(ast.unparse(node) for part in parts for node in _expressions(part))

    def _statements_at(self, location: Location | None) -> list[Statement]:
        return [statement for statement in self._flow.statements if location in statement.locations()]

    def _behind_result(self, pattern: str) -> list[Statement]:
        """Return the statements that match a pattern and can affect the result."""
        return [statement for statement in self._flow.relevant if self._matches(statement, pattern)]

    def _matches(self, statement: Statement, pattern: str) -> bool:
        text = self._flow.text(statement)[:_MAX_STATEMENT_CHARACTERS].replace("\n", " ")
        return bool(re.search(pattern, text, re.IGNORECASE))


def _expressions(node: ast.AST) -> list[ast.AST]:
    """Return a node or, if it has f-strings, the expressions in them."""
    return [inner.value for inner in ast.walk(node) if isinstance(inner, ast.FormattedValue)] or [node]
