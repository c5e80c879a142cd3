"""A strategy as typed data, and from it English, Backtrader source, a simulation and wrong variants."""

from backcheck.rules._english import describe
from backcheck.rules._model import DIFFICULTIES, Difficulty, RuleSet
from backcheck.rules._mutants import Mutant, mutants
from backcheck.rules._sampler import sample_rules
from backcheck.rules._signals import Signals
from backcheck.rules._simulator import SimulatedFill, Simulation, simulate
from backcheck.rules._source import backtrader_source

__all__ = [
    "DIFFICULTIES",
    "Difficulty",
    "Mutant",
    "RuleSet",
    "Signals",
    "SimulatedFill",
    "Simulation",
    "backtrader_source",
    "describe",
    "mutants",
    "sample_rules",
    "simulate",
]
