"""Guards attributes that libraries may use freely, but that end a run if the strategy itself touches them.

Such a guard is called a tripwire. Each has a `reason`, a string that is reported when the wire ends a run.
One reason is that the strategy needs a feature that Backcheck's faster Backtrader leaves out. The run is then
repeated on unpatched Backtrader. Another is that the strategy tampered with the broker's records. The run is
then refused.
"""

from sys import _getframe
from typing import Any

_TRUSTED_PREFIXES = ("backtrader", "backcheck.")
_trusted_globals: dict[int, object] = {}
"""The globals dict of each trusted module seen so far, by `id()`. Keeping a dict stops reuse of its id."""

tripped_reasons: set[str] = set()
"""The reason of each wire that was tripped. It is recorded even if the strategy catches the exception."""


class Tripped(BaseException):
    """Ends a run whose strategy has touched a tripwire."""


def trip_unless_library(reason: str) -> None:
    """Raise `Tripped` unless a guarded attribute is being used by Backtrader or Backcheck.

    A guard calls this function, so the code to check is the guard's own caller.
    """
    caller_globals = _getframe(2).f_globals
    if not caller_globals.get("__name__", "").startswith(_TRUSTED_PREFIXES):
        tripped_reasons.add(reason)
        raise Tripped
    _trusted_globals[id(caller_globals)] = caller_globals


def guard_writes(owner: type, name: str, reason: str) -> None:
    """Trip a wire if the strategy sets this attribute on an instance of `owner`."""
    setattr(owner, name, _WriteGuard(owner, name, reason))


def guard_access(owner: type, name: str, reason: str) -> None:
    """Trip a wire if the strategy reads or sets this attribute on an instance of `owner`."""
    setattr(owner, name, _ReadWriteGuard(owner, name, reason))


def guard_vars(owner: type, reason: str) -> property:
    """Return a property that a subclass of `owner` can assign to `__dict__` in its class body.

    The property trips a wire if the strategy reads `instance.__dict__` or calls `vars(instance)`.
    """
    get_vars = _vars_getter(owner)

    def read(instance: Any) -> Any:
        trip_unless_library(reason)
        return get_vars(instance)

    return property(read)


def _vars_getter(owner: type) -> Any:
    """Return a function that gets an instance's real `__dict__`, bypassing any guard from `guard_vars`."""
    base = next(base for base in reversed(owner.__mro__) if "__dict__" in vars(base))
    return vars(base)["__dict__"].__get__


class _WriteGuard:
    """A descriptor that guards writes. It has no `__get__`, so reads cost nothing extra."""

    def __init__(self, owner: type, name: str, reason: str) -> None:
        self._get_vars = _vars_getter(owner)
        self._name = name
        self._reason = reason

    def __set__(self, instance: Any, value: Any) -> None:
        if id(_getframe(1).f_globals) not in _trusted_globals:
            trip_unless_library(self._reason)
        self._get_vars(instance)[self._name] = value


class _ReadWriteGuard(_WriteGuard):
    """A descriptor that guards reads too."""

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self
        if id(_getframe(1).f_globals) not in _trusted_globals:
            trip_unless_library(self._reason)
        try:
            return self._get_vars(instance)[self._name]
        except KeyError:
            raise AttributeError(self._name) from None
