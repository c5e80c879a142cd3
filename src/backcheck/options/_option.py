"""What an option is: a field with its default, its limits and its flag."""

import os
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, TypeAlias

from backcheck.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str] | None
REQUIRED: Any = MISSING


@dataclass(frozen=True)
class Flag:
    metavar: str | None
    help: str
    spelled: str | None = None
    """Where it is not the field's name. One with no dash is a positional argument."""
    within: tuple[float, float] | None = None
    parse: Callable[[Any], Any] | None = None
    """From what was typed to the field's value."""


def option(default: Any, metavar: str | None, help: str, **flag: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(metavar, help, **flag)})


@dataclass(frozen=True, kw_only=True)
class Options:
    progress: Callable[[str, int, int], None] | None = None
    """Called with a label, the number done and the total."""

    def __post_init__(self) -> None:
        for each in fields(self):
            flag, value = each.metadata.get("flag"), getattr(self, each.name)
            if flag and flag.within and not isinstance(value, str):
                check_range(each.name, value, *flag.within)

    def tell(self, label: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(label, done, total)


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def names_in(names: Names) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names or []))
