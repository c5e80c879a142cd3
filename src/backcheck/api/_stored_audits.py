"""Stores finished audits in a folder, and reuses an audit if its options, code and inputs are unchanged."""

import hashlib
from collections.abc import Iterable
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
    """The audits in an output folder, each with its HTML report. Call `reusable` before `store`."""

    def __init__(self, folder: RunFolder, options: AuditOptions) -> None:
        self._folder = folder.path
        self._options = options
        self._journal = folder.journal(_StoredAudit, lambda stored: stored.file)
        deciding_options = replace(
            options, jobs=None, allow_unconfined=False, force=False, sarif=None, ray=False, ray_address=None
        )
        # The current folder decides a project's root.
        self._settings = [versions(), repr(deciding_options), as_text(str(Path.cwd()))]
        self._starts: dict[Path, tuple[int, str]] = {}
        """For each program, when it was looked up, in nanoseconds, and the hash of its code then."""

    def page_of(self, program: Path) -> Path:
        name = as_text(str(program))
        return self._folder / f"{program.stem[:_MAX_STEM_CHARACTERS]}-{digest(name)[:6]}.html"

    def reusable(self, program: Path) -> Audit | None:
        """Return the stored audit of `program`, or None if there is none or if anything has changed."""
        # `store` compares the start time with files' timestamps. Those are coarser than `time.time`, so take
        # the start time from the file system too.
        self._folder.touch()
        self._starts[program] = self._folder.stat().st_ctime_ns, self._code_fingerprint(program)
        stored = self._journal.get(as_text(str(program)))
        if stored and self.page_of(program).is_file() and (audit := _of_this_release(stored.audit)):
            fingerprint = digest([self._starts[program][1], self._input_fingerprint(self._inputs(audit))])
            if stored.fingerprint == fingerprint:
                return audit
        return None

    def store(self, program: Path, audit: Audit) -> None:
        """Keep a new audit, and mark it as reusable if auditing again would give the same."""
        started_ns, code_before = self._starts[program]
        inputs = self._inputs(audit)
        fingerprint = digest([code_before, self._input_fingerprint(inputs)])
        # The inputs are known only after the audit, so they could not be hashed before it. Instead, their
        # timestamps show whether any of them changed while the audit ran.
        is_unchanged = self._code_fingerprint(program) == code_before and all(
            path.stat().st_ctime_ns < started_ns for path in inputs if path.is_file()
        )
        # A server may answer otherwise at any time, and so may a judge that is a function.
        uses_server = self._options.allow_host or any("://" in served.source for served in audit.served)
        if not (is_unchanged and _is_repeatable(audit)) or uses_server or callable(self._options.judge):
            fingerprint = ""
        self._journal.add(
            _StoredAudit(
                file=as_text(str(program)), fingerprint=fingerprint, audit=audit.model_dump(mode="json")
            )
        )

    def _code_fingerprint(self, program: Path) -> str:
        """Hash the settings, the code, and the names of the price files that the code could be given."""
        code_files = [program, *imported_paths(program, self._options.root)]
        # When a script asks for prices, it gets the file that best matches its request. A newly added file
        # might match better, so the list of file names is hashed too.
        available_price_files = [
            *_price_files_in(program.parent),
            *_price_files_in(Path(self._options.data or program.parent)),
        ]
        return digest([self._settings, _hash_files(code_files), list(map(str, available_price_files))])

    def _inputs(self, audit: Audit) -> list[Path]:
        """Return the paths that the program used, and the files that its prices may have come from."""
        data = Path(self._options.data or "synthetic")
        sources = [served.source for served in audit.served]
        paths = list(map(Path, sources)) or [data, *_price_files_in(data)]
        if self._options.data == "yahoo" or "Yahoo" in sources:
            paths += _price_files_in(cache_folder("yahoo"))
        return [*paths, *(Path(audit.root or "", path) for path in audit.project_paths)]

    def _input_fingerprint(self, inputs: list[Path]) -> str:
        # Yahoo has more bars every day, so an audit on its data is reused only on the same day.
        is_from_yahoo = any(path.is_relative_to(cache_folder("yahoo")) for path in inputs)
        listings = {
            as_text(str(folder)): sorted(as_text(path.name) for path in folder.glob("[!.]*"))
            for folder in inputs
            if folder.is_dir()
        }
        return digest([_hash_files(inputs), listings, date.today().isoformat() if is_from_yahoo else None])


def _of_this_release(fields: dict[str, JsonValue]) -> Audit | None:
    try:
        return Audit.model_validate(fields)
    except ValidationError:
        return None


def _is_repeatable(audit: Audit) -> bool:
    """Return whether auditing again would give the same result. A crash or a timeout may not recur."""
    is_finished = not any(finding.name == "out_of_budget" for finding in audit.findings)
    verdicts = {audit.verdict, *(result.verdict for result in audit.results)}
    return audit.ran and is_finished and "inconclusive" not in verdicts


def _price_files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)


def _hash_files(paths: Iterable[Path]) -> dict[str, str]:
    hashes = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
