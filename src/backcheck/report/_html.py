"""Writes a report or an audit as one HTML page, which needs no network and runs no script."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from backcheck.audit import Audit, Exhibits
from backcheck.audit.claims import format_metric
from backcheck.benchmark import Section, Table
from backcheck.benchmark.cells import score_text
from backcheck.report._charts import audit_charts
from backcheck.report._parameter_charts import parameter_charts
from backcheck.report._periods import holding_periods, yearly_returns
from backcheck.report._provenance import provenance
from backcheck.report._summary import Summary
from backcheck.report._tables import labels_table, overview, section_tables, sent_table
from backcheck.report._trading_charts import trading_charts
from backcheck.report._waterfall import waterfall
from backcheck.storage import atomic_write

# With more columns of figures than this, a table would not fit a window of 1,280 pixels, so it is split.
_MAX_COLUMNS = 11


class _Part(NamedTuple):
    """One family's part of the page."""

    section: Section
    tables: list[Table]
    items_html: Markup


def write_html(path: Path, summary: Summary) -> None:
    """Write the report on some runs: the overview, each family's tables, the settings and the items."""
    epochs = max(run.epochs for run in summary.runs)
    parts = []
    for section in summary.sections:
        template = _templates([section.items_template.parent]).get_template(section.items_template.name)
        items_html = template.render(
            section.page(), family=section.family, entrants=section.entrants, epochs=epochs
        )
        parts.append(_Part(section, section_tables(summary, section), Markup(items_html)))
    _write(
        path,
        "report.html",
        summary=summary,
        overview=overview(summary),
        provenance=provenance(summary.runs),
        parts=parts,
        labels=labels_table(summary),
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
        score=score_text,
        grouped=lambda number: f"{number:,.0f}",
        words=lambda name: name.replace("_", " "),
    )
    templates.globals.update(
        format_metric=format_metric,
        panels=lambda table: table.split(dict.fromkeys(table.headings, 1), _MAX_COLUMNS),
    )
    return templates
