"""Find the source line of look-ahead or of hindsight.

Look-ahead (a leak) means that a value for an early bar is computed from later bars. Hindsight means that
later bars guide a choice, such as that of the best parameters.

`first` and `second` are the notes of two runs whose prices differ only in later bars. Notes are hashes of the
values that each statement assigned for the early bars. A statement is relevant if it can affect the program's
result.
"""

import ast
import re
from typing import NamedTuple

from backcheck.audit.blame._differences import (
    ChangedValue,
    changed_notes,
    changed_values,
    first_changed_branch,
)
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._labels import Labels
from backcheck.audit.blame._trades import earned_names
from backcheck.engine import Notes
from backcheck.guest.location import Location

_SELECTION = re.compile(
    r"\b(idxm(ax|in)|argm(ax|in)|argsort|n(larg|small)est|sort_values|sorted|sort|optimi[sz]e|minimize|brute)\("
    r"|\bm(ax|in)\(.*key\s*=|\bif\b.*[<>].*best|\bif\b.*best.*[<>]|\.(index|columns)\[.*[<>]"
)
_NEGATIVE_SHIFT = re.compile(r"\.shift\(\s*(periods\s*=\s*)?-")
_LOAD = re.compile(r"\b(download|history|read_\w+|DataReader|get_data_yahoo)\(")
_COMPUTATION = re.compile(
    r"resample|rolling|shift|bfill|backfill|interpolate|reindex|(mean|std|median|quantile|percentile|rank)\(|dropna\(axis"
)
_CALLED_ON_EVERY_BAR = ("next", "notify_timer")


class Leak(NamedTuple):
    location: Location
    is_confirmed: bool = False
    """True if the two runs began to differ at this very statement, and nowhere else by themselves."""


def find_leak(flow: Flow, first: Notes, second: Notes, *, only_series: bool = False) -> Leak | None:
    """Return the first relevant statement whose value for the early bars depends on later bars."""
    all_changes = [
        change for change in changed_values(flow, first, second) if change.note.is_dated or not only_series
    ]
    # Prices that are dated by the start of their week or month differ as they are loaded, which is no fault.
    changes = [change for change in all_changes if not _only_loads(flow, change.statement)]
    changed_names = {change.note.name for change in changes}
    forward = {
        statement
        for statement in {change.statement for change in changes}
        if is_forward_by_design(flow, statement)
    }
    suspects = [change for change in changes if change.statement not in forward]
    training_labels = Labels(flow)
    if fit_statements := training_labels.fits:
        suspects = [change for change in suspects if change.note.path not in training_labels] or suspects
    if not (changes := suspects or changes):
        return None
    note, statement = changes[0]
    statement_index = flow.relevant.index(statement)
    if isinstance(statement.node, ast.For | ast.While):
        body = statement.locations(with_body=True)
        loop_and_later_statements = set(flow.relevant[statement_index:])
        # The changed names that the loop only reads, such as training labels that were made before it.
        labels = changed_names - {
            change.note.name for change in changes if change.statement in loop_and_later_statements
        }
        label_readers = (
            inner.location
            for inner in (*fit_statements, *flow.relevant)
            if inner.location in body and labels & {name.lstrip(".").lower() for name in inner.reads}
        )
        return Leak(
            hinted_leak(flow, within=body)
            or next(label_readers, None)
            or first_changed_branch(flow, first, second)
            or statement.location
        )
    if fit_statements and _only_passes_on_predictions(flow, statement):
        earlier_fits = [fit for fit in fit_statements if flow.relevant.index(fit) <= statement_index]
        return Leak((earlier_fits[-1] if earlier_fits else fit_statements[0]).location)
    # An undated value may rightly depend on later bars, so only a series proves a leak. The flow may have
    # missed a dependency, so no other series may differ earlier, even one that seems irrelevant.
    is_first = note == next((changed for changed in changed_notes(first, second) if changed.is_dated), None)
    is_confirmed = is_first and statement not in forward and _is_only_origin(flow, statement, all_changes)
    return Leak(hinted_leak(flow, within=statement.locations()) or statement.location, is_confirmed)


def is_forward_by_design(flow: Flow, statement: Statement) -> bool:
    """Return whether a statement makes a model's training label, or the next bar's return that is earned."""
    if not _NEGATIVE_SHIFT.search(flow.text(statement)):
        return False
    labels = Labels(flow)
    is_label = bool(labels.fits) and any(name in labels for name in statement.writes)
    return is_label or bool(statement.writes & earned_names(flow))


def _only_passes_on_predictions(flow: Flow, statement: Statement) -> bool:
    """Return whether a statement makes a model's predictions, or gathers them with no leak of its own."""
    if ".predict" in flow.text(statement):
        return True
    has_model = any(".predict" in flow.text(source) for source in flow.with_dependencies([statement]))
    return has_model and not _COMPUTATION.search(flow.text(statement))


def _only_loads(flow: Flow, statement: Statement) -> bool:
    text = flow.text(statement)
    return bool(_LOAD.search(text)) and not _COMPUTATION.search(text)


def _is_only_origin(flow: Flow, origin: Statement, changes: list[ChangedValue]) -> bool:
    """Return whether the first change is at `origin`, and every other changed series follows from it."""
    later_statements = {change.statement for change in changes if change.note.is_dated}
    return changes[0].statement is origin and all(
        origin in flow.with_dependencies([statement]) for statement in later_statements
    )


def hinted_leak(flow: Flow, within: set[Location] | None = None) -> Location | None:
    """Return the first relevant line that looks as if it reads later bars."""
    for location, pattern in flow.hints():
        is_leak = not pattern.startswith("cheat") and pattern != "the whole table of bars"
        if is_leak and flow.statement_at(location) and (within is None or location in within):
            return location
    return None


def find_selection(flow: Flow, first: Notes, second: Notes) -> Location | None:
    """Return a statement that picks the best of some scores, such as the best parameters by Sharpe ratio.

    A score is a value that differs between the runs, and is assigned before any per-bar series differs.
    Training labels do not count as such series. If no value differs at all, the scores are inside objects
    that notes cannot hash, such as a library's backtests, and any selection outside a strategy class counts.
    """
    score_statements, labels = set(), Labels(flow)
    changes = changed_values(flow, first, second)
    has_hidden_scores = not changes and hinted_leak(flow) is None
    for note, statement in changes:
        if note.is_dated and note.path not in labels:
            break
        score_statements.add(statement)
    noted_locations = {note.location for note in first.values}
    for statement in flow.relevant:
        text = flow.text(statement)
        if _SELECTION.search(text) and statement.function not in _CALLED_ON_EVERY_BAR:
            may_come_first = statement in score_statements or statement.location not in noted_locations
            if ".optimize(" in text or (has_hidden_scores and "self." not in text):
                return statement.location
            if may_come_first and score_statements & flow.with_dependencies([statement]):
                return statement.location
    return None
