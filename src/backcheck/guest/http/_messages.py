"""Defines the HTTP messages that pass between a script's client library and the host."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.client import responses
from typing import TypeAlias

from backcheck.guest.tables import Input


@dataclass(frozen=True)
class Response:
    """A server's answer. Its body is not compressed, and its headers do not give the body's length."""

    status: int
    headers: tuple[tuple[str, str], ...]
    body: bytes

    @property
    def reason(self) -> str:
        return responses.get(self.status, "")


Exchange: TypeAlias = Callable[[str, str, Iterable[tuple[str, str]], bool], Response]
"""Takes a request's method, its URL, its headers and whether it has a body, and returns the response.

It raises `ConnectionRefusedError` if the host does not answer the request.
"""


@dataclass(frozen=True)
class Answer:
    """The host's answer to one request."""

    response: Response | None
    """None if the request is refused. The first remark then says why."""
    remarks: tuple[str, ...] = ()
    table: Input | None = None
    """The response's body, if it is one of the script's inputs. Each run renders it with its own numbers."""
    windows: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each ticker of `--data` in the response, the times of its first and last bar in microseconds."""
