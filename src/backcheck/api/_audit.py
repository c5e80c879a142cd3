"""Auditing one strategy."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_range,
    file_errors_explained,
    output_file,
    versions,
)
from backcheck.api._judges import as_judge
from backcheck.audit import DEFAULT_BUDGET, MAX_CLAIM_CHARACTERS, Audit, Auditor, Form, Options
from backcheck.engine import DEFAULT_TIMEOUT
from backcheck.errors import InputError
from backcheck.market import DateLike, DateOrder
from backcheck.runs import Progress, as_text, available_cores, no_progress, read_text
from backcheck.sandbox import checked_python

_MAX_FILE_BYTES, _MAX_NOTEBOOK_BYTES = 2**20, 50 * 2**20
_MOST_WORKERS_WORTH_STARTING = 4


@file_errors_explained()
def audit_file(
    file: PathLike | None = None,
    *,
    text: str | None = None,
    data: PathLike | None = None,
    symbol: str | None = None,
    timeframe: str | None = None,
    start: DateLike | None = None,
    end: DateLike | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    cash: float | None = None,
    commission: float | None = None,
    claim: str | None = None,
    judge: str | Callable[[str], str] | None = None,
    trials: int = 1,
    cuts: int | None = None,
    html: PathLike | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    allow_unconfined: bool = False,
    python: PathLike | None = None,
    form: Form | None = None,
    equity: str | None = None,
    inputs: Sequence[str] = (),
    args: str = "",
    budget: float = DEFAULT_BUDGET,
    progress: Progress = no_progress,
) -> dict[str, Any]:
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
    options = checked_options(
        data=data,
        symbol=symbol,
        timeframe=timeframe,
        start=start,
        end=end,
        adjusted=adjusted,
        timezone=timezone,
        date_order=date_order,
        cash=cash,
        commission=commission,
        claim=claim,
        trials=trials,
        cuts=cuts,
        seed=seed,
        form=form,
        equity=equity,
        inputs=inputs,
        args=args,
        budget=budget,
    )
    page = None if html is None else output_file(html, file, data)
    with auditor_for(
        judge=judge, timeout=timeout, jobs=jobs, allow_unconfined=allow_unconfined, python=python
    ) as auditor:
        return audited(auditor, options, file=file, text=text, page=page, progress=progress).model_dump(
            mode="json"
        )


def checked_options(
    *,
    data: PathLike | None = None,
    claim: str | None = None,
    inputs: Sequence[str] = (),
    args: str = "",
    **others: Any,
) -> Options:
    answers = (inputs,) if isinstance(inputs, str) else tuple(inputs)
    try:
        words = tuple(shlex.split(args))
    except ValueError as error:
        raise InputError(f"--args cannot be split into words: {error}.") from None
    options = Options(
        data=None if data is None else os.fspath(data),
        claim=claim and as_text(claim),
        inputs=answers,
        args=words,
        **others,
    )
    for name, value, low, high in (
        ("cash", options.cash, 1, 10**12),
        ("commission, a fraction,", options.commission, 0, 0.1),
        ("trials", options.trials, 1, 10**12),
        ("cuts", options.cuts, 1, 10**7),
        ("budget, in seconds,", options.budget, 1, 10**6),
        ("The claim's length", len(claim or ""), 0, MAX_CLAIM_CHARACTERS),
    ):
        check_range(name, value, low, high)
    if options.form not in (None, *get_args(Form)):
        raise InputError(f"form must be script, class or function, not {options.form!r}.")
    return options


@contextmanager
def auditor_for(
    *,
    judge: str | Callable[[str], str] | None,
    timeout: float,
    jobs: int | None,
    allow_unconfined: bool,
    python: PathLike | None,
) -> Iterator[Auditor]:
    check_range("jobs", jobs, 1, MAX_JOBS)
    jobs, interpreter = (
        jobs or min(available_cores(), _MOST_WORKERS_WORTH_STARTING),
        checked_python(python) if python else None,
    )
    with (
        as_judge(judge) as asked,
        Auditor(
            jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined, python=interpreter, judge=asked
        ) as auditor,
    ):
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
