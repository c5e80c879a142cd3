"""`backcheck audit` and `backcheck mcp`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from backcheck.cli import _options as shared
from backcheck.cli._audit_text import lines_of_audit, lines_of_table
from backcheck.cli._console import plain, progress_if_slow, progress_shown, say
from backcheck.errors import InputError

_Data = Annotated[
    str | None,
    Option(
        metavar="D",
        help="A price file, a folder of SYMBOL_INTERVAL.csv, 'yahoo' or 'synthetic'.  "
        "[default: what a script asks for; synthetic for a class or function]",
    ),
]
_Python = Annotated[
    str | None,
    Option(metavar="PATH", help="The Python that has the script's libraries.  [default: this one]"),
]


def audit(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="Scripts, notebooks, strategies or models' replies, or a folder of them."
        ),
    ],
    data: _Data = None,
    python: _Python = None,
    form: Annotated[
        Literal["script", "class", "function"] | None,
        Option(help="What to audit in the file.  [default: the script, if it runs its own backtest]"),
    ] = None,
    equity: Annotated[
        str | None, Option(metavar="NAME", help="The variable that holds a script's result.")
    ] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="TEXT", help="The answer to a script's next input().")
    ] = None,
    args: Annotated[
        str, Option(metavar="TEXT", help="A script's own command line, in quotes.", show_default=False)
    ] = "",
    budget: Annotated[float, Option(metavar="SECONDS", help="The time allowed for one file's audit.")] = 300,
    symbol: Annotated[str | None, Option(metavar="NAME", help="The asset, if the data has several.")] = None,
    timeframe: shared.Timeframe = None,
    start: Annotated[
        str | None, Option(metavar="DATE", help="The first date scored. Earlier bars warm up.")
    ] = None,
    end: shared.End = None,
    adjusted: shared.Adjusted = False,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    cash: Annotated[
        float | None, Option(metavar="X", help="The starting cash of a class.  [default: 100000]")
    ] = None,
    commission: Annotated[
        float | None,
        Option(
            metavar="X",
            help="For a class or function, a fraction of each fill's value: 0.001 is 0.1%.  [default: 0]",
        ),
    ] = None,
    claim: Annotated[
        str | None,
        Option(metavar="TEXT", help="The claimed edge.  [default: the file's 'Claimed edge:' line]"),
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="M", help="A model to compare the code with the prose.")
    ] = None,
    trials: Annotated[int, Option(metavar="N", help="How many strategies were tried to find this one.")] = 1,
    cuts: Annotated[
        int | None,
        Option(metavar="N", help="Bars at which to cut the future off.  [default: 800; 200 for a class]"),
    ] = None,
    html: Annotated[Path | None, Option(metavar="F", help="Write a page with charts.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Keep each file's audit and page here, and resume from it."
        ),
    ] = None,
    seed: shared.Seed = 0,
    timeout: shared.Timeout = 120,
    jobs: shared.Jobs = None,
    allow_unconfined: shared.AllowUnconfined = False,
    as_json: shared.Json = False,
) -> None:
    """Find out how much of a backtest's result is real."""
    from backcheck import api

    options: dict[str, Any] = {
        "data": data,
        "symbol": symbol,
        "timeframe": timeframe,
        "start": start,
        "end": end,
        "adjusted": adjusted,
        "timezone": timezone,
        "date_order": date_order,
        "cash": cash,
        "commission": commission,
        "claim": claim,
        "judge": judge,
        "trials": trials,
        "cuts": cuts,
        "seed": seed,
        "timeout": timeout,
        "jobs": jobs,
        "allow_unconfined": allow_unconfined,
        "python": python,
        "form": form,
        "equity": equity,
        "budget": budget,
        "inputs": inputs or (),
        "args": args,
    }
    is_one = len(files) == 1 and not files[0].is_dir() and not output
    if html and not is_one:
        raise InputError(
            "--html writes one file's page. With -o DIR alone, every file's page is written there."
        )
    if is_one:
        with progress_if_slow() as progress:
            rows = [api.audit_file(files[0], html=html, progress=progress, **options)]
        print(json.dumps(rows[0]) if as_json else plain("\n".join(lines_of_audit(files[0].name, rows[0]))))
    else:
        with progress_shown() as progress:
            rows = api.audit_files(files, output=output, progress=progress, **options)
        print(json.dumps({"audits": rows}) if as_json else plain("\n".join(lines_of_table(rows))))
    if html or output:
        say(f"Page: {html}" if html else f"Pages: {output}")
    if any(finding["level"] == "problem" for row in rows for finding in row.get("findings", [])):
        raise Exit(shared.FOUND_SOMETHING)
    if errors := sum("error" in row for row in rows):
        raise InputError(f"{errors} of {len(rows)} files could not be audited.")


def mcp(
    data: _Data = None,
    python: _Python = None,
    timeout: shared.Timeout = 120,
    jobs: shared.Jobs = None,
    allow_unconfined: shared.AllowUnconfined = False,
) -> None:
    """Serve the audit to a coding agent, over the Model Context Protocol."""
    from backcheck import api

    api.serve_mcp(data=data, python=python, timeout=timeout, jobs=jobs, allow_unconfined=allow_unconfined)
