"""The report as one page that needs no network and runs no script."""

from pathlib import Path

import jinja2

from backcheck.codegen import Judgement, Result
from backcheck.quiz import QuizResult
from backcheck.report._entrants import entrants, grouped
from backcheck.report._run import Run
from backcheck.report._summary import Summary
from backcheck.runs import atomic_write


def write_html(path: Path, runs: list[Run], summary: Summary) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("backcheck.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=lambda share: f"{share:.1%}".replace(".0%", "%"),
        points=lambda share: f"{share * 100:+.1f}",
        grouped=lambda number: f"{number:,.0f}",
        words=lambda name: name.replace("_", " "),
    )
    page = templates.get_template("report.html").generate(
        summary=summary,
        stages=summary.stage_titles(),
        results={each.label: each.results for each in entrants(runs, Result)},
        judgements={each.label: each.results for each in entrants(runs, Judgement)},
        questions=_questions(runs),
    )
    with atomic_write(path) as file:
        file.writelines(page)


def _questions(runs: list[Run]) -> list[tuple[QuizResult, str, list[tuple[str, QuizResult]]]]:
    """Each question once: a result that describes it, its prompt, and everyone's answers."""
    answers = ((each.label, result) for each in entrants(runs, QuizResult) for result in each.results)
    groups = grouped(answers, lambda answer: answer[1].fingerprint).values()
    return [(group[0][1], max(result.prompt for _, result in group), group) for group in groups]
