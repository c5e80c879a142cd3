"""Builds the tables of a quiz's report, after those of the Backtrader-Bench paper.

They give the accuracy by tier, the gain from tools, the spread over runs, and the time and tokens. What the
paper calls a run is an epoch: one repeat of the whole quiz.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import TypeAlias

from backcheck.benchmark import Cell, Entrant, Heading, Line, Table
from backcheck.benchmark.cells import (
    EMPTY,
    count_cell,
    fraction_cell,
    measure_cell,
    number_cell,
    p_value_cell,
    points_cell,
    share_cell,
)
from backcheck.families.quiz._results import QuizResult
from backcheck.families.quiz._standings import QuizStanding, ToolGain
from backcheck.families.quiz._templates import TEMPLATES

_Entrant: TypeAlias = Entrant[QuizResult]

_ORDER = {name: place for place, name in enumerate(["easy", "medium", "hard", *TEMPLATES])}


def in_order(names: Iterable[str]) -> list[str]:
    """Sort tiers from easy to hard, templates as the paper lists them, and other names by the alphabet."""
    return sorted(names, key=lambda name: (_ORDER.get(name, len(_ORDER)), name))


def quiz_tables(
    entrants: Sequence[_Entrant], standings: Sequence[QuizStanding], gains: Sequence[ToolGain]
) -> list[Table]:
    """Return the tables, the main one first. `entrants` and `standings` are in the same order."""
    return [
        _accuracy_table(entrants, standings),
        _gains_table(entrants, gains),
        _runs_table(entrants, standings),
        _outcomes_table(standings),
        _breakdown_table(entrants, "strategy"),
        _breakdown_table(entrants, "template"),
    ]


def _accuracy_cells(entrant: _Entrant, entrants: Sequence[_Entrant], field: str) -> dict[str, Cell]:
    """Return the entrant's accuracy for each value that `field` has among all the entrants."""
    names = in_order({getattr(result, field) for rival in entrants for result in rival.results} - {None})
    groups = entrant.by(field)
    return {
        name.replace("_", " ").capitalize(): measure_cell(groups[name], "passed") if name in groups else EMPTY
        for name in names
    }


def _leak_remarks(standing: QuizStanding) -> list[str]:
    if not standing.is_leak_check:
        return []
    return ["leak check: above chance" if standing.beats_chance else "leak check"]


def _accuracy_table(entrants: Sequence[_Entrant], standings: Sequence[QuizStanding]) -> Table:
    lines = [
        Line(
            entrant.label,
            {
                Heading("Accuracy"): measure_cell(entrant, "passed"),
                **{
                    Heading(tier, "By tier"): cell
                    for tier, cell in _accuracy_cells(entrant, entrants, "difficulty").items()
                },
                Heading("Items"): count_cell(standing.items),
                Heading("Unparsed"): count_cell(standing.unparsed),
            },
            remarks=_leak_remarks(standing),
        )
        for entrant, standing in zip(entrants, standings, strict=True)
    ]
    caption = (
        "The share of questions answered right, with its 95% interval. Items counts a question once for each "
        "epoch. An unparsed reply states no answer, and counts as wrong. A leak check never saw the bars, so "
        "on sound questions it scores by chance: 25%, or less where there are no options."
    )
    return Table("accuracy", "Accuracy by tier", caption, lines)


def _gains_table(entrants: Sequence[_Entrant], gains: Sequence[ToolGain]) -> Table:
    scores = {entrant.label: entrant.item_means("passed") for entrant in entrants}
    # Several runs may each hold the same model without tools.
    has_several_controls = len({gain.with_tools for gain in gains}) < len(gains)

    def accuracy_cell(label: str, rival: str) -> Cell:
        return fraction_cell(fmean(score for item, score in scores[label].items() if item in scores[rival]))

    lines = [
        Line(
            gain.with_tools,
            {
                "Without tools": accuracy_cell(gain.without_tools, gain.with_tools),
                "With tools": accuracy_cell(gain.with_tools, gain.without_tools),
                "Gain": points_cell(gain.difference),
                "Questions": count_cell(gain.difference.tasks),
                "p": p_value_cell(gain.p_value),
            },
            {"Against": gain.without_tools} if has_several_controls else {},
        )
        for gain in gains
    ]
    caption = (
        "Accuracy on the questions that were scored both ways, and the gain in percentage points with its "
        "95% interval. p comes from an exact sign test. A model that never called a tool, or that has many "
        "unscored questions, has no row."
    )
    return Table("tool-gain", "Gain from tools", caption, lines, is_printed=True)


def _runs_table(entrants: Sequence[_Entrant], standings: Sequence[QuizStanding]) -> Table:
    """Return each model's time and tokens, after the spread over runs if some model had several."""
    has_repeats = any(entrant.info.epochs > 1 for entrant in entrants if not entrant.is_baseline)
    lines = [
        Line(
            entrant.label, (_spread_cells(entrant, standing) if has_repeats else {}) | _effort_cells(entrant)
        )
        for entrant, standing in zip(entrants, standings, strict=True)
        if not entrant.is_baseline
    ]
    caption = "Time and tokens are means for one scored question, without waits and retries."
    if not has_repeats:
        return Table("runs", "Time and tokens", caption, lines)
    spread_caption = (
        "A run is one epoch of the whole quiz. SD is the sample standard deviation of the runs' accuracies, "
        "in percentage points. No spread is given if a run has many unscored questions."
    )
    return Table("runs", "Spread over runs, time and tokens", f"{spread_caption} {caption}", lines)


def _spread_cells(entrant: _Entrant, standing: QuizStanding) -> dict[Heading, Cell]:
    runs = entrant.by("epoch").values()
    accuracies = [] if any(run.has_many_unscored for run in runs) else standing.accuracy_by_epoch
    group = "Accuracy over runs"
    return {
        Heading("Runs"): count_cell(len(runs)),
        Heading("Mean", group): (
            fraction_cell(fmean(accuracies)) if accuracies else measure_cell(entrant, "passed")
        ),
        Heading("SD", group): number_cell(100 * stdev(accuracies) if len(accuracies) > 1 else None, 1),
        Heading("Low", group): fraction_cell(min(accuracies, default=None)),
        Heading("High", group): fraction_cell(max(accuracies, default=None)),
    }


def _effort_cells(entrant: _Entrant) -> dict[Heading, Cell]:
    scored = [result for result in entrant.results if not result.unscored]

    def mean_of(values: Sequence[float], decimals: int) -> Cell:
        """Return a cell for the mean, or an empty one if nothing was recorded."""
        return number_cell(fmean(values) if any(values) else None, decimals)

    group = "For a question"
    return {
        Heading("Seconds", group): mean_of([result.usage.seconds for result in scored], 1),
        Heading("Tokens in", group): mean_of([result.usage.input_tokens for result in scored], 0),
        Heading("Tokens out", group): mean_of([result.usage.output_tokens for result in scored], 0),
        Heading("Tool calls", group): mean_of(
            [max(result.tool_calls, len(result.steps)) for result in scored], 1
        ),
    }


def _outcomes_table(standings: Sequence[QuizStanding]) -> Table:
    lines = []
    for standing in standings:
        answered = standing.right + standing.wrong
        replies = answered + standing.unparsed
        cells = {
            "Answered": share_cell(answered, replies, standing.items),
            "Right": count_cell(standing.right),
            "Wrong": count_cell(standing.wrong),
            "Unparsed": count_cell(standing.unparsed),
            "Cut off": count_cell(standing.cut_off),
        }
        lines.append(Line(standing.label, cells))
    caption = (
        "Answered is the share of replies that state an answer. The other columns count replies. One that "
        "the token limit cut off is also counted as right, wrong or unparsed."
    )
    return Table("outcomes", "Outcomes", caption, lines, is_detail=True)


def _breakdown_table(entrants: Sequence[_Entrant], field: str) -> Table:
    lines = [Line(entrant.label, _accuracy_cells(entrant, entrants, field)) for entrant in entrants]
    caption = f"The share of each {field}'s questions that were answered right, with its 95% interval."
    return Table(f"by-{field}", f"Accuracy by {field}", caption, lines, is_detail=True)
