"""Building and verifying quiz questions."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_range,
    file_errors_explained,
    names_in,
    output_file,
    partial_folder,
)
from backcheck.engine import DEFAULT_TIMEOUT, Scripts
from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz import (
    CASH,
    COMMISSION,
    DEFAULT_COUNT,
    Question,
    check,
    generated_questions,
    make_recipe,
    read_questions,
)
from backcheck.market import DateLike, DateOrder, Market
from backcheck.runs import Progress, RecordSource, available_cores, map_in_order, no_progress, write_records


@file_errors_explained()
def build_questions(
    *,
    count: int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    data: PathLike = "synthetic",
    start: DateLike | None = None,
    end: DateLike | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    symbols: str | Sequence[str] | None = None,
    timeframe: str | None = None,
    bars: int | None = None,
    cash: float = CASH,
    commission: float = COMMISSION,
    tiers: str | Sequence[str] | None = None,
    templates: str | Sequence[str] | None = None,
    strategies: str | Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
    all_templates: bool = False,
    named: bool = False,
    inline_bars: bool = False,
    free_response: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """Build questions about backtests. Backtrader gives each answer, and an independent simulator checks it.

    Args:
        count: By default 60 or, with `all_templates`, one of each template.
        output: Where to write them. With it, the same call resumes an interrupted one.
        parameters: Values to keep for the published strategies, such as `{"pfast": 10}`. Others are drawn.

    The other arguments are those of `backcheck quiz build`.

    Returns:
        The questions' records, which `verify_questions` and `evaluate` take as `questions`.
    """
    check_range("jobs", jobs, 1, MAX_JOBS)
    path = None if output is None else output_file(output, data)
    recipe = make_recipe(
        Market(data, start=start, end=end, adjusted=adjusted, timezone=timezone, date_order=date_order),
        seed=seed,
        symbols=names_in(symbols),
        timeframe=timeframe,
        bars=bars,
        tiers=names_in(tiers),
        templates=names_in(templates),
        strategies=names_in(strategies),
        parameters=parameters,
        cash=cash,
        commission=commission,
        named=named,
        inline_bars=inline_bars,
        free_response=free_response,
        all_templates=all_templates,
    )
    if count is None:
        count = len(recipe.templates) if all_templates else DEFAULT_COUNT
    with ExitStack() as stack:
        folder = partial_folder(path, stack, recipe.settings)
        questions = generated_questions(
            recipe, count, jobs=jobs or available_cores(), progress=progress or no_progress, folder=folder
        )
        if path:
            write_records(path, questions)
        if folder:
            folder.discard()
    return [question.model_dump(mode="json") for question in questions]


@file_errors_explained()
def verify_questions(
    questions: RecordSource,
    *,
    data: PathLike = "synthetic",
    adjusted: bool = False,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    allow_unconfined: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Work each question out again, with the simulator or its own verifier, and check its key.

    Returns:
        `checked`, a count; `wrong`, `ambiguous` and `unchecked`, lists of line numbers from 1 (positions, in
        a JSON array); and `details`, which says why for each of those.

    Raises:
        InputError: if the file cannot be read, or none of its questions can be checked.
    """
    check_range("jobs", jobs, 1, MAX_JOBS)
    market, numbered = (
        Market(data, adjusted=adjusted, timezone=timezone, date_order=date_order),
        read_questions(questions),
    )
    jobs = jobs or available_cores()
    with ExitStack() as stack:
        scripts = None
        if any(question.verifier for question in numbered.values()):
            scripts = stack.enter_context(
                Scripts(jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined)
            )

        def outcome(question: Question) -> tuple[str, str]:
            try:
                finding = check(question, market, scripts)
            except UnscoredError as error:
                return "unchecked", f"It cannot be checked: {error}."
            return finding.kind, finding.detail

        outcomes = map_in_order(
            outcome,
            list(numbered.values()),
            jobs=jobs if scripts else 1,
            progress=progress or no_progress,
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
