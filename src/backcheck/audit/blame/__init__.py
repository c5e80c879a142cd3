"""Finds the file and line of a fault that an experiment has shown, and proposes edits that may fix it.

Nothing here runs code or decides whether there is a fault. The inputs are the source text and the notes of
two runs. A run's notes are hashes of the values that its statements assigned, and the outcomes of its
conditions.
"""

from backcheck.audit.blame._filters import propose_unfiltered
from backcheck.audit.blame._fixes import Proposal, propose_fixes
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._hints import Hint, static_hints
from backcheck.audit.blame._locating import Blame, Clue, locate_fault, locate_leak
from backcheck.audit.blame._pins import Pin, pin_edits, propose_pins
from backcheck.audit.blame._sources import Edit, Sources
from backcheck.audit.blame._syntax import called_name

__all__ = [
    "Blame",
    "Clue",
    "Edit",
    "Flow",
    "Hint",
    "Pin",
    "Proposal",
    "Sources",
    "Statement",
    "called_name",
    "locate_fault",
    "locate_leak",
    "pin_edits",
    "propose_fixes",
    "propose_pins",
    "propose_unfiltered",
    "static_hints",
]
