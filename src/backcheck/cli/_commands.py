"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from backcheck.cli import _options as shared
from backcheck.cli._console import progress_shown, say
from backcheck.errors import InputError

_TASKS_HELP = "A task file, 'examples' or 'quantcode'."


def evaluate(
    output: Annotated[Path, Option("-o", "--output", metavar="RUN", help="The run's folder.")],
    suites: Annotated[
        list[str] | None,
        Argument(metavar="[SUITE]...", help="Any of quiz, codegen (the default), concordance and judge."),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="M...", help="Inspect's names for them.  [default: the embedded model and the baselines]"
        ),
    ] = None,
    judge: Annotated[
        list[str] | None,
        Option(
            metavar="M...", help="Judges of open-ended tasks or of concordance, or the judges to measure."
        ),
    ] = None,
    tasks: Annotated[
        str | None,
        Option(
            metavar="F", help="A task file, 'generated', 'examples' or 'quantcode'.  [default: generated]"
        ),
    ] = None,
    questions: Annotated[
        Path | None,
        Option(metavar="F", help="A question file, ours or Backtrader-Bench's.  [default: generated]"),
    ] = None,
    tools: Annotated[
        bool, Option("--tools", help="On the quiz, let the models run Python in the sandbox.")
    ] = False,
    tool_gain: Annotated[
        bool,
        Option("--tool-gain", help="Ask each question both with tools and without, and report the gain."),
    ] = False,
    agent_cmd: Annotated[
        str | None, Option(metavar="COMMAND", help="A command-line agent for the quiz. It is not confined.")
    ] = None,
    agent_timeout: Annotated[float, Option(metavar="S", help="Seconds allowed to it for a question.")] = 600,
    data: shared.Data = "synthetic",
    start: shared.Start = None,
    end: shared.End = None,
    adjusted: shared.Adjusted = False,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    turns: Annotated[
        int, Option(metavar="N", help="Tries at each task, with feedback between; up to 10.")
    ] = 1,
    epochs: Annotated[
        int, Option(metavar="N", help="Independent repeats of each item, each with its own seed.")
    ] = 1,
    limit: Annotated[int | None, Option(metavar="N", help="The number of items in each suite.")] = None,
    seed: shared.Seed = 0,
    temperature: Annotated[
        float | None,
        Option(metavar="T", help="For the models under test.  [default: 0.1; 0.2 in concordance]"),
    ] = None,
    max_tokens: shared.MaxTokens = None,
    token_budget: shared.TokenBudget = None,
    price: Annotated[
        list[str] | None, Option(metavar="M=IN,OUT", help="A model's price for a million tokens in and out.")
    ] = None,
    max_retries: shared.MaxRetries = 4,
    max_connections: Annotated[int, Option(metavar="N", help="Calls at once to each model.")] = 12,
    call_timeout: Annotated[
        float | None,
        Option(metavar="S", help="Seconds to wait for a model's reply.  [default: 600; no limit for local/]"),
    ] = None,
    timeout: shared.Timeout = 120,
    jobs: shared.Jobs = None,
    allow_unconfined: shared.AllowUnconfined = False,
    as_json: shared.Json = False,
) -> None:
    """Evaluate models and write a report. The same command again resumes."""
    from backcheck import api

    with progress_shown() as progress:
        summary = api.evaluate(
            suites,
            output=output,
            models=shared.listed(model),
            judge=shared.listed(judge),
            tasks=tasks,
            questions=questions,
            tools=tools,
            tool_gain=tool_gain,
            agent_cmd=agent_cmd,
            agent_timeout=agent_timeout,
            data=data,
            start=start,
            end=end,
            adjusted=adjusted,
            timezone=timezone,
            date_order=date_order,
            turns=turns,
            epochs=epochs,
            limit=limit,
            seed=seed,
            temperature=temperature,
            max_tokens=max_tokens,
            token_budget=token_budget,
            prices=dict(map(_priced, price or [])),
            max_retries=max_retries,
            max_connections=max_connections,
            call_timeout=call_timeout,
            timeout=timeout,
            jobs=jobs,
            allow_unconfined=allow_unconfined,
            progress=progress,
        )
    _print_summary(summary, as_json, output / "report.html", with_pairs=False)
    if any(
        model["unscored"]
        for model in summary["models"] + summary["judges"] + summary["quiz"] + summary["concordance"]
    ):
        say("The same command again retries the unscored items.")


def grade(
    responses: Annotated[Path, Argument(metavar="RESPONSES", help="JSON Lines with task_id and response.")],
    tasks: Annotated[str, Option(metavar="F", help=_TASKS_HELP)],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="F", help="The verdicts' file.  [default: standard output]"),
    ] = None,
    judge: Annotated[str | None, Option(metavar="M", help="The model that judges working code.")] = None,
    data: shared.Data = "synthetic",
    start: shared.Start = None,
    end: shared.End = None,
    adjusted: shared.Adjusted = False,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    seed: shared.Seed = 0,
    no_lookahead: Annotated[
        bool, Option("--no-lookahead", help="Leave 'causal' unchecked, which is quicker.")
    ] = False,
    timeout: shared.Timeout = 120,
    max_retries: shared.MaxRetries = 4,
    stock_backtrader: Annotated[
        bool, Option("--stock-backtrader", help="Tune nothing of Backtrader. The verdicts are the same.")
    ] = False,
    ray: shared.Ray = False,
    ray_address: shared.RayAddress = None,
    jobs: shared.Jobs = None,
    allow_unconfined: shared.AllowUnconfined = False,
    as_json: shared.Json = False,
) -> None:
    """Grade replies that already exist: compile, backtest, trade, look-ahead, judge."""
    from backcheck import api

    with progress_shown() as progress:
        verdicts = api.grade(
            responses,
            tasks=tasks,
            data=data,
            judge=judge,
            output=output,
            start=start,
            end=end,
            adjusted=adjusted,
            timezone=timezone,
            date_order=date_order,
            seed=seed,
            lookahead=not no_lookahead,
            stock_backtrader=stock_backtrader,
            ray=ray_address or ray,
            timeout=timeout,
            max_retries=max_retries,
            jobs=jobs,
            allow_unconfined=allow_unconfined,
            progress=progress,
        )
    is_exact = any(verdict.faithful is not None for verdict in verdicts)
    fields = [
        "compiled",
        "ran",
        "traded",
        *["causal"] * (not no_lookahead),
        *["faithful"] * is_exact,
        *["passed"] * bool(judge),
        "unscored",
    ]
    counts = {field: sum(bool(getattr(verdict, field)) for verdict in verdicts) for field in fields}
    if as_json:
        failures = Counter(verdict.failure for verdict in verdicts if verdict.failure)
        listed = {} if output else {"verdicts": [verdict.model_dump(mode="json") for verdict in verdicts]}
        print(json.dumps({"responses": len(verdicts), **counts, "failures": failures, **listed}))
    elif output is None:
        for verdict in verdicts:
            print(json.dumps(verdict.model_dump(mode="json")))
    tally = ", ".join(f"{count} {field}" for field, count in counts.items())
    is_unjudged = not judge and any(verdict.needs_judge for verdict in verdicts)
    say(f"Of {len(verdicts)}: {tally}.{' The judge stage was not run.' * is_unjudged}")
    if counts["unscored"]:
        say(next(verdict.detail for verdict in verdicts if verdict.unscored))


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders written by eval.")],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="F", help="The HTML file to write.")
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Put several runs on one leaderboard, with paired differences."""
    from backcheck import api

    _print_summary(api.compare(runs, output=output), as_json, output, with_pairs=True)


def _print_summary(summary: dict[str, Any], as_json: bool, page: Path | None, *, with_pairs: bool) -> None:
    from backcheck.cli._tables import print_tables

    if as_json:
        print(json.dumps(summary))
    else:
        print_tables(summary, with_pairs=with_pairs)
    for warning in summary["warnings"]:
        say(f"Note: {warning}")
    if page:
        say(f"Report: {page}")


def _priced(text: str) -> tuple[str, tuple[float, float]]:
    model, _, pair = text.rpartition("=")
    try:
        for_input, for_output = map(float, pair.split(","))
    except ValueError:
        raise InputError(f"--price {text} must be MODEL=IN,OUT, such as openai/gpt-4o=2.5,10.") from None
    return model, (for_input, for_output)
