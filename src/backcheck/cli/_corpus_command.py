"""`backcheck corpus`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from backcheck.cli import _options as shared
from backcheck.cli._console import progress_shown, say


def corpus(
    kind: Annotated[Literal["quiz", "codegen"], Option(help="Questions, or coding tasks.")],
    count: Annotated[int, Option(metavar="N", help="Rows in both splits together.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The corpus's folder.")],
    seed: Annotated[int, Option(metavar="S", help="Fixes every row.")] = 0,
    test_share: Annotated[float, Option(metavar="X", help="The fraction of rows in the test split.")] = 0.05,
    multiple_choice: Annotated[
        bool, Option("--multiple-choice", help="Give questions four options, so that a guess earns 0.25.")
    ] = False,
    bars: Annotated[
        int | None, Option(metavar="N", help="Bars in a question's table.  [default: 40]")
    ] = None,
    ray: shared.Ray = False,
    ray_address: shared.RayAddress = None,
    jobs: shared.Jobs = None,
    as_json: shared.Json = False,
) -> None:
    """Write verified questions or tasks as Parquet shards for training. The same command resumes."""
    from backcheck import api

    with progress_shown() as progress:
        manifest = api.build_corpus(
            kind,
            count=count,
            output=output,
            seed=seed,
            test_share=test_share,
            multiple_choice=multiple_choice,
            bars=bars,
            ray=ray_address or ray,
            jobs=jobs,
            progress=progress,
        )
    if as_json:
        print(json.dumps(manifest))
    splits = " and ".join(f"{rows:,} {split} rows" for split, rows in manifest["splits"].items())
    say(f"{output} holds {splits}, in {len(manifest['shards'])} shards.")
