"""`backcheck audit`."""

import json
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from backcheck.cli import _options as shared
from backcheck.cli._console import plain, say

_INDENT = " " * 9


def audit(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A strategy(df) function, a Backtrader strategy, or a model's reply."),
    ],
    data: shared.Data = "synthetic",
    symbol: Annotated[str | None, Option(metavar="NAME", help="The asset, if the data has several.")] = None,
    timeframe: shared.Timeframe = None,
    start: Annotated[
        str | None, Option(metavar="DATE", help="The first date scored. Earlier bars warm up.")
    ] = None,
    end: shared.End = None,
    adjusted: shared.Adjusted = False,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    cash: shared.Cash = 100_000,
    commission: shared.Commission = 0,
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
    seed: shared.Seed = 0,
    timeout: shared.Timeout = 120,
    jobs: shared.Jobs = None,
    allow_unconfined: shared.AllowUnconfined = False,
    as_json: shared.Json = False,
) -> None:
    """Find out whether one strategy runs, peeks at the future, and bears out its claim."""
    from backcheck import api

    found = api.audit_file(
        file,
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
        judge=judge,
        trials=trials,
        cuts=cuts,
        html=html,
        seed=seed,
        timeout=timeout,
        jobs=jobs,
        allow_unconfined=allow_unconfined,
    )
    print(json.dumps(found) if as_json else plain("\n".join(_lines(file.name, found))))
    if html:
        say(f"Page: {html}")
    if any(finding["level"] == "problem" for finding in found["findings"]):
        raise Exit(shared.FOUND_SOMETHING)


def _lines(name: str, record: dict[str, Any]) -> list[str]:
    from backcheck.audit import Audit

    found = Audit.model_validate(record)
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else 110
    costs = f"commission {found.commission * 100:g}%" if found.commission else "no costs"
    lines = [f"{name} on {found.symbol}, {found.start} to {found.end} ({found.bars:,} bars, {costs})"]
    for finding in found.findings:
        tag = finding.level.upper() if finding.level == "problem" else finding.level
        lines += textwrap.wrap(
            finding.message,
            width,
            initial_indent=tag.ljust(len(_INDENT)),
            subsequent_indent=_INDENT,
            break_on_hyphens=False,
        )
        if finding.line:
            lines.append(f"{_INDENT}Line {finding.line}: {found.source_line(finding.line)}")
    return lines
