"""Chooses the preload: the libraries that a sandbox worker imports before it runs any code.

A worker is a long-lived process in the sandbox, and each run is a fork of a worker. A preloaded library saves
time in every run that needs it, but makes every fork slower. So a worker imports only the libraries that the
code mentions.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator

from backcheck.sandbox import Preload

_PANDAS = ("pandas", "backcheck.guest.rehearsal")
"""Importing the second module warms pandas up."""
_SCIPY_PRELOAD = (*_PANDAS, "scipy.signal", "scipy.stats")
# Each entry is a regular expression and the modules to import. The first expression that matches the code
# wins.
_STRATEGY_LIBRARIES = [
    (r"\bsklearn\b", (*_SCIPY_PRELOAD, "sklearn.ensemble", "sklearn.linear_model", "sklearn.preprocessing")),
    (r"\bscipy\b", _SCIPY_PRELOAD),
    (r"\bpandas\b", _PANDAS),
]
# A worker imports its libraries before the sandbox isolates it, so only these trusted ones are allowed.
_SCRIPT_LIBRARIES = re.compile(
    r"(backtrader|backtesting|vectorbt|numba|scipy|sklearn|statsmodels|matplotlib|seaborn|plotly|mplfinance"
    r"|talib|ta|pandas_ta|xgboost|lightgbm|polars|pyarrow|openpyxl|quantstats|bt|ffn"
    r"|requests|urllib3|httpx|aiohttp|ccxt|pandas_datareader|binance|pyupbit|yaml)(\.(?!test|conftest|setup)[a-z]\w*){0,3}"
)
# For each library, a slow submodule that most scripts end up loading, and that is preloaded with it.
_SLOW_SUBMODULES = {
    "backtesting": "backtesting.lib",
    "plotly": "plotly.basedatatypes",
    "matplotlib": "matplotlib.pyplot",
}
# Importing this module runs a tiny backtest, so that Numba compiles vectorbt once and not in every run.
_VECTORBT_WARM_UP = "backcheck.guest.frameworks._vectorbt_rehearsal"


def wants_unpatched() -> bool:
    """Return whether an environment variable turns off Backcheck's speed patches to Backtrader."""
    return os.environ.get("BACKCHECK_STOCK_BACKTRADER", "0") not in ("", "0")


def strategy_preload(code: str, *, needs_pandas: bool) -> Preload:
    """Return the preload for a strategy class or function.

    Only four different preloads can result, so many strategies share the same workers.
    """
    for pattern, modules in _STRATEGY_LIBRARIES:
        if re.search(pattern, code):
            return Preload(modules)
    return Preload(_PANDAS if needs_pandas else ())


def script_preload(modules: frozenset[str], *, compiles: bool) -> Preload:
    """Return the preload for a whole script.

    Without `compiles`, Numba's functions run as plain Python, which is usually quicker than compiling them.
    """
    names = [*_PANDAS, *sorted(modules)]
    if compiles and "vectorbt" in modules:
        names.append(_VECTORBT_WARM_UP)
    return Preload(tuple(names), (("NUMBA_DISABLE_JIT", "0" if compiles else "1"),))


def _imported_names(tree: ast.Module) -> Iterator[str]:
    """Yield every module that the code may import. For `from a import b`, yield both `a` and `a.b`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def script_libraries(trees: Iterable[ast.Module]) -> frozenset[str]:
    """Return the libraries that a worker should preload, given the syntax trees of a script's files."""
    names = set()
    for tree in trees:
        names |= {name for name in _imported_names(tree) if _SCRIPT_LIBRARIES.fullmatch(name)}
        if any(isinstance(node, ast.Attribute) and node.attr == "plot" for node in ast.walk(tree)):
            names.add("matplotlib")
    roots = {name.partition(".")[0] for name in names}
    return frozenset(names | {_SLOW_SUBMODULES[root] for root in roots & set(_SLOW_SUBMODULES)})
