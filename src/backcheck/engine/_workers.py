"""Warm workers of several kinds, since every library that one holds makes each fork slower."""

import os
import re
import threading

from backcheck.errors import SandboxError
from backcheck.sandbox import Limits, Outcome, Sandbox

_STOCK = "backcheck.guest.backtrader.run:run"
_PANDAS = ("pandas", "backcheck.guest.function")
_SCIPY = (*_PANDAS, "scipy.signal", "scipy.stats")
_LIBRARIES = [
    (r"\bsklearn\b", (*_SCIPY, "sklearn.ensemble", "sklearn.linear_model", "sklearn.preprocessing")),
    (r"\bscipy\b", _SCIPY),
    (r"\bpandas\b", _PANDAS),
]


def wants_stock() -> bool:
    return os.environ.get("BACKCHECK_STOCK_BACKTRADER", "0") not in ("", "0")


class Workers:
    """Up to `jobs` runs at once, whatever their kinds. Safe under threads."""

    def __init__(
        self, *, jobs: int, stock: bool, eager: bool, allow_unconfined: bool, python: str | None
    ) -> None:
        self._eager = eager
        # The tuning holds for one release of Backtrader, and another Python may have another.
        self.stock = stock or wants_stock() or python is not None
        self._lightest = Sandbox(
            "backcheck.guest.backtrader.tuned.run:run",
            jobs=jobs,
            allow_unconfined=allow_unconfined,
            python=python,
        )
        self.confined = self._lightest.confined
        self._sandboxes: dict[tuple[str | None, tuple[str, ...]], Sandbox] = {(None, ()): self._lightest}
        self._slots, self._lock = threading.Semaphore(jobs), threading.Lock()

    def run(self, payload: bytes, limits: Limits, *, code: str, needs_pandas: bool, stock: bool) -> Outcome:
        usual = _PANDAS if needs_pandas or stock else ()
        return self.run_handler(_STOCK if stock else None, payload, limits, code=code, usual=usual)

    def run_handler(
        self, handler: str | None, payload: bytes, limits: Limits, *, code: str, usual: tuple[str, ...] = ()
    ) -> Outcome:
        """In a worker that holds the libraries which `code` names, or else the `usual` ones."""
        key = handler, next((names for pattern, names in _LIBRARIES if re.search(pattern, code)), usual)
        with self._lock:
            if not self._sandboxes:
                raise SandboxError("The sandbox is closed.")
            if key not in self._sandboxes:
                self._sandboxes[key] = self._lightest.with_modules(key[1], handler=handler)
            sandbox = self._sandboxes[key]
        if self._eager:
            sandbox.start_all()
        with self._slots:
            return sandbox.run(payload, limits)

    def close(self) -> None:
        with self._lock:
            sandboxes, self._sandboxes = self._sandboxes, {}
        for sandbox in sandboxes.values():
            sandbox.close()
