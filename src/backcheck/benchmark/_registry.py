"""Finds a family, which is one kind of benchmark item, by its name.

A family may be built in, installed through an entry point, or added by a call of `register`.
"""

from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar

from backcheck.benchmark._family import Family
from backcheck.errors import InputError

_Kind = TypeVar("_Kind")

# The built-in families are plugins like any other, so their package is loaded by name.
_built_in = import_module("backcheck.families")
DEFAULT_FAMILY: str = _built_in.DEFAULT

# Maps each name to its family, or to the import path "module:attribute" until the family is first used.
_families: dict[str, Family[Any] | str] = dict(_built_in.BUILT_IN)
for _entry_point in entry_points(group="backcheck.families"):
    _families.setdefault(_entry_point.name, _entry_point.value)


def register(family: Family[Any]) -> None:
    """Add a family for this process.

    A package can instead declare its families under the entry-point group `backcheck.families`.
    """
    if not (family.name.isidentifier() and family.name.islower()):
        raise InputError(f"A family's name must be one lower-case word, not {family.name!r:.40}.")
    if _families.setdefault(family.name, family) is not family:
        raise InputError(f"There is already a family named {family.name}.")


def family_names(kind: type = Family) -> list[str]:
    """Return the names of the families that are instances of `kind`, in the order that reports use."""
    return [name for name in _families if kind is Family or is_family(kind, name)]


def is_family(kind: type, name: str) -> bool:
    """Return whether a family called `name` exists and is an instance of the class `kind`."""
    return name in _families and isinstance(_load(name), kind)


def family_named(name: str) -> Family[Any]:
    return family_as(Family, name)  # type: ignore[type-abstract]


def family_as(kind: type[_Kind], name: str) -> _Kind:
    """Return the family `name`. Raises `InputError` unless it exists and is an instance of `kind`."""
    if name in _families and isinstance(family := _load(name), kind):
        return family
    raise InputError(
        f"There is no family named {name!r:.40} here. Choose from: {', '.join(family_names(kind))}."
    )


def _load(name: str) -> object:
    if isinstance(path := _families[name], str):
        try:
            _families[name] = resolve_name(path)
        except (ImportError, AttributeError) as error:
            raise InputError(f"The family {name} is installed as {path}, which fails: {error}.") from None
    return _families[name]
