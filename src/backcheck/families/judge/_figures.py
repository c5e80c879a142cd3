"""Reports how often each judge model is wrong about code, overall and for each kind of mutant.

A mutant is a right solution with one deliberate mistake. An entrant is one judge in one run.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from backcheck.benchmark import Entrant, Line, Section, Standing, Table
from backcheck.benchmark.cells import EMPTY, count_cell, measure_cell
from backcheck.families.judge._cases import Judgement
from backcheck.stats.ranking import ranking
from backcheck.stats.rates import Rate, rate


class JudgeStanding(Standing):
    """One judge's row in the report."""

    false_accepts: Rate | None
    """The fraction of wrong answers that the judge accepted."""
    false_rejects: Rate | None
    """The fraction of right answers that the judge rejected."""
    false_accepts_by_mutation: dict[str, Rate]


def judge_section(entrants: Sequence[Entrant[Judgement]]) -> Section:
    """Return the family's section. Its standings begin with the judge whose two error rates sum lowest."""
    standings = sorted(map(_standing, entrants), key=_total_error)
    return Section(
        title="Judges",
        entrants=entrants,
        standings=standings,
        rankings=[ranking(entrants)],
        headlines=[Line(judge.label, {"Right": measure_cell(judge, "passed")}) for judge in entrants],
        tables=[_errors_table(entrants), _mutations_table(entrants)],
        items_template=Path(__file__).with_name("templates") / "judge_items.html",
    )


def _total_error(judge: JudgeStanding) -> float:
    """Return the sum of both error rates. A missing rate counts as 1, the worst value."""
    return sum(error.value if error else 1 for error in (judge.false_accepts, judge.false_rejects))


def _errors_on(judge: Entrant[Judgement], *, faithful: bool) -> Entrant[Judgement]:
    """Return the judge's results on right code or on wrong code, with `passed` true for a wrong opinion."""
    results = [
        result if result.passed is None else result.model_copy(update={"passed": not result.passed})
        for result in judge.results
        if result.faithful == faithful
    ]
    return replace(judge, results=results)


def _errors_by_mutation(judge: Entrant[Judgement]) -> dict[str, Entrant[Judgement]]:
    return dict(sorted(_errors_on(judge, faithful=False).by("mutation").items()))


def _standing(judge: Entrant[Judgement]) -> JudgeStanding:
    return JudgeStanding(
        **judge.standing(),
        false_accepts=rate(_errors_on(judge, faithful=False).shares("passed")),
        false_rejects=rate(_errors_on(judge, faithful=True).shares("passed")),
        false_accepts_by_mutation={
            kind: error_rate
            for kind, errors in _errors_by_mutation(judge).items()
            if (error_rate := rate(errors.shares("passed")))
        },
    )


def _errors_table(judges: Sequence[Entrant[Judgement]]) -> Table:
    lines = [
        Line(
            judge.label,
            {
                "Right": measure_cell(judge, "passed"),
                "False accepts": measure_cell(_errors_on(judge, faithful=False), "passed"),
                "False rejects": measure_cell(_errors_on(judge, faithful=True), "passed"),
                "Items": count_cell(len(judge.results)),
            },
        )
        for judge in judges
    ]
    caption = (
        "Each model judged reference solutions and answers that are wrong in one clause, all labelled by "
        "running them. Right is the share of its opinions that match the label. False accepts is the share "
        "of wrong answers that it accepted, and false rejects the share of right ones that it rejected. The "
        "95% intervals are over tasks."
    )
    return Table("errors", "Errors of judges", caption, lines)


def _mutations_table(judges: Sequence[Entrant[Judgement]]) -> Table:
    errors = {judge.label: _errors_by_mutation(judge) for judge in judges}
    kinds = sorted({kind for by_kind in errors.values() for kind in by_kind})
    lines = [
        Line(
            label,
            {
                kind.replace("_", " ").capitalize(): (
                    measure_cell(by_kind[kind], "passed") if kind in by_kind else EMPTY
                )
                for kind in kinds
            },
        )
        for label, by_kind in errors.items()
    ]
    caption = "The share of the answers with each kind of mistake that were accepted, with its 95% interval."
    return Table("by-mutation", "False accepts by kind of mutation", caption, lines, is_detail=True)
