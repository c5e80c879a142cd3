"""Caps the tokens that a run may use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from backcheck.errors import UnscoredError


class TokenBudget:
    """Refuses new calls to a model once `spent` tokens reach `limit`.

    Near the limit, calls go one at a time.
    """

    def __init__(self, limit: int | None = None) -> None:
        self.spent = 0
        self._limit = limit
        self._reserved = 0  # The estimated tokens of the calls that are under way.
        self._call_ended: anyio.Event | None = None

    @asynccontextmanager
    async def reserve(self, estimate: int) -> AsyncIterator[None]:
        """Reserve `estimate` tokens for one call.

        If the calls in progress might use up the remaining budget, first wait for one of them to end.
        Raises `UnscoredError`, which leaves the item ungraded, if the budget is spent.
        """
        while self._limit is not None and self._reserved and self.spent + self._reserved >= self._limit:
            self._call_ended = self._call_ended or anyio.Event()
            await self._call_ended.wait()
        if self._limit is not None and self.spent >= self._limit:
            raise UnscoredError(f"the budget of {self._limit:,} tokens is spent")
        self._reserved += estimate
        try:
            yield
        finally:
            self._reserved -= estimate
            if self._call_ended:
                self._call_ended.set()
                self._call_ended = None
