"""Building and verifying quiz questions."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from backcheck.api._arguments import journal_beside, output_file, takes
from backcheck.engine import Scripts
from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz import (
    DEFAULT_COUNT,
    Question,
    check,
    generated_questions,
    make_recipe,
    portfolio_recipe,
    read_questions,
)
from backcheck.options import QuestionOptions, VerifyOptions
from backcheck.storage import map_in_order, write_records


@takes(QuestionOptions)
def build_questions(options: QuestionOptions) -> list[dict[str, Any]]:
    """Build questions about backtests. Backtrader gives each answer, and an independent simulator checks it.

    Args:
        count: By default 60 or, with `all_templates`, one of each template.
        output: Where to write them. With it, the same call resumes an interrupted one.
        parameters: Values to keep for the published strategies, such as `{"pfast": 10}`. Others are drawn.

    The other arguments are those of `backcheck quiz build`.

    Returns:
        The questions' records, which `verify_questions` and `evaluate` take as `questions`.
    """
    path = None if options.output is None else output_file(options.output, options.data)
    if options.portfolio:
        funds = portfolio_recipe(options)
        build, settings, usual = funds.questions, funds.settings, DEFAULT_COUNT
    else:
        recipe = make_recipe(options)
        build, settings = partial(generated_questions, recipe), recipe.settings
        usual = len(recipe.templates) if options.all_templates else DEFAULT_COUNT
    with journal_beside(path, settings) as kept_in:
        questions = build(usual if options.count is None else options.count, options, kept_in)
        if path:
            write_records(path, questions)
    return [question.model_dump(mode="json") for question in questions]


@takes(VerifyOptions)
def verify_questions(options: VerifyOptions) -> dict[str, Any]:
    """Work each question out again, with the simulator or its own verifier, and check its key.

    Returns:
        `checked`, a count; `wrong`, `ambiguous` and `unchecked`, lists of line numbers from 1 (positions, in
        a JSON array); and `details`, which says why for each of those.

    Raises:
        InputError: if the file cannot be read, or none of its questions can be checked.
    """
    market, numbered = options.market(), read_questions(options.questions)
    with ExitStack() as stack:
        scripts = None
        if any(question.verifier for question in numbered.values()):
            scripts = stack.enter_context(Scripts(**options.limits()))

        def outcome(question: Question) -> tuple[str, str]:
            try:
                finding = check(question, market, scripts)
            except UnscoredError as error:
                return "unchecked", f"It cannot be checked: {error}."
            return finding.kind, finding.detail

        outcomes = map_in_order(
            outcome,
            list(numbered.values()),
            jobs=options.cores if scripts else 1,
            progress=options.tell,
            label="verifying",
        )
    found: dict[str, list[int]] = {"right": [], "wrong": [], "ambiguous": [], "unchecked": []}
    details = []
    for (line, question), (kind, detail) in zip(numbered.items(), outcomes, strict=True):
        found[kind].append(line)
        if detail:
            details.append({"line": line, "kind": kind, "type": question.type, "detail": detail})
    if len(found["unchecked"]) == len(numbered):
        raise InputError(f"No question could be checked. Line {details[0]['line']}: {details[0]['detail']}")
    del found["right"]
    return {"checked": len(numbered) - len(found["unchecked"]), **found, "details": details}
