"""Describes a one-asset strategy as data, called a rule set.

This package derives four things from a rule set: an English description, Backtrader code, simulated fills and
mutants. A mutant is a copy of the rules with one deliberate mistake. Mutants are used to find markets that
reveal wrong answers.
"""

from backcheck.grammars.single._classics import CLASSICS, classic_rules
from backcheck.grammars.single._model import DIFFICULTIES, Difficulty, RuleSet, Sizing
from backcheck.grammars.single._mutants import Mutant, mutants
from backcheck.grammars.single._rescaling import with_periods
from backcheck.grammars.single._sampler import sample_rules
from backcheck.grammars.single._signals import Signals
from backcheck.grammars.single._simulator import SimulatedFill, Simulation, simulate
from backcheck.grammars.single._source import backtrader_source, brief_source
from backcheck.grammars.single._splits import (
    AVERAGES,
    SPLITS_NOTE,
    Split,
    corpus_facts,
    rules_hash,
    split_of,
    structure_of,
)
from backcheck.grammars.single.voices import describe_rules

__all__ = [
    "AVERAGES",
    "CLASSICS",
    "DIFFICULTIES",
    "SPLITS_NOTE",
    "Difficulty",
    "Mutant",
    "RuleSet",
    "Signals",
    "SimulatedFill",
    "Simulation",
    "Sizing",
    "Split",
    "backtrader_source",
    "brief_source",
    "classic_rules",
    "corpus_facts",
    "describe_rules",
    "mutants",
    "rules_hash",
    "sample_rules",
    "simulate",
    "split_of",
    "structure_of",
    "with_periods",
]
