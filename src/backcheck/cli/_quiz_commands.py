"""`backcheck quiz`."""

import json
from typing import Any

from typer import Exit

from backcheck.cli._console import plain, print_built, progress_shown, say
from backcheck.cli._flags import FOUND_SOMETHING, Json, with_flags
from backcheck.options import (
    QuestionOptions,
    VerifyOptions,
)


@with_flags(QuestionOptions)
def build(as_json: Json = False, **given: Any) -> None:
    """Build questions that only a backtest can answer, and verify each."""
    from backcheck import api

    with progress_shown() as progress:
        questions = api.build_questions(**given, progress=progress)
    guessable = any(question["guessable"] for question in questions)
    facts = {"count": len(questions), "seed": given.get("seed", 0), "guessable": guessable}
    print_built("questions", [] if "output" in given else questions, facts if as_json else None)
    say(f"Built and verified {len(questions)} questions.")
    if guessable:
        say("They are guessable: they name real bars, which a model may remember.")


@with_flags(VerifyOptions)
def verify(as_json: Json = False, **given: Any) -> None:
    """Work each answer out again, and list wrong keys and questions with several right options."""
    from backcheck import api

    with progress_shown() as progress:
        found = api.verify_questions(**given, progress=progress)
    if as_json:
        print(json.dumps(found))
    else:
        for each in found["details"]:
            print(plain(f"Line {each['line']} ({each['type']}), {each['kind']}: {each['detail']}"))
        counts = ", ".join(f"{len(found[kind])} {kind}" for kind in ("wrong", "ambiguous", "unchecked"))
        print(f"Checked {found['checked']}: {counts}.")
    if found["details"]:
        raise Exit(FOUND_SOMETHING)
