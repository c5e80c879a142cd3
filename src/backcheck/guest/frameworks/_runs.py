"""The backtests that a script has run."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from backcheck.guest.loading import strategy_line
from backcheck.guest.script._series import Series

_MOST_RUNS = 500


@dataclass
class Trading:
    """Rows of `Order` and of `Execution`, as `HarnessReport` has them. A bar is a row of the equity curve."""

    orders: list[tuple[Any, ...]] = field(default_factory=list)
    fills: list[tuple[Any, ...]] = field(default_factory=list)
    rejections: int = 0
    has_broker: bool = True
    """Whether the framework, and not the script, decides at what price an order fills."""

    def report(self) -> dict[str, Any]:
        return {"trading": vars(self)}


class Runs:
    def __init__(self) -> None:
        self._runs: deque[tuple[int, int | None, object, Callable[[], Iterator[Series]]]] = deque(
            maxlen=_MOST_RUNS
        )
        self._count = 0

    def add(self, series: Callable[[], Iterator[Series]], owner: object = None) -> None:
        """`series` gives its equity curves, if they are asked for. `owner` is what the script knows it by."""
        self._count += 1
        self._runs.append((self._count, calling_line(), owner, series))

    def series(self, wanted: str | None) -> Iterator[Series]:
        for number, line, _, series in reversed(list(self._runs)):
            name = f"run {number}"
            if wanted is None or wanted.split(" of ")[0] == name:
                for each in series():
                    yield replace(each, name=f"{name} of {each.framework}{each.name}", line=line)

    def series_of(self, value: object) -> Iterator[Series]:
        for number, _, owner, _ in list(self._runs):
            if owner is value and value is not None:
                yield from self.series(f"run {number}")


def calling_line() -> int | None:
    return strategy_line(sys._getframe())


def after(owner: Any, method: str) -> Callable[[Callable[..., None]], None]:
    """Has the decorated function called after each call of the method, with its result and its arguments."""

    def attach(watcher: Callable[..., None]) -> None:
        stock = getattr(owner, method)

        @wraps(stock)
        def call(*arguments: Any, **options: Any) -> Any:
            result = stock(*arguments, **options)
            watcher(result, *arguments, **options)
            return result

        setattr(owner, method, call)

    return attach
