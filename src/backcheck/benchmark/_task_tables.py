"""Builds the tables of a family of tasks, after those of the QuantCode-Bench paper.

They give the share of tasks that pass each stage and the kinds of failure, for the first turn and the last,
over all tasks and by source and difficulty.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from backcheck.benchmark._table import Cell, Heading, Line, Table
from backcheck.benchmark._task_results import TaskStanding
from backcheck.benchmark._task_turns import (
    TaskEntrant,
    at_first_turn,
    could_pass,
    groups_of,
    pass_at_k,
    success_by_turn,
)
from backcheck.benchmark.cells import (
    EMPTY,
    NOT_RUN,
    bounds_cell,
    count_cell,
    fraction_cell,
    measure_cell,
    score_text,
    share_cell,
)

_PAPERS_BREAKDOWNS = ("difficulty", "source")
_OTHER_BREAKDOWNS = ("level", "timeframe", "voice")
_STAGES_CAPTION = "The share of tasks that pass each stage and all before it, with its 95% interval."
_JUDGE_ALONE_CAPTION = (
    "Judge alone is the last stage as QuantCode-Bench defines it, which lets an answer that looks ahead pass."
)
_FAILURES_CAPTION = (
    "The share of the graded replies that failed in each way. Replies is their number. A reply that failed "
    "after the token limit ended it counts only as cut off."
)


class TaskTables:
    """The tables of one family. `stages` maps each stage's field to its title."""

    def __init__(
        self, entrants: Sequence[TaskEntrant], standings: Sequence[TaskStanding], stages: Mapping[str, str]
    ) -> None:
        self._entrants = entrants
        self._standings = standings
        self._turns: dict[str, Sequence[TaskEntrant]] = {"": entrants}
        if any(entrant.info.turns > 1 for entrant in entrants):
            self._turns = {"First turn": list(map(at_first_turn, entrants)), "Last turn": entrants}
        results = [result for turn in self._turns.values() for entrant in turn for result in entrant.results]
        self._stages, self._stages_caption = dict(stages), _STAGES_CAPTION
        if any(result.judged and not result.passed for result in results):
            self._stages["paper_passed"] = "Judge alone"
            self._stages_caption += f" {_JUDGE_ALONE_CAPTION}"
        failures = Counter(result.failure for result in results if result.failure)
        self._failure_kinds = [kind for kind, _ in failures.most_common()]

    def all(self, measure: str) -> list[Table]:
        """Return the tables, the main one first. `measure` is the field by which entrants are ranked."""
        papers_fields = list(filter(self._varies, _PAPERS_BREAKDOWNS))
        other_fields = filter(self._varies, _OTHER_BREAKDOWNS)
        tables = [self._main(measure)]
        if len(self._turns) > 1:
            tables.append(self._stages_table())
        tables += map(self._stages_table, papers_fields)
        if self._failure_kinds:
            tables.append(self._failures_table())
            tables += map(self._failures_table, papers_fields)
        tables += (replace(self._stages_table(field), is_detail=True) for field in other_fields)
        if any(entrant.info.turns > 1 or entrant.info.epochs > 1 for entrant in self._entrants):
            tables.append(self._attempts_table())
        return tables

    def _groups(self, field: str) -> set[str]:
        return {name for entrant in self._entrants for name in entrant.by(field)}

    def _varies(self, field: str) -> bool:
        return len(self._groups(field)) > 1

    def _main(self, measure: str) -> Table:
        lines = [
            Line(
                entrant.label,
                {
                    **self._stage_cells(entrant),
                    **self._score_cells(entrant, standing, measure),
                    "Items": count_cell(standing.items),
                    "Cut off": count_cell(standing.cut_off),
                },
            )
            for entrant, standing in zip(self._entrants, self._standings, strict=True)
        ]
        sentences = [
            self._stages_caption,
            "Each task counts with its last reply. Reward is the mean reward, from 0 to 1. Items counts a "
            "task once for each epoch. Cut off counts the replies that failed at the token limit.",
            *(
                f"Every task's {field} is {min(names)}."
                for field in _PAPERS_BREAKDOWNS
                if len(names := self._groups(field)) == 1
            ),
        ]
        return Table("stages", "Stages", " ".join(sentences), lines)

    def _score_cells(self, entrant: TaskEntrant, standing: TaskStanding, measure: str) -> dict[str, Cell]:
        """Return the mean reward, and the score that ranks the entrants if that is not a stage."""
        cells = {"Reward": fraction_cell(standing.mean_reward, score_text)}
        if bounds := entrant.bounds("reward"):
            cells["Reward"] = bounds_cell(*bounds, score_text)
        if measure not in self._stages:
            cells[measure.capitalize()] = measure_cell(entrant, measure, score_text)
        return cells

    def _stage_cells(self, entrant: TaskEntrant) -> dict[str, Cell]:
        """Return a cell for each stage. One that was checked on fewer tasks than the first says so."""
        tasks = len(entrant.shares(next(iter(self._stages))))
        cells = {}
        for stage, title in self._stages.items():
            cell = measure_cell(entrant, stage)
            if stage in ("passed", "paper_passed") and not could_pass(entrant):
                cell = NOT_RUN
            elif (checked := cell.extras.get("n", tasks)) < tasks:
                cell = replace(cell, detail=f"{cell.detail}, n={checked}")
            cells[title] = cell
        return cells

    def _parts(self, field: str | None) -> Iterator[tuple[str, dict[str, str], dict[str, TaskEntrant]]]:
        """Yield each entrant's label, the keys of one group of its tasks, and that group at each turn."""
        for index, entrant in enumerate(self._entrants):
            turns = {turn: entrants[index] for turn, entrants in self._turns.items()}
            if field is None:
                yield entrant.label, {}, turns
                continue
            for name in groups_of(entrant, field):
                parts = {turn: whole.by(field)[name] for turn, whole in turns.items()}
                yield entrant.label, {field.capitalize(): name}, parts

    def _stages_table(self, field: str | None = None) -> Table:
        lines = []
        for label, keys, turns in self._parts(field):
            cells = {
                Heading(title, turn): replace(cell, detail="") if field else cell
                for turn, part in turns.items()
                for title, cell in self._stage_cells(part).items()
            }
            tasks = max(part.items_asked for part in turns.values())
            lines.append(Line(label, {**cells, Heading("Tasks"): count_cell(tasks)}, keys))
        if field is None:
            return Table("turns", "Stages at the first turn and the last", self._stages_caption, lines)
        # With a row for each group, the intervals are left to the bars and to CSV.
        caption = self._stages_caption.replace(", with its 95% interval", "")
        return Table(f"by-{field}", f"Stages by {field}", caption, lines)

    def _failures_table(self, field: str | None = None) -> Table:
        lines = [
            Line(label, self._failure_cells(part), keys | ({"Turn": turn.split()[0].lower()} if turn else {}))
            for label, keys, turns in self._parts(field)
            for turn, part in turns.items()
        ]
        if field is None:
            return Table("failures", "Kinds of failure", _FAILURES_CAPTION, lines)
        return Table(f"failures-by-{field}", f"Kinds of failure by {field}", _FAILURES_CAPTION, lines)

    def _failure_cells(self, entrant: TaskEntrant) -> dict[str, Cell]:
        failures = [result.failure for result in entrant.results if result.failure or not result.unscored]
        cells = {"Replies": count_cell(len(failures))}
        for kind in self._failure_kinds:
            count = failures.count(kind)
            cell = share_cell(count, len(failures), len(entrant.results))
            cells[kind.replace("_", " ").capitalize()] = replace(cell, extras={**cell.extras, "count": count})
        return cells

    def _attempts_table(self) -> Table:
        turns = range(1, max(entrant.info.turns for entrant in self._entrants) + 1)
        epochs = range(1, max(entrant.info.epochs for entrant in self._entrants) + 1)
        lines = []
        titles = [*(f"Turn {turn}" for turn in turns), *(f"pass@{k}" for k in epochs)]
        for entrant, standing in zip(self._entrants, self._standings, strict=True):
            stage = standing.success_stage
            cells = {"Stage": Cell(self._stages.get(stage, "Passes")), **dict.fromkeys(titles, EMPTY)}
            if extremes := entrant.extremes(stage):
                worst, best = (_successes(extreme, stage) for extreme in extremes)
                cells |= {title: bounds_cell(worst[title], best[title]) for title in worst}
            else:
                cells |= {title: fraction_cell(share) for title, share in _successes(entrant, stage).items()}
            lines.append(Line(standing.label, cells))
        caption = (
            "The share of tasks that had passed the stage by each turn. pass@k is the chance that one of k "
            "epochs passes it."
        )
        return Table("attempts", "Success by turn, and pass@k", caption, lines)


def _successes(entrant: TaskEntrant, stage: str) -> dict[str, float]:
    """Return the share of tasks that pass `stage` by each turn and in k epochs, by the column's title."""
    by_turn = enumerate(success_by_turn(entrant, stage), start=1)
    return {f"Turn {turn}": share for turn, share in by_turn} | {
        f"pass@{k}": chance for k, chance in pass_at_k(entrant, stage).items()
    }
