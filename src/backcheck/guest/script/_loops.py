"""Rebuilds an equity curve for a script that stores none, by recording how its variables change in loops.

A history is the sequence of values that one variable had after each iteration. A pass is one execution of a
whole loop, from its first iteration to its last. An account is a pair of histories, of which one behaves like
cash and the other like a number of shares. The account's value is `cash + shares * close`.
"""

import ast
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import permutations
from types import FrameType
from typing import Any, TypeAlias

import numpy as np

from backcheck.guest.location import Location
from backcheck.guest.notes import hook_statement, numba_functions
from backcheck.guest.script._dates import Times
from backcheck.guest.script._loop_dates import LoopDates, bar_label
from backcheck.guest.script._searching import Searcher
from backcheck.guest.script._series import Series
from backcheck.guest.script._state import Key, StateReader, is_in_dict, path_of
from backcheck.guest.script.job import Floats
from backcheck.guest.script.reference import Reference

LOOPS = "__backcheck_loops__"
"""The name by which instrumented code reaches its `Loops`."""

_MIN_ITERATIONS = 8  # A shorter loop is over tickers or parameters, not over bars.
_MAX_PASSES = 300  # Bounds memory in a parameter search.
# A loop that starts this often, and has few iterations each time, runs over the positions or assets of one
# bar. To follow it would take longer than the script itself.
_MANY_STARTS, _FEW_ITERATIONS = 100, 30
_MAX_HISTORIES = 300  # Per pass. A dict that is keyed by date or by order gives new keys without end.
_MAX_PRINTS_AFTER_LOOP = 20  # A sale after a loop is followed by a print, and this many are watched for it.
# In a trade, cash and shares move in opposite directions, and the ratio of the moves is about the price.
# These tolerances allow for costs and slippage.
_MAX_SAME_DIRECTION_FRACTION = 0.1
_MAX_PRICE_ERROR = 0.05
# A position may count lots, or be a flag for a fixed number of shares. That needs more trades to be believed.
_MIN_TRADES_IN_LOTS = 4
# A script may sell its remaining shares after the loop. Its cash then ends near the account's last value in
# the loop. A sale is assumed if the ratio of the final cash to that value is in this range.
_FINAL_SALE_RATIO_RANGE = (0.5, 2)

_FindTimes: TypeAlias = Callable[[], Times | None]


@dataclass(eq=False)
class _Pass:
    """One execution of a whole loop. Values are recorded at the start of each iteration, and at the end."""

    reference: Reference
    bar_labels: list[Any] = field(default_factory=list)
    """The date or the row number of each iteration."""
    changes: dict[Key, list[tuple[int, float]]] = field(default_factory=dict)
    """For each variable, an (iteration, new value) pair for each change. A list's value is its length."""
    lists: dict[Key, list[Any]] = field(default_factory=dict)
    """Each list that was in scope, since the loop may append its results to a list."""
    frame: Any = None
    """The stack frame that ran the loop, from which the variables' final values are read."""
    settled: dict[Key, Any] = field(default_factory=dict)
    """For each variable that changes soon after the loop, its value when the script next prints."""
    prints_since: int = 0


def _with_loop_hooks(tree: ast.Module, file: str) -> ast.Module:
    """Make each loop report its start, each iteration and its end."""
    skipped = {node for function in numba_functions(tree) for node in ast.walk(function)}
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse"):
            if isinstance(body := getattr(node, name, None), list) and node not in skipped:
                body[:] = [hooked for statement in body for hooked in _with_hooks(statement, file)]
    return tree


def _with_hooks(statement: ast.stmt, file: str) -> list[ast.stmt]:
    if not isinstance(statement, ast.For | ast.While):
        return [statement]
    head = statement.target if isinstance(statement, ast.For) else statement.test
    names = [node.id for node in ast.walk(head) if isinstance(node, ast.Name)]
    where = (file, statement.lineno)
    start, iterate, end = (
        hook_statement(f"{LOOPS}.{call}", statement.lineno)
        for call in (f"start({where})", f"iterate({where}, {names})", f"end({where})")
    )
    statement.body.insert(0, iterate)
    # A loop may also be left by `return` or by an error.
    return [start, ast.copy_location(ast.Try([statement], [], [], [end]), statement)]


class Loops:
    """Records all of a script's loops, or just what is needed for the references in `wanted`.

    `closes` is a function that returns (times, closing prices, is_adjusted) tuples. Each of the script's
    assets has one tuple for its Close and one for its Adj Close.
    """

    def __init__(
        self,
        searcher: Searcher,
        closes: Callable[[], list[tuple[Times, Floats, bool]]],
        wanted: list[Reference],
    ) -> None:
        self._searcher = searcher
        self._closes = closes
        self._only_locations = {reference.location for reference in wanted}
        names = {path[0].text for reference in wanted for path in (reference.path, reference.shares) if path}
        self._state = StateReader(searcher, names or None)
        self._running: dict[tuple[str, int], _Pass] = {}
        self._ended: deque[_Pass] = deque(maxlen=_MAX_PASSES)
        self._start_counts: Counter[tuple[str, int]] = Counter()
        self._iteration_counts: Counter[tuple[str, int]] = Counter()
        self._pass_counts: Counter[tuple[str, int]] = Counter()

    def instrument(self, tree: ast.Module, file: str) -> ast.Module:
        self._state.find_valuations(tree)
        return _with_loop_hooks(tree, file)

    def start(self, where: tuple[str, int]) -> None:
        starts = self._start_counts[where]
        if starts >= _MANY_STARTS and self._iteration_counts[where] < _FEW_ITERATIONS * starts:
            self._running.pop(where, None)
        elif not self._only_locations or where in self._only_locations:
            if self._ended and self._ended[-1].reference.location == where:
                self._ended[-1].prints_since = _MAX_PRINTS_AFTER_LOOP
            self._start_counts[where] += 1
            function = sys._getframe(1).f_code.co_name.replace("<module>", "")
            self._running[where] = _Pass(Reference("history", function=function, location=Location(*where)))

    def iterate(self, where: tuple[str, int], loop_variables: list[str]) -> None:
        if current := self._running.get(where):
            frame = sys._getframe(1)
            self._iteration_counts[where] += 1
            self._record(current, frame)
            scope = frame.f_locals
            current.bar_labels.append(bar_label([scope.get(name) for name in loop_variables]))

    def end(self, where: tuple[str, int]) -> None:
        current = self._running.pop(where, None)
        if current and len(current.bar_labels) >= _MIN_ITERATIONS:
            current.frame = sys._getframe(1)
            self._record(current, current.frame)
            self._pass_counts[where] += 1
            if self._pass_counts[where] > 1:
                current.reference = current.reference._replace(occurrence=self._pass_counts[where])
            self._ended.append(current)

    def after_row(self) -> None:
        """Keep the variables as a sale after the latest loop left them, before another pass resets them."""
        if not self._ended or (ended := self._ended[-1]).prints_since >= _MAX_PRINTS_AFTER_LOOP:
            return
        ended.prints_since += 1
        for key, value in self._state.read(ended.frame):
            changes = ended.changes.get(key)
            if changes and isinstance(value, float) and value not in (changes[0][1], changes[-1][1]):
                ended.settled.setdefault(key, value)

    def series(self, wanted: Reference | None = None) -> Iterator[Series]:
        """Yield the histories of each loop that has ended, the latest first, or just of the `wanted` pass."""
        for ended in reversed(list(self._ended)):
            place = ended.reference.location, ended.reference.occurrence
            if wanted is None or place == (wanted.location, wanted.occurrence):
                yield from self._histories(ended, wanted)

    def _record(self, current: _Pass, frame: FrameType) -> None:
        iteration = len(current.bar_labels)
        state = dict(self._state.read(frame))
        # A position that has been removed from its dict is a position of 0.
        state.update((key, 0) for key in current.changes.keys() - state.keys() if is_in_dict(key))
        for key, value in state.items():
            if isinstance(value, list):
                current.lists[key] = value
                value = len(value)
            if key not in current.changes:
                if len(current.changes) >= _MAX_HISTORIES:
                    continue
                current.changes[key] = [(0, 0 if is_in_dict(key) else np.nan)] if iteration else []
            changes = current.changes[key]
            if not changes or changes[-1][1] != value:
                changes.append((iteration, value))

    def _histories(self, ended: _Pass, wanted: Reference | None) -> Iterator[Series]:
        dates = LoopDates(ended.bar_labels, self._searcher)
        numbers = [changes for key, changes in ended.changes.items() if key not in ended.lists]
        # A later run records too few variables to find the alignment again.
        alignment = wanted.alignment if wanted else dates.find_alignment(numbers, self._closes)
        loop = ended.reference._replace(alignment=alignment)
        find_times = cache(partial(dates.times, alignment))
        final_values = self._final_values(ended)
        histories = {}
        for key, changes in ended.changes.items():
            iterations, values = np.array(changes, float).T
            if len(changes) < 2:
                continue
            history = values[
                np.searchsorted(iterations, np.arange(1, len(ended.bar_labels) + 1), "right") - 1
            ]
            reference = loop._replace(path=path_of(key))
            if key in ended.lists:
                lengths = np.nan_to_num(np.append(values[0], history))
                yield from self._series_in_list(reference, ended.lists[key], lengths, find_times)
                if (np.diff(lengths) < 0).any():  # A list of open positions counts the lots that are held.
                    histories[key] = lengths[1:]
                continue
            if not np.isnan(values[0]):
                histories[key] = history
            yield Series(reference, _with_final_sale(history, final_values.get(key)), find_times)
        for cash, shares, is_adjusted, values in self._accounts(histories, find_times):
            reference = loop._replace(
                kind="account", path=path_of(cash), shares=path_of(shares), is_adjusted=is_adjusted
            )
            yield Series(reference, _with_final_sale(values, final_values.get(cash)), find_times)
            yield Series(reference._replace(is_unsold=True), values, find_times)

    def _final_values(self, ended: _Pass) -> dict[Key, Any]:
        """Return the variables as the script left them after a pass, and not as a later pass did."""
        values = dict(self._state.read(ended.frame))
        assert ended.reference.location
        if (ended.reference.occurrence or 1) == self._pass_counts[ended.reference.location]:
            later_passes = list(self._ended)[self._ended.index(ended) + 1 :]
            reused = {
                key for later in later_passes for key, changes in later.changes.items() if len(changes) > 1
            }
            return values | {key: value for key, value in ended.settled.items() if key in reused}
        # Only a function's own numbers are safe from its later calls.
        passes = [rival for rival in self._ended if rival.reference.location == ended.reference.location]
        is_own_call = sum(rival.frame is ended.frame for rival in passes) == 1
        own_names = ended.frame.f_locals if is_own_call else ()
        own = {key: value for key, value in values.items() if len(key) == 1 and key[0][1] in own_names}
        return ended.settled | own

    def _series_in_list(
        self, reference: Reference, items: list[Any], lengths: Floats, find_times: _FindTimes
    ) -> Iterator[Series]:
        """Yield the series in a list, with each item dated by the iteration that appended it.

        `lengths` has the list's length before the loop and after each iteration.
        """

        def item_times() -> Times | None:
            iterations = np.searchsorted(lengths, np.arange(1, len(items) + 1)) - 1
            # One more item may be the starting capital or a last sale. More come from another loop.
            is_own = lengths[0] <= 1 and len(items) <= lengths[-1] + 1
            times = find_times() if is_own else None
            return None if times is None else times[np.clip(iterations, 0, len(lengths) - 2)]

        for series in self._searcher.series_in(reference, items):
            if len(series.values) == len(items):
                yield Series(series.reference, series.values, item_times)

    def _accounts(
        self, histories: dict[Key, Floats], find_times: _FindTimes
    ) -> Iterator[tuple[Key, Key, bool, Floats]]:
        """Find pairs of variables that behave as cash and shares.

        Yield (cash variable, shares variable, whether the closes are adjusted, the account's values).
        """
        read_closes = cache(self._closes)
        differences = {key: np.diff(values, prepend=values[0]) for key, values in histories.items()}
        for (cash, cash_changes), (shares, share_changes) in permutations(differences.items(), 2):
            is_trade = share_changes != 0
            paid_per_share = -cash_changes[is_trade] / share_changes[is_trade]
            if not is_trade.any() or (paid_per_share <= 0).mean() > _MAX_SAME_DIRECTION_FRACTION:
                continue
            if (loop_times := find_times()) is None:
                return
            fits = []
            for times, closes, is_adjusted in read_closes():
                prices = closes[np.maximum(np.searchsorted(times, loop_times, "right") - 1, 0)]
                if lot := _lot_size(shares_paid_for := paid_per_share / prices[is_trade]):
                    fits.append((np.abs(shares_paid_for / lot - 1).mean(), is_adjusted, lot * prices))
            # Another asset may have about the same prices. A later run takes the first account that it gets.
            for _, is_adjusted, lot_prices in sorted(fits, key=lambda fit: fit[0]):
                yield cash, shares, is_adjusted, histories[cash] + histories[shares] * lot_prices


def _lot_size(shares_paid_for: Floats) -> float | None:
    """Return how many shares one unit of a position is, or None if its trades do not agree on a number."""
    if np.median(np.abs(shares_paid_for - 1)) < _MAX_PRICE_ERROR:
        return 1
    lot = float(f"{np.median(shares_paid_for):.2g}")
    if len(shares_paid_for) < _MIN_TRADES_IN_LOTS or lot < 2 or lot % 1:
        return None
    return lot if np.abs(shares_paid_for / lot - 1).max() < _MAX_PRICE_ERROR else None


def _with_final_sale(values: Floats, final_cash: Any) -> Floats:
    """Replace the last value with `final_cash`, if the script seems to sell its shares after the loop."""
    low, high = _FINAL_SALE_RATIO_RANGE
    is_sale = isinstance(final_cash, float) and values[-1] != 0 and low < final_cash / values[-1] < high
    return np.append(values[:-1], final_cash) if is_sale else values
