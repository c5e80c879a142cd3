"""This module fills in the wording templates that the TOML files of this package hold.

A phrase book maps a key to a template, to a list of templates, or to a table of those by case, such as
`against.long` and `against.short`, of which the first that applies is used.

In a template, `{a|b}` is a choice, and `<name>` is a slot that the caller fills or else another phrase. A
list is drawn from once for a whole text, so that a thing keeps its name, and a choice in braces is drawn anew
in each clause.

Every draw is seeded by its key, so a change to one rule leaves the wording of the others as it was.
"""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import TypeAlias, TypeVar

_Templates: TypeAlias = str | list[str]
PhraseBook: TypeAlias = Mapping[str, _Templates | dict[str, _Templates]]
_Option = TypeVar("_Option")

_INNERMOST_CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")
_REFERENCE = re.compile(r"<(\w+)>")
_SPELLED = dict(
    enumerate(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], start=1)
) | {11: "eleven", 12: "twelve", 15: "fifteen", 20: "twenty", 30: "thirty"}
_FRACTIONS: dict[float, str] = {
    10: "a tenth",
    20: "a fifth",
    25: "a quarter",
    50: "half",
    75: "three quarters",
}
_BASIS_POINTS_IN_A_PERCENT = 100
_DRAW_BYTES = 8


def number(value: float) -> str:
    """Format a number in full, without the noise of floating-point arithmetic."""
    return f"{value:.10g}"


class Words:
    """Draws the words of one text from `books`, of which the first that has a phrase supplies it."""

    def __init__(self, books: Sequence[PhraseBook], cases: Collection[str], seed: int) -> None:
        self._books, self._cases, self._seed = books, cases, seed

    def for_side(self, side: str) -> "Words":
        """Return the same words, but speaking of the "long" or the "short" side alone."""
        return Words(self._books, {*self._cases, side} - {"both"}, self._seed)

    def pick(self, key: str, options: Sequence[_Option]) -> _Option:
        """Return one of `options`: the same one whenever this text asks with this key."""
        return options[self._draw(key) % len(options)] if len(options) > 1 else options[0]

    def happens(self, key: str, chance: float) -> bool:
        return self._draw(key) / (1 << 8 * _DRAW_BYTES) < chance

    def has(self, key: str) -> bool:
        """Return whether the voice has this phrase. A book switches a phrase off with an empty list."""
        return bool(self._templates(key))

    def say(self, key: str, about: str = "", /, **slots: str) -> str:
        """Return the phrase with its slots filled. Phrases `about` different things are drawn separately."""
        return self.fill(self._template(key, about), f"{key}/{about}", **slots)

    def fill(self, template: str, key: str, /, **slots: str) -> str:
        """Return `template` with its choices made and its slots filled."""
        return self._expand(template, (f"choice {index}/{key}" for index in itertools.count()), slots)

    def count(self, value: float) -> str:
        """Return a number in digits or, in some voices, in words."""
        spelled = _SPELLED.get(int(value)) if value == int(value) else None
        return self.say("count", digits=number(value), spelled=spelled or number(value))

    def bars(self, count: int) -> str:
        return f"{self.count(count)} {self.say('bar')}{'' if count == 1 else 's'}"

    def percent(self, value: float) -> str:
        """Return a distance in percent or in basis points."""
        points = number(value * _BASIS_POINTS_IN_A_PERCENT)
        return self.say("percent", digits=number(value), amount=self.count(value), points=points)

    def portion(self, percent: float) -> str:
        """Return a part of a whole, in percent or as a fraction in words."""
        digits = number(percent)
        return self.say("portion", digits=digits, in_words=_FRACTIONS.get(percent, f"{digits}%"))

    def dollars(self, amount: float) -> str:
        has_cents = amount != int(amount) and amount == round(amount, 2)
        return self.say(
            "money", written=f"{amount:,.2f}" if has_cents else f"{amount:,.10g}", digits=number(amount)
        )

    def time(self, minutes: int) -> str:
        """Return a time, given in minutes after midnight, on the 12-hour or the 24-hour clock."""
        hour, minute = divmod(minutes, 60)
        return self.say(
            "clock",
            hour24=f"{hour:02}",
            hour12=str(hour % 12 or 12),
            minute=f"{minute:02}",
            half="am" if hour < 12 else "pm",
        )

    def _draw(self, key: str) -> int:
        return int.from_bytes(blake2b(f"{self._seed}/{key}".encode(), digest_size=_DRAW_BYTES).digest())

    def _template(self, key: str, about: str = "") -> str:
        if not (templates := self._templates(key)):
            raise KeyError(f"This voice has no phrase {key!r}.")
        return self.pick(f"{key}/{about}", templates)

    def _templates(self, key: str) -> list[str]:
        for book in self._books:
            entry = book.get(key)
            if isinstance(entry, dict):
                entry = next((templates for case, templates in entry.items() if case in self._cases), None)
            if entry is not None:
                return [entry] if isinstance(entry, str) else entry
        return []

    def _expand(self, template: str, choice_keys: Iterator[str], slots: Mapping[str, str]) -> str:
        if "{" not in template and "<" not in template:
            return template

        def resolve(reference: re.Match[str]) -> str:
            name = reference[1]
            if name in slots:
                return slots[name]
            return self._expand(self._template(name), choice_keys, slots)

        choices_made = 1
        while choices_made:
            template, choices_made = _INNERMOST_CHOICE.subn(
                lambda choice: self.pick(next(choice_keys), choice[1].split("|")), template
            )
        return _REFERENCE.sub(resolve, template)
