"""Workers for whole scripts, each with the libraries that a script imports already loaded."""

import ast
import re
import threading
from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from backcheck.engine._backtest import check_timeout
from backcheck.engine._failures import Failure, failure_of_stop, forged
from backcheck.engine._harness_report import HarnessReport
from backcheck.errors import SandboxError
from backcheck.sandbox import Closable, Limits, Sandbox

# A worker imports these before it is confined, so a script cannot add to them.
_PRELOADED = re.compile(
    r"(backtrader|backtesting|vectorbt|numba|scipy|sklearn|statsmodels|matplotlib|seaborn|plotly|mplfinance"
    r"|talib|ta|pandas_ta|xgboost|lightgbm|polars|pyarrow|openpyxl|quantstats)(\.(?!test|conftest|setup)[a-z]\w*){0,3}"
)
_COMPANIONS = {
    "backtesting": "backtesting.lib",
    "plotly": "plotly.basedatatypes",
    "matplotlib": "matplotlib.pyplot",
}
_REHEARSAL = "backcheck.guest.frameworks._vectorbt_rehearsal"
_KINDS_KEPT = 3
_GRACE_SECONDS = 30
_MEGABYTE = 2**20


def imports_of(tree: ast.Module) -> Iterator[str]:
    """Every module that the code may import, and the names that it takes from one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def libraries(trees: Iterable[ast.Module]) -> frozenset[str]:
    """Those worth loading once."""
    names = set()
    for tree in trees:
        names |= {name for name in imports_of(tree) if _PRELOADED.fullmatch(name)}
        if any(isinstance(node, ast.Attribute) and node.attr == "plot" for node in ast.walk(tree)):
            names.add("matplotlib")
    roots = {name.partition(".")[0] for name in names}
    return frozenset(names | {_COMPANIONS[root] for root in roots & set(_COMPANIONS)})


class Harness(Closable):
    """Runs up to `jobs` scripts at once. Safe under threads."""

    def __init__(self, *, jobs: int, timeout: float, allow_unconfined: bool, python: str | None) -> None:
        check_timeout(timeout)
        self.jobs, self.timeout = jobs, timeout
        self._bare = Sandbox(
            "backcheck.guest.script.run:run", jobs=jobs, allow_unconfined=allow_unconfined, python=python
        )
        self._sandboxes: dict[tuple[frozenset[str], bool], Sandbox] | None = {}
        self._lock = threading.Lock()

    def start(self, modules: frozenset[str], *, compiles: bool = False) -> Sandbox:
        """Without `compiles`, Numba's functions run as Python, which is usually over sooner."""
        with self._lock:
            if self._sandboxes is None:
                raise SandboxError("The sandbox is closed.")
            key = next((key for key in self._sandboxes if key[0] >= modules and key[1] == compiles), None)
            if key is None:
                if len(self._sandboxes) == _KINDS_KEPT:
                    self._sandboxes.pop(next(iter(self._sandboxes))).close()
                key, names = (
                    (modules, compiles),
                    sorted(modules) + [_REHEARSAL] * (compiles and "vectorbt" in modules),
                )
                self._sandboxes[key] = self._bare.with_modules(
                    names, {"NUMBA_DISABLE_JIT": str(int(not compiles))}
                )
                self._sandboxes[key].start_all()
            return self._sandboxes[key]

    def run(
        self, payload: bytes, seconds: float, modules: frozenset[str], *, compiles: bool
    ) -> tuple[HarnessReport | Failure, float]:
        """The script stops itself after `seconds`, and is then given a little longer to find its result."""
        limits = Limits(
            seconds=seconds + min(seconds, _GRACE_SECONDS),
            memory_bytes=4096 * _MEGABYTE,
            disk_bytes=1024 * _MEGABYTE,
            files=4096,
        )
        outcome = self.start(modules, compiles=compiles).run(payload, limits)
        if outcome.stop:
            return failure_of_stop(outcome.stop, limits, seconds), outcome.seconds
        try:
            return HarnessReport.model_validate_json(outcome.result or b""), outcome.seconds
        except ValidationError:
            return forged("it is not the record that the harness writes"), outcome.seconds

    def close(self) -> None:
        with self._lock:
            sandboxes, self._sandboxes = self._sandboxes or {}, None
        for sandbox in sandboxes.values():
            sandbox.close()
