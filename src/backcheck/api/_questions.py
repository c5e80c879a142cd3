"""Implements `backcheck quiz build` and `backcheck quiz verify`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from backcheck.api._arguments import with_options
from backcheck.api._outputs import (
    is_prefix_of_records,
    journal_beside,
    output_file,
    partial_folder,
    refuse_to_overwrite,
)
from backcheck.api._seeds import with_stored_seed
from backcheck.engine import Engine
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
from backcheck.storage import hide_from_agents, map_in_order, write_records


@with_options(QuestionOptions)
def build_questions(options: QuestionOptions) -> list[dict[str, Any]]:
    """Build questions about backtests. Backtrader gives each answer, and an independent simulator checks it.

    Args:
        count: By default 60 or, with `all_templates`, one for each question template.
        output: Where to write the questions. With an output, the same call resumes an interrupted build.
        parameters: Fixed values for the published strategies, such as `{"pfast": 10}`. The other parameters
        are drawn at random.

    The other arguments are those of `backcheck quiz build`.

    Returns:
        The questions' records, which `verify_questions` and `evaluate` take as `questions`.
    """
    path = None if options.output is None else output_file(options.output, options.data)
    if path:
        options = with_stored_seed(options, partial_folder(path))
    # A recipe holds every setting that the questions depend on. `build(count, options, journal_file)` returns
    # the questions, and saves its progress in the journal file.
    if options.portfolio:
        portfolio = portfolio_recipe(options)
        build, settings, default_count = portfolio.questions, portfolio.settings, DEFAULT_COUNT
    else:
        recipe = make_recipe(options)
        build, settings = partial(generated_questions, recipe), recipe.settings
        default_count = len(recipe.templates) if options.all_templates else DEFAULT_COUNT
    if path and path.is_file() and not options.force:  # Check the old file before a long build.
        # One question is enough to tell whether the file came from the same settings.
        sample = build(1, replace(options, progress=None), None)
        refuse_to_overwrite(path, partial(is_prefix_of_records, records=sample, is_sample=True), force=False)
    with journal_beside(path, settings) as journal_file:
        questions = build(default_count if options.count is None else options.count, options, journal_file)
        if path:
            refuse_to_overwrite(path, partial(is_prefix_of_records, records=questions), force=options.force)
            write_records(path, questions)
            hide_from_agents(path)
    return [question.model_dump(mode="json") for question in questions]


@with_options(VerifyOptions)
def verify_questions(options: VerifyOptions) -> dict[str, Any]:
    """Check each question's answer key, by solving it again with the simulator or its verifier program.

    Returns:
        A dict in which `checked` is the number of questions checked. `wrong`, `ambiguous` and `unchecked`
        list questions by line number, from 1, or by position in a JSON array. `details` gives the reason for
        each listed question.

    Raises:
        InputError: if the file cannot be read, or none of its questions can be checked.
    """
    market = options.market()
    question_by_line = read_questions(options.questions)
    with ExitStack() as stack:
        engine = None
        if any(question.verifier for question in question_by_line.values()):
            engine = stack.enter_context(Engine(**options.limits()))

        def check_answer_key(question: Question) -> tuple[str, str]:
            """Return "right", "wrong", "ambiguous" or "unchecked" for the answer key, and the reason."""
            try:
                check_result = check(question, market, engine)
            except UnscoredError as error:
                return "unchecked", f"It cannot be checked: {error}."
            return check_result.kind, check_result.detail

        outcomes = map_in_order(
            check_answer_key,
            list(question_by_line.values()),
            jobs=options.cores if engine else 1,
            progress=options.report_progress,
            label="verifying",
        )
    lines_by_outcome: dict[str, list[int]] = {"right": [], "wrong": [], "ambiguous": [], "unchecked": []}
    details = []
    for (line, question), (kind, detail) in zip(question_by_line.items(), outcomes, strict=True):
        lines_by_outcome[kind].append(line)
        if detail:
            details.append({"line": line, "kind": kind, "type": question.type, "detail": detail})
    if len(lines_by_outcome["unchecked"]) == len(question_by_line):
        raise InputError(f"No question could be checked. Line {details[0]['line']}: {details[0]['detail']}")
    del lines_by_outcome["right"]
    return {
        "checked": len(question_by_line) - len(lines_by_outcome["unchecked"]),
        **lines_by_outcome,
        "details": details,
    }
