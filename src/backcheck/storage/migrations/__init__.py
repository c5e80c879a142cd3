"""Upgrades what earlier releases stored. No other part of Backcheck knows an old format.

The functions work on plain records, before validation, and leave a current record as it is. A damaged record
passes through too, so that validation can name what is wrong with it.
"""

from backcheck.storage.migrations._records import upgrade_built_unit, upgrade_result, upgrade_summary
from backcheck.storage.migrations._run_folders import (
    has_results_without_items,
    options_from_summary,
    results_from_turn_journal,
    upgrade_manifest,
)

__all__ = [
    "has_results_without_items",
    "options_from_summary",
    "results_from_turn_journal",
    "upgrade_built_unit",
    "upgrade_manifest",
    "upgrade_result",
    "upgrade_summary",
]
