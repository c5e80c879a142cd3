"""Defines `Web`, the host's side of one script's HTTP."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from backcheck.engine._serving import Serving
from backcheck.guest.http import Answer
from backcheck.market import Market, Panel

if TYPE_CHECKING:
    from backcheck.engine.http._responder import Responder

_MAX_REFUSALS_SHOWN = 3


class Web:
    """Passes a script's requests to a `Responder`, and keeps the reasons for refusals.

    Most scripts make no request, and httpx is slow to import, so the responder is made on demand.
    `code` is the text of the script.
    """

    def __init__(self, serving: Serving, market: Market, code: str, allowed_hosts: Sequence[str]) -> None:
        self._settings = serving, market, code, allowed_hosts
        # Making it now reports a mistake in --allow-host before the script runs.
        self._responder = self._new_responder() if allowed_hosts else None
        self._is_closed = False
        self.refusals: dict[str, None] = {}
        """The reasons for the first few requests of the first run that were not answered."""

    def answer(self, question: str, panel: Panel | None) -> Answer:
        """Return the answer to a request. See `Responder.answer`."""
        self._responder = self._responder or self._new_responder()
        if self._is_closed:
            self._responder.close()
        answer = self._responder.answer(question, panel)
        if answer.response is None and not self._is_closed and len(self.refusals) < _MAX_REFUSALS_SHOWN:
            self.refusals[answer.remarks[0]] = None
        return answer

    def close(self) -> None:
        """Send nothing from now on. Call this once the first run is over."""
        self._is_closed = True
        if self._responder:
            self._responder.close()

    def _new_responder(self) -> "Responder":
        from backcheck.engine.http._responder import Responder

        return Responder(*self._settings)
