"""Lets the rule classes gain fields without changing the rule sets that are already stored.

An answer key's fingerprint is a hash of its JSON, and it seeds the search for the task's extra markets. So a
stored key must be written out exactly as it was before a field was added.
"""

from dataclasses import field
from typing import TypeVar

_Default = TypeVar("_Default")


def added(default: _Default) -> _Default:
    """Return a dataclass field that is left out of the JSON while it has its default value.

    Use it for every field that a class gains after a release, as in `cap: float | None = added(None)`.
    """
    return field(default=default, metadata={"exclude_if": lambda value: value == default})
