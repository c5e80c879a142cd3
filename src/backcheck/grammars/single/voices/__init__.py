"""This package writes a rule set as a task, in one of many voices."""

from random import Random
from typing import NamedTuple

from backcheck.grammars.single import _english
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single.voices._house_rules import house_rules

__all__ = ["HELD_OUT_VOICES", "VOICES", "Description", "describe", "house_rules"]

HELD_OUT_VOICES = ("chat", "config", "email", "journal")
VOICES = (
    "beginner",
    "bullets",
    "forum",
    "lesson",
    "pseudocode",
    "research",
    "script",
    "terse",
    *HELD_OUT_VOICES,
)


class Description(NamedTuple):
    text: str
    voice: str


def describe(rules: RuleSet, rng: Random, level: int, split: str | None) -> Description:
    """Return the task's text and its voice. The training split never gets a held-out voice."""
    voice = rng.choice([name for name in VOICES if split != "train" or name not in HELD_OUT_VOICES])
    write = _english.describe_briefly if level == 1 else _english.describe
    return Description(write(rules, rng), voice)
