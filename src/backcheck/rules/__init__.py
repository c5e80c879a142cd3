"""A strategy as typed data, and from it English, Backtrader source, a simulation and wrong variants."""

from backcheck.rules._classics import CLASSICS, classic_rules
from backcheck.rules._english import describe, describe_briefly, describe_rules
from backcheck.rules._model import DIFFICULTIES, Difficulty, RuleSet, Sizing
from backcheck.rules._mutants import Mutant, mutants
from backcheck.rules._rescaling import with_periods
from backcheck.rules._sampler import sample_rules
from backcheck.rules._signals import Signals
from backcheck.rules._simulator import SimulatedFill, Simulation, simulate
from backcheck.rules._source import backtrader_source, brief_source
from backcheck.rules._splits import HELD_OUT, SPLITS_NOTE, Split, about, rules_hash, split_of

__all__ = [
    "CLASSICS",
    "DIFFICULTIES",
    "HELD_OUT",
    "SPLITS_NOTE",
    "Difficulty",
    "Mutant",
    "RuleSet",
    "Signals",
    "SimulatedFill",
    "Simulation",
    "Sizing",
    "Split",
    "about",
    "backtrader_source",
    "brief_source",
    "classic_rules",
    "describe",
    "describe_briefly",
    "describe_rules",
    "mutants",
    "rules_hash",
    "sample_rules",
    "simulate",
    "split_of",
    "with_periods",
]
