"""Results sorted by who gave them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from backcheck.report._run import Line, Run, RunInfo

_Line = TypeVar("_Line", bound=Line)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Entrant(Generic[_Line]):
    """One model in one run."""

    label: str
    info: RunInfo
    results: list[_Line]


def entrants(runs: Sequence[Run], kind: type[_Line]) -> list[Entrant[_Line]]:
    groups = [
        (run.info, name, results) for run in runs for name, results in grouped(run.of(kind), _name).items()
    ]
    appearances = Counter(name for _, name, _ in groups)
    return [
        Entrant(name if appearances[name] == 1 else f"{name} ({info.name})", info, results)
        for info, name, results in groups
    ]


def grouped(items: Iterable[_Item], key: Callable[[_Item], str | None]) -> dict[str, list[_Item]]:
    """Items whose key is None are left out."""
    groups = defaultdict(list)
    for item in items:
        if (name := key(item)) is not None:
            groups[name].append(item)
    return groups


def _name(line: Line) -> str:
    suffixes = {"tools": " with tools", "two_stage": " in two stages"}
    return line.model + suffixes.get(getattr(line, "mode", None) or getattr(line, "delivery", ""), "")
