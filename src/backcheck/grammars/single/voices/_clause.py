"""This module defines `Clause`, and the small helpers that every writer of clauses uses."""

from typing import NamedTuple

from backcheck.grammars.single.voices._words import Words

SIDE_NAMES = {1: "long", -1: "short"}
# People sometimes spell out what could be left unsaid. The chance was chosen for variety.
_CHANCE_OF_RESTATING = 0.25


class Clause(NamedTuple):
    """One thing that a task says, without its full stop."""

    section: str
    topic: str
    """The key of the clause's phrase, which is also the topic of any remark on it."""
    text: str


def clause(words: Words, section: str, key: str, /, **slots: str) -> Clause:
    return Clause(section, key, words.say(key, **slots))


def restates(words: Words, key: str) -> bool:
    """Return whether this text spells out a convention that the house rules already give."""
    return words.has(key) and words.happens(f"restates/{key}", _CHANCE_OF_RESTATING)
