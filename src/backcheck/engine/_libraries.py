"""Chooses the libraries that a worker imports before it runs a piece of code.

Each run is a fork of a worker. An import saves time in every run that needs the library, and makes
every fork slower, so a worker holds only what the code names.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator

from backcheck.sandbox import Preload

_SCIPY = ("pandas", "scipy.signal", "scipy.stats")
# The first pattern that the code matches decides.
_STRATEGY_LIBRARIES = [
    (r"\bsklearn\b", (*_SCIPY, "sklearn.ensemble", "sklearn.linear_model", "sklearn.preprocessing")),
    (r"\bscipy\b", _SCIPY),
    (r"\bpandas\b", ("pandas",)),
]
# A worker imports libraries before it is confined, so a script can only choose among these.
_SCRIPT_LIBRARIES = re.compile(
    r"(backtrader|backtesting|vectorbt|numba|scipy|sklearn|statsmodels|matplotlib|seaborn|plotly|mplfinance"
    r"|talib|ta|pandas_ta|xgboost|lightgbm|polars|pyarrow|openpyxl|quantstats)(\.(?!test|conftest|setup)[a-z]\w*){0,3}"
)
# A slow module that each of these libraries loads later in most scripts.
_COMPANIONS = {
    "backtesting": "backtesting.lib",
    "plotly": "plotly.basedatatypes",
    "matplotlib": "matplotlib.pyplot",
}
_REHEARSAL = "backcheck.guest.frameworks._vectorbt_rehearsal"


def wants_unpatched() -> bool:
    """Return whether the environment turns all tuning of Backtrader off."""
    return os.environ.get("BACKCHECK_STOCK_BACKTRADER", "0") not in ("", "0")


def strategy_preload(code: str, *, needs_pandas: bool) -> Preload:
    """Return the preload for a strategy class or function. There are only four, so workers are reused."""
    for pattern, modules in _STRATEGY_LIBRARIES:
        if re.search(pattern, code):
            return Preload(modules)
    return Preload(("pandas",) if needs_pandas else ())


def script_preload(modules: frozenset[str], *, compiles: bool) -> Preload:
    """Return the preload for a whole script.

    Without `compiles`, Numba's functions run as plain Python, which is usually quicker than compiling them.
    """
    names = sorted(modules)
    if compiles and "vectorbt" in modules:
        names.append(_REHEARSAL)
    return Preload(tuple(names), (("NUMBA_DISABLE_JIT", "0" if compiles else "1"),))


def _imported_names(tree: ast.Module) -> Iterator[str]:
    """Yield every module that the code may import. A name in `from a import b` is yielded as `a.b` too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def script_libraries(trees: Iterable[ast.Module]) -> frozenset[str]:
    """Return the libraries of a script and its modules that are worth importing once, in the worker."""
    names = set()
    for tree in trees:
        names |= {name for name in _imported_names(tree) if _SCRIPT_LIBRARIES.fullmatch(name)}
        if any(isinstance(node, ast.Attribute) and node.attr == "plot" for node in ast.walk(tree)):
            names.add("matplotlib")
    roots = {name.partition(".")[0] for name in names}
    return frozenset(names | {_COMPANIONS[root] for root in roots & set(_COMPANIONS)})
