"""Restates a result: finds all of a program's faults, and computes what it earns with each one taken out."""

from backcheck.audit.restatement._record import Fix, Restated, Restatement, Step
from backcheck.audit.restatement._restating import restate

__all__ = ["Fix", "Restated", "Restatement", "Step", "restate"]
