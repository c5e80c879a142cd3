"""Defines the commands `backcheck data check`, `data fetch` and `doctor`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from backcheck.cli._console import printable
from backcheck.cli._flags import JsonFlag, split_commas, with_flags
from backcheck.options import FileOptions


@with_flags(FileOptions, "timezone", "date_order")
def check(
    file: Annotated[Path, Argument(metavar="FILE", help="CSV, a workbook or Parquet.")],
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Say what a price file reads as, and warn of what looks wrong in it."""
    from backcheck import api

    report = api.check_data(file, **options)
    if as_json:
        print(json.dumps(report))
        return
    print(
        (
            "{rows:,} {timeframe} bars, from {first_timestamp} (close {first_close:g}) to "
            "{last_timestamp} (close {last_close:g})."
        ).format(**report)
    )
    print(printable("\n".join(f"Warning: {warning}" for warning in report["warnings"]) or "No warnings."))


def fetch(
    symbols: Annotated[
        list[str], Argument(metavar="SYMBOL...", help="Yahoo's names, such as AAPL or BTC-USD.")
    ],
    timeframe: Annotated[
        str, Option("--timeframe", "--interval", metavar="T", help="Such as 5m, 1h or 1d.")
    ] = "1d",
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="A folder.  [default: the cache of --data yahoo]"),
    ] = None,
    refresh: Annotated[
        bool, Option("--refresh", help="Download again, and keep the earlier file beside it.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Download bars from Yahoo into a cache that later runs read."""
    from backcheck import api

    paths = [
        str(path)
        for path in api.fetch_data(split_commas(symbols), timeframe=timeframe, output=output, refresh=refresh)
    ]
    print(json.dumps({"files": paths}) if as_json else printable("\n".join(paths)))


def doctor(as_json: JsonFlag = False) -> None:
    """Say what confinement, models and data this machine offers."""
    from backcheck.api._doctor import diagnose

    report = diagnose()
    if as_json:
        print(json.dumps(report))
        return
    models = report["models"]
    data = report["data"]
    install_commands = report["extras_to_install"]
    local_status = f"installed; downloaded: {', '.join(models['local_downloaded']) or 'none yet'}"
    lines = {
        "Versions": ", ".join(f"{name} {version}" for name, version in report["versions"].items()),
        "Confinement": ("yes. " if report["confinement"]["available"] else "NO. ")
        + report["confinement"]["detail"],
        "Keys set": ", ".join(models["keys_set"]) or "none. Set one such as OPENAI_API_KEY, here or in .env",
        "Local models": local_status if models["local_installed"] else "need the extra local",
        "Data": (
            f"synthetic, your files, and from Yahoo so far: {', '.join(data['yahoo_cached']) or 'nothing'}"
        ),
        "Cache": data["cache"],
        "Cores": str(report["cores"]),
        "Extras": "; ".join(f"for {name}, run {command}" for name, command in install_commands.items())
        or "all installed",
    }
    print(printable("\n".join(f"{title:13}{text}" for title, text in lines.items())))
