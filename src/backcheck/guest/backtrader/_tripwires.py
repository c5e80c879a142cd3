"""Attributes that give notice when a strategy itself touches them. Runs in the sandbox."""

from sys import _getframe
from typing import Any

_LIBRARIES = ("backtrader", "backcheck.")
_trusted: dict[int, object] = {}
"""The libraries' globals that have been seen, by id. They are kept, so that no id is used again."""

tripped: set[str] = set()
"""Why, for each wire that was touched. It stays, though the strategy catch the exception."""


class Tripped(BaseException):
    pass


def trip_if_outside(reason: str) -> None:
    """To be called by the function that the strategy, or else a library, has called."""
    names = _getframe(2).f_globals
    if not names.get("__name__", "").startswith(_LIBRARIES):
        tripped.add(reason)
        raise Tripped
    _trusted[id(names)] = names


def watch_writes(owner: type, name: str, reason: str) -> None:
    """Reads stay as fast as they were, since a descriptor with no `__get__` leaves them to the instance."""
    setattr(owner, name, _Written(owner, name, reason))


def watch_use(owner: type, name: str, reason: str) -> None:
    setattr(owner, name, _Used(owner, name, reason))


def watch_vars(owner: type, reason: str) -> property:
    """A `__dict__` for a subclass of `owner`."""
    raw = _raw_vars(owner)

    def read(instance: Any) -> Any:
        trip_if_outside(reason)
        return raw(instance)

    return property(read)


def _raw_vars(owner: type) -> Any:
    return next(
        vars(each)["__dict__"] for each in reversed(owner.__mro__) if "__dict__" in vars(each)
    ).__get__


class _Written:
    def __init__(self, owner: type, name: str, reason: str) -> None:
        self._vars, self._name, self._reason = _raw_vars(owner), name, reason

    def __set__(self, instance: Any, value: Any) -> None:
        if id(_getframe(1).f_globals) not in _trusted:
            trip_if_outside(self._reason)
        self._vars(instance)[self._name] = value


class _Used(_Written):
    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self
        if id(_getframe(1).f_globals) not in _trusted:
            trip_if_outside(self._reason)
        try:
            return self._vars(instance)[self._name]
        except KeyError:
            raise AttributeError(self._name) from None
