"""What an option is: a field with its default, its limits and its flag."""

import os
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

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

    if TYPE_CHECKING:
        given: ClassVar[frozenset[str]]
        """The keywords that it was made with, as against those left at their defaults."""
    else:

        def __new__(cls, *arguments, **keywords):
            options = super().__new__(cls)
            object.__setattr__(options, "given", frozenset(keywords))
            return options

    def __post_init__(self) -> None:
        for each in fields(self):
            flag, value = each.metadata.get("flag"), getattr(self, each.name)
            if flag and flag.within and value != "none":
                check_range(each.name, value, *flag.within)

    def tell(self, label: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(label, done, total)


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not (isinstance(value, Real) and low <= value <= high):
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def names_in(names: Names) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names or []))
