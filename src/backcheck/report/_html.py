"""Writes a report or an audit as one HTML page, which needs no network and runs no script."""

from collections.abc import Iterable
from pathlib import Path

import jinja2
from markupsafe import Markup

from backcheck.audit import Audit, Exhibits
from backcheck.audit.claims import format_metric
from backcheck.benchmark import TEMPLATES
from backcheck.report._charts import audit_charts
from backcheck.report._parameter_charts import parameter_charts
from backcheck.report._periods import holding_periods, yearly_returns
from backcheck.report._summary import Summary
from backcheck.report._tables import cost_table, pair_table, sent_table
from backcheck.report._trading_charts import trading_charts
from backcheck.report._waterfall import waterfall
from backcheck.storage import atomic_write


def write_html(path: Path, summary: Summary) -> None:
    """Write the report of one or more runs. Each benchmark family renders its own metrics and items."""
    max_counts = {name: max(getattr(run, name) for run in summary.runs) for name in ("epochs", "turns")}
    parts = []
    for section in summary.sections:
        templates = _templates([section.template.parent, TEMPLATES])
        name = section.template.stem
        values = {**max_counts, **section.figures, **section.page(), "standings": section.standings}
        metrics_html = templates.get_template(f"{name}.html").render(values)
        items_html = templates.get_template(f"{name}_items.html").render(values)
        parts.append((section, Markup(metrics_html), Markup(items_html)))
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
    """Write the page for the audit of the file `name`. `exhibits` holds the series and fills to show."""
    values: dict[str, object] = {"charts": [], "years": [], "spells": []}
    if (track := exhibits.track) and (scored := exhibits.scored):
        values = {
            "charts": audit_charts(track, scored, exhibits, audit.lookahead.bar_index),
            "years": yearly_returns(track, scored),
            "spells": holding_periods(track, scored),
        }
    book_charts = trading_charts(exhibits.books) if exhibits.books else []
    _write(
        path,
        "audit.html",
        name=name,
        audit=audit,
        waterfall=waterfall(audit),
        small_charts=[*book_charts, *parameter_charts(audit.parameters)],
        fills=exhibits.fills,
        modules=exhibits.modules,
        **values,
    )


def _percent(fraction: float) -> str:
    """Format a fraction as a percentage with one decimal.

    More decimals are used if the value would otherwise round to 0% or 100%.
    """
    decimals = 1
    while 0 < round(fraction, 9) < 1 and round(fraction * 100, decimals) in (0, 100):
        decimals += 1
    return f"{round(fraction * 100, decimals):g}%"


def _write(path: Path, template: str, **values: object) -> None:
    with atomic_write(path) as file:
        file.writelines(_templates([]).get_template(template).generate(values))


def _templates(folders: Iterable[Path]) -> jinja2.Environment:
    """Return an environment that looks for templates in `folders`, and then among the report's own."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=_percent,
        points=lambda fraction: f"{fraction * 100:+.1f}",
        grouped=lambda number: f"{number:,.0f}",
        words=lambda name: name.replace("_", " "),
    )
    templates.globals["format_metric"] = format_metric
    return templates
