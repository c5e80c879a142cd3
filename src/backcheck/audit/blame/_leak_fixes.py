"""Proposes edits that may remove look-ahead, which is a value for an early bar that is made from later bars.

Each rule undoes one kind of leak. It takes a statement, and yields the splices for every place in that
statement that has the leak. If no rule helps, the statement's whole value is delayed.
"""

import ast
from collections.abc import Iterator

from backcheck.audit._editing import Splice, renamed, replaced, with_call, with_keyword, wrapped
from backcheck.audit.blame import _syntax as syntax
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._leaks import is_forward_by_design
from backcheck.audit.blame._rewrites import Rewrite, delays
from backcheck.audit.blame._trades import position_products

# The arguments that make a call look forward, each with the value that makes it look back.
_CAUSAL_ARGUMENTS = {
    ("center", "True"): "False",
    ("method", "'bfill'"): "'ffill'",
    ("method", "'backfill'"): "'ffill'",
    ("method", "'nearest'"): "'ffill'",
    ("strategy", "'backward'"): "'forward'",
    ("direction", "'forward'"): "'backward'",
    ("direction", "'nearest'"): "'backward'",
    ("shuffle", "True"): "False",
    ("lookahead", "True"): "False",
}
_CAUSAL_METHODS = {"bfill": "ffill", "backfill": "ffill", "backward_fill": "forward_fill"}
# The centred filters of SciPy, each with the keywords for its width, which is its second argument.
_CENTRED_FILTERS = {"savgol_filter", "medfilt", "uniform_filter1d", "median_filter", "wiener"}
_WIDTH_KEYWORDS = ("window_length", "kernel_size", "size", "mysize")
_CAUSAL_FILTERS = {"filtfilt": "lfilter", "sosfiltfilt": "sosfilt"}
# pandas labels these periods by their last day, and all others by their first.
_RULES_LABELLED_AT_END = ("W", "M", "ME", "Q", "QE", "Y", "YE", "A", "BM", "BME", "BQ", "BQE")
_LINES = ("open", "high", "low", "close", "volume")


def fix_leak(flow: Flow, blamed: Statement, cause: str) -> Iterator[Rewrite]:
    """Yield edits of the blamed statement, and then of the statements that it depends on."""
    if cause == "time_zone":  # The position needs one more bar of delay than it has.
        for statement, position in position_products(flow, set(), includes_lagged=True):
            yield from (
                Rewrite(statement, splices) for splices in delays(flow, statement, position, fill="0")
            )
        return
    dependencies = flow.with_dependencies([blamed])
    inputs = [statement for statement in reversed(flow.relevant) if statement in dependencies - {blamed}]
    if fits := syntax.calls(blamed, {"fit"}):
        horizon = _horizon(inputs)
        if horizon and blamed.parent:
            yield Rewrite(blamed, _purge_training_rows(fits[0], horizon))
    elif not is_forward_by_design(flow, blamed):
        yield from _apply_rules(flow, blamed)
    for statement in inputs:
        # An input may honestly hold a statistic of a training period, so only the plainer leaks are undone.
        if not is_forward_by_design(flow, statement):
            splices = [*_causal_arguments(flow, statement), *_labels_at_period_end(flow, statement)]
            yield Rewrite(statement, splices, is_guess=True)
    for _, method in syntax.method_calls(blamed, {"reindex", "reindex_like", "asfreq"}):
        yield Rewrite(blamed, with_call(method.value, ".shift(1)"), is_guess=True)
    value, horizon = syntax.assigned_value(blamed), _horizon([blamed, *inputs])
    if value and horizon and not (fits or is_forward_by_design(flow, blamed)):
        yield from (
            Rewrite(blamed, splices, is_guess=True) for splices in delays(flow, blamed, value, horizon)
        )


def _apply_rules(flow: Flow, statement: Statement) -> Iterator[Rewrite]:
    """Yield the edit that undoes every leak in the statement, and then each rule's edit alone."""
    edits = [splices for rule in _RULES if (splices := list(rule(flow, statement)))]
    yield Rewrite(statement, [splice for splices in edits for splice in splices])
    yield from (Rewrite(statement, splices) for splices in edits)


def _horizon(statements: list[Statement]) -> str | None:
    """Return the source of the number of bars in the first negative shift of these statements."""
    for statement in statements:
        for call in syntax.calls(statement, {"shift", "pct_change", "diff"}):
            if bars := syntax.negated(syntax.argument(call, 0, "periods", "n")):
                return (
                    ast.unparse(bars)
                    if isinstance(bars, ast.Name | ast.Constant)
                    else f"({ast.unparse(bars)})"
                )
    return None


def _purge_training_rows(fit: ast.Call, horizon: str) -> list[Splice]:
    """Drop the last training rows, whose labels reach into the period that the model then predicts."""
    return [splice for rows in fit.args[:2] for splice in with_call(rows, f"[:-{horizon}]")]


def _causal_arguments(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Make centred windows trail, fill forwards and not backwards, and split without shuffling."""
    for node in statement.nodes():
        if isinstance(node, ast.keyword) and (
            value := _CAUSAL_ARGUMENTS.get((node.arg or "", ast.unparse(node.value)))
        ):
            yield from replaced(node.value, value)
    for _, method in syntax.method_calls(statement, _CAUSAL_METHODS):
        yield from renamed(method, _CAUSAL_METHODS[method.attr])
    for call, method in syntax.method_calls(statement, {"interpolate"}):
        [name], [whole] = renamed(method, ""), replaced(call, "")
        yield Splice(name.start, whole.end, "forward_fill()" if syntax.uses_polars(statement) else "ffill()")
    for call in syntax.calls(statement, {"train_test_split"}):
        if all(keyword.arg != "shuffle" for keyword in call.keywords):
            yield from with_keyword(call, "shuffle", "False")


def _labels_at_period_end(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Date each resampled period by its end, when its last price is known."""
    for call in syntax.calls(statement, {"resample", "Grouper", "group_by_dynamic"}):
        rule = syntax.argument(call, 0, "rule", "freq")
        unit = (
            str(rule.value).lstrip("0123456789").partition("-")[0] if isinstance(rule, ast.Constant) else ""
        )
        has_label = any(keyword.arg == "label" for keyword in call.keywords)
        if rule and (has_label or unit not in _RULES_LABELLED_AT_END):
            yield from with_keyword(call, "label", "'right'")


def _no_negative_shifts(flow: Flow, statement: Statement) -> Iterator[Splice]:
    for call, method in syntax.method_calls(statement, {"shift", "pct_change", "diff"}):
        periods = syntax.argument(call, 0, "periods", "n")
        if not (periods and (bars := syntax.negated(periods))):
            continue
        if change := _change_between(statement, call, method.value):
            # With no shift, `close.shift(-1) > close` would compare a bar with itself.
            fill = ", fill_value=False" if isinstance(change, ast.Compare) else ""
            yield from with_call(change, f".shift({ast.unparse(bars)}{fill})")
        elif method.attr == "shift":
            yield from replaced(periods, "0")
        else:
            yield from with_call(call, f".shift({ast.unparse(bars)})")
    for call in syntax.calls(statement, {"roll"}):
        if (periods := syntax.argument(call, 1, "shift")) and syntax.negated(periods):
            yield from replaced(periods, "0")


def _change_between(statement: Statement, shift: ast.Call, series: ast.expr) -> ast.expr | None:
    """Return the smallest operation that holds both a shifted series and the same series unshifted."""
    source = ast.dump(series)
    for operation in reversed(list(statement.nodes())):
        if not isinstance(operation, ast.BinOp | ast.Compare):
            continue
        inner = list(ast.walk(operation))
        if shift in inner and sum(ast.dump(node) == source for node in inner) > 1:
            return operation
    return None


def _no_later_rows(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Move a loop's reads back, so that `close[i + 1] > close[i]` becomes `close[i] > close[i - 1]`."""
    variables = syntax.loop_counters(statement)

    def offset(row: ast.expr | None) -> str | None:
        """Return the source of `k` in a row `i + k`."""
        variable, plus, rest = ast.unparse(row).partition(" + ") if row else ("", "", "")
        return rest if plus and variable in variables else None

    reads = [(node, row) for node in statement.nodes() if (row := syntax.row_index(node))]
    ahead = {
        ast.dump(node.value): bars
        for node, row in reads
        if isinstance(node, ast.Subscript) and (bars := offset(row))
    }
    for node, row in reads:
        assert isinstance(node, ast.Subscript)
        if isinstance(row, ast.Slice) and row.upper and offset(row.upper) not in (None, "1"):
            bars = f"({offset(row.upper)})"
            for bound in filter(None, (row.lower, row.upper)):
                yield from wrapped(bound, "max(", f" - {bars} + 1, 0)")
        elif isinstance(row, ast.BinOp) and offset(row):
            yield from replaced(row, ast.unparse(row).partition(" + ")[0])
        elif isinstance(row, ast.Name) and row.id in variables and ast.dump(node.value) in ahead:
            yield from wrapped(row, "max(", f" - ({ahead[ast.dump(node.value)]}), 0)")


def _no_later_lines(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Move Backtrader's reads back, so that `close[1] > close[0]` becomes `close[0] > close[-1]`."""
    reads = [
        (row, row.value)
        for node in statement.nodes()
        if isinstance(row := syntax.row_index(node), ast.Constant) and isinstance(row.value, int)
        if any(line in ast.unparse(node) for line in _LINES)
    ]
    if statement.function and (ahead := max((bar for _, bar in reads), default=0)):
        for row, bar in reads:
            yield from replaced(row, str(bar - ahead))


def _expanding_statistics(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Compute each statistic of the whole sample from the earlier bars alone.

    The bar itself is left out too, since a statistic may scale a position that earns this very bar.
    """
    for call, method in syntax.whole_sample_methods(statement):
        if syntax.uses_polars(statement):
            yield from renamed(method, f"cumulative_eval(pl.element().{method.attr}")
            yield from wrapped(call, "", ").shift(1)")
        else:
            yield from renamed(method, f"expanding().{method.attr}") + wrapped(call, "", ".shift(1)")
    for call, method in syntax.method_calls(statement, {"rank"}):
        if not (syntax.window_of(method.value) or syntax.is_across_columns(call)):
            yield from renamed(method, "expanding().rank")
    for call, _ in syntax.method_calls(statement, {"transform"}):
        name = getattr(syntax.argument(call, 0), "value", None)
        if name in syntax.STATISTICS or name == "last":  # The last value so far is the bar's own.
            so_far = "group" if name == "last" else f"group.expanding().{name}()"
            yield from replaced(call.args[0], f"lambda group: {so_far}")
    pandas = syntax.library_name(flow, statement.file, "pandas")
    for call in syntax.whole_sample_functions(statement):
        name, level = syntax.NUMPY_STATISTICS[syntax.called_name(call)], syntax.argument(call, 1, "q")
        reduction = f"{name}()"
        if level and name in ("percentile", "quantile"):
            reduction = f"quantile(({ast.unparse(level)}) / {100 if name == 'percentile' else 1})"
        series = f"{pandas}.Series({ast.unparse(call.args[0])})"
        yield from replaced(call, f"{series}.expanding().{reduction}.shift(1).to_numpy()")


def _trailing_filters(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Delay a centred filter by half of its width, and run a two-way filter forwards only."""
    pandas = syntax.library_name(flow, statement.file, "pandas")
    for call in syntax.calls(statement, {*_CENTRED_FILTERS, "convolve", "gaussian_filter1d", "gradient"}):
        name, width = syntax.called_name(call), syntax.argument(call, 1, "sigma", *_WIDTH_KEYWORDS)
        if name == "gradient":
            reach = "1"
        elif width is None or (name == "convolve" and "'same'" not in ast.unparse(call)):
            continue
        else:
            # SciPy cuts a Gaussian filter off at four standard deviations.
            formats = {"convolve": "len({}) // 2", "gaussian_filter1d": "int(4 * ({}) + 0.5)"}
            reach = formats.get(name, "({}) // 2").format(ast.unparse(width))
        # Near the first bar a filter reaches twice as far, to fill its window.
        delay = f").shift({reach}).mask(lambda line: line.index < 2 * ({reach})).to_numpy()"
        yield from wrapped(call, f"{pandas}.Series(", delay)
    for call in syntax.calls(statement, _CAUSAL_FILTERS):
        yield from replaced(
            call.func, f"__import__('scipy').signal.{_CAUSAL_FILTERS[syntax.called_name(call)]}"
        )


_RULES = (
    _causal_arguments,
    _labels_at_period_end,
    _no_negative_shifts,
    _no_later_rows,
    _no_later_lines,
    _expanding_statistics,
    _trailing_filters,
)
