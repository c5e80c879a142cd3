"""`backcheck quiz`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from backcheck.cli import _options as shared
from backcheck.cli._console import plain, progress_shown, say
from backcheck.errors import InputError

_Names = list[str] | None


def build(
    count: Annotated[
        int | None, Option(metavar="N", help="How many questions; the tiers take turns.  [default: 60]")
    ] = None,
    seed: Annotated[
        int, Option(metavar="S", help="Fixes everything. A private one gives unseen questions.")
    ] = 0,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="F", help="The questions' file.  [default: standard output]"),
    ] = None,
    data: shared.Data = "synthetic",
    start: shared.Start = None,
    end: shared.End = None,
    adjusted: shared.Adjusted = False,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    symbol: shared.Symbols = None,
    timeframe: shared.Timeframe = None,
    bars: Annotated[
        int | None, Option(metavar="N", help="Bars in a question.  [default: 750, or 40 inline]")
    ] = None,
    cash: shared.Cash = 50_000,
    commission: shared.Commission = 0.001,
    tier: Annotated[_Names, Option(metavar="NAME", help="Only these of easy, medium and hard.")] = None,
    template: Annotated[_Names, Option(metavar="NAME", help="Only these templates, such as net_pnl.")] = None,
    strategy: Annotated[
        _Names, Option(metavar="NAME", help="Only these strategies, such as sma_crossover or sampled_rules.")
    ] = None,
    param: Annotated[
        _Names,
        Option(metavar="NAME=X", help="Keep a strategy's parameter, such as pfast=10. Others are drawn."),
    ] = None,
    all_templates: Annotated[
        bool, Option("--all-templates", help="Ask every template of each strategy drawn; by default of one.")
    ] = False,
    named: Annotated[
        bool, Option("--named", help="Keep the symbol and the dates. Guessable on real bars.")
    ] = False,
    inline_bars: Annotated[
        bool, Option("--inline-bars", help="Put a short table of bars in the prompt.")
    ] = False,
    free_response: Annotated[
        bool, Option("--free-response", help="Ask for the value, with no options.")
    ] = False,
    jobs: shared.Jobs = None,
    as_json: shared.Json = False,
) -> None:
    """Build questions that only a backtest can answer, and verify each."""
    from backcheck import api

    with progress_shown() as progress:
        questions = api.build_questions(
            count=count,
            seed=seed,
            output=output,
            data=data,
            start=start,
            end=end,
            adjusted=adjusted,
            timezone=timezone,
            date_order=date_order,
            symbols=shared.listed(symbol),
            timeframe=timeframe,
            bars=bars,
            cash=cash,
            commission=commission,
            tiers=shared.listed(tier),
            templates=shared.listed(template),
            strategies=shared.listed(strategy),
            parameters=dict(map(_parameter, shared.listed(param))),
            all_templates=all_templates,
            named=named,
            inline_bars=inline_bars,
            free_response=free_response,
            jobs=jobs,
            progress=progress,
        )
    guessable = any(question["guessable"] for question in questions)
    if as_json:
        listed = {} if output else {"questions": questions}
        print(json.dumps({"count": len(questions), "seed": seed, "guessable": guessable, **listed}))
    elif output is None:
        for question in questions:
            print(json.dumps(question))
    say(f"Built and verified {len(questions)} questions.")
    if guessable:
        say("They are guessable: they name real bars, which a model may remember.")


def verify(
    questions: Annotated[Path, Argument(metavar="F", help="Our questions, or Backtrader-Bench's.")],
    data: shared.Data = "synthetic",
    adjusted: shared.Adjusted = False,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    timeout: shared.Timeout = 120,
    jobs: shared.Jobs = None,
    allow_unconfined: shared.AllowUnconfined = False,
    as_json: shared.Json = False,
) -> None:
    """Work each answer out again, and list wrong keys and questions with several right options."""
    from backcheck import api

    with progress_shown() as progress:
        found = api.verify_questions(
            questions,
            data=data,
            adjusted=adjusted,
            timezone=timezone,
            date_order=date_order,
            timeout=timeout,
            jobs=jobs,
            allow_unconfined=allow_unconfined,
            progress=progress,
        )
    if as_json:
        print(json.dumps(found))
    else:
        for each in found["details"]:
            print(plain(f"Line {each['line']} ({each['type']}), {each['kind']}: {each['detail']}"))
        counts = ", ".join(f"{len(found[kind])} {kind}" for kind in ("wrong", "ambiguous", "unchecked"))
        print(f"Checked {found['checked']}: {counts}.")
    if found["details"]:
        raise Exit(shared.FOUND_SOMETHING)


def _parameter(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise InputError(f"--param {text} must be NAME=NUMBER, such as pfast=10.") from None
