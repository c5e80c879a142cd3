"""Records the choices that a script makes in one run, and imposes them on another run.

A choice is the outcome of a call that looks at a whole sample: the best parameters, a ranking, a fitted model
or a statistic. The host edits the script so that the call goes through `pin`. A first run, on the early bars
alone, records the choice. A second run, on all bars, is then pinned to it. The host carries the recording
between the two runs as text, and never unpickles it.
"""

import pickle
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

# An array with more rows than this is taken to have a row for each bar, if its length depends on the bars.
_MAX_CHOICE_ROWS = 60

_recorded: dict[str, list[bytes]] = {}
_visits: Counter[str] = Counter()
_Settle = Callable[[Any], Any]


def recordings() -> dict[str, str]:
    """Return the choices of this run by site, each in the form that `pin` takes."""
    return {site: pickle.dumps(choices).hex() for site, choices in _recorded.items()}


def pin(site: str, recording: str, function: Any = None) -> Callable[..., Any]:
    """Return a stand-in for `function` that makes the recorded choice, or records one if there is none.

    `site` names the call in the script. With no `function`, the stand-in pins the value that it is given.
    """
    name = "min_or_max" if function in (min, max) else getattr(function, "__name__", "")
    settle = partial(_impose, site, recording, name == "fit") if recording else partial(_record, site)
    if function is None:
        return settle
    return partial(_STAND_INS.get(name, _call), settle, function)


def _record(site: str, choice: Any) -> Any:
    _recorded.setdefault(site, []).append(pickle.dumps(choice))
    return choice


def _impose(site: str, recording: str, may_repeat: bool, own_choice: Any) -> Any:
    """Return the recorded choice for this visit.

    With `may_repeat`, the last one serves any further visits, as when a model is no longer refitted.
    """
    choices = _load(recording)
    if _visits[site] >= len(choices) and not may_repeat:
        raise ValueError("A decision that is made again as the bars go by cannot be pinned.")
    choice = pickle.loads(choices[min(_visits[site], len(choices) - 1)])
    _visits[site] += 1
    if _has_row_for_each_bar(choice, own_choice):
        raise ValueError("A value with a row for each bar cannot be pinned.")
    return choice


def _has_row_for_each_bar(on_early_bars: Any, on_all_bars: Any) -> bool:
    if isinstance(getattr(on_all_bars, "index", None), pd.DatetimeIndex):
        return True
    is_array = isinstance(on_all_bars, list) or getattr(on_all_bars, "ndim", 0) > 0
    return is_array and len(on_all_bars) > _MAX_CHOICE_ROWS and len(on_all_bars) != len(on_early_bars)


@cache
def _load(recording: str) -> list[bytes]:
    choices: list[bytes] = pickle.loads(bytes.fromhex(recording))
    return choices


def _call(settle: _Settle, function: Any, /, *arguments: Any, **options: Any) -> Any:
    return settle(function(*arguments, **options))


def _order(settle: _Settle, function: Any, items: list[Any], key: Any = None, **options: Any) -> Any:
    """Apply `max`, `min` or `sorted` to the items' indices, since an item may hold its own run's results."""
    keys = items if key is None else [key(item) for item in items]
    return settle(function(range(len(items)), key=keys.__getitem__, **options))


def _min_or_max(settle: _Settle, function: Any, candidates: Any, /, key: Any = None, **_: Any) -> Any:
    items = list(candidates)
    if key is None and np.isscalar(items[0]):  # This is a statistic, such as the highest price.
        return settle(function(items))
    return items[_order(settle, function, items, key)]


def _sorted(settle: _Settle, _: Any, candidates: Any, /, **options: Any) -> list[Any]:
    items = list(candidates)
    return [items[index] for index in _order(settle, sorted, items, **options)]


def _sort(settle: _Settle, method: Any, /, **options: Any) -> None:
    method.__self__[:] = _sorted(settle, sorted, method.__self__, **options)


def _chosen_rows(settle: _Settle, method: Any, /, *arguments: Any, **options: Any) -> list[int]:
    numbered = method.__self__.reset_index(drop=True)
    rows: list[int] = settle(getattr(numbered, method.__name__)(*arguments, **options).index.tolist())
    return rows


def _top_rows(settle: _Settle, method: Any, /, *arguments: Any, **options: Any) -> Any:
    return method.__self__.iloc[_chosen_rows(settle, method, *arguments, **options)]


def _sort_values(settle: _Settle, method: Any, /, *arguments: Any, **options: Any) -> Any:
    layout = {name: options.pop(name) for name in ("inplace", "ignore_index") if name in options}
    ranks = np.argsort(_chosen_rows(settle, method, *arguments, **options))
    order = {"ascending": True, "key": lambda column: pd.Series(ranks, column.index)}
    return method(*arguments, **options | layout | order)


def _fit(settle: _Settle, method: Any, /, *arguments: Any, **options: Any) -> Any:
    """Pin a model. scikit-learn fits the model in place, whereas statsmodels returns a new object."""
    fitted = method(*arguments, **options)
    pinned = settle(fitted)
    if fitted is not method.__self__:
        return pinned
    vars(fitted).update(vars(pinned))
    return fitted


def _fit_transform(settle: _Settle, method: Any, features: Any, /, *arguments: Any, **options: Any) -> Any:
    return _fit(settle, method.__self__.fit, features, *arguments, **options).transform(features)


def _optimize(settle: _Settle, method: Any, /, **options: Any) -> Any:
    """Pin the parameters that backtesting.py's `optimize` finds."""
    outcome = method(**options)
    statistics = outcome[0] if isinstance(outcome, tuple) else outcome
    best = statistics["_strategy"]._params
    if (chosen := settle(best)) == best:
        return outcome
    statistics = method.__self__.run(**chosen)
    return (statistics, *outcome[1:]) if isinstance(outcome, tuple) else statistics


_STAND_INS: dict[str, Callable[..., Any]] = {
    "min_or_max": _min_or_max,
    "sorted": _sorted,
    "sort": _sort,
    "nlargest": _top_rows,
    "nsmallest": _top_rows,
    "sort_values": _sort_values,
    "fit": _fit,
    "fit_transform": _fit_transform,
    "optimize": _optimize,
}
