"""Reports and audits, each as one page that needs no network and runs no script."""

from collections import defaultdict
from pathlib import Path

import jinja2

from backcheck.audit import Audit, Exhibits, shown
from backcheck.families.codegen import Judgement, Result
from backcheck.families.concordance import ConcordanceResult
from backcheck.families.quiz import QuizResult
from backcheck.report._charts import audit_charts, scatter_chart
from backcheck.report._concordance import headline_results
from backcheck.report._entrants import entrants, grouped
from backcheck.report._periods import spells, years
from backcheck.report._run import Run
from backcheck.report._summary import Summary
from backcheck.runs import atomic_write


def write_html(path: Path, runs: list[Run], summary: Summary) -> None:
    deliveries = {each.label: each.results for each in entrants(runs, ConcordanceResult)}
    _write(
        path,
        "report.html",
        summary=summary,
        stages=summary.stage_titles(),
        epochs=max(run.epochs for run in summary.runs),
        turns=max(run.turns for run in summary.runs),
        results={each.label: each.results for each in entrants(runs, Result)},
        judgements={each.label: each.results for each in entrants(runs, Judgement)},
        questions=_questions(runs),
        deliveries=deliveries,
        scatter=_scatter([line for run in runs for line in run.of(ConcordanceResult)]),
    )


def write_audit_html(path: Path, name: str, audit: Audit, exhibits: Exhibits) -> None:
    track, scored = exhibits.track, exhibits.scored
    _write(
        path,
        "audit.html",
        name=name,
        audit=audit,
        charts=audit_charts(track, scored, exhibits.no_edge_returns, audit.lookahead.bar_index)
        if track and scored
        else [],
        years=years(track, scored) if track and scored else [],
        spells=spells(track, scored) if track and scored else [],
        fills=exhibits.fills,
    )


def _write(path: Path, template: str, **values: object) -> None:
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
    with atomic_write(path) as file:
        file.writelines(templates.get_template(template).generate(shown=shown, **values))


def _scatter(results: list[ConcordanceResult]) -> str | None:
    """Say→do against excess Sharpe; by rule where no judge ran."""
    results = headline_results(results)
    is_judged = any(each.judgements for each in results)
    points = defaultdict(list)
    for each in results:
        if (
            each.measured
            and each.measured.metrics
            and (score := each.say_do if is_judged else each.measured.say_do_rule) is not None
        ):
            points[each.model].append(
                (score, each.measured.metrics.sharpe - each.measured.buy_and_hold.sharpe)
            )
    return scatter_chart(points, "Say\u2192do" + ", by rule" * (not is_judged)) if points else None


def _questions(runs: list[Run]) -> list[tuple[QuizResult, str, list[tuple[str, QuizResult]]]]:
    """Each question once: a result that describes it, its prompt, and everyone's answers."""
    answers = ((each.label, result) for each in entrants(runs, QuizResult) for result in each.results)
    groups = grouped(answers, lambda answer: answer[1].fingerprint).values()
    return [(group[0][1], max(result.prompt for _, result in group), group) for group in groups]
