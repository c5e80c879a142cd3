"""Defines `Rewrite`, an edit of one statement, and the ways to delay a series that all fixes share."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from backcheck.audit._editing import Splice, with_call, wrapped
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._sources import as_names
from backcheck.audit.blame._syntax import (
    argument,
    calls,
    library_name,
    loop_counters,
    method_calls,
    row_index,
    uses_polars,
)

_TIME_KEY = re.compile(r"(?i)date|time|day|week|month|year|\bts\b|grouper|index")


class Rewrite(NamedTuple):
    statement: Statement
    splices: list[Splice]
    is_guess: bool = False
    """See `Proposal.is_guess`."""


def delays(
    flow: Flow, statement: Statement, series: ast.expr, bars: str = "1", *, fill: str = ""
) -> Iterator[list[Splice]]:
    """Yield ways to delay an expression by some bars, one for each type that it may have.

    The source does not tell a Series from an array. The wrong way fails when it is run, and costs only that
    run. `fill` is the value for the first bars, or "" for a missing value.
    """
    if in_loop := earlier_rows(statement, series, bars):
        yield in_loop
        return
    shift = f".shift({bars}, fill_value={fill})" if fill else f".shift({bars})"
    if key := _asset_key(flow):
        if uses_polars(statement):
            yield with_call(series, f"{shift}.over({key})")
        elif isinstance(series, ast.Subscript | ast.Attribute):
            yield with_call(series, f".groupby({ast.unparse(series.value)}[{key}]){shift}")
    if isinstance(series, ast.Compare):  # A missing value would turn flags into objects.
        yield with_call(series, f".shift({bars}, fill_value=False)")
    else:
        yield with_call(series, shift)
        yield with_call(series, f".astype(float){shift}")
    if not uses_polars(statement):
        numpy = library_name(flow, statement.file, "numpy")
        padding = fill or f"{numpy}.nan"
        yield wrapped(
            series,
            f"{numpy}.insert({numpy}.asarray(",
            f", float)[:-({bars})], [0] * ({bars}), {padding}, axis=0)",
        )


def earlier_rows(statement: Statement, expression: ast.AST, bars: str = "1") -> list[Splice]:
    """Return the splices that move each read like `signal[i]`, in a loop over `i`, back by some bars."""
    counters = loop_counters(statement)
    splices = []
    for row in map(row_index, ast.walk(expression)):
        if isinstance(row, ast.Name | ast.BinOp) and as_names(row) & counters:
            splices += wrapped(row, "max(", f" - {bars}, 0)")  # Row -1 would be the last bar of all.
    return splices


def _asset_key(flow: Flow) -> str | None:
    """Return the source of the column by which the program groups a long table into assets, if it does."""
    for statement in flow.relevant:
        groupings = [call for call, _ in method_calls(statement, {"groupby"})] + calls(statement, {"over"})
        for call in groupings:
            key = argument(call, 0, "by")
            if (
                isinstance(key, ast.Constant)
                and isinstance(key.value, str)
                and not _TIME_KEY.search(key.value)
            ):
                return ast.unparse(key)
    return None
