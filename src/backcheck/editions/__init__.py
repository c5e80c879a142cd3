"""Holds the editions: frozen public sets of items, on which the results of different labs can be compared.

An edition's items are files in this package, so no later generator, processor or library can change them.
"""

from backcheck.editions._edition import EDITIONS, Edition, edition_named
from backcheck.editions._files import FrozenItems, read_items, write_items
from backcheck.editions._suites import open_suite, refuse_public_tasks, suite_of_records

__all__ = [
    "EDITIONS",
    "Edition",
    "FrozenItems",
    "edition_named",
    "open_suite",
    "read_items",
    "refuse_public_tasks",
    "suite_of_records",
    "write_items",
]
