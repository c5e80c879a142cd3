"""The former name of `Engine.run_script`, until its callers have moved."""

from typing import Any

from backcheck.engine._engine import Engine
from backcheck.engine._failures import Failure
from backcheck.engine._harness_report import HarnessReport
from backcheck.engine._libraries import imports_of, libraries

__all__ = ["Harness", "imports_of", "libraries"]


class Harness(Engine):
    start: Any = Engine.start_script_workers

    def run(  # type: ignore[override]
        self, payload: bytes, seconds: float, modules: frozenset[str], *, compiles: bool
    ) -> tuple[HarnessReport | Failure, float]:
        return self.run_script(payload, seconds=seconds, libraries=modules, compiles=compiles)
