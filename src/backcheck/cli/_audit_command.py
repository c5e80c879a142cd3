"""Defines the commands `backcheck audit` and `backcheck mcp`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from backcheck.cli._audit_text import format_audit, format_audit_table
from backcheck.cli._console import printable, progress_if_slow, say, show_progress
from backcheck.cli._flags import PROBLEM_FOUND_STATUS, JsonFlag, with_flags
from backcheck.errors import InputError
from backcheck.options import (
    AuditOptions,
    ServerOptions,
)

_SPARE_WORKERS = 2


@with_flags(AuditOptions)
def audit(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="FILE...", help="Scripts, notebooks, strategies or models' replies, or a folder of them."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Keep each file's audit and page here, and resume from it."
        ),
    ] = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Find out how much of a backtest's result is real."""
    from backcheck import api
    from backcheck.sandbox import spare_interpreters

    files, html, module = files or [], options.get("html"), options.get("module")
    if bool(files) == bool(module):
        raise InputError("Name the files to audit, or else a package with -m.")
    if module and output:
        raise InputError("-o keeps the audits of files. With -m, use --html or --json.")
    is_single_file = bool(module) or (len(files) == 1 and not files[0].is_dir() and not output)
    if html and not is_single_file:
        raise InputError(
            "--html writes one file's page. With -o DIR alone, every file's page is written there."
        )
    if is_single_file:
        # The first workers import pandas while this process does.
        spare_count = (
            0 if options.get("python") else min(options.get("jobs") or _SPARE_WORKERS, _SPARE_WORKERS)
        )
        with spare_interpreters(spare_count, ["pandas"]), progress_if_slow() as progress:
            rows = [
                api.audit_file(None if module else files[0], progress=progress, on_verdict=say, **options)
            ]
        name = module or files[0].name
        print(json.dumps(rows[0]) if as_json else printable("\n".join(format_audit(name, rows[0]))))
    else:
        with show_progress() as progress:
            rows = api.audit_files(files, output=output, progress=progress, **options)
        print(json.dumps({"audits": rows}) if as_json else printable("\n".join(format_audit_table(rows))))
    if html or output:
        say(f"Page: {html}" if html else f"Pages: {output}")
    if any(finding["level"] == "problem" for row in rows for finding in row.get("findings", [])):
        raise Exit(PROBLEM_FOUND_STATUS)
    if error_count := sum("error" in row for row in rows):
        raise InputError(f"{error_count} of {len(rows)} files could not be audited.")


@with_flags(ServerOptions)
def mcp(**options: Any) -> None:
    """Serve the audit to a coding agent, over the Model Context Protocol."""
    from backcheck import api

    api.serve_mcp(**options)
