"""This module loads the voices. Each file in `speakers/` is one voice, and nothing else registers it."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from backcheck.grammars.single.voices._words import PhraseBook

SECTIONS = ("market", "entry", "exit", "risk", "size", "start", "definitions")
"""Every clause belongs to one of these sections."""

_DATA = files("backcheck.grammars.single.voices")


@dataclass(frozen=True, kw_only=True)
class Voice:
    """One way of writing a task: its vocabulary, its layouts and what it adds to the rules."""

    books: tuple[PhraseBook, ...]
    """The voice's own phrases, then the shared books that it falls back on."""
    outlines: tuple[tuple[tuple[str, ...], ...], ...]
    """The orders that it writes in. An outline lists paragraphs, and a paragraph lists sections."""
    remarks: tuple[Mapping[str, list[str]], ...]
    """The files that it takes motives, history and asides from. Each maps a topic to sentences."""
    aside_chance: float
    """The chance that a clause is followed by a remark on it."""
    capitalises: bool
    is_held_out: bool
    """True if the voice occurs only in the test split."""

    def __post_init__(self) -> None:
        for outline in self.outlines:
            if sorted(section for paragraph in outline for section in paragraph) != sorted(SECTIONS):
                raise ValueError(f"An outline must name each of these sections once: {', '.join(SECTIONS)}.")


@cache
def read_data(path: str) -> dict[str, Any]:
    """Return the content of a TOML file of this package. `path` has no suffix."""
    return tomllib.loads(_DATA.joinpath(f"{path}.toml").read_text(encoding="utf-8"))


@cache
def load_voice(path: str) -> Voice:
    """Return the voice that a TOML file of this package defines. `path` has no suffix."""
    settings = read_data(path)
    shared_books = [read_data(f"phrases/{name}") for name in (*settings.get("books", ()), "prose", "terms")]
    return Voice(
        books=(settings["phrases"], *shared_books),
        outlines=tuple(
            tuple(tuple(paragraph.split()) for paragraph in outline.split("|"))
            for outline in settings["outlines"]
        ),
        remarks=tuple(read_data(f"remarks/{name}") for name in settings.get("remarks", ())),
        aside_chance=settings.get("aside_chance", 0),
        capitalises=settings.get("capitalises", True),
        is_held_out=settings.get("held_out", False),
    )


def voice_named(name: str) -> Voice:
    return load_voice(f"speakers/{name}")


VOICES = tuple(sorted(file.name.removesuffix(".toml") for file in (_DATA / "speakers").iterdir()))
HELD_OUT_VOICES = tuple(name for name in VOICES if voice_named(name).is_held_out)
"""The voices that occur only in the test split."""
