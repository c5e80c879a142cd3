"""Auditing one strategy."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

from backcheck.api._arguments import output_file, takes
from backcheck.api._judges import as_judge
from backcheck.audit import MAX_CLAIM_CHARACTERS, Audit, Auditor, Form, Options
from backcheck.errors import InputError
from backcheck.options import (
    AuditOptions,
    PathLike,
    ServerOptions,
    check_range,
)
from backcheck.runs import Progress, as_text, no_progress, read_text, versions
from backcheck.sandbox import checked_python

_MAX_FILE_BYTES, _MAX_NOTEBOOK_BYTES = 2**20, 50 * 2**20
_MOST_WORKERS_WORTH_STARTING = 4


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
    checked = checked_options(options)
    page = None if options.html is None else output_file(options.html, options.file, options.data)
    with auditor_for(options, options.judge) as auditor:
        found = audited(
            auditor, checked, file=options.file, text=options.text, page=page, progress=options.tell
        )
    return found.model_dump(mode="json")


def checked_options(given: AuditOptions) -> Options:
    check_range("commission, a fraction,", given.commission, 0, 0.1)
    check_range("The claim's length", len(given.claim or ""), 0, MAX_CLAIM_CHARACTERS)
    if given.form not in (None, *get_args(Form)):
        raise InputError(f"form must be script, class or function, not {given.form!r}.")
    try:
        words = tuple(shlex.split(given.args))
    except ValueError as error:
        raise InputError(f"--args cannot be split into words: {error}.") from None
    return replace(
        Options(**{each.name: getattr(given, each.name) for each in fields(Options)}),
        data=None if given.data is None else os.fspath(given.data),
        claim=given.claim and as_text(given.claim),
        inputs=(given.inputs,) if isinstance(given.inputs, str) else tuple(given.inputs),
        args=words,
    )


@contextmanager
def auditor_for(options: ServerOptions, judge: str | Callable[[str], str] | None = None) -> Iterator[Auditor]:
    limits = replace(options, jobs=options.jobs or min(options.cores, _MOST_WORKERS_WORTH_STARTING)).limits()
    python = checked_python(options.python) if options.python else None
    with as_judge(judge) as asked, Auditor(**limits, python=python, judge=asked) as auditor:
        yield auditor


def audited(
    auditor: Auditor,
    options: Options,
    *,
    file: PathLike | None,
    text: str | None = None,
    page: Path | None = None,
    progress: Progress = no_progress,
) -> Audit:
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
    found, exhibits = auditor.audit(source, name, options, path=path, progress=progress)
    found = found.model_copy(update={"versions": versions() | found.versions})
    if page:
        from backcheck.report import write_audit_html

        write_audit_html(output_file(page, *(each.source for each in found.served)), name, found, exhibits)
    return found
