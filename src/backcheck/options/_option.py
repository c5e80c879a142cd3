"""Declares an option once, as a dataclass field with its default, its limits and its command-line flag."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, get_args, get_origin

from backcheck.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str] | None
REQUIRED: Any = MISSING
"""The `default` of an option that must be given."""


@dataclass(frozen=True)
class Flag:
    """Describes how an option appears on the command line."""

    metavar: str | None
    help: str
    spelled: str | None = None
    """The flag's spelling, such as "-o --output", if it differs from the field's name.

    A spelling with no leading dash declares a positional argument.
    """
    within: tuple[float, float] | None = None
    """The lowest and the highest value allowed."""
    parse: Callable[[Any], Any] | None = None
    """Converts the command line's text to the field's value."""


def option(default: Any, metavar: str | None, help: str, **flag_fields: Any) -> Any:
    """Return a dataclass field that has a flag. A callable `default` becomes the `default_factory`."""
    metadata = {"flag": Flag(metavar, help, **flag_fields)}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base class of every command's options. It checks each value against its limits."""

    progress: Callable[[str, int, int], None] | None = None
    """A callback that takes a label, the number done and the total."""

    if TYPE_CHECKING:
        given: ClassVar[frozenset[str]]
        """The names of the options that the caller passed. The others have their defaults."""
    else:
        # `__post_init__` cannot tell a passed value from a default, so `__new__` records the keywords. It is
        # hidden from type checkers, so that they go on using the dataclass's own signature.
        def __new__(cls, *arguments, **keywords):
            options = super().__new__(cls)
            object.__setattr__(options, "given", frozenset(keywords))
            return options

    def __post_init__(self) -> None:
        for option_field in fields(self):
            flag = option_field.metadata.get("flag")
            value = getattr(self, option_field.name)
            if flag and flag.within and value != "none":  # The temperature may be "none".
                check_range(option_field.name, value, *flag.within)

    def report_progress(self, label: str, done: int, total: int) -> None:
        """Report progress to the caller's callback, if there is one."""
        if self.progress:
            self.progress(label, done, total)


def plain_type(option_field: Field[Any]) -> Any:
    """Return the one type in which a command line or a tool's call gives an option.

    A field's own type may be a union that has Python objects too, such as paths or functions.
    """
    member_types = [option_field.type, *get_args(option_field.type)]
    if any(get_origin(member) in (Sequence, Mapping) for member in member_types):
        return list[str]
    if option_field.metadata["flag"].parse:
        return str
    return next(
        (member for member in member_types if member in (bool, int, float) or get_origin(member) is Literal),
        str,
    )


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    """Raise `InputError` unless `value` is None or a number from `low` to `high`."""
    if value is not None and not (isinstance(value, Real) and low <= value <= high):
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def as_names(names: Names) -> list[str]:
    """Return one name, several names or None as a list with no repeats."""
    if isinstance(names, str):
        return [names]
    return list(dict.fromkeys(names or []))
