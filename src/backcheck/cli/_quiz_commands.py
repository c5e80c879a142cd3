"""Defines the commands `backcheck quiz build` and `backcheck quiz verify`."""

import json
from typing import Any

from typer import Exit

from backcheck.cli._console import print_built, printable, say, show_progress
from backcheck.cli._flags import PROBLEM_FOUND_STATUS, JsonFlag, with_flags
from backcheck.options import (
    QuestionOptions,
    VerifyOptions,
)


@with_flags(QuestionOptions)
def build(as_json: JsonFlag = False, **options: Any) -> None:
    """Build questions that only a backtest can answer, and verify each."""
    from backcheck import api

    with show_progress() as progress:
        questions = api.build_questions(**options, progress=progress)
    is_guessable = any(question["guessable"] for question in questions)
    # Without --seed, the user's private seed is used. It is not printed, since it would reveal the answers.
    metadata = {"count": len(questions), "seed": options.get("seed", "private"), "guessable": is_guessable}
    print_built("questions", [] if "output" in options else questions, metadata if as_json else None)
    say(f"Built and verified {len(questions)} questions.")
    if is_guessable:
        say("They are guessable: they name real bars, which a model may remember.")


@with_flags(VerifyOptions)
def verify(as_json: JsonFlag = False, **options: Any) -> None:
    """Solve each question again, and list those with a wrong answer key or more than one correct choice."""
    from backcheck import api

    with show_progress() as progress:
        report = api.verify_questions(**options, progress=progress)
    if as_json:
        print(json.dumps(report))
    else:
        for problem in report["details"]:
            print(
                printable(
                    f"Line {problem['line']} ({problem['type']}), {problem['kind']}: {problem['detail']}"
                )
            )
        counts = ", ".join(f"{len(report[kind])} {kind}" for kind in ("wrong", "ambiguous", "unchecked"))
        print(f"Checked {report['checked']}: {counts}.")
    if report["details"]:
        raise Exit(PROBLEM_FOUND_STATUS)
