"""Defines the commands `backcheck quiz mine` and `backcheck quiz review`.

Mining is having a language model, the generator, write new questions. Each such question is a candidate, and
comes with a verifier program that computes its answer. A second model, the solver, tries to answer it.
"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from backcheck.cli._console import printable, say, show_progress
from backcheck.cli._flags import JsonFlag, with_flags
from backcheck.options import (
    MiningOptions,
)

_DECISION_BY_ANSWER = {
    "a": True,
    "accept": True,
    "y": True,
    "yes": True,
    "r": False,
    "reject": False,
    "n": False,
    "no": False,
}


@with_flags(MiningOptions)
def mine(as_json: JsonFlag = False, **options: Any) -> None:
    """Have a model write new questions, and keep those that take tools to answer.

    The same command resumes.
    """
    from backcheck import api

    output = Path(options["output"])
    with show_progress() as progress:
        summary = api.mine_questions(**options, progress=progress)
    if as_json:
        print(json.dumps(summary))
    else:
        print(f"Of {summary['attempts']} attempts: {_format_counts(summary['funnel'])}.")
        statuses = {name: count for name, count in summary["statuses"].items() if count}
        print(f"Outcomes: {_format_counts(statuses)}.")
        topics = {name: count for name, count in summary["topics"].items() if count}
        print(f"Topics kept: {_format_counts(topics, '; ') or 'none'}.")
        tokens = {
            role: summary[role]["input_tokens"] + summary[role]["output_tokens"]
            for role in ("generator", "solver")
        }
        print(
            f"Tokens: {_format_counts(tokens)}. Time: {summary['seconds']:,.0f} s, summed over the attempts."
        )
    say(f"Questions: {output / 'questions.jsonl'}")
    if summary["awaiting_review"]:
        say(f"{summary['awaiting_review']} wait for: backcheck quiz review {output}")
    if summary["statuses"]["unscored"]:
        say("The same command again retries the unscored attempts; candidates.jsonl gives the reasons.")


def review(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder written by quiz mine.")],
    accept: Annotated[
        list[int] | None, Option(metavar="N", help="Accept this attempt, without asking.")
    ] = None,
    reject: Annotated[
        list[int] | None, Option(metavar="N", help="Reject this attempt, without asking.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Accept or reject the mined questions that the solver could not confirm."""
    from backcheck import api

    has_quit = False

    def ask(candidate: dict[str, Any]) -> bool | None:
        """Ask the user about a candidate, and return True to accept, False to reject or None to skip."""
        nonlocal has_quit
        if not has_quit:
            print(printable(_format_candidate(candidate)))
        while not has_quit:
            print("[a]ccept, [r]eject, [s]kip or [q]uit? ", end="", flush=True)
            answer = (sys.stdin.readline() or "q").strip().lower()
            has_quit = answer in ("q", "quit")
            if answer in (*_DECISION_BY_ANSWER, "s", "skip"):
                return _DECISION_BY_ANSWER.get(answer)
        return None

    is_interactive = not (accept or reject or as_json)
    waiting = api.review_questions(
        folder, accept=accept or [], reject=reject or [], decide=ask if is_interactive else None
    )
    if as_json:
        print(json.dumps({"waiting": waiting}))
    if is_interactive:
        say("")  # This ends the last prompt's line.
    say(f"{len(waiting)} still wait for review.")


def _format_counts(counts: dict[str, int], separator: str = ", ") -> str:
    return separator.join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())


def _format_candidate(candidate: dict[str, Any]) -> str:
    question = candidate["question"]
    sections = [
        (f"Attempt {candidate['attempt']}: {candidate['detail']}", question["question"]),
        (
            f"Verifier, which gives {question['answer']} with MCQ_SEED={question['verifier']['seed']}",
            candidate["code"],
        ),
        ("The generator's rationale", candidate["rationale"]),
        *(
            part
            for step in candidate["steps"]
            for part in (("The solver ran", step["code"]), ("It printed", step["output"]))
        ),
        ("The solver's reply", candidate["tool_trial"]["reply"]),
    ]
    return "".join(f"\n=== {title}\n{text.expandtabs(4)}\n" for title, text in sections if text)
