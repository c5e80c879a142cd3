"""Completes a family's tables for a report, and adds the tables that every report has.

A complete table is in the order of the ranking, says beside each entrant what limits its figures, and carries
the provenance and the warnings as notes. The added tables give paired differences, costs and settings.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from backcheck.benchmark import MAX_UNSCORED_SHARE, Cell, Entrant, Heading, Line, Section, Table, grouped
from backcheck.benchmark.cells import (
    EMPTY,
    count_cell,
    has_bounds,
    number_cell,
    p_value_cell,
    percent,
    points_cell,
)
from backcheck.report._provenance import provenance
from backcheck.report._summary import Summary
from backcheck.stats.ranking import Comparison
from backcheck.storage import RunInfo, Usage

_RANK_CAPTION = (
    f"Only models that had all the items, with at most {percent(MAX_UNSCORED_SHARE)} unscored, are ranked."
)
_BOUNDS_CAPTION = "Brackets hold the least and the most that the unscored items allow."
_PAIRS_CAPTION = (
    "The first model's score minus the second's on the items that both had scored, in points out of 100 with "
    f"its 95% interval. An entrant with over {percent(MAX_UNSCORED_SHARE)} unscored is left out. Won and "
    "lost count the first's items. p is from an exact sign test, with Holm's correction"
)
_COST_DECIMALS = 4


def all_tables(summary: Summary) -> list[Table]:
    """Return every table of a report, in the order in which they are exported."""
    tables = [overview(summary)] if len(summary.sections) > 1 else []
    tables += (table for section in summary.sections for table in section_tables(summary, section))
    labels = labels_table(summary)
    return [*tables, labels] if labels.lines else tables


def section_tables(summary: Summary, section: Section) -> list[Table]:
    """Return a family's complete tables. The main one is first."""
    main, *others = section.tables
    own_tables = [_with_ranks(section, main), *others, _cost_table(section)]
    tables = [*(_with_remarks(section, table) for table in own_tables), *_pair_tables(section)]
    notes = [*provenance(section.runs), *summary.warnings_about(section)]
    return [
        replace(
            _with_bounds_defined(table),
            name=f"{section.name}-{table.name}",
            title=f"{section.short_title}: {table.title}",
            notes=notes,
        )
        for table in tables
        if table.lines and table.headings
    ]


def printed_tables(summary: Summary, section: Section, *, with_pairs: bool) -> list[Table]:
    """Return the few tables of a family that the terminal shows."""
    main, *others = section_tables(summary, section)
    pair_tables = [table for table in others if table.name.endswith("-pairs") and not table.is_detail]
    return [main, *(table for table in others if table.is_printed), *(pair_tables if with_pairs else [])]


def overview(summary: Summary) -> Table:
    """Return the table of entrants by families, with the models above the baselines."""
    row_labels = _overview_labels(summary)
    cells: dict[str, dict[Heading, Cell]] = {}
    for section in summary.sections:
        entrants = {entrant.label: entrant for entrant in section.entrants}
        for line in _in_order(section, section.headlines):
            standing = _standing_text(section, entrants[line.label])
            cells.setdefault(row_labels[section.name, line.label], {}).update(
                (Heading(str(title), section.short_title), _with_standing(cell, standing))
                for title, cell in line.cells.items()
            )
    headings = [
        Heading(str(title), section.short_title)
        for section in summary.sections
        for title in dict.fromkeys(title for line in section.headlines for title in line.cells)
    ]
    lines = [
        Line(label, {heading: cells[label].get(heading, EMPTY) for heading in headings})
        for label in dict.fromkeys(row_labels.values())
        if label in cells
    ]
    caption = "Each family's main figures, which its own tables define."
    if any(section.ranks for section in summary.sections):
        caption += f" # marks the rank. {_RANK_CAPTION}"
    notes = [*provenance(summary.runs), *summary.warnings()]
    return _with_bounds_defined(Table("overview", "Entrants by families", caption, lines, notes=notes))


def _overview_labels(summary: Summary) -> dict[tuple[str, str], str]:
    """Map each section's name and entrant's label to a row of the overview, by model and with baselines last.

    An entrant has one row for all its runs, unless some section has it from several runs.
    """

    def plain_label(entrant: Entrant[Any]) -> str:
        return entrant.label.removesuffix(f" ({entrant.info.name})")

    def row_label(entrant: Entrant[Any]) -> str:
        label = plain_label(entrant)
        return f"{label} ({entrant.info.name})" if label in repeated else label

    repeated = {
        label
        for section in summary.sections
        for label, count in Counter(map(plain_label, section.entrants)).items()
        if count > 1
    }
    members = [(section.name, entrant) for section in summary.sections for entrant in section.entrants]
    models = list(dict.fromkeys(entrant.model for _, entrant in members))
    members.sort(
        key=lambda member: (member[1].is_baseline, models.index(member[1].model), row_label(member[1]))
    )
    return {(name, entrant.label): row_label(entrant) for name, entrant in members}


def labels_table(summary: Summary) -> Table:
    """Return the full name behind each short label."""
    lines = [
        Line(name, {}, {"Label": label})
        for name, label in dict.fromkeys(pair for run in summary.runs for pair in run.labels.items())
    ]
    return Table("labels", "Labels", "The short label of each name.", lines, notes=provenance(summary.runs))


def sent_table(run: RunInfo) -> Table:
    """Return the generation settings that the requests really carried, and the model version that replied."""
    lines = [
        Line(
            sent.model,
            {"Seeded": Cell("yes" if sent.has_seed else "no")},
            {
                "Served as": sent.served,
                "Settings": ", ".join(f"{name}={value}" for name, value in sent.settings.items()),
            },
        )
        for sent in run.sent
        if sent.served
    ]
    return Table(
        "sent", "Sent and served", "These come from the requests and replies.", lines, is_detail=True
    )


def _in_order(section: Section, lines: Sequence[Line]) -> list[Line]:
    """Sort lines as the section ranks their entrants. A line about several entrants together goes last."""
    places = {label: place for place, label in enumerate(section.labels)}
    return sorted(lines, key=lambda line: places.get(line.label, len(places)))


def _standing_text(section: Section, entrant: Entrant[Any]) -> str:
    """Return an entrant's rank if it has one, or how many of the items it had if not all."""
    if entrant.is_partial:
        return f"on {entrant.items_asked} of {entrant.items_offered}"
    rank = section.ranks.get(entrant.label)
    return f"#{rank}" if rank else ""


def _with_standing(cell: Cell, standing: str) -> Cell:
    """Return a headline cell with the rank in place of the interval. A plain count gets no rank."""
    return replace(cell, detail=standing if cell.has_bar else "", has_bar=False)


def _remarks(entrant: Entrant[Any]) -> Iterator[str]:
    if entrant.is_partial:
        yield f"only {entrant.items_asked:,} of {entrant.items_offered:,} items"
    if entrant.unscored:
        yield f"{entrant.unscored:,} of {len(entrant.results):,} unscored"
    if entrant.left_tools_unused:
        yield "called no tool"


def _with_remarks(section: Section, table: Table) -> Table:
    remarks = {entrant.label: list(_remarks(entrant)) for entrant in section.entrants}
    lines = [
        replace(line, remarks=[*remarks.get(line.label, []), *line.remarks])
        for line in _in_order(section, table.lines)
    ]
    return replace(table, lines=lines)


def _with_ranks(section: Section, table: Table) -> Table:
    if not section.ranks:
        return table
    ranks = {label: count_cell(rank) for label, rank in section.ranks.items()}
    lines = []
    for line in table.lines:
        cells: dict[str | Heading, Cell] = {"Rank": ranks.get(line.label, EMPTY)}
        cells.update(line.cells_by_heading.items())
        lines.append(replace(line, cells=cells))
    caption = f"{table.caption} The rank is by {next(iter(section.headlines[0].cells))}."
    if len(ranks) < len(section.entrants):
        caption += f" {_RANK_CAPTION}"
    return replace(table, lines=lines, caption=caption)


def _with_bounds_defined(table: Table) -> Table:
    if any(has_bounds(cell) for line in table.lines for cell in line.cells.values()):
        return replace(table, caption=f"{table.caption} {_BOUNDS_CAPTION}")
    return table


def _pair_tables(section: Section) -> list[Table]:
    """Return the paired differences between models, and those in which a baseline takes part."""
    has_several_measures = len({pair.stage for pair in section.pairs}) > 1

    def line(pair: Comparison) -> Line:
        cells = {
            "Difference": points_cell(pair.difference),
            "Won": count_cell(pair.wins),
            "Lost": count_cell(pair.losses),
            "Items": count_cell(pair.difference.tasks),
            "p": p_value_cell(pair.p_value),
            "p, Holm": p_value_cell(pair.p_holm),
        }
        measure = {"Measure": pair.stage} if has_several_measures else {}
        return Line(pair.first, cells, {"Minus": pair.second, **measure})

    pairs = [pair for own in grouped(section.pairs, lambda pair: pair.first).values() for pair in own]
    ending = "."
    if section.ranking is None:
        ending = ", for each score by itself."
    elif section.pairs and not has_several_measures:
        ending = f". The measure is: {section.pairs[0].stage}."
    return [
        Table(
            "pairs",
            "Paired differences",
            f"{_PAIRS_CAPTION} over the pairs of two models{ending}",
            [line(pair) for pair in pairs if not pair.baselines],
            names_each_row=True,
        ),
        Table(
            "baseline-pairs",
            "Paired differences with baselines",
            f"{_PAIRS_CAPTION} over the pairs with one baseline, and apart over those with two{ending}",
            [line(pair) for pair in pairs if pair.baselines],
            is_detail=any(not pair.baselines for pair in section.pairs),
            names_each_row=True,
        ),
    ]


def _cost_table(section: Section) -> Table:
    """Return a row of token counts and costs for each entrant whose calls took time or tokens."""
    lines = []
    for standing in section.standings:
        usage = standing.usage
        judge_usage = getattr(standing, "judge_usage", Usage())
        cells = {
            Heading("Calls"): count_cell(usage.calls),
            Heading("Tokens in"): number_cell(usage.input_tokens or None, 0),
            Heading("Of which cached"): number_cell(usage.cached_tokens or None, 0),
            Heading("Tokens out"): number_cell(usage.output_tokens or None, 0),
            Heading("Of which reasoning"): number_cell(usage.reasoning_tokens or None, 0),
            Heading("Seconds a call"): number_cell(usage.seconds / usage.calls if usage.seconds else None, 1),
            Heading("Cost"): number_cell(standing.cost, _COST_DECIMALS),
            Heading("Judge tokens"): number_cell(judge_usage.tokens or None, 0),
            Heading("Judge cost"): number_cell(getattr(standing, "judge_cost", None), _COST_DECIMALS),
        }
        if usage.seconds or usage.tokens:
            lines.append(Line(standing.label, cells))
    caption = (
        "Totals over all calls. Seconds leave out retries and the wait for a free connection. Cost is shown "
        "where a price was given."
    )
    filled = [heading for heading in cells if any(line.cells_by_heading[heading] != EMPTY for line in lines)]
    return Table("costs", "Tokens, time and cost", caption, lines).with_columns(filled)
