"""Stores finished audits in a folder, and reuses an audit if its options, code and prices are unchanged."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path

from pydantic import JsonValue, ValidationError

from backcheck.audit import Audit, imported_paths
from backcheck.market import SUFFIXES
from backcheck.options import AuditOptions
from backcheck.storage import Record, RunFolder, Text, as_text, cache_folder, digest, versions

# File systems limit a name to 255 bytes.
_MAX_STEM_CHARACTERS = 100


class _StoredAudit(Record):
    file: Text
    fingerprint: str
    """A hash of the options and of every file that the audit depends on; empty if it cannot be reused."""
    audit: dict[str, JsonValue]
    """The audit's fields. Those of another release are kept as they are, and its audit is made again."""


class StoredAudits:
    """The audits in an output folder, each with its HTML report."""

    def __init__(self, folder: RunFolder, options: AuditOptions) -> None:
        self._folder = folder.path
        self._options = options
        self._journal = folder.journal(_StoredAudit, lambda stored: stored.file)
        self._settings = [versions(), repr(replace(options, jobs=None, allow_unconfined=False, force=False))]

    def reuse_or_run(self, run_audit: Callable[[Path, Path], Audit], program: Path) -> Audit:
        """Return the stored audit of `program` or, if anything has changed, run and store a new one."""
        name = as_text(str(program))
        page = self._folder / f"{program.stem[:_MAX_STEM_CHARACTERS]}-{digest(name)[:6]}.html"
        # The start time is compared with files' timestamps below. Those are coarser than `time.time`, so take
        # the start time from the file system too.
        self._folder.touch()
        started_ns = self._folder.stat().st_ctime_ns
        code_before = self._code_fingerprint(program)
        stored = self._journal.get(name)
        if stored and page.is_file() and (earlier := _of_this_release(stored.audit)):
            price_files = self._price_files(earlier)
            if stored.fingerprint == digest([code_before, self._price_fingerprint(price_files)]):
                return earlier

        audit = run_audit(program, page)
        price_files = self._price_files(audit)
        fingerprint = digest([code_before, self._price_fingerprint(price_files)])
        # The price files are known only after the audit, so they could not be hashed before it. Instead,
        # their timestamps show whether any of them changed while the audit ran.
        is_unchanged = self._code_fingerprint(program) == code_before and all(
            path.stat().st_ctime_ns < started_ns for path in price_files
        )
        is_reusable = is_unchanged and _is_repeatable(audit) and not callable(self._options.judge)
        self._journal.add(
            _StoredAudit(
                file=name, fingerprint=fingerprint if is_reusable else "", audit=audit.model_dump(mode="json")
            )
        )
        return audit

    def _code_fingerprint(self, program: Path) -> str:
        """Hash the settings, the code, and the names of the price files that the code could be given."""
        code_files = [program, *imported_paths(program)]
        # When a script asks for prices, it gets the file that best matches its request. A newly added file
        # might match better, so the list of file names is hashed too.
        available_price_files = [
            *_price_files_in(program.parent),
            *_price_files_in(Path(self._options.data or program.parent)),
        ]
        return digest([self._settings, _hash_files(code_files), list(map(str, available_price_files))])

    def _price_files(self, audit: Audit) -> list[Path]:
        """Return the files that the audit's prices came from, or may have come from."""
        data = Path(self._options.data or "synthetic")
        sources = [served.source for served in audit.served]
        paths = list(map(Path, sources)) or [data, *_price_files_in(data)]
        if self._options.data == "yahoo" or "Yahoo" in sources:
            paths += _price_files_in(cache_folder("yahoo"))
        return [path for path in paths if path.is_file()]

    def _price_fingerprint(self, price_files: list[Path]) -> str:
        # Yahoo has more bars every day, so an audit on its data is reused only on the same day.
        is_from_yahoo = any(path.is_relative_to(cache_folder("yahoo")) for path in price_files)
        return digest([_hash_files(price_files), date.today().isoformat() if is_from_yahoo else None])


def _of_this_release(fields: dict[str, JsonValue]) -> Audit | None:
    try:
        return Audit.model_validate(fields)
    except ValidationError:
        return None


def _is_repeatable(audit: Audit) -> bool:
    """Return whether auditing again would give the same result. A crash or a timeout may not recur."""
    is_finished = not any(finding.name == "out_of_budget" for finding in audit.findings)
    return audit.ran and is_finished and all(result.verdict != "inconclusive" for result in audit.results)


def _price_files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)


def _hash_files(paths: Iterable[Path]) -> dict[str, str]:
    hashes = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
