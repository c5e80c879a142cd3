"""Stores records on disk so that commands can resume, and spreads work over cores or a Ray cluster."""

from backcheck.storage import migrations
from backcheck.storage._extras import EXTRAS, missing_extra, require_extra
from backcheck.storage._files import atomic_path, atomic_write, cache_folder, digest, read_text, remove_drafts
from backcheck.storage._folder import RunFolder, stored_settings
from backcheck.storage._info import Price, RunInfo, versions
from backcheck.storage._journal import Journal
from backcheck.storage._parallel import (
    Progress,
    available_cores,
    map_in_order,
    map_lazily,
    no_progress,
    process_map,
)
from backcheck.storage._private import hidden_from_agents, hide_from_agents, private_folder, public_seed
from backcheck.storage._ray import map_on_ray, ray_started
from backcheck.storage._records import (
    Record,
    RecordSource,
    Text,
    as_text,
    describe_invalid,
    read_numbered,
    read_records,
    source_name,
    validate_record,
    write_records,
)
from backcheck.storage._sent import Sent
from backcheck.storage._spool import Spool
from backcheck.storage._usage import Usage

__all__ = [
    "EXTRAS",
    "Journal",
    "Price",
    "Progress",
    "Record",
    "RecordSource",
    "RunFolder",
    "RunInfo",
    "Sent",
    "Spool",
    "Text",
    "Usage",
    "as_text",
    "atomic_path",
    "atomic_write",
    "available_cores",
    "cache_folder",
    "describe_invalid",
    "digest",
    "hidden_from_agents",
    "hide_from_agents",
    "map_in_order",
    "map_lazily",
    "map_on_ray",
    "migrations",
    "missing_extra",
    "no_progress",
    "private_folder",
    "process_map",
    "public_seed",
    "ray_started",
    "read_numbered",
    "read_records",
    "read_text",
    "remove_drafts",
    "require_extra",
    "source_name",
    "stored_settings",
    "validate_record",
    "versions",
    "write_records",
]
