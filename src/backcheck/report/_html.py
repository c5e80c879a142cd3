"""The report as one page that needs no network and runs no script."""

from pathlib import Path

import jinja2

from backcheck.report._run import Run
from backcheck.report._summary import Summary, entrants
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
        results={each.label: each.results for each in entrants(runs, lambda run: run.results)},
        judgements={each.label: each.results for each in entrants(runs, lambda run: run.judgements)},
    )
    with atomic_write(path) as file:
        file.writelines(page)
