"""Passes a script's HTTP requests to the host, and gives its client libraries the answers."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from backcheck.guest.http import Answer, Response, patch_clients, patch_event_loop
from backcheck.guest.script.job import Requests
from backcheck.guest.sources._inputs import render_file
from backcheck.guest.tickers import record_window


class Web:
    """The network as one run of a script sees it."""

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._counts: Counter[str] = Counter()

    def install(self) -> None:
        patch_clients(self.exchange)
        patch_event_loop()

    def exchange(self, method: str, url: str, headers: Iterable[tuple[str, str]], has_body: bool) -> Response:
        """Return the response to a request, or raise `ConnectionRefusedError` with the host's reason."""
        self._counts[url] += 1
        question = json.dumps([method, url, list(headers), has_body, self._counts[url]], default=str)
        answer: Answer = self._requests.ask_altered("http", question)
        for remark in answer.remarks:
            self._requests.remark(remark)
        if answer.response is None:
            raise ConnectionRefusedError(answer.remarks[0])
        for key, window in answer.windows.items():
            self._requests.ticker(key)
            record_window(self._requests, key, window)
        if answer.table:
            return replace(answer.response, body=render_file(answer.table, self._requests))
        return answer.response
