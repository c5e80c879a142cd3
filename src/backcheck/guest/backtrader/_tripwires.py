"""Guards attributes that libraries may use freely, but that end a run if the strategy itself touches them.

Such a guard is called a tripwire. The host then repeats the run on unpatched Backtrader, or refuses it.
"""

from sys import _getframe
from typing import Any

_LIBRARIES = ("backtrader", "backcheck.")
_trusted: dict[int, object] = {}
"""The globals of the library modules seen so far, by id. They are kept so that no id is reused."""

tripped: set[str] = set()
"""The reason of each wire that was tripped. It is recorded even if the strategy catches the exception."""


class Tripped(BaseException):
    """Ends a run whose strategy has touched a tripwire."""


def trip_unless_library(reason: str) -> None:
    """Trip a wire unless the function that calls this was itself called by Backtrader or Backcheck."""
    names = _getframe(2).f_globals
    if not names.get("__name__", "").startswith(_LIBRARIES):
        tripped.add(reason)
        raise Tripped
    _trusted[id(names)] = names


def watch_writes(owner: type, name: str, reason: str) -> None:
    """Trip a wire if the strategy sets this attribute on an instance of `owner`."""
    setattr(owner, name, _WriteGuard(owner, name, reason))


def watch_use(owner: type, name: str, reason: str) -> None:
    """Trip a wire if the strategy reads or sets this attribute on an instance of `owner`."""
    setattr(owner, name, _UseGuard(owner, name, reason))


def watch_vars(owner: type, reason: str) -> property:
    """Return a `__dict__` for a subclass of `owner`, which trips a wire if the strategy reads it."""
    get_vars = _vars_getter(owner)

    def read(instance: Any) -> Any:
        trip_unless_library(reason)
        return get_vars(instance)

    return property(read)


def _vars_getter(owner: type) -> Any:
    """Return a function that gets an instance's real `__dict__`, past any guard from `watch_vars`."""
    base = next(base for base in reversed(owner.__mro__) if "__dict__" in vars(base))
    return vars(base)["__dict__"].__get__


class _WriteGuard:
    """A descriptor that guards writes. It has no `__get__`, so reads cost nothing extra."""

    def __init__(self, owner: type, name: str, reason: str) -> None:
        self._vars = _vars_getter(owner)
        self._name = name
        self._reason = reason

    def __set__(self, instance: Any, value: Any) -> None:
        if id(_getframe(1).f_globals) not in _trusted:
            trip_unless_library(self._reason)
        self._vars(instance)[self._name] = value


class _UseGuard(_WriteGuard):
    """A descriptor that guards reads too."""

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self
        if id(_getframe(1).f_globals) not in _trusted:
            trip_unless_library(self._reason)
        try:
            return self._vars(instance)[self._name]
        except KeyError:
            raise AttributeError(self._name) from None
