"""Implements `backcheck audit` for one file."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from backcheck.api._arguments import with_options
from backcheck.api._judges import as_judge
from backcheck.api._outputs import output_file, page_title, refuse_to_overwrite
from backcheck.audit import MAX_CLAIM_CHARACTERS, MAX_PROGRAM_BYTES, Audit, Auditor, read_program
from backcheck.engine import find_entry
from backcheck.errors import InputError
from backcheck.options import (
    AuditOptions,
    PathLike,
    check_range,
)
from backcheck.replies import Judge
from backcheck.storage import as_text, versions


@with_options(AuditOptions)
def audit_file(options: AuditOptions) -> dict[str, Any]:
    """Find out how much of a backtest's result is real.

    Args:
        file: A script, a notebook, a `strategy(df)` function, a Backtrader strategy, or a model's reply.
        text: The file's content as a string, in place of `file`.
        judge: A language model that compares the code with its prose: a model's name in Inspect AI, or a
            function from a prompt to a reply.
        module: A package or module to run as `python -m` would, in place of `file`.
        on_verdict: Called with a sentence on the verdict as soon as that is known.
        sarif: Where to write the problems as SARIF.
        html: Where to write the audit as an HTML page.
        inputs: The answers to the script's calls of `input()`.
        args: The script's command line, as a shell would split it.

    The other arguments are those of `backcheck audit`.

    Returns:
        What `backcheck audit --json` prints. If the strategy does not run, the report says so and nothing is
        raised.

    Raises:
        InputError: for a file or argument that cannot be used.
        SandboxError: if this system has no sandbox and `allow_unconfined` is not set.
    """
    with Auditor(options) as auditor:
        return audit_and_write(auditor, options).model_dump(mode="json")


def audit_and_write(auditor: Auditor, options: AuditOptions) -> Audit:
    """Audit the one program that `options` give, and write the page and the SARIF file that they ask for."""
    html_path = None if options.html is None else output_file(options.html, options.file, options.data)
    title = f"audit of {options.module or _display_name(options.file)}"
    refuse_to_overwrite(html_path, lambda path: page_title(path) == title, force=options.force)
    with as_judge(options.judge) as judge, sarif_output(options, options.file) as outcomes:
        try:
            audit = run_audit(auditor, options, options.file, html_path, judge)
        except InputError as error:
            outcomes.append((Path(options.file) if options.file else None, str(error)))
            raise
        outcomes.append((None, audit))
    return audit


@contextmanager
def sarif_output(options: AuditOptions, *programs: object) -> Iterator[list[tuple[Path | None, Audit | str]]]:
    """Yield a list for each file's audit or error, and write it as SARIF if the options ask for that.

    The file is written after an error too, so that an earlier file's clean result is never left standing.
    """
    outcomes: list[tuple[Path | None, Audit | str]] = []
    if options.sarif is None:
        yield outcomes
        return
    from backcheck.report import is_our_sarif, write_sarif

    path = output_file(options.sarif, options.data, *programs)
    if options.html is not None and path.resolve() == Path(options.html).resolve():
        raise InputError(f"--html and --sarif both name {path}.")
    refuse_to_overwrite(path, is_our_sarif, force=options.force)
    try:
        yield outcomes
    finally:
        if outcomes:
            audits = [outcome for _, outcome in outcomes if isinstance(outcome, Audit)]
            write_sarif(output_file(path, *chain.from_iterable(map(_inputs_of, audits))), outcomes)


def run_audit(
    auditor: Auditor,
    options: AuditOptions,
    file: PathLike | None,
    html_path: Path | None = None,
    judge: Judge | None = None,
) -> Audit:
    """Audit `file`, `options.module` or `options.text`, and write an HTML report to `html_path`, if any."""
    text = options.text
    check_range("The claim's length", len(options.claim or ""), 0, MAX_CLAIM_CHARACTERS)
    if [file, text, options.module].count(None) != 2:
        raise InputError("Give either the strategy's file or its text, or else its module.")
    if text is not None and options.root is not None:
        raise InputError("Text has no project, so it takes no root. Give the strategy's file.")
    check_range("The text's length", len(text or ""), 0, MAX_PROGRAM_BYTES)
    path = None if file is None else Path(file)
    if options.module is not None:
        path = find_entry(options.module, options.root)
    source = read_program(path) if path else as_text(text or "").replace("\r\n", "\n")
    name = options.module or _display_name(file)
    # `exhibits` holds the data for the HTML report's charts, such as equity curves and fills.
    audit, exhibits = auditor.audit(source, name, options, path=path, judge=judge)
    audit = audit.model_copy(update={"versions": versions() | audit.versions})
    if html_path:
        from backcheck.report import write_audit_html

        write_audit_html(output_file(html_path, *_inputs_of(audit)), name, audit, exhibits)
    return audit


def _inputs_of(audit: Audit) -> list[PathLike]:
    """Return the files that an audited program read, which no output may replace."""
    project_files = [Path(audit.root or "", path) for path in audit.project_paths]
    return [*project_files, *(served.source for served in audit.served)]


def _display_name(file: PathLike | None) -> str:
    return "the strategy" if file is None else as_text(Path(file).name)
