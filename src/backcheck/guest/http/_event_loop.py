"""Lets asyncio's event loop run without sockets, so that asynchronous HTTP clients work in the sandbox.

The loop normally waits with epoll, and other threads wake it through a pair of sockets. Here it waits for a
`threading.Event`, which those threads set.
"""

import selectors
import threading
from typing import Any

from backcheck.guest.importing import after_import


class _EventSelector(selectors.SelectSelector):
    def __init__(self) -> None:
        super().__init__()
        self.woken = threading.Event()

    def select(self, timeout: float | None = None) -> list[Any]:
        self.woken.wait(timeout)
        self.woken.clear()
        return []


def patch_event_loop() -> None:
    after_import("asyncio.selector_events", _patch)


def _patch(module: Any) -> None:
    loop_class = module.BaseSelectorEventLoop
    initialise = loop_class.__init__

    def wake(loop: Any) -> None:
        if loop._selector:  # A closed loop has none.
            loop._selector.woken.set()

    loop_class.__init__ = lambda loop, selector=None: initialise(loop, _EventSelector())
    loop_class._make_self_pipe = loop_class._close_self_pipe = lambda loop: None
    loop_class._write_to_self = wake
