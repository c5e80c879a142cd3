"""Alter the prices, run the strategy again, and compare. An experiment knows no framework."""

from backcheck.audit.experiments._chance import Chance, ChanceTest
from backcheck.audit.experiments._changes import first_change
from backcheck.audit.experiments._decider import Decider, Difference
from backcheck.audit.experiments._lab import Fault, FaultKind, Lab, OutOfBudgetError, Subject, Symptom
from backcheck.audit.experiments._one_bar import OneBar
from backcheck.audit.experiments._other_futures import other_futures
from backcheck.audit.experiments._truncation import Budget, Lookahead, find_lookahead

__all__ = [
    "Budget",
    "Chance",
    "ChanceTest",
    "Decider",
    "Difference",
    "Fault",
    "FaultKind",
    "Lab",
    "Lookahead",
    "OneBar",
    "OutOfBudgetError",
    "Subject",
    "Symptom",
    "find_lookahead",
    "first_change",
    "other_futures",
]
