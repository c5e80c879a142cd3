"""Points to the statement that most likely makes a mistake of bookkeeping, by reading the source.

No experiment confirms the line. The ledger shows what the mistake is, and only then is the source searched
for the statement that could make it.
"""

import ast
import re

from backcheck.audit.blame import Flow, Sources, Statement
from backcheck.audit.books._mistakes import Cause
from backcheck.audit.results import Metric
from backcheck.guest.location import Location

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
    "interest": (r"[+*].*(\brf\b|rate|interest|yield|carry)|(\brf\b|rate|interest|yield|carry).*[+*]",),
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


def line_of_mistake(sources: Sources, cause: Cause) -> Location | None:
    """Return the last statement behind the result that matches the most telling pattern of a cause."""
    flow = Flow(sources)
    for pattern in _PATTERNS[cause]:
        if matching := [statement for statement in flow.relevant if _matches(flow, statement, pattern)]:
            return matching[-1].location
    return None


def line_of_figure(sources: Sources, metric: Metric, printed_at: Location | None) -> Location | None:
    """Return the statement that computes a printed figure, or else the one that prints it."""
    flow = Flow(sources)
    statements = [statement for statement in flow.statements if printed_at in statement.locations()]
    for _ in range(_MAX_STEPS_BACK):
        for statement in statements:
            if _matches(flow, statement, _FIGURE_PATTERNS[metric]) and not _calls_own_function(
                flow, statement
            ):
                return statement.location
        names = sorted({name for statement in statements for name in statement.reads})
        statements = [writer for name in names for writer in flow.writers[name]]
    return printed_at


def code_behind_figure(sources: Sources, printed_at: Location | None) -> str:
    """Return the statements that lead from a result to a printed figure, without their text for people."""
    flow = Flow(sources)
    printing = [statement for statement in flow.statements if printed_at in statement.locations()]
    behind = (flow.with_dependencies(printing) - set(flow.relevant)).union(printing)
    return "\n".join(
        ast.unparse(node)
        for statement in flow.statements
        if statement in behind
        for part in statement.parts
        for node in _expressions(part)
    )


def _expressions(node: ast.AST) -> list[ast.AST]:
    """Return a node or, if it has f-strings, the expressions in them."""
    return [inner.value for inner in ast.walk(node) if isinstance(inner, ast.FormattedValue)] or [node]


def takes_logs(sources: Sources) -> bool:
    """Return whether a statement behind the result takes a logarithm."""
    return _result_mentions(sources, r"\blog(1p)?\b")


def adds_cost(sources: Sources) -> bool:
    """Return whether a statement behind the result seems to add a cost, or to make one negative."""
    return _result_mentions(sources, rf"(?<!\(1)(?<!\(1 )\+\s*\w*{_COST}|{_COST}\w*\s*=\s*-")


def reads_ranges(sources: Sources) -> bool:
    """Return whether a statement behind the result seems to use the bars' highs or lows."""
    return _result_mentions(sources, r"(?<![a-z])(high|low|hi|lo|h|l|limit)s?(?![a-z])|high|lowest")


def _result_mentions(sources: Sources, pattern: str) -> bool:
    flow = Flow(sources)
    return any(_matches(flow, statement, pattern) for statement in flow.relevant)


def _matches(flow: Flow, statement: Statement, pattern: str) -> bool:
    return bool(re.search(pattern, flow.text(statement)[:500].replace("\n", " "), re.IGNORECASE))


def _calls_own_function(flow: Flow, statement: Statement) -> bool:
    return any(writer.function == name for name in statement.reads for writer in flow.writers[name])
