"""Defines a public price service: its hosts, the paths that may be asked, and how `--data` answers them."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol, TypeAlias

import pandas as pd

from backcheck.engine.http._errors import RefusedError
from backcheck.engine.http._request import Request
from backcheck.guest.http import Response
from backcheck.market import Timeframe

SYMBOL = r"(?P<symbol>[A-Za-z0-9^][A-Za-z0-9^=.&_-]*)"
"""The pattern of a symbol in a path. It cannot spell `..`, so it cannot lead to another path."""


class Bar(NamedTuple):
    """One bar, with the prices of the current run."""

    time: int
    """Its opening, in seconds since 1970. A bar of a day or longer opens at midnight UTC."""
    local_time: datetime
    """The same on the exchange's clock."""
    open: float
    high: float
    low: float
    close: float
    volume: float
    adj_close: float
    dividend: float
    split: float
    """The shares after a split for each share before it, or 0."""

    @property
    def prices(self) -> tuple[float, float, float, float]:
        return self.open, self.high, self.low, self.close

    def label(self, timeframe: Timeframe) -> str:
        """Return the bar's date on the exchange's clock, with its time if it is intraday."""
        return str(self.local_time if timeframe.is_intraday else self.local_time.date())


class Pair(NamedTuple):
    """A market on a crypto exchange, such as BTC for USDT."""

    base: str
    quote: str


class Quotes(Protocol):
    """The prices in `--data`, as one run is to see them."""

    def bars(
        self,
        symbol: str | Pair,
        timeframe: Timeframe,
        start: float | None = None,
        end: float | None = None,
        *,
        first: int | None = None,
        last: int | None = None,
    ) -> list[Bar]:
        """Return the bars that open from `start` to `end`, or only the `first` or the `last` of them.

        Both times are inclusive, and in seconds since 1970. The oldest bar comes first.
        """

    def zone(self, symbol: str, timeframe: Timeframe) -> str:
        """Return the time zone of a symbol's exchange."""

    def pairs(self) -> list[Pair]:
        """Return the markets that an exchange should list."""


@dataclass(frozen=True)
class Call:
    """A request to a service. `values` holds its query, and the named groups of its path's pattern."""

    values: Mapping[str, str]
    quotes: Quotes

    def __getitem__(self, name: str) -> str:
        return self.values[name]

    def get(self, name: str, default: str = "") -> str:
        return self.values.get(name) or default

    def count(self, name: str, default: int, most: int) -> int:
        """Return the size of a page, within the service's own limit."""
        return max(1, min(int(self.get(name, str(default))), most))

    def epoch(self, name: str, per_second: int = 1) -> float | None:
        """Return a time that is given as a number, in seconds since 1970."""
        return float(text) / per_second if (text := self.get(name)) else None

    def date(self, name: str) -> float | None:
        """Return a time that is written out, in seconds since 1970. Without an offset it is in UTC."""
        return pd.Timestamp(text).timestamp() if (text := self.get(name)) else None


Handler: TypeAlias = Callable[[Call], "Response | DataFile"]


class DataFile(NamedTuple):
    """An answer that is a file of `--data`, as it is."""

    name: str


@dataclass(frozen=True)
class Service:
    """A public service that gives prices, and needs no `--allow-host`."""

    name: str
    hosts: tuple[str, ...]
    routes: Mapping[str, Handler | None]
    """A pattern for each path that may be asked, with its answer from `--data`, or None if it has none.

    No path that concerns an account or an order is here.
    """
    stubs: Mapping[str, object] = field(default_factory=dict)
    """Paths of an account, each with an empty answer. They are never asked of the service.

    ccxt asks for them as it loads its markets, if it has an API key. No backtest needs their content.
    """
    is_always_local: bool = False
    """True if the service is answered by Backcheck even without `--data`."""

    def route(self, request: Request) -> tuple[Handler | None, dict[str, str]]:
        """Return a request's handler and its values. Raise `RefusedError` if its path may not be asked."""
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, request.url.path):
                in_path = {name: value for name, value in match.groupdict().items() if value}
                return handler, dict(request.url.params) | in_path
        raise RefusedError(
            f"A request to {request.shown} was refused. Only the paths of {self.name} that give prices "
            "are ever asked, even with --allow-host, so that no account can be reached."
        )


def json_response(content: object, *headers: tuple[str, str]) -> Response:
    body = json.dumps(content, separators=(",", ":")).encode()
    return Response(200, (("Content-Type", "application/json"), *headers), body)


def text_response(text: str, content_type: str = "text/plain") -> Response:
    return Response(200, (("Content-Type", content_type),), text.encode())


def csv_response(header: Sequence[str], rows: Iterable[Iterable[object]], separator: str = ",") -> Response:
    lines = [separator.join(map(str, row)) + "\n" for row in (header, *rows)]
    return text_response("".join(lines), "text/csv")


def as_text(*numbers: float) -> list[str]:
    """Return numbers as the strings in which exchanges send them. No digit is lost."""
    return list(map(repr, numbers))
