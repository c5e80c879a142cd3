"""Defines the commands `eval`, `grade` and `report`.

Every command imports the API only when it runs, so that `--help` starts at once.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from backcheck.cli._console import say, show_progress
from backcheck.cli._flags import JsonFlag, with_flags
from backcheck.options import EvalOptions, GradeOptions, as_names, parse_labels

if TYPE_CHECKING:
    from backcheck.report import Summary


@with_flags(EvalOptions)
def evaluate(as_json: JsonFlag = False, **options: Any) -> None:
    """Evaluate models and write a report. The same command again resumes."""
    from backcheck.api import run_evaluation
    from backcheck.cli._tables import print_summary

    with show_progress() as progress:
        eval_options = EvalOptions(**options, progress=progress)
        summary = run_evaluation(eval_options)
    models = [name for name in eval_options.entrants() if not name.startswith("baseline/")]
    print_summary(summary, as_json, [Path(options["output"], "report.html")], with_pairs=len(models) > 1)
    for advice in _retry_advice(summary, eval_options):
        say(advice)


def _retry_advice(summary: "Summary", options: EvalOptions) -> Iterator[str]:
    """Yield advice on retrying the unscored items. A command asks only the entrants that it names."""
    names_entrants = options.models or options.agent_cmd or options.baselines
    families = as_names(options.suites)
    asked, not_asked = set(), set()
    for section in summary.sections:
        for entrant in section.entrants:
            if not entrant.unscored:
                continue
            is_stored_model = not names_entrants and entrant.results[0].mode != "agent"
            is_named = is_stored_model or entrant.model in options.entrants()
            if is_named and (section.family in families or not families):
                asked.add(entrant.label)
            else:
                not_asked.add(entrant.label)
    if asked:
        whose = f" of {', '.join(sorted(asked))}" if not_asked else ""
        yield f"The same command again retries the unscored items{whose}."
    for label in sorted(not_asked):
        yield f"To retry the unscored items of {label}, repeat the command that added it to the run."


@with_flags(GradeOptions)
def grade(as_json: JsonFlag = False, **options: Any) -> None:
    """Grade replies that already exist: compile, backtest, trade, look-ahead, judge."""
    from backcheck import api

    with show_progress() as progress:
        verdicts = api.grade(**options, progress=progress)
    # These stages of grading are optional, so each is counted only if it was checked.
    was_checked = {
        "causal": options.get("lookahead", True),
        "faithful": any(verdict.faithful is not None for verdict in verdicts),
        "passed": "judge" in options
        or any(verdict.passed is not None and verdict.reward for verdict in verdicts),
    }
    fields = ["compiled", "ran", "traded", *filter(was_checked.get, was_checked), "unscored"]
    counts = {field: sum(bool(getattr(verdict, field)) for verdict in verdicts) for field in fields}
    records = [] if "output" in options else [verdict.model_dump(mode="json") for verdict in verdicts]
    if as_json:
        failures = Counter(verdict.failure for verdict in verdicts if verdict.failure)
        totals = {"responses": len(verdicts), **counts, "failures": failures}
        records = [totals | {"verdicts": records} if records else totals]
    for record in records:
        print(json.dumps(record))
    say(f"Of {len(verdicts)}: {', '.join(f'{count} {field}' for field, count in counts.items())}.")
    if rewards := [verdict.reward for verdict in verdicts if verdict.reward is not None]:
        say(f"Mean reward: {sum(rewards) / len(rewards):.3f}.")
    if "judge" not in options and any(verdict.needs_judge for verdict in verdicts):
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
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for each table by itself, as .tex, .md and .csv.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="MODEL=LABEL", help="A short label for a model or a judge. Repeatable."),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Replace an output file that holds something else.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Put several runs on one leaderboard, and export the papers' tables."""
    from backcheck.api import compare_runs
    from backcheck.cli._tables import print_summary

    summary = compare_runs(runs, output or [], tables=tables, labels=parse_labels(labels or []), force=force)
    print_summary(summary, as_json, [*(output or []), *([tables] if tables else [])], with_pairs=True)
