"""Records on disk, atomic writes, locks, resume, and mapping work over cores."""

from backcheck.storage._extras import EXTRAS, missing_extra, require_extra
from backcheck.storage._files import atomic_path, atomic_write, cache_folder, digest, read_text, remove_drafts
from backcheck.storage._folder import Journal, RunFolder
from backcheck.storage._info import Price, RunInfo, versions
from backcheck.storage._parallel import (
    Progress,
    available_cores,
    map_in_order,
    map_lazily,
    map_unordered,
    no_progress,
)
from backcheck.storage._processes import in_processes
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
    write_records,
)
from backcheck.storage._sent import Sent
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
    "Text",
    "Usage",
    "as_text",
    "atomic_path",
    "atomic_write",
    "available_cores",
    "cache_folder",
    "describe_invalid",
    "digest",
    "in_processes",
    "map_in_order",
    "map_lazily",
    "map_on_ray",
    "map_unordered",
    "missing_extra",
    "no_progress",
    "ray_started",
    "read_numbered",
    "read_records",
    "read_text",
    "remove_drafts",
    "require_extra",
    "source_name",
    "versions",
    "write_records",
]
