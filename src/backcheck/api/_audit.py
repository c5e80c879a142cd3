"""Auditing one strategy."""

from pathlib import Path
from typing import Any

from backcheck.api._arguments import output_file, takes
from backcheck.api._judges import as_judge
from backcheck.audit import MAX_CLAIM_CHARACTERS, Audit, Auditor
from backcheck.errors import InputError
from backcheck.options import (
    AuditOptions,
    PathLike,
    check_range,
)
from backcheck.storage import as_text, read_text, versions

_MAX_FILE_BYTES, _MAX_NOTEBOOK_BYTES = 2**20, 50 * 2**20


@takes(AuditOptions)
def audit_file(options: AuditOptions) -> dict[str, Any]:
    """Find out how much of a backtest's result is real.

    Args:
        file: A script, a notebook, a `strategy(df)` function, a Backtrader strategy, or a model's reply.
        text: The same as a string, in place of `file`.
        judge: An Inspect model's name, or a function from a prompt to a reply.
        html: Where to write the page.
        inputs: The answers to the script's calls of `input()`.
        args: The script's command line, as a shell would split it.

    The other arguments are those of `backcheck audit`.

    Returns:
        What `backcheck audit --json` prints. A strategy that does not run is a finding, not an error.

    Raises:
        InputError: for a file or argument that cannot be used.
        SandboxError: if this system cannot confine code and `allow_unconfined` is not set.
    """
    page = None if options.html is None else output_file(options.html, options.file, options.data)
    with as_judge(options.judge) as judge, Auditor(options, judge) as auditor:
        return audited(auditor, options, options.file, page).model_dump(mode="json")


def audited(
    auditor: Auditor, options: AuditOptions, file: PathLike | None, page: Path | None = None
) -> Audit:
    text = options.text
    check_range("The claim's length", len(options.claim or ""), 0, MAX_CLAIM_CHARACTERS)
    if (file is None) == (text is None):
        raise InputError("Give either the strategy's file or its text.")
    check_range("The text's length", len(text or ""), 0, _MAX_FILE_BYTES)
    path = None if file is None else Path(file)
    if path:
        source = read_text(
            path, max_bytes=_MAX_NOTEBOOK_BYTES if path.suffix.lower() == ".ipynb" else _MAX_FILE_BYTES
        )
    else:
        source = as_text(text or "").replace("\r\n", "\n")
    name = as_text(path.name) if path else "the strategy"
    found, exhibits = auditor.audit(source, name, options, path=path)
    found = found.model_copy(update={"versions": versions() | found.versions})
    if page:
        from backcheck.report import write_audit_html

        write_audit_html(output_file(page, *(each.source for each in found.served)), name, found, exhibits)
    return found
