"""Reports and audits, each as one page that needs no network and runs no script."""

from collections.abc import Iterable
from pathlib import Path

import jinja2
from markupsafe import Markup

from backcheck.audit import Audit, Exhibits, shown
from backcheck.benchmark import TEMPLATES
from backcheck.report._charts import audit_charts
from backcheck.report._periods import spells, years
from backcheck.report._summary import Summary
from backcheck.report._tables import cost_table, pair_table, sent_table
from backcheck.storage import atomic_write


def write_html(path: Path, summary: Summary) -> None:
    sizes = {name: max(getattr(run, name) for run in summary.runs) for name in ("epochs", "turns")}
    parts = []
    for section in summary.sections:
        templates, name = _templates([section.template.parent, TEMPLATES]), section.template.stem
        values = {**sizes, **section.figures, **section.page(), "standings": section.standings}
        drawn = (
            templates.get_template(each).render(values) for each in (f"{name}.html", f"{name}_items.html")
        )
        parts.append([section, *map(Markup, drawn)])
    _write(
        path,
        "report.html",
        summary=summary,
        parts=parts,
        pair_table=pair_table,
        cost_table=cost_table,
        sent_table=sent_table,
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


def _percent(share: float) -> str:
    """Format a share to one decimal, or to more where that would show it falsely as 0% or 100%."""
    decimals = 1
    while 0 < round(share, 9) < 1 and round(share * 100, decimals) in (0, 100):
        decimals += 1
    return f"{round(share * 100, decimals):g}%"


def _write(path: Path, template: str, **values: object) -> None:
    with atomic_write(path) as file:
        file.writelines(_templates([]).get_template(template).generate(values))


def _templates(folders: Iterable[Path]) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=_percent,
        points=lambda share: f"{share * 100:+.1f}",
        grouped=lambda number: f"{number:,.0f}",
        words=lambda name: name.replace("_", " "),
    )
    templates.globals["shown"] = shown
    return templates
