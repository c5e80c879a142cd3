"""Keeps the runs (backtests) that a script has made in a framework such as Backtrader.

Their orders and fills are reported to the host, the Backcheck process outside the sandbox.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple

from backcheck.guest.location import MAIN_FILE, Location, calling_location
from backcheck.guest.script._series import Series
from backcheck.guest.script.reference import Framework, Reference

_MAX_RUNS = 500  # Bounds memory in a parameter search. The latest runs are kept.


@dataclass
class Trading:
    """The orders and fills of one run. A `bar` is the index of a row of the run's equity curve."""

    orders: list[tuple[Any, ...]] = field(default_factory=list)
    fills: list[tuple[Any, ...]] = field(default_factory=list)
    rejections: int = 0
    """How many orders the broker rejected for lack of cash."""
    has_broker: bool = True
    """True if the framework, and not the script, decides at what price an order fills."""

    def add_order(
        self, bar: int, symbol: str, kind: str, size: float, price: float, location: Location | None = None
    ) -> None:
        """Record an order, as a tuple of the fields of the host's `Order`."""
        file, line = location or (MAIN_FILE, None)
        self.orders.append((bar, symbol, kind, float(size), float(price), line, file))

    def add_fill(
        self,
        bar: int,
        symbol: str,
        kind: str,
        size: float,
        price: float,
        *,
        placed: int,
        fee: float,
        open_high_low: tuple[float, float, float] = (0, 0, 0),
        location: Location | None = None,
    ) -> None:
        """Record a fill, as a tuple of the fields of the host's `Execution`.

        `placed` is the index of the bar on which the order was placed.
        """
        file, line = location or (MAIN_FILE, None)
        prices = map(float, open_high_low)
        self.fills.append(
            (bar, symbol, kind, float(size), float(price), line, placed, *prices, file, float(fee))
        )

    def report(self) -> dict[str, Any]:
        return {"trading": vars(self)}


@dataclass
class CashWatch:
    """Detects deposits and withdrawals: changes that the script makes to the broker's cash between bars."""

    start: float | None = None
    """The cash before the first bar."""
    payments: dict[int, float] = field(default_factory=dict)
    """The net amount paid in before each row of the equity curve."""
    cash: float = 0
    """The cash just after the broker processed the latest bar."""

    def before_bar(self, row: int, cash: float, queued: float = 0) -> None:
        """Record any deposit or withdrawal since the previous bar.

        `cash` is the broker's balance before it processes this bar. `queued` is a deposit that the script has
        made but that the broker has yet to add to the balance.
        """
        if self.start is None:
            self.start = self.cash = cash
        if amount := cash - self.cash + queued:
            self.payments[row] = self.payments.get(row, 0) + amount


class _Run(NamedTuple):
    reference: Reference
    owner: object
    """The script's handle on the run, such as its Cerebro or Portfolio."""
    series: Callable[[Reference], Iterator[Series]]


class Runs:
    """The latest backtests of all frameworks, numbered in the order in which they ended.

    `after_run` is called each time that a backtest has been recorded.
    """

    def __init__(self, after_run: Callable[[Reference], None]) -> None:
        self._after_run = after_run
        self._runs: deque[_Run] = deque(maxlen=_MAX_RUNS)
        self._count = 0

    def add(
        self, framework: Framework, series: Callable[[Reference], Iterator[Series]], owner: object
    ) -> None:
        """Record a run.

        `series` builds its equity curves on demand. `owner` is the object through which the script refers to
        the run, such as its Cerebro or Portfolio.
        """
        self._count += 1
        reference = Reference("run", location=script_location(), occurrence=self._count, framework=framework)
        self._runs.append(_Run(reference, owner, series))
        self._after_run(reference)

    def series(self, number: int | None = None) -> Iterator[Series]:
        """Yield the equity curves of one run, or of all runs with the latest first."""
        for run in reversed(list(self._runs)):
            if number in (None, run.reference.occurrence):
                yield from run.series(run.reference)

    def series_of(self, value: object) -> Iterator[Series]:
        """Yield the equity curves of the runs whose owner is `value`."""
        for run in list(self._runs):
            if run.owner is value:
                yield from run.series(run.reference)


def script_location() -> Location | None:
    """Return the location in the script from which the framework was called."""
    return calling_location(sys._getframe())


def after(owner: Any, method: str) -> Callable[[Callable[..., None]], None]:
    """Return a decorator that has its function called after each call of `owner.method`.

    The function receives the method's result, followed by the method's arguments.
    """

    def attach_watcher(watcher: Callable[..., None]) -> None:
        unpatched = getattr(owner, method)

        @wraps(unpatched)
        def call(*arguments: Any, **options: Any) -> Any:
            result = unpatched(*arguments, **options)
            watcher(result, *arguments, **options)
            return result

        setattr(owner, method, call)

    return attach_watcher


def before(owner: Any, method: str) -> Callable[[Callable[..., None]], None]:
    """Return a decorator that has its function called before each call of `owner.method`.

    The function receives the method's arguments.
    """

    def attach_watcher(watcher: Callable[..., None]) -> None:
        unpatched = getattr(owner, method)

        @wraps(unpatched)
        def call(*arguments: Any, **options: Any) -> Any:
            watcher(*arguments, **options)
            return unpatched(*arguments, **options)

        setattr(owner, method, call)

    return attach_watcher
