"""Find the source line of look-ahead or of hindsight.

Look-ahead (a leak) means that a value for an early bar is computed from later bars. Hindsight means that
later bars guide a choice, such as that of the best parameters.

`first` and `second` are the notes of two runs whose prices differ only in later bars. Notes are hashes of the
values that each statement assigned for the early bars. A statement is relevant if it can affect the program's
result.
"""

import ast
import re

from backcheck.audit.blame._differences import changed_values, first_changed_branch
from backcheck.audit.blame._flow import Flow
from backcheck.engine import Notes
from backcheck.guest.location import Location

# The usual names of what a model is trained to predict.
_TRAINING_LABEL = re.compile(r"(?i)target|label|\by(\b|_)|tomorrow|future|fwd|forward|next|direction|\bup\b")
_SELECTION = re.compile(
    r"\b(idxm(ax|in)|argm(ax|in)|argsort|n(larg|small)est|sort_values|sorted|sort|optimi[sz]e|minimize|brute)\("
    r"|\bm(ax|in)\(.*key\s*=|\bif\b.*[<>].*best|\bif\b.*best.*[<>]|\.(index|columns)\[.*[<>]"
)
_CALLED_ON_EVERY_BAR = ("next", "notify_timer")


def find_leak(flow: Flow, first: Notes, second: Notes, *, only_series: bool = False) -> Location | None:
    """Return the first relevant statement whose value for the early bars depends on later bars."""
    changes = [
        change for change in changed_values(flow, first, second) if change.note.is_dated or not only_series
    ]
    changed_names = {change.note.name for change in changes}
    fit_statements = [statement for statement in flow.relevant if ".fit(" in flow.text(statement)]
    # A model's training label is computed from later bars by design, so prefer to blame any other changed
    # value.
    if fit_statements:
        changes = [change for change in changes if not _TRAINING_LABEL.search(change.note.path)] or changes
    if not changes:
        return None
    statement = changes[0].statement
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
            for inner in flow.relevant
            if inner.location in body and labels & {name.lstrip(".").lower() for name in inner.reads}
        )
        return (
            hinted_leak(flow, within=body)
            or next(label_readers, None)
            or first_changed_branch(flow, first, second)
            or statement.location
        )
    if ".predict" in flow.text(statement) and fit_statements:
        earlier_fits = [fit for fit in fit_statements if flow.relevant.index(fit) <= statement_index]
        statement = earlier_fits[-1] if earlier_fits else fit_statements[0]
    return hinted_leak(flow, within=statement.locations()) or statement.location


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
    Training labels do not count as such series.
    """
    score_statements = set()
    for note, statement in changed_values(flow, first, second):
        if note.is_dated and not _TRAINING_LABEL.search(note.path):
            break
        score_statements.add(statement)
    noted_locations = {note.location for note in first.values}
    for statement in flow.relevant:
        text = flow.text(statement)
        if _SELECTION.search(text) and statement.function not in _CALLED_ON_EVERY_BAR:
            may_come_first = statement in score_statements or statement.location not in noted_locations
            if ".optimize(" in text or (
                may_come_first and score_statements & flow.with_dependencies([statement])
            ):
                return statement.location
    return None
