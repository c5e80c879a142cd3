"""`eval`, `grade` and `report`. Each imports what it needs when it runs, so that `--help` is instant."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from backcheck.cli._console import progress_shown, say
from backcheck.cli._flags import Json, with_flags
from backcheck.options import EvalOptions, GradeOptions


@with_flags(EvalOptions)
def evaluate(as_json: Json = False, **given: Any) -> None:
    """Evaluate models and write a report. The same command again resumes."""
    from backcheck.api import evaluated
    from backcheck.cli._tables import print_summary

    with progress_shown() as progress:
        summary = evaluated(options := EvalOptions(**given, progress=progress))
    models = [name for name in options.entrants() if not name.startswith("baseline/")]
    print_summary(summary, as_json, [Path(given["output"], "report.html")], with_pairs=len(models) > 1)
    if any(each.unscored for section in summary.sections for each in section.standings):
        say("The same command again retries the unscored items.")


@with_flags(GradeOptions)
def grade(as_json: Json = False, **given: Any) -> None:
    """Grade replies that already exist: compile, backtest, trade, look-ahead, judge."""
    from backcheck import api

    with progress_shown() as progress:
        verdicts = api.grade(**given, progress=progress)
    shown = {
        "causal": given.get("lookahead", True),
        "faithful": any(verdict.faithful is not None for verdict in verdicts),
        "passed": "judge" in given
        or any(verdict.passed is not None and verdict.reward for verdict in verdicts),
    }
    fields = ["compiled", "ran", "traded", *filter(shown.get, shown), "unscored"]
    counts = {field: sum(bool(getattr(verdict, field)) for verdict in verdicts) for field in fields}
    records = [] if "output" in given else [verdict.model_dump(mode="json") for verdict in verdicts]
    if as_json:
        failures = Counter(verdict.failure for verdict in verdicts if verdict.failure)
        listed = {"verdicts": records} if records else {}
        records = [{"responses": len(verdicts), **counts, "failures": failures, **listed}]
    for record in records:
        print(json.dumps(record))
    say(f"Of {len(verdicts)}: {', '.join(f'{count} {field}' for field, count in counts.items())}.")
    if rewards := [verdict.reward for verdict in verdicts if verdict.reward is not None]:
        say(f"Mean reward: {sum(rewards) / len(rewards):.3f}.")
    if "judge" not in given and any(verdict.needs_judge for verdict in verdicts):
        say("The judge stage was not run.")
    if counts["unscored"]:
        say(next(verdict.detail for verdict in verdicts if verdict.unscored))


def report(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Folders written by eval, or logs of inspect eval.")
    ],
    output: Annotated[
        list[Path] | None,
        Option(
            "-o", "--output", metavar="F", help="A file to write: .csv, .md, .tex, or else HTML. Repeatable."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Put several runs on one leaderboard, with paired differences."""
    from backcheck.api import compared
    from backcheck.cli._tables import print_summary

    print_summary(compared(runs, output or []), as_json, output or [], with_pairs=True)
