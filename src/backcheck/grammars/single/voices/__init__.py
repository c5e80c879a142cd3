"""This package writes a rule set as a task, in one of many voices.

`_clauses` turns the rules into clauses, and `_page` lays them out. All wording is data: `speakers/` has one
file for each voice, `phrases/` the wording that voices share, and `remarks/` the context that writers add.
What a text leaves unsaid is settled by the house rules, which go into the system prompt.
"""

from random import Random
from typing import NamedTuple

from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single.voices._house_rules import conventions_of, house_rules
from backcheck.grammars.single.voices._page import write_page
from backcheck.grammars.single.voices._registry import HELD_OUT_VOICES, VOICES, load_voice, voice_named

__all__ = ["HELD_OUT_VOICES", "VOICES", "Description", "describe", "describe_rules", "house_rules"]

_SEED_BITS = 64


class Description(NamedTuple):
    text: str
    voice: str


def describe(rules: RuleSet, rng: Random, level: int, split: str | None) -> Description:
    """Return the task's text and its voice. `rng` chooses the wording, and never the meaning.

    The training split never gets a held-out voice. Level 1, for very small models, gets a brief text.
    """
    name = rng.choice([name for name in VOICES if split != "train" or name not in HELD_OUT_VOICES])
    text = write_page(rules, voice_named(name), rng.getrandbits(_SEED_BITS), is_brief=level == 1)
    return Description(text, name)


def describe_rules(rules: RuleSet, rng: Random) -> str:
    """Return the rules and the conventions that apply to them as plain lists, for use in a question."""
    text = write_page(rules, load_voice("question"), rng.getrandbits(_SEED_BITS))
    return "\n- ".join([f"{text}\nConventions:", *conventions_of(rules)])
