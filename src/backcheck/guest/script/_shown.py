"""Records the series that a script shows: those that it plots, writes to a file or gives to a tear sheet.

A tear sheet is a library's report on a series of returns. A small table that is written to a file or
displayed in a notebook is treated as printed, because it holds figures and not a curve.
"""

import ast
import builtins
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backcheck.guest.importing import after_import
from backcheck.guest.location import audited_file, calling_location
from backcheck.guest.script._dates import as_times
from backcheck.guest.script._searching import own_times
from backcheck.guest.script._series import Series
from backcheck.guest.script._variables import Repeats, Variables
from backcheck.guest.script.reference import Kind, Part, Reference

SHOWN = "__backcheck_shown__"
"""The name by which instrumented code reaches its `Shown`."""

_TEAR_SHEET_LIBRARIES = ("quantstats", "quantstats_lumi", "pyfolio", "empyrical", "ffn")
_ANALYSED_PARAMETERS = ("returns", "benchmark")
_WRITERS = ("to_csv", "to_excel", "to_parquet", "to_json", "to_pickle", "to_html")
_POLARS_WRITERS = ("write_csv", "write_parquet", "write_json")
# A call from these libraries is made on the script's behalf. Pandas' own plots are recorded before it draws.
_DRAWING_LIBRARIES = ("matplotlib", "seaborn", "backcheck")
_MAX_PRINTED_ROWS = 60  # Pandas itself prints a table of this many rows in full.
_MAX_PRINTED_JSON = 20_000  # In characters.
_MAX_LABEL_LENGTH = 100
_MARKER_FORMAT = re.compile(r"[bgrcmykw]?[\^v<>*+xXD][bgrcmykw]?")


class _Showing(NamedTuple):
    data: Any
    find_label: Callable[[], object] = str
    """A function, because a chart's legend is often set after its lines are drawn."""
    dates: Any = None
    """The values on a chart's horizontal axis."""


def with_tear_sheet_hooks(tree: ast.Module) -> ast.Module:
    """Make each call of a tear sheet's library report the returns that it is given, and their benchmark."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                package = (getattr(node, "module", None) or alias.name).partition(".")[0]
                if package in _TEAR_SHEET_LIBRARIES:
                    names.add(alias.asname or alias.name.partition(".")[0])
    if not names:
        return tree
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).partition(".")[0] in names:
            _report_arguments(node)
    return ast.fix_missing_locations(tree)


def _report_arguments(call: ast.Call) -> None:
    def reported(argument: ast.expr) -> ast.expr:
        hook = ast.Call(ast.Attribute(ast.Name(SHOWN, ast.Load()), "analysed", ast.Load()), [argument], [])
        # The call's first line is also the one that prints the report.
        hook.lineno = hook.end_lineno = call.lineno
        hook.col_offset = hook.end_col_offset = 0
        return hook

    for place, argument in enumerate(call.args[: len(_ANALYSED_PARAMETERS)]):
        if not isinstance(argument, ast.Starred):
            call.args[place] = reported(argument)
    for keyword in call.keywords:
        if keyword.arg in _ANALYSED_PARAMETERS:
            keyword.value = reported(keyword.value)


class Shown:
    """Keeps what a script shows. `after_showing` is called each time that something has been kept."""

    def __init__(self, variables: Variables, after_showing: Callable[[Reference], None]) -> None:
        self._variables = variables
        self._after_showing = after_showing
        self._showings: dict[Reference, Repeats[_Showing]] = defaultdict(Repeats)
        self._plotly_figures: list[tuple[Reference, Any]] = []

    def install(self) -> None:
        """Hook into pandas, and into each charting library once it is imported."""
        _watch(pd.plotting.PlotAccessor, "__call__", self._plotted_by_pandas, ("pandas", "backcheck"))
        for owner in (pd.Series, pd.DataFrame):
            for writer in filter(partial(hasattr, owner), _WRITERS):
                _watch(owner, writer, self._written)
        _watch(json, "dump", _print_json)
        after_import("matplotlib.axes", self._watch_matplotlib)
        after_import("plotly.basedatatypes", self._watch_plotly)
        after_import("polars", self._watch_polars)

    def analysed(self, data: Any) -> Any:
        self._keep("tear_sheet", _Showing(data))
        return data

    def series(self, wanted: Reference | None = None) -> Iterator[Series]:
        """Yield every series that was shown, or mostly just the one that is `wanted`."""
        showings = dict(self._showings)
        for statement, figure in self._plotly_figures:
            for trace in figure.data:
                if (
                    "scatter" in trace.type
                    and getattr(trace, "y", None) is not None
                    and trace.mode != "markers"
                ):
                    showing = _Showing(np.asarray(trace.y), partial(str, trace.name or ""), trace.x)
                    showings.setdefault(statement, Repeats()).add(showing, self._variables.calls_kept)
        for statement, repeats in showings.items():
            for occurrence, showing in repeats.latest_first():
                reference = statement._replace(occurrence=occurrence)
                if wanted is None or wanted._replace(path=()).is_same(reference):
                    yield from self._series_of(reference, showing, wanted)

    def _series_of(
        self, reference: Reference, showing: _Showing, wanted: Reference | None
    ) -> Iterator[Series]:
        for series in self._variables.searcher.series_in(reference, showing.data, wanted and wanted.path):
            last = series.reference.path[-1] if series.reference.path else Part("name")
            if last.kind == "row_sum":  # The sum of a chart's lines is not shown.
                continue
            label = last.text or showing.find_label() or getattr(showing.data, "name", None) or ""
            series = replace(series, label=str(label)[:_MAX_LABEL_LENGTH].encode(errors="replace").decode())
            if np.shape(showing.dates) == series.values.shape and not series.has_date_index:
                times = as_times(showing.dates)
                series = series if times is None else replace(series, find_times=times.copy)
            yield series

    def _keep(self, kind: Kind, showing: _Showing) -> None:
        statement = Reference(kind, location=calling_location(sys._getframe()))
        if isinstance(showing.data, pd.DataFrame):  # The script may overwrite its columns later.
            showing = showing._replace(data=showing.data.copy(deep=False))
        self._showings[statement].add(showing, self._variables.calls_kept)
        self._after_showing(statement)

    def _plotted_by_pandas(self, accessor: Any, *_: Any, **options: Any) -> None:
        data, x, y = accessor._parent, options.get("x"), options.get("y")
        if options.get("kind", "line") not in ("line", "area"):
            return
        if isinstance(data, pd.DataFrame):
            data = data if x is None else data.set_index(x)
            data = data if y is None else data[y]
        self._keep("plot", _Showing(data, partial(str, options.get("label") or options.get("title") or "")))

    def _watch_matplotlib(self, module: Any) -> None:
        _watch(module.Axes, "plot", self._plotted_by_matplotlib, _DRAWING_LIBRARIES)

    def _plotted_by_matplotlib(self, axes: Any, *arguments: Any, **options: Any) -> None:
        if _draws_only_markers(arguments, options):
            return
        if (table := options.get("data")) is not None:
            arguments = tuple(table[name] for name in arguments if name in table)
        values = [argument for argument in arguments if not isinstance(argument, str)]
        pairs = zip(values[::2], values[1::2], strict=False) if len(values) > 1 else [(None, *values)]
        for number, (dates, data) in enumerate(pairs, len(axes.lines)):
            if isinstance(dates, np.ndarray) and dates.dtype.kind == "f":
                dates = None
            find_label = partial(_legend_entry, axes, number, options.get("label"))
            self._keep("plot", _Showing(data, find_label, dates))

    def _watch_plotly(self, module: Any) -> None:
        """Keep each figure as it is made, since its traces are added in many ways."""

        def keep_figure(figure: Any, *_: Any, **__: Any) -> None:
            self._plotly_figures.append(
                (Reference("plot", location=calling_location(sys._getframe())), figure)
            )

        _watch(module.BaseFigure, "__init__", keep_figure, ("plotly", "backcheck"))

    def _watch_polars(self, polars: Any) -> None:
        for writer in _POLARS_WRITERS:
            _watch(polars.DataFrame, writer, self._written)

    def _written(self, data: Any, *_: Any, **__: Any) -> None:
        if len(data) <= _MAX_PRINTED_ROWS and own_times(self._variables.searcher.converted(data)) is None:
            display(data)
        else:
            self._keep("file", _Showing(data))


def display(*values: Any, **_: Any) -> None:
    """Print values as a notebook shows them: a small table has all its columns, side by side."""
    for value in values:
        if type(value).__name__ == "Styler":
            value = value.data
        is_small_table = isinstance(value, pd.DataFrame) and max(value.shape) <= _MAX_PRINTED_ROWS
        builtins.print(value.to_string() if is_small_table else value)


def _print_json(value: Any, *_: Any, **__: Any) -> None:
    if len(text := json.dumps(value, indent=1, default=str, ensure_ascii=False)) <= _MAX_PRINTED_JSON:
        builtins.print(text)


def _draws_only_markers(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Return whether a plot has no line, as one that marks the purchases on another curve."""
    style = options.get("linestyle", options.get("ls"))
    has_marker_format = any(isinstance(text, str) and _MARKER_FORMAT.fullmatch(text) for text in arguments)
    is_hidden = style in ("", " ", "None", "none") or options.get("linewidth", options.get("lw")) == 0
    return is_hidden or (has_marker_format and style is None)


def _legend_entry(axes: Any, line_number: int, label: object) -> object:
    """Return a line's own label, or else its place in the legend, or else the chart's title."""
    entries = axes.get_legend().get_texts() if axes.get_legend() else []
    if not label and len(entries) == len(axes.lines) > line_number:
        return entries[line_number].get_text()
    return label or axes.get_title()


def _watch(
    owner: Any, name: str, watcher: Callable[..., None], through: tuple[str, ...] = ("backcheck",)
) -> None:
    """Call `watcher` before each call of `owner.name` that the script makes.

    The script may make the call itself, or by way of the packages in `through`.
    """
    unpatched = getattr(owner, name)

    @wraps(unpatched)
    def call(*arguments: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        while caller.f_back and str(caller.f_globals.get("__name__")).partition(".")[0] in through:
            caller = caller.f_back
        if audited_file(caller) is not None:
            with suppress(Exception):  # The library gives its own error for arguments that make no sense.
                watcher(*arguments, **options)
        return unpatched(*arguments, **options)

    setattr(owner, name, call)
